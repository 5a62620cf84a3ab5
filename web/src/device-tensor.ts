import { PteronError } from "./errors.js";
import { MAP_MODE_READ, Usage } from "./flags.js";
import { Nudger } from "./nudger.js";
import { ARRAYS, type ArrayDType, type Tensor } from "./tensors.js";

/** Those of device tensors whose elements need 64 bits. All others have 32. */
export const wideBuffers = new WeakSet<GPUBuffer>();

/** A result of `run` with `onDevice`. Any model on its device takes it as an input. */
export class DeviceTensor {
  #buffer: GPUBuffer | undefined;
  #users = 0;
  /** @internal */
  readonly isWide: boolean;
  #isDisposed = false;

  /** @internal */
  constructor(
    readonly device: GPUDevice,
    buffer: GPUBuffer,
    readonly shape: readonly number[],
    readonly dtype: ArrayDType,
  ) {
    this.#buffer = buffer;
    this.isWide = buffer.size === 8 * countOf(shape);
    if (this.isWide) wideBuffers.add(buffer);
  }

  /** @internal */
  get byteLength(): number {
    return (this.isWide ? 8 : 4) * countOf(this.shape);
  }

  /** Copies it to the host. */
  async read(): Promise<Tensor> {
    const { device, dtype, shape, byteLength: size } = this;
    const source = this.hold();
    const copy = device.createBuffer({ size, usage: Usage.MAP_READ | Usage.COPY_DST });
    try {
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(source, 0, copy, 0, size);
      device.queue.submit([encoder.finish()]);
      await new Nudger(device.queue).during(copy.mapAsync(MAP_MODE_READ));
      const data = elementsOf(copy.getMappedRange(), dtype, this.isWide);
      return { data, shape: [...shape], dtype };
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
   * Keeps its buffer until `letGo`.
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

function countOf(shape: readonly number[]): number {
  return shape.reduce((count, length) => count * length, 1);
}

function elementsOf(words: ArrayBuffer, dtype: ArrayDType, isWide: boolean): Tensor["data"] {
  if (isWide && dtype === "uint32") return Uint32Array.from(new BigInt64Array(words), Number);
  if (isWide) return new ARRAYS[dtype](words.slice(0));
  if (dtype === "float32" || dtype === "float64") return new ARRAYS[dtype](new Float32Array(words));
  if (dtype === "int64" || dtype === "uint64") {
    return new ARRAYS[dtype](Array.from(new Int32Array(words), BigInt));
  }
  return new ARRAYS[dtype](new Int32Array(words));
}
