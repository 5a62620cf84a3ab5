/** The files beside a program that text needs. Each is fetched once, when it is first asked for. */
import { lacking, messageOf, PteronError } from "./errors.js";
import { Fetcher, type DownloadOptions } from "./fetcher.js";
import { urlWithin } from "./locate.js";
import { Pacer } from "./pacer.js";
import type { ChatTokenizer } from "./prompter.js";
import type { TokenizerFiles } from "./text.js";

type Json = Record<string, unknown>;
type Read = (name: string) => Promise<string | undefined>;

/** `@huggingface/tokenizers` wants these keys, which a file may leave out. */
const NO_STEPS = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null };

export class Folder {
  readonly #made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly url: string,
    private readonly options: DownloadOptions,
  ) {}

  /** Undefined if the folder has none. */
  tokenizer(): Promise<ChatTokenizer | undefined> {
    return this.#once("tokenizer", async (read, fetcher) => {
      const [json, config = {}] = await Promise.all([
        readJson(read, "tokenizer.json"),
        readJson(read, "tokenizer_config.json"),
      ]);
      if (json) return makeTokenizer(json, config);
      // Whoever is told that it is missing will add it, which the cache must not hide.
      fetcher.discard(urlWithin(this.url, "tokenizer.json"));
      fetcher.discard(urlWithin(this.url, "tokenizer_config.json"));
      return undefined;
    });
  }

  generationConfig(): Promise<Json | undefined> {
    return this.#once("generationConfig", (read) => readJson(read, "generation_config.json"));
  }

  template(): Promise<string | undefined> {
    return this.#once("template", (read) => read("chat_template.jinja"));
  }

  /** Adds those that the caller did not give. */
  async complete<T extends TokenizerFiles>(given: T): Promise<T> {
    const tokenizer = given.tokenizer ?? (await this.tokenizer());
    if (!tokenizer) return given;
    const generationConfig = given.generationConfig ?? (await this.generationConfig());
    return { ...given, tokenizer, generationConfig };
  }

  /** What failed is fetched again by the next call, and never stays in the cache. */
  #once<T>(key: string, make: (read: Read, fetcher: Fetcher) => Promise<T>): Promise<T> {
    const made = (this.#made.get(key) as Promise<T> | undefined) ?? this.#fetch(make);
    this.#made.set(key, made);
    return made.catch((error: unknown) => {
      this.#made.delete(key);
      throw error;
    });
  }

  async #fetch<T>(make: (read: Read, fetcher: Fetcher) => Promise<T>): Promise<T> {
    const fetcher = new Fetcher(this.options);
    const read: Read = async (name) => {
      const contents = await fetcher.getIfThere(urlWithin(this.url, name), name);
      return contents && new Response(contents.stream()).text();
    };
    try {
      const made = await make(read, fetcher);
      await fetcher.keepDownloads();
      return made;
    } catch (error) {
      if (error instanceof PteronError && error.code === "format") await fetcher.evictCacheHits();
      throw error;
    }
  }
}

async function readJson(read: Read, name: string): Promise<Json | undefined> {
  const text = await read(name);
  try {
    return text === undefined ? undefined : (Object(JSON.parse(text)) as Json);
  } catch (cause) {
    const message = `${name} is not valid JSON (${messageOf(cause)}); fetch the file again`;
    throw new PteronError("format", message, { cause });
  }
}

async function makeTokenizer(json: Json, config: Json): Promise<ChatTokenizer> {
  const { Tokenizer } = await import("@huggingface/tokenizers").catch(
    lacking("@huggingface/tokenizers"),
  );
  await new Pacer().rest(); // Parsing a large vocabulary takes long, and so does indexing it.
  try {
    return new Tokenizer({ ...NO_STEPS, added_tokens: [], ...json }, config);
  } catch (cause) {
    const fix = "use the one that came with the model";
    const message = `tokenizer.json holds no tokenizer (${messageOf(cause)}); ${fix}`;
    throw new PteronError("format", message, { cause });
  }
}
