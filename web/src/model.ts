import { readOnHost } from "./arguments.js";
import type { Chat, ChatOptions } from "./chat.js";
import { PteronError, requireCount } from "./errors.js";
import { TextGenerator, type GeneratorOptions } from "./generator.js";
import type { Instance } from "./instance.js";
import type { SamplingOptions } from "./sampling.js";
import { Session, type MethodOptions } from "./session.js";
import type { DType } from "./tensors.js";
import type { Tokenizer } from "./text.js";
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

  /** @internal */
  constructor(instance: Instance, { model, warning, methods }: LoadedModel) {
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
    return TextGenerator.create(this.instance, this.model, options);
  }

  /** A conversation, with a KV cache of its own. The first loads `@huggingface/jinja`. */
  async chat(options: ChatOptions): Promise<Chat> {
    const { Chat } = await import("./chat.js");
    return Chat.create(options, (files) => this.generator(files));
  }

  /** Yields what follows a prompt, with no history: text for text, and ids for token ids. */
  generate(
    prompt: string,
    options: SamplingOptions & { tokenizer: Tokenizer },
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

  /** Frees the weights, and every session and generator. Calls that have not finished reject. */
  override dispose(): void {
    this.instance.end(new PteronError("argument", "the model is disposed; load it again"));
  }
}
