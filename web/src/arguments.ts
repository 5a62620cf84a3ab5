/** Checks a run's tensors, and lays them out as the structs that wasm/session.c takes. */
import { DeviceTensor, wideBuffers } from "./device-tensor.js";
import { isCount, PteronError } from "./errors.js";
import { Usage } from "./flags.js";
import type { Memory, Pointer, Scratch } from "./memory.js";
import type { ValueInfo } from "./model.js";
import {
  ARRAYS,
  type DType,
  type GpuTensor,
  type Input,
  type Inputs,
  type TensorInput,
} from "./tensors.js";

const MAX_RANK = 8;
const TENSOR = { bytes: 80, dtype: 0, rank: 4, shape: 8, data: 72, size: 76 };
const BUFFER = { bytes: 16, handle: 0, isWide: 4, size: 8 };

const DTYPES = Object.keys(ARRAYS) as DType[];
const DTYPE_OF_ARRAY: Partial<Record<string, DType>> = {
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
  Int8Array: "int8",
  Int16Array: "int16",
  Int32Array: "int32",
  BigInt64Array: "int64",
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Uint16Array: "uint16",
  Uint32Array: "uint32",
  BigUint64Array: "uint64",
};

export interface CheckedInput {
  dtype: DType;
  shape: readonly number[];
  data?: ArrayBufferView;
  buffer?: GPUBuffer;
  tensor?: DeviceTensor;
}

/** The inputs that the core must see, as it must a position or indices. */
export const readOnHost = new WeakSet<ValueInfo>();

const NONE: CheckedInput = { dtype: "uint8", shape: [0] };

function refuse(message: string): never {
  throw new PteronError("argument", message);
}

function inOrder(inputs: Inputs, declared: readonly ValueInfo[] = []): readonly Input[] {
  if (Array.isArray(inputs)) return inputs as readonly Input[];
  const isObject = typeof inputs === "object" && (inputs as unknown) !== null;
  const given = new Map(
    isObject && !("shape" in inputs && "data" in inputs) ? Object.entries(inputs) : [],
  );
  const names = declared.map(({ name }) => name ?? "");
  if (given.size === 0 || names.includes("")) {
    refuse(
      "the inputs are no array; pass [{ data, shape }, ...], or for a file with names, an object",
    );
  }
  if (given.size !== names.length || !names.every((name) => given.has(name))) {
    refuse(`the inputs are named ${[...given.keys()].join(", ")}; pass ${names.join(", ")}`);
  }
  return names.map((name) => given.get(name) as Input);
}

/** The core checks the rest: the count of inputs, and their types and shapes against the method's. */
export function checkInputs(
  inputs: Inputs,
  declared: readonly ValueInfo[] | undefined,
): CheckedInput[] {
  return Array.from(inOrder(inputs, declared), (input, i) => {
    const kind = declared?.[i]?.kind;
    if (kind === "tensor" || kind === "number") return checkInput(input, `input ${i}`);
    if (typeof input !== "string") return input === null ? NONE : checkInput(input, `input ${i}`);
    const data = new TextEncoder().encode(input);
    return { dtype: "uint8", shape: [data.length], data };
  });
}

export function checkInput(input: Input | undefined, name: string): CheckedInput {
  if (input instanceof DeviceTensor)
    return { dtype: input.dtype, shape: input.shape, tensor: input };
  if (typeof input === "boolean") return { dtype: "bool", shape: [], data: Uint8Array.of(+input) };
  if (typeof input === "number" && !Number.isSafeInteger(input)) {
    return { dtype: "float64", shape: [], data: Float64Array.of(input) };
  }
  if (typeof input === "number" || typeof input === "bigint") {
    const data = BigInt64Array.of(BigInt(input));
    if (data[0] !== BigInt(input)) refuse(`${name} does not fit 64 bits; pass a smaller number`);
    return { dtype: "int64", shape: [], data };
  }
  if (typeof input !== "object" || input === null || !Array.isArray(input.shape)) {
    refuse(`${name} is no tensor; pass { data, shape }, with a typed array as the data`);
  }
  const shape: readonly number[] = input.shape;
  if (shape.length > MAX_RANK || ![...shape].every(isCount)) {
    refuse(`${name} has shape [${shape.join(", ")}]; pass up to ${MAX_RANK} whole numbers`);
  }
  const count = shape.reduce((product, size) => product * size, 1);
  return "buffer" in input ? checkGpuInput(input, count, name) : checkArray(input, count, name);
}

