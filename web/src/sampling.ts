/** The options of one generation, and the form in which the module takes them. */
import { PteronError, requireCount } from "./errors.js";
import type { Scratch } from "./memory.js";

export interface SamplingOptions {
  /** By default, no limit but the context. */
  maxTokens?: number;
  /** Divides the logits. 0, the default, always takes the likeliest token. */
  temperature?: number;
  /** Keeps only this many of the likeliest tokens. */
  topK?: number;
  /** Then keeps the fewest whose chances add up to this. */
  topP?: number;
  /** Then drops those whose chance is less than this share of the likeliest's. */
  minP?: number;
  /** Makes each token of the history less likely, if it is above 1, the default. */
  repetitionPenalty?: number;
  /** What to add to the logits of these tokens. Minus infinity bans one. */
  logitBias?: Record<number, number> | ReadonlyMap<number, number>;
  /** The same seed and history give the same tokens on the same adapter. A new one by default. */
  seed?: number;
  /** Besides the file's. */
  stopTokens?: Iterable<number>;
  ignoreStopTokens?: boolean;
  /** Text that ends generation, and is not yielded. */
  stopStrings?: string | Iterable<string>;
  /** The prompt is the whole history. What it shares with the start of the old one is reused. */
  replaceHistory?: boolean;
  /** Makes the iterator throw the signal's reason in place of its next token. */
  signal?: AbortSignal;
}

export function tokenArray(ids: Iterable<number>): Int32Array {
  return Int32Array.from(ids, (id) => requireCount("a token id", id));
}

export function stopStringsOf({ stopStrings = [] }: SamplingOptions): string[] {
  const isList = typeof stopStrings !== "string" && Symbol.iterator in Object(stopStrings);
  const strings: unknown[] = isList ? [...stopStrings] : [stopStrings];
  return strings.map((each) => {
    if (typeof each === "string" && !each.includes("\0")) return each;
    throw new PteronError("argument", "a stop string is no string, or holds a NUL; pass some text");
  });
}

/** The core would take 0 for the default. */
function notZero(name: string, value: number | undefined): number {
  if (value === 0) throw new PteronError("argument", `${name} is 0; pass more, or leave it out`);
  return value ?? 0;
}

function biasPairs(biases: SamplingOptions["logitBias"] = {}): [number, number][] {
  const pairs = Symbol.iterator in biases ? [...biases] : Object.entries(biases);
  return pairs.map(([token, bias]) => [Number(token), bias]);
}

/** Those that `pteron convert` took from generation_config.json, and left in the metadata. */
export function fileDefaults(sampling: unknown): SamplingOptions {
  const stated = JSON.parse(typeof sampling === "string" ? sampling : "{}") as object;
  const camel = (name: string) => name.replace(/_(.)/g, (_, next: string) => next.toUpperCase());
  return Object.fromEntries(Object.entries(stated).map(([name, value]) => [camel(name), value]));
}

/** Biases are replaced token by token. */
export function overDefaults(options: SamplingOptions, defaults: SamplingOptions): SamplingOptions {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const logitBias = new Map([defaults.logitBias, options.logitBias].flatMap(biasPairs));
  return { ...defaults, ...Object.fromEntries(given), logitBias };
}

/** As an array of `pteron_logit_bias`. */
function biasArray(biases: SamplingOptions["logitBias"]): Float64Array {
  const pairs = biasPairs(biases);
  const array = new Float64Array(2 * pairs.length);
  pairs.forEach(([token, bias], at) => {
    new Int32Array(array.buffer)[4 * at] = requireCount("a token id", token);
    array[2 * at + 1] = bias;
  });
  return array;
}

/** Those of `startGeneration`, after the prompt. */
export function samplingArguments(options: SamplingOptions, scratch: Scratch): number[] {
  const stopTokens = tokenArray(options.stopTokens ?? []);
  const stopStrings = Uint32Array.from(stopStringsOf(options), (each) => scratch.string(each));
  const biases = biasArray(options.logitBias);
  // The module's clock is too coarse to draw a seed from.
  const { seed = Math.floor(Math.random() * 2 ** 32) } = options;
  return [
    requireCount("maxTokens", notZero("maxTokens", options.maxTokens)),
    options.temperature ?? 0,
    requireCount("topK", options.topK ?? 0),
    notZero("topP", options.topP),
    options.minP ?? 0,
    notZero("repetitionPenalty", options.repetitionPenalty),
    requireCount("seed", seed, Number.MAX_SAFE_INTEGER),
    ...[scratch.copy(biases), biases.length / 2],
    ...[scratch.copy(stopTokens), stopTokens.length],
    ...[scratch.copy(stopStrings), stopStrings.length],
    options.ignoreStopTokens ? 1 : 0,
    options.replaceHistory ? 1 : 0,
  ];
}
