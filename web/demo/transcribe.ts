/** The panel that transcribes a recording. */
import type { LanguageInfo, Model, Segment, TranscribeOptions } from "pteron";

import { blame } from "./errors.js";
import { Notices, type Advance } from "./notices.js";
import { readJson } from "./read.js";
import { decodeRecording, SAMPLE_RATE } from "./recording.js";
import { readTokenizer, withFiles, type TokenizerFiles } from "./tokenizer.js";
import { element, formatClock, panel, quiet } from "./view.js";

const SPECTROGRAM_RANK = 3;

export class Transcriber {
  readonly view: HTMLElement;
  #files: TokenizerFiles = {};
  /** Set once all the files have come. */
  #options: TranscribeOptions | undefined;
  /** A recording that came before them. */
  #waiting: File | undefined;
  #listening: AbortController | undefined;
  readonly #segments = element("div", { className: "segments", role: "log" });
  readonly #notices = new Notices();
  readonly #note = quiet();
  readonly #stop = element("button", { className: "plain", hidden: true }, "Stop");

  /** Undefined unless the model's encoder takes a spectrogram. */
  static of(model: Model, language: LanguageInfo | undefined): Transcriber | undefined {
    if (language?.sourceShape?.length !== SPECTROGRAM_RANK) return undefined;
    return new Transcriber(model, language.vocabularySize);
  }

  private constructor(
    private readonly model: Model,
    private readonly vocabularySize: number,
  ) {
    this.#stop.onclick = () => {
      this.view.focus({ preventScroll: true }); // The button is about to be hidden.
      this.#listening?.abort();
      this.#note.textContent = "Stopped.";
    };
    const body = [this.#segments, this.#notices.view, this.#note];
    this.view = panel("transcribe", "Transcribe", [this.#stop], ...body);
    this.#proceed();
  }

  /** Returns the files now in use. Files that fail change nothing. */
  async useTokenizer(added: File[]): Promise<File[]> {
    const files = withFiles(this.#files, added);
    const config = files.config ? await readJson(files.config) : {};
    const generationConfig = files.generationConfig && (await readJson(files.generationConfig));
    const tokenizer =
      files.tokenizer && (await readTokenizer(files.tokenizer, config, this.vocabularySize));
    this.#files = files;
    this.#options = tokenizer && generationConfig && { tokenizer, generationConfig };
    this.#proceed();
    return Object.values(files);
  }

  /** It replaces any that is being transcribed. Other files need not wait for it. */
  useRecording(file: File): void {
    this.#listening?.abort();
    this.#segments.replaceChildren();
    this.#notices.clear();
    this.#waiting = file;
    this.#proceed();
  }

  #proceed(): void {
    const [file, options] = [this.#waiting, this.#options];
    if (!options) {
      const needed = this.#files.tokenizer ? "generation_config.json" : "tokenizer.json";
      this.#note.textContent = `Drop the model's ${needed} to transcribe ${file?.name ?? "speech"}.`;
    } else if (file) {
      this.#waiting = undefined;
      void this.#notices.attempt("recording", `Transcribing ${file.name}`, (advance) =>
        this.#listen(file, options, advance),
      );
    } else {
      this.#note.textContent = "Drop a recording: WAV, FLAC, MP3 or Ogg.";
    }
  }

  async #listen(file: File, options: TranscribeOptions, advance: Advance): Promise<void> {
    const { signal } = (this.#listening = new AbortController());
    this.#note.textContent = "";
    this.#stop.hidden = false;
    try {
      const samples = await decodeRecording(file);
      const onSegment = (segment: Segment): void => {
        this.#show(segment);
        advance((segment.end * SAMPLE_RATE) / samples.length);
      };
      const timed = { ...options, timestamps: true, signal, onSegment };
      const { text, language, duration } = await this.model.transcribe(samples, timed);
      const heard = text ? `language: ${language ?? "unknown"}` : "no speech was heard";
      this.#note.textContent = `${file.name}, ${formatClock(duration)}, ${heard}`;
    } catch (error) {
      if (!signal.aborted) throw blame(file, error);
    } finally {
      if (this.#listening.signal === signal) this.#stop.hidden = true;
    }
  }

  #show({ start, end, text }: Segment): void {
    if (!text) return;
    const span = element("time", { className: "quiet" }, [start, end].map(formatClock).join("–"));
    this.#segments.append(element("p", {}, span, element("span", { dir: "auto" }, text)));
    this.#segments.scrollTop = this.#segments.scrollHeight;
  }
}
