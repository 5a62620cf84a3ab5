import { checkBuffer, checkInputs, writeBuffers, writeTensors } from "./arguments.js";
import { adapterName } from "./device.js";
import { PteronError, requireCount } from "./errors.js";
import { ignore, type Call, type Instance } from "./instance.js";
import type { Pointer } from "./memory.js";
import type { MethodInfo } from "./model.js";
import type { Profile } from "./profile.js";
import { ARRAYS, type GpuTensor, type Input, type Tensor } from "./tensors.js";
import { culpritOf } from "./wasm.js";
import type { RawOutput, RunAnswer } from "./wasm-calls.js";

export interface MethodOptions {
  /** "forward" by default. */
  method?: string;
}

export interface RunOptions extends MethodOptions {
  /** A certificate. Its output is skipped and null, unless `lastRun.reason` says why not. */
  discard?: string;
  /** By output: a buffer to leave it in, in 32-bit elements, or null to read it back. */
  out?: readonly (GPUBuffer | null)[];
}

export interface ProfileOptions extends MethodOptions {
  /** After one to warm up; 5 by default. The median run is reported. */
  runs?: number;
}

export interface RunReport {
  dispatches: number;
  submits: number;
  bytesUploaded: number;
  bytesReadBack: number;
  /** These three are GPU memory. */
  weightBytes: number;
  stateBytes: number;
  activationBytes: number;
  /** Whether an output was skipped. */
  suppressed: boolean;
  /** Why an output that was to be skipped was not; otherwise "". */
  reason: string;
}

/** One copy of a model's state. Overlapping calls on a model and its sessions run in order. */
export class Session {
  /** Made by the first call, since a model that only generates has no use for its own state. */
  #session: Pointer | undefined;
  #isDisposed = false;
  #lastRun: RunReport | undefined;

  /** @internal */
  constructor(
    protected readonly instance: Instance,
    protected readonly model: Pointer,
    readonly methods: Readonly<Partial<Record<string, MethodInfo>>>,
  ) {}

  /** What the latest run did. */
  get lastRun(): RunReport | undefined {
    return this.#lastRun;
  }

  /**
   * Runs a method. An array can have any dtype of the kind that the method declares: float, integer
   * or bool. Arrays are copied at the call; a GPUBuffer is used at any time until the run ends.
   */
  run(
    inputs: readonly Input[],
    options?: MethodOptions & { discard?: never; out?: never },
  ): Promise<Tensor[]>;
  run(inputs: readonly Input[], options: RunOptions & { out?: never }): Promise<(Tensor | null)[]>;
  run(inputs: readonly Input[], options: RunOptions): Promise<(Tensor | GpuTensor | null)[]>;
  async run(
    inputs: readonly Input[],
    { method = "forward", discard, out = [] }: RunOptions = {},
  ): Promise<(Tensor | GpuTensor | null)[]> {
    this.#requireAlive();
    const checked = checkInputs(inputs, this.methods[method]?.inputs);
    if (!(Symbol.iterator in Object(out))) {
      throw new PteronError("argument", "`out` is no array; pass a buffer or null for each output");
    }
    const targets = [...out];
    targets.forEach((buffer, i) => {
      if (buffer) checkBuffer(buffer, "COPY_DST", `output ${i}`);
    });

    const { gpu } = this.instance;
    const borrowed: number[] = [];
    const borrow = (buffer: GPUBuffer): number => {
      const handle = gpu.borrow(buffer);
      borrowed.push(handle);
      return handle;
    };
    try {
      return await this.instance.enqueue((scratch) => {
        const inputBuffers = checked.map(({ buffer }) => buffer);
        const args = [
          scratch.string(method),
          discard === undefined ? 0 : scratch.string(discard),
          0,
          writeTensors(scratch, checked),
          writeBuffers(scratch, inputBuffers, borrow),
          checked.length,
          writeBuffers(scratch, targets, borrow),
          targets.length,
        ] as const;
        return async (call) => {
          if (discard !== undefined) await call("hashProgram", this.instance.program);
          const session = await this.#open(call);
          const { outputs, report } = await this.#citing(method, call("run", session, ...args));
          this.#lastRun = report;
          return outputs.map((output, i) => output && this.#take(output, targets[i]));
        };
      });
    } finally {
      for (const handle of borrowed) gpu.giveBack(handle);
    }
  }

  /** Times each dispatch on the GPU. The runs change state, as any run does. */
  async profile(
    inputs: readonly Input[],
    { method = "forward", runs = 0 }: ProfileOptions = {},
  ): Promise<Profile> {
    this.#requireAlive();
    requireCount("runs", runs);
    const checked = checkInputs(inputs, this.methods[method]?.inputs);
    if (checked.some(({ buffer }) => buffer)) {
      throw new PteronError("argument", "profile takes no GPUBuffer; pass arrays");
    }
    const { instance } = this;
    const device = adapterName(instance.gpu.device.adapterInfo);
    return instance.enqueue((scratch) => {
      const tensors = writeTensors(scratch, checked);
      const buffers = writeBuffers(
        scratch,
        checked.map(() => null),
        () => 0,
      );
      const args = [scratch.string(method), 0, 1, tensors, buffers, checked.length, 0, 0] as const;
      return async (call) => {
        const session = await this.#open(call);
        return (await instance.debugger()).profile({ method, device, runs }, async () => {
          return (await this.#citing(method, call("run", session, ...args))).times;
        });
      };
    });
  }

  /** Puts state, such as a KV cache, back as it was after loading. */
  async reset(): Promise<void> {
    this.#requireAlive();
    await this.instance.enqueue(() => async (call) => {
      if (this.#session) await call("resetSession", this.#session);
    });
  }

  /** Starts the numbers of `rand` and its kin again, from this seed. It is 0 after loading. */
  async seed(seed: number): Promise<void> {
    this.#requireAlive();
    requireCount("seed", seed);
    await this.instance.enqueue(() => async (call) => {
      await call("seedSession", await this.#open(call), seed);
    });
  }

  /** Frees the state, once the calls already made have finished. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    this.instance
      .enqueue(() => async (call) => this.#session && call("releaseSession", this.#session))
      .catch(ignore);
  }

  #requireAlive(): void {
    if (this.#isDisposed)
      throw new PteronError("argument", "the session is disposed; make another");
  }

  async #open(call: Call): Promise<Pointer> {
    return (this.#session ??= (await call("createSession", this.model)).session);
  }

  /** Adds the source line to an error that blames an operator, if the lineage tells. */
  async #citing(method: string, run: Promise<RunAnswer>): Promise<RunAnswer> {
    try {
      return await run;
    } catch (error) {
      const culprit = culpritOf(error);
      if (culprit && error instanceof Error && this.instance.source.hasLineage) {
        const citation = this.instance.debugger().then((opened) => opened.cite(method, culprit));
        error.message += await citation.catch(() => "");
      }
      throw error;
    }
  }

  #take({ dtype, shape, data, size }: RawOutput, buffer?: GPUBuffer | null): Tensor | GpuTensor {
    if (buffer) return { buffer, shape, dtype: dtype === "float32" ? dtype : "int32" };
    const bytes = this.instance.memory.bytes(data, size).slice();
    return { data: new ARRAYS[dtype](bytes.buffer), shape, dtype };
  }
}
