/** The values that methods take and give. */
import type { DeviceTensor } from "./device-tensor.js";

/** In the order of `pteron_dtype`, with the array that holds each. */
export const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
} as const;

export type DType = keyof typeof ARRAYS;

/** Results in 16-bit floats are widened to float32. */
export type ArrayDType = Exclude<DType, "float16" | "bfloat16">;

export type TypedArray = (typeof ARRAYS)[DType]["prototype"];

/** Elements in row-major order, whatever memory format the program declares. */
export interface Tensor {
  data: TypedArray;
  shape: number[];
  dtype: ArrayDType;
}

export interface TensorInput {
  data: TypedArray | Uint8ClampedArray;
  shape: readonly number[];
  /** That of the array by default. Needed for "bool", and for 16-bit floats given as their bits. */
  dtype?: DType;
}

/** A tensor at the start of a buffer of the model's device, in 32-bit elements. */
export interface GpuTensor {
  buffer: GPUBuffer;
  shape: readonly number[];
  /** "float32" by default. */
  dtype?: "float32" | "int32";
}

/** Null stands for an input that the method declares as None. */
export type Input =
  TensorInput | GpuTensor | DeviceTensor | number | bigint | boolean | string | null;

/** In the method's order, or by the names that it lists. */
export type Inputs = readonly Input[] | Readonly<Record<string, Input>>;
