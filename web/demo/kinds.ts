/** Tells what each of the user's files is for. */
import { readText } from "./read.js";

export type Kind =
  "program" | "weights" | "tokenizer" | "labels" | "picture" | "recording" | "other";
export type Sorted = Record<Kind, File[]>;

/** The first that matches decides. */
const NAMES: [RegExp, Kind][] = [
  [/\.pte$/i, "program"],
  [/\.ptd$/i, "weights"],
  [/(tokenizer|generation_config).*\.json$|\.jinja$/i, "tokenizer"],
  [/^(merges|vocab|readme|licen[cs]e|notice|requirements)\b.*\.txt$/i, "other"],
  [/\.txt$/i, "labels"],
  [/\.(png|jpe?g|webp|gif|bmp|avif)$/i, "picture"],
  [/\.(wav|flac|mp3|og[ga]|opus|m4a)$/i, "recording"],
];
const LARGEST_TOKENIZER_BYTES = 100e6;

async function isRenamedTokenizer(file: File): Promise<boolean> {
  if (!/\.json$/i.test(file.name) || file.size > LARGEST_TOKENIZER_BYTES) return false;
  return /"added_tokens"\s*:\s*\[/.test(await readText(file));
}

async function kindOf(file: File): Promise<Kind> {
  const named = NAMES.find(([pattern]) => pattern.test(file.name));
  if (named) return named[1];
  if (file.type.startsWith("image/")) return "picture";
  if (file.type.startsWith("audio/")) return "recording";
  return (await isRenamedTokenizer(file)) ? "tokenizer" : "other";
}

/** A folder's own files come before those of its subfolders, which stay together. */
function byPlace({ webkitRelativePath: a }: File, { webkitRelativePath: b }: File): number {
  return a.split("/").length - b.split("/").length || a.localeCompare(b);
}

/** Within each kind, the files just dropped come before the earlier ones. */
export async function sortFiles(dropped: File[], earlier: File[]): Promise<Sorted> {
  const sorted: Sorted = {
    program: [],
    weights: [],
    tokenizer: [],
    labels: [],
    picture: [],
    recording: [],
    other: [],
  };
  for (const file of [...dropped.toSorted(byPlace), ...earlier]) {
    sorted[await kindOf(file)].push(file);
  }
  return sorted;
}

/** Keeps the first of each name. */
export function distinct(files: File[]): File[] {
  return files.filter((file, i) => files.findIndex(({ name }) => name === file.name) === i);
}
