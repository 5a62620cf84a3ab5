/** Text to token ids and back, through a tokenizer of the caller's or of the model's folder. */
import { isCount, PteronError } from "./errors.js";

/** What Pteron needs of a tokenizer of `@huggingface/tokenizers` or `@huggingface/transformers`. */
export interface Tokenizer {
  encode(text: string, options: { add_special_tokens: boolean }): number[] | { ids: number[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
  /** With these two, its size is checked, and its stop tokens serve if the file names none. */
  get_vocab?(withAddedTokens: boolean): Map<string, number>;
  get_added_tokens_decoder?(): Map<number, AddedToken>;
}

export interface AddedToken {
  content: string;
  special: boolean;
  lstrip: boolean;
  rstrip: boolean;
}

/** A tokenizer, and the JSON files that come with it. The model's folder gives those left out. */
export interface TokenizerFiles {
  /** Needed for a prompt of text. */
  tokenizer?: Tokenizer;
  /** `tokenizer_config.json`. By default, what the tokenizer was made with. */
  config?: Record<string, unknown>;
  /** `generation_config.json`, for its stop tokens. */
  generationConfig?: Record<string, unknown>;
}

export function neededTokenizer(tokenizer: Tokenizer | undefined): Tokenizer {
  if (tokenizer) return tokenizer;
  const fix = "load a folder that holds its tokenizer.json, or pass one";
  throw new PteronError("argument", `the model needs a tokenizer for text; ${fix}`);
}

export function withOwnConfig<T extends TokenizerFiles>(files: T): T {
  const { config } = Object(files.tokenizer) as TokenizerFiles;
  return { ...files, config: files.config ?? config };
}

/** Spellings, by such names as `eos_token`. */
export function namedTokens(config: TokenizerFiles["config"] = {}): Record<string, string> {
  const named: Record<string, string> = {};
  for (const [name, token] of Object.entries(config)) {
    const spelling = (Object(token) as { content?: unknown }).content ?? token;
    if (name.endsWith("_token") && typeof spelling === "string") named[name] = spelling;
  }
  return named;
}

/** Ids by their spellings. */
export function addedTokens(tokenizer: Tokenizer): Map<string, number> {
  const added = [...(tokenizer.get_added_tokens_decoder?.() ?? [])];
  return new Map(added.map(([id, { content }]) => [content, id]));
}

/** The ids of those added tokens that have one of these spellings. */
export function findAdded(tokenizer: Tokenizer | undefined, spellings: unknown[]): number[] {
  const added = [...(tokenizer?.get_added_tokens_decoder?.() ?? [])];
  return added.filter(([, { content }]) => spellings.includes(content)).map(([id]) => id);
}

export function configStopTokens({
  tokenizer,
  config,
  generationConfig,
}: TokenizerFiles): number[] {
  const listed = [generationConfig?.eos_token_id].flat().filter(isCount);
  return [...new Set([...findAdded(tokenizer, [namedTokens(config).eos_token]), ...listed])];
}

/** What bytes decode to until their character is whole. */
const REPLACEMENT = "\uFFFD";
const LONGEST_CHARACTER_BYTES = 4;

export function encode(tokenizer: Tokenizer, text: string, isFramed: boolean): number[] {
  const encoded = tokenizer.encode(text, { add_special_tokens: isFramed });
  return Array.isArray(encoded) ? encoded : encoded.ids;
}

function holdsAt(ids: number[], part: number[], start: number): boolean {
  return part.every((id, i) => ids[start + i] === id);
}

/** What goes before a whole text, and what goes after it. */
export function framingTokens(tokenizer: Tokenizer): { opening: number[]; closing: number[] } {
  const [bare, framed] = [encode(tokenizer, "a", false), encode(tokenizer, "a", true)];
  const start = framed.findIndex((_, at) => holdsAt(framed, bare, at));
  if (start < 0) return { opening: [], closing: [] };
  return { opening: framed.slice(0, start), closing: framed.slice(start + bare.length) };
}

/** A first prompt gets the opening tokens. The closing ones are left out, as they end generation. */
export function encodePrompt(tokenizer: Tokenizer, text: string, isFirst: boolean): number[] {
  const bare = encode(tokenizer, text, false);
  const opening = isFirst && bare.length ? framingTokens(tokenizer).opening : [];
  return holdsAt(bare, opening, 0) ? bare : [...opening, ...bare];
}

/** A prompt that nothing continues, as an encoder's. */
export function encodeWhole(tokenizer: Tokenizer, text: string): number[] {
  const [ids, { closing }] = [encodePrompt(tokenizer, text, true), framingTokens(tokenizer)];
  return !text || holdsAt(ids, closing, ids.length - closing.length) ? ids : [...ids, ...closing];
}

export function decode(tokenizer: Tokenizer, ids: number[]): string {
  const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
  return ids.length ? tokenizer.decode(ids, options) : "";
}

/**
 * The text of tokens that follow `before`, in pieces that never split a character. A token's text
 * can depend on the one before, so each is decoded together with those of the last piece.
 */
export async function* decodeStream(
  tokenizer: Tokenizer,
  tokens: AsyncIterable<number>,
  before: readonly number[],
): AsyncGenerator<string, void> {
  let shown = before.slice(-LONGEST_CHARACTER_BYTES);
  let held: number[] = [];
  const heldText = (): string =>
    decode(tokenizer, [...shown, ...held]).slice(decode(tokenizer, shown).length);
  for await (const token of tokens) {
    held.push(token);
    const piece = heldText();
    if (!piece || piece.endsWith(REPLACEMENT)) continue;
    [shown, held] = [held, []];
    yield piece;
  }
  const rest = heldText().replace(/\uFFFD+$/, "");
  if (rest) yield rest;
}
