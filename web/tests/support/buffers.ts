/** Tensors in GPU buffers of the caller's. */
import type { GpuTensor, Tensor } from "pteron";

export const [MAP_READ, COPY_SRC, COPY_DST] = [0x1, 0x4, 0x8];

export function emptyBuffer(
  device: GPUDevice,
  size: number,
  usage = COPY_SRC | COPY_DST,
): GPUBuffer {
  return device.createBuffer({ size, usage });
}

export function upload(device: GPUDevice, { data, shape }: Omit<Tensor, "dtype">): GpuTensor {
  const buffer = emptyBuffer(device, data.byteLength);
  device.queue.writeBuffer(buffer, 0, data);
  return { buffer, shape };
}

export async function download(
  device: GPUDevice,
  { buffer, shape, dtype }: GpuTensor,
): Promise<unknown> {
  const size = shape.reduce((product, side) => product * side, 4);
  const readback = emptyBuffer(device, size, MAP_READ | COPY_DST);
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, readback, 0, size);
  device.queue.submit([encoder.finish()]);
  await readback.mapAsync(MAP_READ);
  return { data: new Float32Array(readback.getMappedRange().slice(0)), shape, dtype };
}
