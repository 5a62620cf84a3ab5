import { PteronError } from "./errors.js";
import type { Folder } from "./folder.js";
import type { GenerationReport, LanguageInfo, TextGenerator } from "./generator.js";
import { plainCopy, Prompter, type Message, type PrompterOptions } from "./prompter.js";
import type { SamplingOptions } from "./sampling.js";
import { configStopTokens, withOwnConfig } from "./text.js";

export interface ChatOptions extends Partial<PrompterOptions> {
  /** Instructions that open the conversation. */
  system?: string | undefined;
}

function said(role: string, name: string, content: unknown): Message {
  if (typeof content === "string" && content) return { role, content };
  throw new PteronError("argument", `${name} is empty, or is no text; pass some text`);
}

function checked(message: unknown, index: number): Message {
  const given = Object.entries(Object(message) as object).filter(([, value]) => value !== null);
  const fields: Partial<Message> = Object.fromEntries(given);
  const { role, content } = fields;
  const hasContent =
    typeof content === "string" || Array.isArray(content) || "tool_calls" in fields;
  if (typeof role === "string" && hasContent) return { ...fields, role };
  throw new PteronError(
    "argument",
    `message ${index} lacks a role or its content; pass one such as { role: "user", content: "Hello" }`,
  );
}

/** A template of the caller's, alone or in a configuration, comes before the folder's. */
async function withFolder(given: ChatOptions, folder: Folder | undefined): Promise<ChatOptions> {
  if (!folder) return given;
  const files = await folder.complete(given);
  const hasOwn = given.template ?? withOwnConfig(given).config?.chat_template;
  if (hasOwn !== undefined || !files.tokenizer) return files;
  return { ...files, template: await folder.template() };
}

/** A conversation that keeps its KV cache between turns. `Model.chat` makes these. */
export class Chat {
  #messages: Message[];

  private constructor(
    private readonly generator: TextGenerator,
    private readonly prompter: Prompter,
    private readonly opening: Message[],
    private readonly stopTokens: number[],
  ) {
    this.#messages = opening;
  }

  /** @internal */
  static async create(
    given: ChatOptions,
    folder: Folder | undefined,
    makeGenerator: (options: ChatOptions) => Promise<TextGenerator>,
  ): Promise<Chat> {
    const files = await withFolder(given, folder);
    const { tokenizer } = files;
    if (!tokenizer || !("get_added_tokens_decoder" in Object(tokenizer))) {
      throw new PteronError(
        "argument",
        "a chat needs a tokenizer of @huggingface/tokenizers; pass one, or load a folder that " +
          "holds its tokenizer.json",
      );
    }
    const options = withOwnConfig({ ...files, tokenizer });
    const opening = options.system === undefined ? [] : [said("system", "system", options.system)];
    const prompter = await Prompter.create(options);
    const stopTokens = [...prompter.endOfTurn, ...configStopTokens(options)];
    return new Chat(await makeGenerator(options), prompter, opening, stopTokens);
  }

  get info(): LanguageInfo {
    return this.generator.info;
  }

  /** What the latest reply has done so far. */
  get report(): GenerationReport {
    return this.generator.report;
  }

  /** A copy of the conversation, with as much of the latest answer as has been yielded. */
  get messages(): Message[] {
    return plainCopy(this.#messages);
  }

  /**
   * Says something as the user, and yields the answer in pieces. A list is the whole conversation
   * instead. Either way, only what differs from the cached history is computed. A special token's
   * spelling in a message is text like any other, and a refused message changes nothing.
   */
  async *reply(
    message: string | readonly Message[],
    options: SamplingOptions = {},
  ): AsyncGenerator<string, void> {
    const messages = this.#conversationWith(message);
    const stopTokens = [...this.stopTokens, ...(options.stopTokens ?? [])];
    const sampling = { ...options, stopTokens, replaceHistory: true };
    const answer = { role: "assistant", content: "" };
    const answered = [...messages, answer];
    for await (const piece of this.generator.textAfter(
      this.prompter.encode(messages),
      [],
      sampling,
    )) {
      this.#messages = answered;
      answer.content += piece;
      yield piece;
    }
    // An answer of no words counts, unless a reset or another reply ended it.
    if (!answer.content && this.report.finish) this.#messages = answered;
  }

  /** Starts the conversation afresh. */
  async reset(): Promise<void> {
    await this.generator.reset();
    this.#messages = this.opening;
  }

  /** Frees the cache, once the calls already made have finished. */
  dispose(): void {
    this.generator.dispose();
  }

  #conversationWith(message: string | readonly Message[]): Message[] {
    if (!Array.isArray(message)) return [...this.#messages, said("user", "the message", message)];
    const messages = plainCopy(message).map(checked);
    if (!messages[0]) {
      throw new PteronError("argument", "the conversation is empty; pass at least one message");
    }
    return messages[0].role === "system" ? messages : [...this.opening, ...messages];
  }
}
