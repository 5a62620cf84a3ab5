/**
 * One model's copy of the C core.
 *
 * The core waits for the GPU and for files, and a page must not. So the module is built with
 * Binaryen's Asyncify: when a waiting import returns a promise, the C stack unwinds, and once the
 * promise settles it is rewound to the same place. Only one call can be suspended at a time.
 */
import binary from "./binary.js";
import { errorOf, outOfMemory } from "./errors.js";
import { Files, type OpenFile } from "./files.js";
import { Gpu } from "./gpu.js";
import { Memory, Scratch, type MemoryExports, type Pointer } from "./memory.js";
import type { Calls } from "./wasm-calls.js";

type WaitingImport = (...args: never[]) => unknown;

interface Exports extends MemoryExports, Record<keyof Calls, (...args: number[]) => Pointer> {
  _initialize(): void;
  asyncify_start_unwind(stack: Pointer): void;
  asyncify_stop_unwind(): void;
  asyncify_start_rewind(stack: Pointer): void;
  asyncify_stop_rewind(): void;
}

export type Call = <Name extends keyof Calls>(
  name: Name,
  ...args: Parameters<Calls[Name]>
) => Promise<ReturnType<Calls[Name]>>;

const UNWOUND_STACK_BYTES = 1 << 20;

/** libc's printf links these, and the core never reaches them. */
const WASI_NOT_SUPPORTED = 52;
const WASI = Object.fromEntries(
  ["fd_close", "fd_fdstat_get", "fd_seek", "fd_write"].map((name) => [
    name,
    () => WASI_NOT_SUPPORTED,
  ]),
);

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  const text = atob(binary);
  const packed = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(stream).arrayBuffer());
}

export class Instance {
  readonly memory = new Memory();
  readonly gpu: Gpu;
  #exports!: Exports;
  #unwoundStack: Pointer = 0;
  #queue: Promise<unknown> = Promise.resolve();
  #awaited: Promise<unknown> | undefined;
  #resumed: { result: unknown } | undefined;
  #ended: { reason: unknown } | undefined;
  #interrupt: ((reason: unknown) => void) | undefined;

  constructor(
    device: GPUDevice,
    private readonly onEnd: () => void,
  ) {
    this.gpu = new Gpu(device, this.memory);
  }

  async start(given: OpenFile[], onUpload: (done: number, total: number) => void): Promise<void> {
    const files = new Files(given, this.memory, () => this.gpu.catchUp());
    const waiting = Object.entries<WaitingImport>({
      ...this.gpu.waitingImports,
      ...files.waitingImports,
    }).map(([name, waits]) => [name, this.#suspending(waits)] as const);
    const report = (done: number, total: number): void => {
      onUpload(done, total);
      this.#requireAlive();
    };
    const { exports } = await WebAssembly.instantiate(await (compiled ??= compile()), {
      host: {
        ...this.gpu.imports,
        ...files.imports,
        onUpload: report,
        now: () => performance.now(),
      },
      waiting: Object.fromEntries(waiting),
      wasi_snapshot_preview1: WASI,
    });
    this.#exports = this.memory.exports = exports as unknown as Exports;
    this.#exports._initialize();

    // Asyncify wants the stack's top and its end at its start.
    const stack = (this.#unwoundStack = this.memory.allocate(UNWOUND_STACK_BYTES));
    this.memory.view(stack).setUint32(0, stack + 8, true);
    this.memory.view(stack).setUint32(4, stack + UNWOUND_STACK_BYTES, true);
  }

  /**
   * Queues calls into the module. `prepare` runs at once, so that the caller is free to change its
   * arrays afterwards; what it returns runs when all that was queued before has finished.
   */
  async enqueue<T>(prepare: (scratch: Scratch) => (call: Call) => Promise<T>): Promise<T> {
    this.#requireAlive();
    const scratch = new Scratch(this.memory);
    try {
      const work = prepare(scratch);
      const turn = this.#queue.then(() => work(this.#call));
      this.#queue = turn.then(ignore, ignore);
      return await turn;
    } finally {
      if (!this.#ended) scratch.free();
    }
  }

  /** Frees the GPU's memory. Every call, whether under way, queued or to come, rejects. */
  end(reason: unknown): void {
    if (this.#ended) return;
    this.#ended = { reason };
    this.#interrupt?.(reason);
    this.gpu.close();
    this.onEnd();
  }

  #requireAlive(): void {
    if (this.#ended) throw this.#ended.reason;
  }

  readonly #call: Call = async (name, ...args) => {
    let reply: Pointer;
    try {
      reply = await this.#runToEnd(() => this.#exports[name](...args));
      await this.#unlessEnded(this.gpu.collectErrors());
    } catch (error) {
      this.end(error); // The C code was cut short, and its state cannot be trusted.
      throw this.#ended?.reason; // What ended it first, of which the error may be a consequence.
    }
    const failure = this.gpu.takeFailure();
    if (!reply) throw outOfMemory();
    const answer = JSON.parse(this.memory.readString(reply)) as {
      error?: { status: number; message: string };
    };
    if (answer.error) throw errorOf(answer.error.status, answer.error.message);
    if (failure) throw failure;
    return answer as never;
  };

  async #runToEnd(enter: () => Pointer): Promise<Pointer> {
    for (;;) {
      this.#requireAlive();
      const reply = enter();
      const awaited = this.#awaited;
      if (!awaited) return reply;
      this.#awaited = undefined;
      this.#exports.asyncify_stop_unwind();
      this.gpu.closeErrorScopes();
      this.#resumed = { result: await this.#unlessEnded(awaited) };
      this.#exports.asyncify_start_rewind(this.#unwoundStack);
    }
  }

  #unlessEnded(promise: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      promise.then(resolve, reject);
      this.#interrupt = reject;
      this.#requireAlive();
    });
  }

  #suspending(waits: WaitingImport): WaitingImport {
    return (...args) => {
      if (this.#resumed) {
        const { result } = this.#resumed;
        this.#resumed = undefined;
        this.#exports.asyncify_stop_rewind();
        return result;
      }
      const result = waits(...args);
      if (!(result instanceof Promise)) return result;
      this.#awaited = result;
      this.#exports.asyncify_start_unwind(this.#unwoundStack);
      return 0;
    };
  }
}

export function ignore(): void {
  // Whoever made the promise handles its outcome.
}
