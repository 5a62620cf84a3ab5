/** A conversation in ChatML or in Llama 3's form, which keeps its KV cache between turns. */
import { Tokenizer } from "@huggingface/tokenizers";
import { decodeStream, type SamplingOptions, type TextGenerator } from "pteron";

/** Ids of special tokens, and text. */
type Part = number | string;

interface Form {
  opening: Part[];
  startOfTurn(role: string, message: string): Part[];
  endOfTurn: number;
  separator: Part[];
}

function formOf(tokenizer: Tokenizer): Form {
  const [start, end, begin, header, body, eot] = [
    ...["<|im_start|>", "<|im_end|>"],
    ...["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
  ].map((spelling) => tokenizer.token_to_id(spelling));
  if (start !== undefined && end !== undefined) {
    const startOfTurn = (role: string, message: string) => [start, `${role}\n${message}`];
    return { opening: [], startOfTurn, endOfTurn: end, separator: ["\n"] };
  }
  if (begin !== undefined && header !== undefined && body !== undefined && eot !== undefined) {
    const startOfTurn = (role: string, message: string) => [header, role, body, `\n\n${message}`];
    return { opening: [begin], startOfTurn, endOfTurn: eot, separator: [] };
  }
  throw new Error("the tokenizer has neither ChatML's special tokens nor Llama 3's");
}

export class Conversation {
  readonly #tokenizer: Tokenizer;
  /** It knows no special token, so a message that spells one is text like any other. */
  readonly #plainTokenizer: Tokenizer;
  readonly #form: Form;

  constructor(
    readonly generator: TextGenerator,
    tokenizerJson: object,
  ) {
    this.#tokenizer = new Tokenizer(tokenizerJson, {});
    this.#plainTokenizer = new Tokenizer({ ...tokenizerJson, added_tokens: [] }, {});
    this.#form = formOf(this.#tokenizer);
  }

  reply(message: string, options: SamplingOptions): AsyncIterable<string> {
    const form = this.#form;
    const prompt = [
      ...this.#leadIn(),
      ...form.startOfTurn("user", message),
      form.endOfTurn,
      ...form.separator,
      ...form.startOfTurn("assistant", ""),
    ].flatMap((part) => (typeof part === "number" ? [part] : this.#encode(part)));
    const tokens = this.generator.generate(prompt, { ...options, stopTokens: [form.endOfTurn] });
    return decodeStream(this.#tokenizer, tokens, prompt);
  }

  #encode(text: string): number[] {
    return this.#plainTokenizer.encode(text, { add_special_tokens: false }).ids;
  }

  /** What opens the conversation, or else what the last answer lacks to be a whole turn. */
  #leadIn(): Part[] {
    const { historyTokens, stopToken } = this.generator.report;
    const { opening, endOfTurn, separator } = this.#form;
    if (historyTokens === 0) return opening;
    return stopToken === endOfTurn ? separator : [endOfTurn, ...separator];
  }
}
