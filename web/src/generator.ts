import { unlessAborted } from "./abort.js";
import { checkInput, writeTensors } from "./arguments.js";
import { PteronError } from "./errors.js";
import { ignore, type Instance } from "./instance.js";
import type { Pointer, Scratch } from "./memory.js";
import {
  overDefaults,
  samplingArguments,
  stopStringsOf,
  tokenArray,
  type SamplingOptions,
} from "./sampling.js";
import type { TensorInput } from "./tensors.js";
import {
  configStopTokens,
  decodeStream,
  encodePrompt,
  encodeWhole,
  findAdded,
  neededTokenizer,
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
  /** The most that the model's encoder takes, if it has one. */
  sourceShape: number[] | null;
  /** Whether that encoder reads tokens, as T5's does. Each prompt then stands alone. */
  encodesPrompts: boolean;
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

/** Gives what writes the last arguments of `createGenerator` and `tryTokenizer`. */
async function describeTokenizer(instance: Instance, files: TokenizerFiles) {
  const { spellings } = await instance.enqueue(() => (call) => call("usualStopTokens"));
  const named = configStopTokens(withOwnConfig(files));
  const stops = tokenArray(named.length ? named : findAdded(files.tokenizer, spellings));
  const size = files.tokenizer?.get_vocab?.(true).size ?? 0;
  return (scratch: Scratch) => [size, scratch.copy(stops), stops.length] as const;
}

/** A KV cache, and the history that it holds: every prompt, and every token generated. */
export class TextGenerator {
  #info: LanguageInfo;
  #report: GenerationReport;
  #tokenizer: Tokenizer | undefined;
  /** Counts starts and resets, each of which ends the generation before it. */
  #generation = 0;
  #isDisposed = false;

  private constructor(
    private readonly instance: Instance,
    private readonly generator: Pointer,
    private readonly findFiles: () => Promise<TokenizerFiles>,
    private readonly defaults: SamplingOptions,
    tokenizer: Tokenizer | undefined,
    { info, report }: { info: LanguageInfo; report: GenerationReport },
  ) {
    this.#tokenizer = tokenizer;
    this.#info = info;
    this.#report = report;
  }

  /**
   * With no tokenizer among the options, the first text asks `complete` for one.
   * @internal
   */
  static async create(
    instance: Instance,
    model: Pointer,
    options: GeneratorOptions,
    defaults: SamplingOptions,
    complete: (given: TokenizerFiles) => Promise<TokenizerFiles>,
  ): Promise<TextGenerator> {
    const files = options.tokenizer ? await complete(options) : options;
    const write = await describeTokenizer(instance, files);
    const made = await instance.enqueue((scratch) => {
      const args = write(scratch);
      return (call) => call("createGenerator", model, ...args);
    });
    const findFiles = () => complete(files);
    return new TextGenerator(instance, made.generator, findFiles, defaults, files.tokenizer, made);
  }

  get info(): LanguageInfo {
    return this.#info;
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
    if (typeof prompt === "string" && !this.#tokenizer) {
      await unlessAborted(options.signal, () => this.#findTokenizer());
    }
    const leftover = await this.#leftover(); // This also waits for any reset.
    const isWhole = this.#info.encodesPrompts;
    const isFirst = isWhole || options.replaceHistory === true || this.#report.historyTokens === 0;
    const lead = leftover && !isFirst ? this.#encode(leftover, false) : [];
    const given = typeof prompt === "string" ? this.#encode(prompt, isFirst) : copy;
    const ids = given.length ? [...lead, ...given] : [];
    if (typeof prompt === "string") {
      yield* this.textAfter(ids, isWhole ? [] : ids, options);
    } else if (stopStringsOf(options).length) {
      throw new PteronError(
        "argument",
        "stop strings need a prompt of text; pass one, or stopTokens",
      );
    } else {
      yield* this.#tokens(await this.#start(ids, { ...options, stopStrings: [] }), options);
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
    const stopStrings = stopStringsOf(overDefaults(options, this.defaults));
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

  /** Gives the encoder a tensor, such as a spectrogram, and forgets the history. */
  async setSource(source: TensorInput): Promise<void> {
    this.#requireAlive();
    const checked = checkInput(source, "the source");
    if (!checked.data) {
      throw new PteronError("argument", "the source lies on the GPU; pass { data, shape }");
    }
    await this.instance.enqueue((scratch) => {
      const tensor = writeTensors(scratch, [checked]);
      return async (call) => {
        this.#report = (await call("setSource", this.generator, tensor)).report;
        this.#generation++;
      };
    });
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
    return neededTokenizer(this.#tokenizer);
  }

  async #findTokenizer(): Promise<void> {
    const files = await this.findFiles();
    const tokenizer = neededTokenizer(files.tokenizer);
    const write = await describeTokenizer(this.instance, files);
    this.#requireAlive();
    const { info } = await this.instance.enqueue((scratch) => {
      const args = write(scratch);
      return (call) => call("tryTokenizer", this.generator, ...args);
    });
    [this.#tokenizer, this.#info] = [tokenizer, info];
  }

  #encode(text: string, isFirst: boolean): number[] {
    const tokenizer = this.#neededTokenizer();
    if (this.#info.encodesPrompts) return encodeWhole(tokenizer, text);
    return encodePrompt(tokenizer, text, isFirst);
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
      // The core does not know those of a tokenizer that came late.
      const stopTokens = [...this.#info.stopTokens, ...(options.stopTokens ?? [])];
      const args = samplingArguments(
        { ...overDefaults(options, this.defaults), stopTokens },
        scratch,
      );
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
