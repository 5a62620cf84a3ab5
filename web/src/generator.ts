import { PteronError, requireCount } from "./errors.js";
import { ignore, type Instance } from "./instance.js";
import type { Pointer } from "./memory.js";
import { decodeStream, encodePrompt, type Tokenizer } from "./text.js";

export interface GeneratorOptions {
  /** Needed for a prompt of text. */
  tokenizer?: Tokenizer;
}

export interface SamplingOptions {
  /** By default, no limit but the context. */
  maxTokens?: number;
  /** Divides the logits. 0, the default, always takes the likeliest token. */
  temperature?: number;
  /** Keeps only this many of the likeliest tokens. */
  topK?: number;
  /** Then keeps the fewest whose chances add up to this. */
  topP?: number;
  /** The same seed and history give the same tokens on the same adapter. A new one by default. */
  seed?: number;
  /** Besides the file's. */
  stopTokens?: Iterable<number>;
  ignoreStopTokens?: boolean;
  /** Makes the iterator throw the signal's reason in place of its next token. */
  signal?: AbortSignal;
}

export interface LanguageInfo {
  /** The most tokens that a history can hold. */
  contextLength: number;
  /** The most that one run takes. */
  chunkLength: number;
  vocabularySize: number;
  beginToken: number | null;
  stopTokens: number[];
}

export interface GenerationReport {
  /** Null until the generation ends by itself. */
  finish: "stopToken" | "maxTokens" | "contextFull" | null;
  stopToken: number | null;
  promptTokens: number;
  /** With the stop token, if there was one. */
  generatedTokens: number;
  historyTokens: number;
  /** From the start until the first token was known. */
  prefillSeconds: number;
  /** From then until the latest was. */
  decodeSeconds: number;
}

function tokenArray(ids: Iterable<number>): Int32Array {
  return Int32Array.from(ids, (id) => requireCount("a token id", id));
}

/** The core takes 0 for no limit. */
function limit(name: string, value: number | undefined): number {
  if (value === 0) throw new PteronError("argument", `${name} is 0; leave it out for no limit`);
  return requireCount(name, value ?? 0);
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
    { tokenizer }: GeneratorOptions,
  ): Promise<TextGenerator> {
    const made = await instance.enqueue(() => (call) => call("createGenerator", model));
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
    if (typeof prompt !== "string") {
      yield* this.#tokensAfter(prompt, options);
      return;
    }
    if (!this.tokenizer) {
      throw new PteronError("argument", "text needs a tokenizer; pass one, or pass token ids");
    }
    await this.instance.enqueue(() => () => Promise.resolve()); // A reset may be under way.
    const ids = encodePrompt(this.tokenizer, prompt, this.#report.historyTokens === 0);
    yield* decodeStream(this.tokenizer, this.#tokensAfter(ids, options), ids);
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

  async *#tokensAfter(prompt: Iterable<number>, options: SamplingOptions): AsyncGenerator<number> {
    options.signal?.throwIfAborted();
    const generation = await this.#start(tokenArray(prompt), options);
    for (;;) {
      options.signal?.throwIfAborted();
      const token = await this.#next(generation);
      if (token === null) return;
      yield token;
    }
  }

  #start(prompt: Int32Array, options: SamplingOptions): Promise<number> {
    this.#requireAlive();
    const { temperature = 0, topP = 1, seed = Math.floor(Math.random() * 2 ** 32) } = options;
    if (topP === 0) throw new PteronError("argument", "topP is 0; pass more, and at most 1");
    const stopTokens = tokenArray(options.stopTokens ?? []);
    return this.instance.enqueue((scratch) => {
      const args = [
        scratch.copy(prompt),
        prompt.length,
        limit("maxTokens", options.maxTokens),
        temperature,
        limit("topK", options.topK),
        topP,
        requireCount("seed", seed, Number.MAX_SAFE_INTEGER),
        scratch.copy(stopTokens),
        stopTokens.length,
        options.ignoreStopTokens ? 1 : 0,
      ] as const;
      return async (call) => {
        this.#report = (await call("startGeneration", this.generator, ...args)).report;
        return ++this.#generation;
      };
    });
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
