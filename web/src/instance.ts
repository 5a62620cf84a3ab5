/**
 * One model's copy of the C core.
 *
 * The core waits for the GPU and for files, and a page must not. So a call that would wait returns
 * instead, and is made again when what it asked for is there. No other call may come between.
 */
import binary from "./binary.js";
import type { Debugger } from "./debugger.js";
import { messageOf, PteronError } from "./errors.js";
import { Files, type OpenFile } from "./files.js";
import { Gpu } from "./gpu.js";
import { Scratch, type Pointer } from "./memory.js";
import { Pacer } from "./pacer.js";
import { checked, Wasm, type Answer, type Caller } from "./wasm.js";
import type { Calls } from "./wasm-calls.js";

export type Call = Caller<Calls>;

export interface ProgramFiles {
  files: OpenFile[];
  /** The names of the `.pte` file, and then of the `.ptd` files. */
  paths: string[];
  hasLineage: boolean;
  trustExport: boolean;
}

/** The arguments of `openProgram`. */
export function programArguments({ paths, trustExport }: ProgramFiles, scratch: Scratch) {
  const pointers = scratch.copy(Uint32Array.from(paths, (path) => scratch.string(path)));
  return [pointers, paths.length, +trustExport] as const;
}

export class Instance {
  readonly #wasm = new Wasm(() => {
    this.gpu.closeErrorScopes();
  });
  readonly #pacer = new Pacer();
  readonly memory = this.#wasm.memory;
  readonly gpu: Gpu;
  /** These three are set by `start`. */
  program: Pointer = 0;
  source!: ProgramFiles;
  #files!: Files;
  #debugger: Promise<Debugger> | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #ended: { reason: unknown } | undefined;
  #interrupt: ((reason: unknown) => void) | undefined;

  constructor(
    device: GPUDevice,
    private readonly onEnd: (reason: unknown) => void,
  ) {
    this.gpu = new Gpu(device, this.memory, this.#pacer);
  }

  async start(
    source: ProgramFiles,
    onUpload: (done: number, total: number) => void,
  ): Promise<void> {
    this.source = source;
    this.#files = new Files(source.files);
    await this.#wasm.start(binary, {
      ...this.gpu.imports,
      ...this.#files.importsFor(this.memory),
      onUpload: (done: number, total: number): void => {
        onUpload(done, total);
        this.#requireAlive();
      },
    });
    const { program } = await this.enqueue((scratch) => {
      const args = programArguments(source, scratch);
      return (call) => call("openProgram", ...args);
    });
    this.program = program;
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

  /** The first use downloads it. Only queued work may use it. */
  async debugger(): Promise<Debugger> {
    this.#debugger ??= import("./debugger.js").then(
      ({ Debugger }) => Debugger.open(this.source, this.#files, () => this.#wait()),
      (cause: unknown) => {
        const message = `cannot download Pteron's debugger (${messageOf(cause)}); check the network`;
        throw new PteronError("io", message, { cause });
      },
    );
    return this.#unlessEnded(this.#debugger).catch((error: unknown) => {
      this.#debugger = undefined;
      throw error;
    });
  }

  /** Frees the GPU's memory. Every call, whether under way, queued or to come, rejects. */
  end(reason: unknown): void {
    if (this.#ended) return;
    this.#ended = { reason };
    this.#interrupt?.(reason);
    this.gpu.close();
    this.onEnd(reason);
  }

  #requireAlive(): void {
    if (this.#ended) throw this.#ended.reason;
  }

  readonly #call: Call = async (name, ...args) => {
    let answer: Answer;
    try {
      this.#requireAlive();
      answer = await this.#unlessEnded(this.#callAndCatchUp(name, args));
    } catch (error) {
      this.end(error); // The C code was cut short, and its state cannot be trusted.
      throw this.#ended?.reason; // What ended it first, of which the error may be a consequence.
    }
    const failure = this.gpu.takeFailure();
    if (failure && !answer.error) throw failure;
    return checked(answer);
  };

  async #callAndCatchUp(name: string, args: number[]): Promise<Answer> {
    const answer = await this.#wasm.call(name, args, () => this.#wait());
    await this.gpu.catchUp();
    return answer;
  }

  async #wait(): Promise<void> {
    await Promise.all([this.gpu.catchUp(), this.#files.catchUp()]);
    if (this.#pacer.isTired) await this.#pacer.rest();
    this.#requireAlive();
  }

  #unlessEnded<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      promise.then(resolve, reject);
      this.#interrupt = reject;
      this.#requireAlive();
    });
  }
}

export function ignore(): void {
  // Whoever made the promise handles its outcome.
}
