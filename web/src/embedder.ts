/** Texts to vectors, in batches. The pooling is part of the model's file. */
import { DeviceTensor } from "./device-tensor.js";
import { PteronError } from "./errors.js";
import type { MethodInfo, Model } from "./model.js";
import { Pacer } from "./pacer.js";
import { encode, framingTokens, type Tokenizer, type TokenizerFiles } from "./text.js";

const BATCH_TOKENS = 8192;
/** Batches are padded to a multiple of this, since each new shape needs a plan. */
const LENGTH_STEP = 16;

export interface EmbedOptions extends TokenizerFiles {
  /**
   * Reads only as much of a text as the model takes, as sentence-transformers does. If false, a
   * longer text gets the mean of the vectors of its parts.
   */
  truncate?: boolean;
}

/** As much of a text as the model takes at once. */
interface Part {
  ids: number[];
  vector: Float32Array;
}

export class Embedder {
  readonly #method: MethodInfo;
  readonly #output: number;
  readonly #largestBatch: number;
  readonly #longest: number;
  readonly #width: number;
  readonly #pacer = new Pacer();

  constructor(private readonly model: Model) {
    const method = model.methods.forward;
    this.#output = method?.outputs.findIndex(({ name }) => name === "embedding") ?? -1;
    const [largestBatch, longest] = method?.inputs[0]?.shape ?? [];
    const width = method?.outputs[this.#output]?.shape[1];
    if (!method || !largestBatch || !longest || !width) {
      const fix = "convert a text encoder with `pteron convert`";
      throw new PteronError("unsupported", `the model gives no embeddings; ${fix}`);
    }
    this.#method = method;
    this.#largestBatch = largestBatch;
    this.#longest = longest;
    this.#width = width;
  }

  async embed(tokenizer: Tokenizer, texts: string[], truncate: boolean): Promise<Float32Array[]> {
    const encoded = await this.#encode(tokenizer, texts, truncate);
    // Parts of like length go together, so that little is padding.
    const parts = encoded.flat().sort((a, b) => b.ids.length - a.ids.length);
    for (let done = 0, first; (first = parts[done]);) {
      const padded = Math.ceil(first.ids.length / LENGTH_STEP) * LENGTH_STEP;
      const length = Math.min(padded, this.#longest);
      const count = Math.max(Math.min(Math.floor(BATCH_TOKENS / length), this.#largestBatch), 1);
      await this.#fill(parts.slice(done, (done += count)), length);
    }
    return encoded.map((own) => joined(own, this.#width));
  }

  async #encode(tokenizer: Tokenizer, texts: string[], truncate: boolean): Promise<Part[][]> {
    const { opening, closing } = framingTokens(tokenizer);
    const room = Math.max(this.#longest - opening.length - closing.length, 1);
    const prompt = String(this.model.metadata.embedding_prompt ?? "");
    const encoded: Part[][] = [];
    for (const [index, text] of texts.entries()) {
      const whole = prompt + text;
      const ids = truncate ? firstTokens(tokenizer, whole, room) : encode(tokenizer, whole, false);
      if (ids.length + opening.length + closing.length === 0) {
        throw new PteronError("argument", `text ${index} has no tokens; pass some text`);
      }
      encoded.push(
        Array.from({ length: Math.ceil(ids.length / room) || 1 }, (_, i) => ({
          ids: [...opening, ...ids.slice(i * room, (i + 1) * room), ...closing],
          vector: new Float32Array(this.#width),
        })),
      );
      if (this.#pacer.isTired) await this.#pacer.rest();
    }
    return encoded;
  }

  async #fill(batch: Part[], length: number): Promise<void> {
    const inputs = this.#method.inputs.map(({ name }) => {
      const data = new Int32Array(batch.length * length);
      batch.forEach(({ ids }, row) => {
        if (name === "input_ids") data.set(ids, row * length);
        if (name === "attention_mask") data.fill(1, row * length, row * length + ids.length);
      });
      return { data, shape: [batch.length, length] };
    });
    // Each token's vector is an output too, and is not worth the trip.
    const outputs = await this.model.run(inputs, { onDevice: true });
    try {
      const { data } = await (outputs[this.#output] as DeviceTensor).read();
      batch.forEach(({ vector }, row) => {
        vector.set(data.subarray(row * this.#width, (row + 1) * this.#width) as Float32Array);
      });
    } finally {
      for (const output of outputs) if (output instanceof DeviceTensor) output.dispose();
    }
  }
}

/** Reads little more of a long text than those need. A cut alters only the tokens near it. */
function firstTokens(tokenizer: Tokenizer, text: string, most: number): number[] {
  for (let size = 16 * most; ; size *= 4) {
    const ids = encode(tokenizer, text.slice(0, size), false);
    if (size >= text.length || ids.length > 2 * most + 128) return ids.slice(0, most);
  }
}

/** Their mean by tokens, as long as they are, so that unit vectors give a unit vector. */
function joined(parts: Part[], width: number): Float32Array {
  const [first, second] = parts;
  if (first && !second) return first.vector;
  const tokens = parts.reduce((sum, { ids }) => sum + ids.length, 0);
  const meanOf = (value: (vector: Float32Array) => number): number =>
    parts.reduce((sum, { ids, vector }) => sum + ids.length * value(vector), 0) / tokens;
  const mean = new Float32Array(width).map((_, i) => meanOf((vector) => vector[i] ?? 0));
  const scale = meanOf((vector) => Math.hypot(...vector)) / (Math.hypot(...mean) || 1);
  return mean.map((value) => value * scale);
}
