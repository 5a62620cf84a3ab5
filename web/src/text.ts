/** Text to token ids and back, through the caller's tokenizer. */

/** What Pteron needs of a tokenizer of `@huggingface/tokenizers` or `@huggingface/transformers`. */
export interface Tokenizer {
  encode(text: string, options: { add_special_tokens: boolean }): number[] | { ids: number[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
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

/** A first prompt gets the tokens that open a text, but not any that would close it. */
export function encodePrompt(tokenizer: Tokenizer, text: string, isFirst: boolean): number[] {
  const bare = encode(tokenizer, text, false);
  if (!isFirst || bare.length === 0) return bare;
  const framed = encode(tokenizer, text, true);
  const start = framed.findIndex((_, at) => holdsAt(framed, bare, at));
  const opening = framed.slice(0, Math.max(start, 0));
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
