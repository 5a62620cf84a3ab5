/** A WebAssembly module of wasm/, and the way that its exports answer. */
import { errorOf, outOfMemory, type PteronError } from "./errors.js";
import { Memory, type MemoryExports, type Pointer } from "./memory.js";

type Exports = MemoryExports & Record<string, (...args: number[]) => Pointer>;

/** An instruction, and a node in its blob or -1. */
export type OperatorId = [number, number];

/** As wasm/reply.h describes it. */
export interface Answer {
  notYet?: true;
  error?: { status: number; message: string; culprit?: OperatorId };
}

/** Makes one of the calls that an interface of wasm-calls.ts lists. */
export type Caller<Calls extends Record<keyof Calls, (...args: never[]) => unknown>> = <
  Name extends keyof Calls & string,
>(
  name: Name,
  ...args: Parameters<Calls[Name]>
) => Promise<ReturnType<Calls[Name]>>;

/** libc's printf links these, and the core never reaches them. */
const WASI_NOT_SUPPORTED = 52;
const WASI = Object.fromEntries(
  ["fd_close", "fd_fdstat_get", "fd_seek", "fd_write"].map((name) => [
    name,
    () => WASI_NOT_SUPPORTED,
  ]),
);

const compiled = new Map<string, Promise<WebAssembly.Module>>();

async function compile(binary: string): Promise<WebAssembly.Module> {
  const text = atob(binary);
  const packed = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(stream).arrayBuffer());
}

export class Wasm {
  readonly memory = new Memory();
  #exports!: Exports;

  /** `onReturn` follows each return from the module, before anything else can run. */
  constructor(private readonly onReturn?: () => void) {}

  /** `binary` is as scripts/embed-wasm.js writes it. */
  async start(binary: string, imports: WebAssembly.ModuleImports): Promise<void> {
    const module = compiled.get(binary) ?? compile(binary);
    compiled.set(binary, module);
    const { exports } = await WebAssembly.instantiate(await module, {
      host: { ...imports, now: () => performance.now() },
      wasi_snapshot_preview1: WASI,
    });
    this.#exports = this.memory.exports = exports as Exports;
    this.#exports._initialize?.();
  }

  /** Calls an export until it has no more need to `wait`. */
  async call(name: string, args: number[], wait: () => Promise<unknown>): Promise<Answer> {
    for (;;) {
      const reply = this.#exports[name]?.(...args);
      this.onReturn?.();
      if (!reply) throw outOfMemory();
      const answer = JSON.parse(this.memory.readString(reply)) as Answer;
      if (!answer.notYet) return answer;
      await wait();
    }
  }
}

const culprits = new WeakMap<object, OperatorId>();

/** Throws the error of an answer that has one. */
export function checked(answer: Answer): never {
  if (!answer.error) return answer as never;
  const error: PteronError = errorOf(answer.error.status, answer.error.message);
  if (answer.error.culprit) culprits.set(error, answer.error.culprit);
  throw error;
}

/** The operator that an error blames, if any. */
export function culpritOf(error: unknown): OperatorId | undefined {
  return culprits.get(error as object);
}
