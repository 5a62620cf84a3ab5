/** Text to token ids and back, through the caller's tokenizer. */
import { isCount } from "./errors.js";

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

/** A tokenizer, and the JSON files that come with it. */
export interface TokenizerFiles {
  /** Needed for a prompt of text. */
  tokenizer?: Tokenizer;
  /** `tokenizer_config.json`. By default, what the tokenizer was made with. */
  config?: Record<string, unknown>;
  /** `generation_config.json`, for its stop tokens. */
  generationConfig?: Record<string, unknown>;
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

function encode(tokenizer: Tokenizer, text: string, isFramed: boolean): number[] {
  const encoded = tokenizer.encode(text, { add_special_tokens: isFramed });
  return Array.isArray(encoded) ? encoded : encoded.ids;
}

function holdsAt(ids: number[], part: number[], start: number): boolean {
  return part.every((id, i) => ids[start + i] === id);
}

/** What goes before a text. What would close it is left out, as that ends generation. */
export function openingTokens(tokenizer: Tokenizer): number[] {
  const [bare, framed] = [encode(tokenizer, "a", false), encode(tokenizer, "a", true)];
  const start = framed.findIndex((_, at) => holdsAt(framed, bare, at));
  return framed.slice(0, Math.max(start, 0));
}

export function encodePrompt(tokenizer: Tokenizer, text: string, isFirst: boolean): number[] {
  const bare = encode(tokenizer, text, false);
  const opening = isFirst && bare.length ? openingTokens(tokenizer) : [];
  return holdsAt(bare, opening, 0) ? bare : [...opening, ...bare];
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
  const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
  const decode = (ids: number[]): string => (ids.length ? tokenizer.decode(ids, options) : "");

  let shown = before.slice(-LONGEST_CHARACTER_BYTES);
  let held: number[] = [];
  const heldText = (): string => decode([...shown, ...held]).slice(decode(shown).length);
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
