/** Reads the user's text files, as editors save them. */
import { blame, messageOf } from "./errors.js";

export async function readText(file: File): Promise<string> {
  const buffer = await file.arrayBuffer().catch((cause: unknown) => {
    throw blame(file, cause);
  });
  const [first, second] = new Uint8Array(buffer);
  return new TextDecoder(first === 0xff && second === 0xfe ? "utf-16le" : "utf-8").decode(buffer);
}

export async function readJson(file: File): Promise<Record<string, unknown>> {
  const text = await readText(file);
  try {
    return Object(JSON.parse(text)) as Record<string, unknown>;
  } catch (cause) {
    const message = `${file.name} is not valid JSON (${messageOf(cause)}); download it again`;
    throw new Error(message, { cause });
  }
}
