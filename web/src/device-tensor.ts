import { PteronError } from "./errors.js";
import { MAP_MODE_READ, Usage } from "./flags.js";
import { Nudger } from "./nudger.js";
import { ARRAYS, type ArrayDType, type Tensor } from "./tensors.js";

/** A result of `run` with `onDevice`. Any model on its device takes it as an input. */
export class DeviceTensor {
  #buffer: GPUBuffer | undefined;
  #users = 0;
  #isDisposed = false;

  /** @internal */
  constructor(
    readonly device: GPUDevice,
    buffer: GPUBuffer,
    readonly shape: readonly number[],
    readonly dtype: ArrayDType,
  ) {
    this.#buffer = buffer;
  }

  /** Copies it to the host. */
  async read(): Promise<Tensor> {
    const { device, dtype, shape } = this;
    const size = 4 * shape.reduce((count, length) => count * length, 1);
    const source = this.hold();
    const copy = device.createBuffer({ size, usage: Usage.MAP_READ | Usage.COPY_DST });
    try {
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(source, 0, copy, 0, size);
      device.queue.submit([encoder.finish()]);
      await new Nudger(device.queue).during(copy.mapAsync(MAP_MODE_READ));
      return { data: elementsOf(copy.getMappedRange(), dtype), shape: [...shape], dtype };
    } catch (cause) {
      const message = "the GPU did not return the tensor, and may be lost; compute it again";
      throw new PteronError("device", message, { cause });
    } finally {
      copy.destroy();
      this.letGo();
    }
  }

  /** Frees its GPU memory, once the calls already made with it have finished. */
  dispose(): void {
    this.#isDisposed = true;
    if (this.#users > 0) return;
    this.#buffer?.destroy();
    this.#buffer = undefined;
  }

  /**
   * Keeps its buffer, of 32-bit elements, until `letGo`.
   * @internal
   */
  hold(): GPUBuffer {
    if (this.#isDisposed || !this.#buffer) {
      throw new PteronError("argument", "the tensor is disposed; compute it again");
    }
    this.#users++;
    return this.#buffer;
  }

  /** @internal */
  letGo(): void {
    this.#users--;
    if (this.#isDisposed) this.dispose();
  }
}

function elementsOf(words: ArrayBuffer, dtype: ArrayDType): Tensor["data"] {
  if (dtype === "float32" || dtype === "float64") return new ARRAYS[dtype](new Float32Array(words));
  if (dtype === "int64" || dtype === "uint64") {
    return new ARRAYS[dtype](Array.from(new Int32Array(words), BigInt));
  }
  return new ARRAYS[dtype](new Int32Array(words));
}
