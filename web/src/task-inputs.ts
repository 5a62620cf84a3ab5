/** Checks and copies what `transcribe` and `embed` are given, before their code has loaded. */
import { PteronError } from "./errors.js";

export function copyOfSamples(samples: Float32Array): Float32Array {
  if (Object.prototype.toString.call(samples) === "[object Float32Array]") return samples.slice();
  throw new PteronError(
    "argument",
    "the recording is no Float32Array; decode it, and pass mono samples at 16 kHz",
  );
}

export function listOfTexts(texts: string | Iterable<string>): string[] {
  const isList = typeof texts !== "string" && Symbol.iterator in Object(texts);
  const list: unknown[] = isList ? [...texts] : [texts];
  return list.map((text, index) => {
    if (typeof text === "string") return text;
    throw new PteronError("argument", `text ${index} is no string; pass strings`);
  });
}
