/** Hands each file to whatever takes it, in whichever order the files come. */
import type { Known } from "./classify.js";
import { messageOf } from "./errors.js";
import { distinct, sortFiles, type Sorted } from "./kinds.js";
import type { Notices } from "./notices.js";
import { readJson } from "./read.js";
import { MissingWeights, type Stage } from "./stage.js";
import { formatNames } from "./view.js";

/** The kinds of file that go with a model, and so can come before it. */
const COMPANIONS = ["weights", "tokenizer", "labels", "picture", "recording"] as const;

export class Intake {
  /** Files that wait for a model, the latest first. */
  #kept: File[] = [];
  /** A program whose weights have not all come. */
  #incomplete: { program: File; weights: File[] } | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly notices: Notices,
  ) {}

  async take(dropped: File[], known?: Known): Promise<void> {
    const before = this.stage.shown;
    const files = await sortFiles(dropped, this.#kept);
    const isStrange = files.other.length === dropped.length;
    const spent = isStrange ? await this.#tryAsModel(files) : await this.#openModel(files, known);
    const isNew = this.stage.shown !== undefined && this.stage.shown !== before;
    const taken = await this.#feedPanels(files);

    const isLeft = (file: File): boolean => !spent.includes(file) && !taken.includes(file);
    const waiting = isNew ? [] : COMPANIONS.filter((kind) => !this.#isTakenNow(kind));
    this.#kept = distinct(waiting.flatMap((kind) => files[kind]).filter(isLeft));
    const unused = dropped.filter((file) => isLeft(file) && !this.#kept.includes(file));
    this.#tell("kept", "Kept for the next model", this.#kept);
    this.#tell("unused", "Not used", unused);
    if (isNew || taken.length) this.stage.reveal();
  }

  #isTakenNow(kind: (typeof COMPANIONS)[number]): boolean {
    const { chat, classifier, transcriber } = this.stage.shown ?? {};
    if (kind === "tokenizer") return Boolean(chat ?? transcriber);
    return kind !== "weights" && Boolean(kind === "recording" ? transcriber : classifier);
  }

  /** Opens a new program, or gives more weights to an incomplete one. Returns the files spent. */
  async #openModel(files: Sorted, known?: Known): Promise<File[]> {
    const earlier = !files.program.length && files.weights.length ? this.#incomplete : undefined;
    const program = files.program[0] ?? earlier?.program;
    if (!program) return [];
    const weights = distinct([...files.weights, ...(earlier?.weights ?? [])]);
    this.#incomplete = undefined;
    this.notices.clear();
    // The GPU may have no room for both, and the old one must not pass for the new.
    this.stage.close(program.name, "Compiling for this GPU. A slow one can take half a minute.");
    await this.notices.attempt("model", `Loading ${program.name}`, async (advance) => {
      await this.stage.open(program, weights, advance, known).catch((error: unknown) => {
        const isMissing = error instanceof MissingWeights;
        const intact = weights.filter(({ name }) => isMissing || !messageOf(error).includes(name));
        const canWait = isMissing || intact.length < weights.length;
        if (canWait) this.#incomplete = { program, weights: intact };
        this.stage.close(program.name, canWait ? "Waiting for its .ptd files." : "Did not load.");
        throw error;
      });
    });
    return [program, ...weights];
  }

  /** A file of no known kind may be a renamed program. If not, the error says what it is. */
  async #tryAsModel({ other, weights }: Sorted): Promise<File[]> {
    const [file] = other.toSorted((a, b) => b.size - a.size);
    if (!file) return [];
    const spent = await this.notices.attempt("model", `Loading ${file.name}`, async (advance) => {
      if (/\.json$/i.test(file.name)) {
        await readJson(file);
        throw new Error(`${file.name} holds no tokenizer; drop the model's tokenizer.json`);
      }
      await this.stage.open(file, weights, advance);
      this.#incomplete = undefined;
      this.notices.clear();
      return [file, ...weights];
    });
    return spent ?? [file];
  }

  /** Returns the files that were used, or refused aloud. One kind's failure stops no other. */
  async #feedPanels(files: Sorted): Promise<File[]> {
    const { tokenizer, labels } = files;
    const [[picture], [recording]] = [files.picture, files.recording];
    const { chat, classifier, transcriber } = this.stage.shown ?? {};
    const reader = chat ?? transcriber;
    const taken: File[] = [];
    if (reader && tokenizer.length) {
      const use = () => reader.useTokenizer(tokenizer);
      const used = await this.notices.attempt("tokenizer", "Reading the tokenizer", use);
      taken.push(...(used ?? tokenizer));
    }
    if (classifier && labels.length) {
      const use = () => classifier.useLabels(labels);
      const used = await this.notices.attempt("labels", "Reading labels", use);
      taken.push(...(used ? [used] : labels));
    }
    if (classifier && picture) {
      const use = () => classifier.usePicture(picture);
      await this.notices.attempt("picture", `Classifying ${picture.name}`, use);
      taken.push(picture);
    }
    if (transcriber && recording) {
      transcriber.useRecording(recording);
      taken.push(recording);
    }
    return taken;
  }

  #tell(topic: string, lead: string, files: File[]): void {
    if (files.length) this.notices.tell(topic, `${lead}: ${formatNames(files)}`);
    else this.notices.dismiss(topic);
  }
}
