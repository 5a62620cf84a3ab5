/** The GPU buffers that one run borrows, and those that it makes. */
import {
  handleAt,
  NEW_BUFFER,
  readOnHost,
  writeBuffers,
  writeData,
  writeTensors,
  type CheckedInput,
} from "./arguments.js";
import { DeviceTensor } from "./device-tensor.js";
import { PteronError } from "./errors.js";
import type { Instance } from "./instance.js";
import type { Pointer, Scratch } from "./memory.js";
import type { ValueInfo } from "./model.js";
import type { RunReport } from "./session.js";
import type { Tensor } from "./tensors.js";
import type { RawOutput } from "./wasm-calls.js";

export type Target = GPUBuffer | typeof NEW_BUFFER | null;

export class RunBuffers {
  readonly #borrowed: number[] = [];
  readonly #held: DeviceTensor[] = [];
  readonly #reads: (() => Promise<void>)[] = [];
  #bytesRead = 0;
  #outputs: Pointer = 0;

  constructor(
    private readonly instance: Instance,
    private readonly targets: readonly Target[],
  ) {}

  /** The last arguments of the export `run`. They are whole once `fetch` has resolved. */
  write(scratch: Scratch, inputs: readonly CheckedInput[], declared: readonly ValueInfo[] = []) {
    const tensors = writeTensors(scratch, inputs);
    const buffers = inputs.map(({ buffer, tensor }, i) => {
      if (!tensor) return buffer;
      if (tensor.device !== this.instance.gpu.device) {
        const fix = "load it with { device } of the other, or read the tensor first";
        throw new PteronError(
          "argument",
          `input ${i} lies on another device than the model; ${fix}`,
        );
      }
      const wanted = declared[i];
      const fits = !tensor.isWide || tensor.dtype === wanted?.dtype;
      if (wanted && fits && !readOnHost.has(wanted)) return this.#hold(tensor);
      this.#bytesRead += tensor.byteLength;
      this.#readInto(tensor.read(), (data) => {
        writeData(scratch, this.instance.memory, tensors, i, data);
      });
      return null;
    });
    const inputBuffers = writeBuffers(scratch, buffers, this.#borrow);
    this.#outputs = writeBuffers(scratch, this.targets, this.#borrow);
    return [tensors, inputBuffers, inputs.length, this.#outputs, this.targets.length] as const;
  }

  /** Waits for the tensors that the core must see. */
  async fetch(): Promise<void> {
    for (const read of this.#reads) await read();
  }

  /** The core's report, with the reads that it did not see. */
  withReads(report: RunReport): RunReport {
    const submits = report.submits + this.#reads.length;
    return { ...report, submits, bytesReadBack: report.bytesReadBack + this.#bytesRead };
  }

  /** By output, what the run has made, whether or not it succeeded. */
  takeNewBuffers(): (GPUBuffer | undefined)[] {
    const { gpu, memory } = this.instance;
    return this.targets.map((target, i) => {
      const handle = target === NEW_BUFFER && handleAt(memory, this.#outputs, i);
      return handle ? gpu.adopt(handle) : undefined;
    });
  }

  tensorIn(buffer: GPUBuffer, { shape, dtype }: RawOutput): DeviceTensor {
    return new DeviceTensor(this.instance.gpu.device, buffer, shape, dtype);
  }

  release(): void {
    for (const handle of this.#borrowed) this.instance.gpu.giveBack(handle);
    for (const tensor of this.#held) tensor.letGo();
  }

  #hold(tensor: DeviceTensor): GPUBuffer {
    const buffer = tensor.hold();
    this.#held.push(tensor);
    return buffer;
  }

  #readInto(read: Promise<Tensor>, deliver: (data: ArrayBufferView) => void): void {
    read.catch(() => undefined); // `fetch` reports it, unless something else fails first.
    this.#reads.push(async () => {
      deliver((await read).data);
    });
  }

  readonly #borrow = (buffer: GPUBuffer): number => {
    const handle = this.instance.gpu.borrow(buffer);
    this.#borrowed.push(handle);
    return handle;
  };
}
