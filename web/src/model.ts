import { unlessAborted } from "./abort.js";
import { readOnHost } from "./arguments.js";
import type { Chat, ChatOptions } from "./chat.js";
import type { EmbedOptions } from "./embedder.js";
import { PteronError, requireCount } from "./errors.js";
import type { Folder } from "./folder.js";
import { TextGenerator, type GeneratorOptions } from "./generator.js";
import type { Instance } from "./instance.js";
import { fileDefaults, type SamplingOptions } from "./sampling.js";
import { Session, type MethodOptions } from "./session.js";
import { copyOfSamples, listOfTexts } from "./task-inputs.js";
import type { DType } from "./tensors.js";
import { neededTokenizer, type TokenizerFiles } from "./text.js";
import type { TranscribeOptions, Transcriber, Transcript } from "./transcriber.js";
import type { LoadedModel } from "./wasm-calls.js";

export interface ValueInfo {
  /** Only `pteron.export` stores names. */
  name: string | null;
  /** As outputs, a number is a tensor of rank 0, a string is its UTF-8, and None is empty. */
  kind: "tensor" | "number" | "string" | "none";
  dtype: DType;
  /** Upper bounds, if `dynamic`. */
  shape: number[];
  dynamic: boolean;
}

export interface MethodInfo {
  name: string;
  inputs: ValueInfo[];
  outputs: ValueInfo[];
  /** Each name once, in order of first use. */
  operators: { name: string; count: number; delegated: boolean }[];
  /** Constants, as the file stores them. */
  weightBytes: number;
  /** For each session. */
  stateBytes: number;
}

export type Constant = number | boolean | string;

export interface CertifyOptions extends MethodOptions {
  output: number;
  /** "strict" by default. */
  proof?: "strict" | "liveness";
}

/** In the order of `pteron_proof`. */
const PROOFS = ["strict", "liveness"];

/** With no prototype, so that no name in a file means anything special. */
function byName<T>(entries: [string, T][]): Readonly<Partial<Record<string, T>>> {
  return Object.setPrototypeOf(Object.fromEntries(entries), null) as Record<string, T>;
}

/** A program's weights on a GPU, with a session of its own. `load` makes these. */
export class Model extends Session {
  /** What the methods that only return numbers and strings return. Several make an array. */
  readonly metadata: Readonly<Partial<Record<string, Constant | Constant[]>>>;
  /** A sentence on a fault of the exporter that `trustExport` let pass, or null. */
  readonly warning: string | null;
  readonly #openFolder: () => Promise<Folder | undefined>;
  #transcriber: Transcriber | undefined;

  /** @internal */
  constructor(
    instance: Instance,
    { model, warning, methods }: LoadedModel,
    openFolder: () => Promise<Folder | undefined>,
  ) {
    const infos: [string, MethodInfo][] = [];
    const metadata: [string, Constant | Constant[]][] = [];
    for (const { constants, inputsOnHost, ...info } of methods) {
      info.inputs.forEach((input, i) => inputsOnHost[i] && readOnHost.add(input));
      infos.push([info.name, info]);
      if (constants) metadata.push([info.name, constants.length > 1 ? constants : constants[0]]);
    }
    super(instance, model, byName(infos));
    this.metadata = byName(metadata);
    this.warning = warning;
    this.#openFolder = openFolder;
  }

  get device(): GPUDevice {
    return this.instance.gpu.device;
  }

  /** The size of the model's WebAssembly memory, which never shrinks. */
  get wasmBytes(): number {
    return this.instance.memory.exports.memory.buffer.byteLength;
  }

  /** Separate state over the same weights. */
  session(): Session {
    return new Session(this.instance, this.model, this.methods);
  }

  /**
   * Proves that an output can be skipped, and gives the line of text that `run` takes as `discard`.
   * The first call hashes the file.
   */
  async certify({ output, proof = "strict", method = "forward" }: CertifyOptions): Promise<string> {
    requireCount("output", output);
    if (!PROOFS.includes(proof)) {
      throw new PteronError("argument", `there is no proof '${proof}'; choose strict or liveness`);
    }
    const { certificate } = await this.instance.enqueue((scratch) => {
      const name = scratch.string(method);
      const { program } = this.instance;
      return async (call) => {
        await call("hashProgram", program);
        return call("certify", program, name, output, PROOFS.indexOf(proof));
      };
    });
    return certificate;
  }

  /** A KV cache, whose history each further prompt continues. */
  generator(options: GeneratorOptions = {}): Promise<TextGenerator> {
    const defaults = fileDefaults(this.metadata.sampling);
    return TextGenerator.create(this.instance, this.model, options, defaults, (given) =>
      this.#complete(given),
    );
  }

  /** A conversation, with a KV cache of its own. The first loads `@huggingface/jinja`. */
  async chat(options: ChatOptions = {}): Promise<Chat> {
    const { Chat } = await import("./chat.js");
    return Chat.create({ ...options }, await this.#openFolder(), (files) => this.generator(files));
  }

  /** Yields what follows a prompt, with no history: text for text, and ids for token ids. */
  generate(
    prompt: string,
    options?: SamplingOptions & GeneratorOptions,
  ): AsyncGenerator<string, void>;
  generate(prompt: Iterable<number>, options?: SamplingOptions): AsyncGenerator<number, void>;
  async *generate(
    prompt: string | Iterable<number>,
    options: SamplingOptions & GeneratorOptions = {},
  ): AsyncGenerator<string | number, void> {
    const generator = await this.generator(options);
    try {
      yield* typeof prompt === "string"
        ? generator.generate(prompt, options)
        : generator.generate(prompt, options);
    } finally {
      generator.dispose();
    }
  }

  /**
   * What a Whisper model hears in a recording of any length. The samples are mono, at 16 kHz, and
   * from -1 to 1. They are copied at the call.
   */
  async transcribe(samples: Float32Array, options: TranscribeOptions = {}): Promise<Transcript> {
    const copy = copyOfSamples(samples);
    return unlessAborted(options.signal, async () => {
      const { Transcriber } = await import("./transcriber.js");
      this.#transcriber ??= new Transcriber(this.instance, this.model);
      return this.#transcriber.transcribe(copy, await this.#complete(options));
    });
  }

  /** A vector for each text, pooled and normalized as the converted model says. */
  embed(text: string, options?: EmbedOptions): Promise<Float32Array>;
  embed(texts: Iterable<string>, options?: EmbedOptions): Promise<Float32Array[]>;
  async embed(
    texts: string | Iterable<string>,
    { tokenizer, truncate = true }: EmbedOptions = {},
  ): Promise<Float32Array | Float32Array[] | undefined> {
    const list = listOfTexts(texts);
    const { Embedder } = await import("./embedder.js");
    const embedder = new Embedder(this);
    tokenizer ??= await (await this.#openFolder())?.tokenizer();
    const vectors = await embedder.embed(neededTokenizer(tokenizer), list, truncate);
    return typeof texts === "string" ? vectors[0] : vectors;
  }

  /** Frees the weights, and every session and generator. Calls that have not finished reject. */
  override dispose(): void {
    this.instance.end(new PteronError("argument", "the model is disposed; load it again"));
  }

  async #complete<T extends TokenizerFiles>(given: T): Promise<T> {
    return (await this.#openFolder())?.complete(given) ?? given;
  }
}
