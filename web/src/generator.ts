import { PteronError } from "./errors.js";
import { ignore, type Instance } from "./instance.js";
import type { Pointer } from "./memory.js";
import { samplingArguments, stopStringsOf, tokenArray, type SamplingOptions } from "./sampling.js";
import {
  configStopTokens,
  decodeStream,
  encodePrompt,
  findAdded,
  withOwnConfig,
  type Tokenizer,
  type TokenizerFiles,
} from "./text.js";
import type { LentText } from "./wasm-calls.js";

export type GeneratorOptions = TokenizerFiles;

export interface LanguageInfo {
  /** The most tokens that a history can hold. */
  contextLength: number;
  /** The most that one run takes, on this device. */
  chunkLength: number;
  vocabularySize: number;
  beginToken: number | null;
  stopTokens: number[];
}

export interface GenerationReport {
  /** Null until the generation ends by itself. */
  finish: "stopToken" | "stopString" | "maxTokens" | "contextFull" | null;
  stopToken: number | null;
  /** Those that the model took in before it generated. */
  promptTokens: number;
  /** Those before them, which the cache already held. */
  reusedTokens: number;
  /** With the stop token, if there was one. */
  generatedTokens: number;
  historyTokens: number;
  /** From the start until the first token was known. */
  prefillSeconds: number;
  /** From then until the latest was. */
  decodeSeconds: number;
}

/** A KV cache, and the history that it holds: every prompt, and every token generated. */
export class TextGenerator {
  #report: GenerationReport;
  /** Counts starts and resets, each of which ends the generation before it. */
  #generation = 0;
  #isDisposed = false;

  private constructor(
    private readonly instance: Instance,
    private readonly generator: Pointer,
    private readonly tokenizer: Tokenizer | undefined,
    readonly info: LanguageInfo,
    report: GenerationReport,
  ) {
    this.#report = report;
  }

  /** @internal */
  static async create(
    instance: Instance,
    model: Pointer,
    options: GeneratorOptions,
  ): Promise<TextGenerator> {
    const { tokenizer } = options;
    const { spellings } = await instance.enqueue(() => (call) => call("usualStopTokens"));
    const named = configStopTokens(withOwnConfig(options));
    const stops = tokenArray(named.length ? named : findAdded(tokenizer, spellings));
    const made = await instance.enqueue((scratch) => {
      const args = [
        tokenizer?.get_vocab?.(true).size ?? 0,
        scratch.copy(stops),
        stops.length,
      ] as const;
      return (call) => call("createGenerator", model, ...args);
    });
    return new TextGenerator(instance, made.generator, tokenizer, made.info, made.report);
  }

  /** What the latest generation has done so far. */
  get report(): GenerationReport {
    return this.#report;
  }

  /**
   * Appends a prompt to the history, and yields what follows: text for text, ids for ids. A bad
   * prompt or option changes nothing. A stop token joins the history, but is not yielded.
   */
  generate(prompt: string, options?: SamplingOptions): AsyncGenerator<string, void>;
  generate(prompt: Iterable<number>, options?: SamplingOptions): AsyncGenerator<number, void>;
  async *generate(
    prompt: string | Iterable<number>,
    options: SamplingOptions = {},
  ): AsyncGenerator<string | number, void> {
    if (!(Symbol.iterator in Object(prompt))) {
      throw new PteronError("argument", "there is no prompt; pass text or token ids");
    }
    const copy = typeof prompt === "string" ? [] : [...prompt]; // The caller can change it now.
    const leftover = await this.#leftover(); // This also waits for any reset.
    const isFirst = options.replaceHistory === true || this.#report.historyTokens === 0;
    const lead = leftover && !isFirst ? encodePrompt(this.#neededTokenizer(), leftover, false) : [];
    const given =
      typeof prompt === "string" ? encodePrompt(this.#neededTokenizer(), prompt, isFirst) : copy;
    const ids = given.length ? [...lead, ...given] : [];
    if (typeof prompt === "string") {
      yield* this.textAfter(ids, ids, options);
    } else if (stopStringsOf(options).length) {
      throw new PteronError(
        "argument",
        "stop strings need a prompt of text; pass one, or stopTokens",
      );
    } else {
      yield* this.#tokens(await this.#start(ids, options), options);
    }
  }

  /**
   * The text is spaced to follow the tokens `continued`.
   * @internal
   */
  async *textAfter(
    prompt: number[],
    continued: number[],
    options: SamplingOptions,
  ): AsyncGenerator<string, void> {
    const stopStrings = stopStringsOf(options);
    const generation = await this.#start(prompt, { ...options, stopStrings });
    const pieces = decodeStream(
      this.#neededTokenizer(),
      this.#tokens(generation, options),
      continued,
    );
    for await (const piece of pieces) {
      const shown = stopStrings.length ? await this.#filter(generation, piece) : piece;
      if (shown && generation === this.#generation) yield shown;
    }
    const held = stopStrings.length ? await this.#filter(generation, "") : "";
    if (held) yield held;
  }

  /** Forgets the history. */
  async reset(): Promise<void> {
    this.#requireAlive();
    await this.instance.enqueue(() => async (call) => {
      this.#generation++;
      this.#report = (await call("resetGenerator", this.generator)).report;
    });
  }

  /** Frees the cache, once the calls already made have finished. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    this.instance.enqueue(() => (call) => call("releaseGenerator", this.generator)).catch(ignore);
  }

  #requireAlive(): void {
    if (!this.#isDisposed) return;
    throw new PteronError("argument", "the generator is disposed; make another");
  }

  #neededTokenizer(): Tokenizer {
    if (this.tokenizer) return this.tokenizer;
    throw new PteronError("argument", "text needs a tokenizer; pass one, or pass token ids");
  }

  async *#tokens(generation: number, { signal }: SamplingOptions): AsyncGenerator<number> {
    for (;;) {
      signal?.throwIfAborted();
      const token = await this.#next(generation);
      if (token === null) return;
      yield token;
    }
  }

  /** Gives the generation's number. */
  #start(prompt: number[], options: SamplingOptions): Promise<number> {
    options.signal?.throwIfAborted();
    this.#requireAlive();
    return this.instance.enqueue((scratch) => {
      const ids = scratch.copy(tokenArray(prompt));
      const args = samplingArguments(options, scratch);
      return async (call) => {
        this.#report = (
          await call("startGeneration", this.generator, ids, prompt.length, ...args)
        ).report;
        return ++this.#generation;
      };
    });
  }

  #read({ text, size }: LentText): string {
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(
      this.instance.memory.bytes(text, size),
    );
  }

  #filter(generation: number, piece: string): Promise<string> {
    this.#requireAlive();
    return this.instance.enqueue((scratch) => {
      const bytes = new TextEncoder().encode(piece);
      const text = scratch.copy(bytes);
      return async (call) => {
        if (generation !== this.#generation) return "";
        const shown = await call("filterText", this.generator, text, bytes.length);
        this.#report = shown.report;
        return this.#read(shown);
      };
    });
  }

  /** The start of a token that a stop string cut in two. */
  #leftover(): Promise<string> {
    this.#requireAlive();
    return this.instance.enqueue(
      () => async (call) => this.#read(await call("leftoverText", this.generator)),
    );
  }

  #next(generation: number): Promise<number | null> {
    this.#requireAlive();
    return this.instance.enqueue(() => async (call) => {
      if (generation !== this.#generation) return null;
      const { token, report } = await call("nextToken", this.generator);
      this.#report = report;
      return token;
    });
  }
}
