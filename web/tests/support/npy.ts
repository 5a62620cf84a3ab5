import type { Tensor, TypedArray } from "pteron";

const TYPES: Partial<Record<string, [Tensor["dtype"], new (bytes: ArrayBuffer) => TypedArray]>> = {
  "<f4": ["float32", Float32Array],
  "<f8": ["float64", Float64Array],
  "|i1": ["int8", Int8Array],
  "<i4": ["int32", Int32Array],
  "<i8": ["int64", BigInt64Array],
  "|b1": ["bool", Uint8Array],
};
const HEADER_SIZE_AT = 8;
const HEADER_AT = 10;

/** Reads version 1 of the format, in C order. */
export function parseNpy(file: ArrayBuffer): Tensor {
  const dataAt = HEADER_AT + new DataView(file).getUint16(HEADER_SIZE_AT, true);
  const header = new TextDecoder().decode(file.slice(HEADER_AT, dataAt));
  const [, descr = "", sizes = ""] = /'descr': '(.*?)'.*False.*\((.*)\)/.exec(header) ?? [];
  const type = TYPES[descr];
  if (!type) throw new Error(`cannot read ${header}`);
  const shape = (sizes.match(/\d+/g) ?? []).map(Number);
  return { dtype: type[0], shape, data: new type[1](file.slice(dataAt)) };
}
