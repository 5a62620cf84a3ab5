/** Reads the names of a classifier's classes. */
import { readText } from "./read.js";
import { formatCount } from "./view.js";

/** ImageNet's longest, with its synonyms, has about 130 characters. */
const LONGEST_LABEL = 200;
const USUAL_NAME = /label|class|synset/i;

export interface Labels {
  file: File;
  names: string[];
}

function faultOf(names: string[], classes: number): string | undefined {
  if (names.some((name) => name.includes("\0"))) return "is not text";
  if (names.length !== classes) return `has ${formatCount(names.length, "line")}`;
  if (names.includes("")) return "has an empty line";
  if (names.some(({ length }) => length > LONGEST_LABEL)) return "has a line too long for a name";
  return undefined;
}

/** Takes the likeliest of the files that has one name for each class. */
export async function findLabels(files: File[], classes: number): Promise<Labels> {
  const rank = ({ name }: File): number => (USUAL_NAME.test(name) ? 0 : 1);
  let refusal = "";
  for (const file of files.toSorted((a, b) => rank(a) - rank(b))) {
    const text = (await readText(file)).trim();
    const names = text ? text.split(/\r\n?|\n/).map((line) => line.trim()) : [];
    const fault = faultOf(names, classes);
    if (!fault) return { file, names };
    refusal ||= `${file.name} ${fault}`;
  }
  const need = `this model needs ${formatCount(classes, "name")}, one on each line`;
  throw new Error(`${refusal}, so it was not taken as labels; ${need}`);
}