function checkArray(
  { data, shape, dtype }: TensorInput,
  count: number,
  name: string,
): CheckedInput {
  const own = ArrayBuffer.isView(data) ? DTYPE_OF_ARRAY[data[Symbol.toStringTag]] : undefined;
  if (!own) refuse(`the data of ${name} is no typed array; pass one, such as a Float32Array`);
  dtype ??= own;
  if (!DTYPES.includes(dtype)) {
    refuse(`${name} has dtype '${dtype}'; choose one of: ${DTYPES.join(", ")}`);
  }
  if (dtype !== own && ARRAYS[dtype] !== ARRAYS[own]) {
    refuse(`${name} has dtype ${dtype}, and data of ${own}; pass a ${ARRAYS[dtype].name}`);
  }
  if (data.length !== count) {
    refuse(
      `${name} has ${data.length} elements, and its shape [${shape.join(", ")}] needs ${count}; ` +
        "correct one of them",
    );
  }
  return { dtype, shape, data };
}

function checkGpuInput(input: GpuTensor, count: number, name: string): CheckedInput {
  const { buffer, shape, dtype = "float32" } = input;
  checkBuffer(buffer, "COPY_SRC", name);
  if (!["float32", "int32"].includes(dtype)) {
    refuse(`${name} is a GPUBuffer of ${dtype}; fill one with float32 or int32`);
  }
  if (buffer.size < 4 * count) {
    refuse(
      `${name} needs ${4 * count} bytes, and its buffer has ${buffer.size}; pass a larger one`,
    );
  }
  return { dtype, shape, buffer };
}

export function checkBuffer(buffer: GPUBuffer, usage: keyof typeof Usage, name: string): void {
  if (typeof (buffer as Partial<GPUBuffer> | null)?.mapAsync !== "function") {
    refuse(`the buffer of ${name} is no GPUBuffer; pass one of the model's device`);
  }
  if (!(buffer.usage & Usage[usage])) {
    refuse(`the buffer of ${name} lacks the usage ${usage}; create it with that`);
  }
  if (buffer.mapState !== "unmapped") refuse(`the buffer of ${name} is mapped; unmap it first`);
}

/** An array of `pteron_tensor`. */
export function writeTensors(scratch: Scratch, inputs: readonly CheckedInput[]): Pointer {
  const structs = new DataView(new ArrayBuffer(inputs.length * TENSOR.bytes));
  inputs.forEach(({ dtype, shape, data }, i) => {
    const at = i * TENSOR.bytes;
    structs.setUint32(at + TENSOR.dtype, DTYPES.indexOf(dtype), true);
    structs.setUint32(at + TENSOR.rank, shape.length, true);
    shape.forEach((size, axis) => {
      structs.setBigInt64(at + TENSOR.shape + 8 * axis, BigInt(size), true);
    });
    if (!data) return;
    structs.setUint32(at + TENSOR.data, scratch.copy(data), true);
    structs.setUint32(at + TENSOR.size, data.byteLength, true);
  });
  return scratch.copy(structs);
}

/** Stands for a buffer that the run is to make. */
export const NEW_BUFFER = "new";

/** An array of `Buffer`. */
export function writeBuffers(
  scratch: Scratch,
  buffers: readonly (GPUBuffer | typeof NEW_BUFFER | null | undefined)[],
  handleOf: (buffer: GPUBuffer) => number,
): Pointer {
  const structs = new DataView(new ArrayBuffer(buffers.length * BUFFER.bytes));
  buffers.forEach((buffer, i) => {
    if (!buffer) return;
    const [handle, size] = buffer === NEW_BUFFER ? [0, 1] : [handleOf(buffer), buffer.size];
    structs.setUint32(i * BUFFER.bytes + BUFFER.handle, handle, true);
    structs.setUint8(
      i * BUFFER.bytes + BUFFER.isWide,
      +(buffer === NEW_BUFFER || wideBuffers.has(buffer)),
    );
    structs.setBigUint64(i * BUFFER.bytes + BUFFER.size, BigInt(size), true);
  });
  return scratch.copy(structs);
}

/** The handle in one of those, which is 0 until the run has made a new buffer. */
export function handleAt(memory: Memory, buffers: Pointer, index: number): number {
  return memory.view(buffers + index * BUFFER.bytes).getUint32(BUFFER.handle, true);
}

/** Gives one of `writeTensors`' tensors its data. */
export function writeData(
  scratch: Scratch,
  memory: Memory,
  tensors: Pointer,
  index: number,
  data: ArrayBufferView,
): void {
  const at = scratch.copy(data);
  const struct = memory.view(tensors + index * TENSOR.bytes);
  struct.setUint32(TENSOR.data, at, true);
  struct.setUint32(TENSOR.size, data.byteLength, true);
}
