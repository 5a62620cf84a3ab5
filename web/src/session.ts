import { checkBuffer, checkInputs, NEW_BUFFER } from "./arguments.js";
import type { DeviceTensor } from "./device-tensor.js";
import { adapterName } from "./device.js";
import { PteronError, requireCount } from "./errors.js";
import { ignore, type Call, type Instance } from "./instance.js";
import type { Pointer } from "./memory.js";
import type { MethodInfo } from "./model.js";
import type { Profile } from "./profile.js";
import { RunBuffers, type Target } from "./run-buffers.js";
import { ARRAYS, type GpuTensor, type Inputs, type Tensor } from "./tensors.js";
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
  /** Leaves each tensor on the GPU, as a DeviceTensor. */
  onDevice?: boolean;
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
    inputs: Inputs,
    options?: MethodOptions & { discard?: never; out?: never; onDevice?: false },
  ): Promise<Tensor[]>;
  run(
    inputs: Inputs,
    options: RunOptions & { out?: never; onDevice?: false },
  ): Promise<(Tensor | null)[]>;
  run(
    inputs: Inputs,
    options: RunOptions & { onDevice?: false },
  ): Promise<(Tensor | GpuTensor | null)[]>;
  run(inputs: Inputs, options: RunOptions): Promise<(Tensor | GpuTensor | DeviceTensor | null)[]>;
  async run(
    inputs: Inputs,
    options: RunOptions = {},
  ): Promise<(Tensor | GpuTensor | DeviceTensor | null)[]> {
    this.#requireAlive();
    const { method = "forward", discard } = options;
    const info = this.methods[method];
    const checked = checkInputs(inputs, info?.inputs);
    const targets = targetsOf(options, info);
    const buffers = new RunBuffers(this.instance, targets);
    try {
      return await this.instance.enqueue((scratch) => {
        const certificate = discard === undefined ? 0 : scratch.string(discard);
        const args = [scratch.string(method), certificate, 0] as const;
        const tensors = buffers.write(scratch, checked, info?.inputs);
        return async (call) => {
          await buffers.fetch();
          if (certificate) await call("hashProgram", this.instance.program);
          const session = await this.#open(call);
          const { outputs, report } = await this.#citing(
            method,
            call("run", session, ...args, ...tensors),
          ).catch((error: unknown) => {
            for (const buffer of buffers.takeNewBuffers()) buffer?.destroy();
            throw error;
          });
          this.#lastRun = buffers.withReads(report);
          const made = buffers.takeNewBuffers();
          return outputs.map(
            (output, i) =>
              output &&
              (made[i] ? buffers.tensorIn(made[i], output) : this.#take(output, targets[i])),
          );
        };
      });
    } finally {
      buffers.release();
    }
  }

  /** Times each dispatch on the GPU. The runs change state, as any run does. */
  async profile(
    inputs: Inputs,
    { method = "forward", runs = 0 }: ProfileOptions = {},
  ): Promise<Profile> {
    this.#requireAlive();
    requireCount("runs", runs);
    const checked = checkInputs(inputs, this.methods[method]?.inputs);
    if (checked.some(({ buffer, tensor }) => buffer ?? tensor)) {
      throw new PteronError("argument", "profile takes no GPUBuffer or DeviceTensor; pass arrays");
    }
    const { instance } = this;
    const device = adapterName(instance.gpu.device.adapterInfo);
    return instance.enqueue((scratch) => {
      const tensors = new RunBuffers(instance, []).write(scratch, checked);
      const args = [scratch.string(method), 0, 1, ...tensors] as const;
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

  #take({ dtype, shape, data, size }: RawOutput, buffer?: Target): Tensor | GpuTensor {
    if (buffer && buffer !== NEW_BUFFER) {
      return { buffer, shape, dtype: dtype.startsWith("float") ? "float32" : "int32" };
    }
    const bytes = this.instance.memory.bytes(data, size).slice();
    return { data: new ARRAYS[dtype](bytes.buffer), shape, dtype };
  }
}

function targetsOf({ out, onDevice }: RunOptions, method: MethodInfo | undefined): Target[] {
  if (onDevice) {
    if (out) throw new PteronError("argument", "`out` and `onDevice` are both given; choose one");
    return (method?.outputs ?? []).map(({ kind }) => (kind === "tensor" ? NEW_BUFFER : null));
  }
  if (out !== undefined && !(Symbol.iterator in Object(out))) {
    throw new PteronError("argument", "`out` is no array; pass a buffer or null for each output");
  }
  return Array.from(out ?? [], (buffer, i) => {
    if (buffer) checkBuffer(buffer, "COPY_DST", `output ${i}`);
    return buffer;
  });
}
