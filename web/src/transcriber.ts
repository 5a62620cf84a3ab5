/** Speech to text. The core does all but spell the tokens. */
import type { Call, Instance } from "./instance.js";
import type { Pointer, Scratch } from "./memory.js";
import { tokenArray } from "./sampling.js";
import { decode, neededTokenizer, type TokenizerFiles } from "./text.js";
import { describeWhisper, languageCode, languageToken, type Whisper } from "./whisper.js";

const SAMPLE_RATE = 16_000;

export interface Segment {
  /** In seconds from the start of the recording, as is `end`. */
  start: number;
  end: number;
  text: string;
  tokens: number[];
}

export interface Transcript {
  text: string;
  segments: Segment[];
  /** A code such as "en"; null if there was no speech to tell it from. */
  language: string | null;
  /** In seconds. */
  duration: number;
}

export interface TranscribeOptions extends TokenizerFiles {
  /** A code such as "en". By default it is detected. */
  language?: string | null | undefined;
  /**
   * Cuts a recording of up to 30 seconds into timed segments, as a longer one always is. The model
   * can then choose other words.
   */
  timestamps?: boolean;
  /** Rejects the call at once, with its reason. The GPU finishes the window that it has begun. */
  signal?: AbortSignal;
  /** Called with each segment as soon as it is known. */
  onSegment?: (segment: Segment) => void;
}

export class Transcriber {
  /** The core's, which serves for as long as the description stays the same. */
  #made: { transcriber: Pointer; description: string } | undefined;

  constructor(
    private readonly instance: Instance,
    private readonly model: Pointer,
  ) {}

  /** A recording is one turn in the queue, so that no other can come between its windows. */
  transcribe(samples: Float32Array, options: TranscribeOptions): Promise<Transcript> {
    const { signal, onSegment, timestamps = false } = options;
    const tokenizer = neededTokenizer(options.tokenizer);
    const whisper = describeWhisper(tokenizer, options.generationConfig);
    const wanted = languageToken(whisper, options.language);
    const spell = (tokens: number[]): string => decode(tokenizer, tokens).trim();
    return this.instance.enqueue((scratch) => async (call) => {
      signal?.throwIfAborted();
      const transcriber = await this.#open(whisper, scratch, call);
      const copy = scratch.copy(samples);
      await call("startTranscription", transcriber, copy, samples.length, wanted, +timestamps);
      const segments: Segment[] = [];
      for (;;) {
        signal?.throwIfAborted();
        const { segment, language } = await call("nextSegment", transcriber);
        signal?.throwIfAborted();
        if (!segment) {
          const text = spell(segments.flatMap(({ tokens }) => tokens));
          const duration = samples.length / SAMPLE_RATE;
          return { text, segments, language: languageCode(whisper, language), duration };
        }
        const spelled = { ...segment, text: spell(segment.tokens) };
        segments.push(spelled);
        onSegment?.(spelled);
      }
    });
  }

  async #open(whisper: Whisper, scratch: Scratch, call: Call): Promise<Pointer> {
    const [earlier, description] = [this.#made, JSON.stringify(whisper)];
    if (earlier?.description === description) return earlier.transcriber;
    this.#made = undefined;
    if (earlier) await call("releaseTranscriber", earlier.transcriber);
    const lists = [whisper.suppressed, whisper.suppressedFirst].flatMap((tokens) => [
      scratch.copy(tokenArray(tokens)),
      tokens.length,
    ]);
    const { transcriber } = await call(
      "createTranscriber",
      this.model,
      ...lists,
      ...whisper.numbers,
    );
    this.#made = { transcriber, description };
    return transcriber;
  }
}
