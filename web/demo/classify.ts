/** The panel that classifies a picture. */
import type { Model } from "pteron";

import { isolate } from "./isolate.js";
import { findLabels, type Labels } from "./labels.js";
import { Notices } from "./notices.js";
import { decode, IMAGENET, resize, toTensor, type PictureShape } from "./picture.js";
import { preparationOf, prepare, type Preparation } from "./preparation.js";
import { bars, breakable, element, panel, quiet, removeButton } from "./view.js";

const SHOWN_CLASSES = 5;

/** What the page knows of a classifier that its file does not say. */
export interface Known {
  description: string;
  labels: string[];
  isLightOnBlack: boolean;
}

function softmax(scores: number[]): number[] {
  const highest = scores.reduce((a, b) => Math.max(a, b));
  const weights = scores.map((score) => Math.exp(score - highest));
  const sum = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / sum);
}

export class Classifier {
  readonly view: HTMLElement;
  #picture: File | undefined;
  #labels: Labels | undefined;
  #chances: number[] = [];
  readonly #canvas = element("canvas", { role: "img", ariaLabel: "The model's input" });
  readonly #caption = element("figcaption", { className: "quiet" });
  readonly #results = element("div", {}, "Drop a picture anywhere on the page, or choose one.");
  readonly #source = quiet();
  /** Whether to prepare a picture as is usual for a model of its number of channels. */
  readonly #prepare = element("input", { type: "checkbox" });
  /** A converted model says how, and leaves no choice. */
  readonly #preparation: Preparation | undefined;

  /** Undefined unless the model takes one picture and gives one row of scores. */
  static of(model: Model, known?: Known): Classifier | undefined {
    const { inputs = [], outputs = [] } = model.methods.forward ?? {};
    const [input] = inputs;
    if (inputs.length !== 1 || !input?.dtype.includes("float") || input.shape.length !== 4) return;
    const [batch, channels, height, width] = input.shape as PictureShape;
    const [, classes, ...more] = outputs[0]?.shape ?? [];
    const fits = (batch === 1 || input.dynamic) && [1, 3].includes(channels);
    if (!fits || !classes || more.length) return;
    return new Classifier(model, [1, channels, height, width], classes, known);
  }

  private constructor(
    private readonly model: Model,
    private readonly shape: PictureShape,
    private readonly classes: number,
    private readonly known: Known | undefined,
  ) {
    const [, channels, height, width] = shape;
    Object.assign(this.#canvas, { width, height });
    this.#preparation = preparationOf(model);
    const notices = new Notices();
    this.#prepare.checked = channels === 3 || Boolean(known?.isLightOnBlack);
    this.#prepare.onchange = () =>
      notices.attempt("picture", "Classifying", async () => {
        if (this.#picture) await this.usePicture(this.#picture);
      });
    const preparation = channels === 3 ? " ImageNet's mean" : " Light on black";
    const option = element("label", { className: "quiet" }, this.#prepare, preparation);
    const figure = element("figure", {}, this.#canvas, this.#caption);
    const body = element("div", { className: "picture" }, figure, this.#results);
    const notes = [this.#source, quiet(known?.description ?? ""), notices.view];
    this.view = panel("classify", "Classify", this.#preparation ? [] : [option], body, ...notes);
  }

  /** A file that fails changes nothing. */
  async usePicture(file: File): Promise<void> {
    const [, channels] = this.shape;
    const usual = this.#prepare.checked && channels === 3 ? IMAGENET : undefined;
    const pixels = await this.#pixelsOf(await decode(file));
    const [scores] = await this.model.run([
      toTensor(pixels, this.shape, this.#preparation ?? usual),
    ]);

    this.#picture = file;
    this.#chances = softmax(Array.from<number | bigint, number>(scores?.data ?? [], Number));
    this.#canvas.getContext("2d")?.putImageData(pixels, 0, 0);
    this.#caption.replaceChildren(...breakable(file.name));
    this.#showChances();
  }

  /** Returns the file that it took. */
  async useLabels(files: File[]): Promise<File> {
    const labels = await findLabels(files, this.classes);
    const { name } = labels.file;
    const remove = removeButton("Remove", `Remove ${name}`, () => {
      this.#labels = undefined;
      this.#source.replaceChildren();
      this.#showChances();
    });
    this.#labels = labels;
    this.#source.replaceChildren("Labels from ", ...breakable(name), " ", remove);
    this.#showChances();
    return labels.file;
  }

  async #pixelsOf(picture: ImageBitmap): Promise<ImageData> {
    const [, channels] = this.shape;
    if (this.#preparation) return prepare(picture, this.#canvas, this.#preparation);
    return this.#prepare.checked && channels === 1
      ? resize(await isolate(picture), this.#canvas, Math.min)
      : resize(picture, this.#canvas, Math.max);
  }

  #showChances(): void {
    if (!this.#picture) return;
    const { labels } = this.model.metadata;
    const own = Array.isArray(labels) ? labels.map(String) : undefined;
    const names = this.#labels?.names ?? this.known?.labels ?? own;
    const rows = this.#chances
      .map((chance, index) => ({
        name: names?.[index] ?? `class ${index}`,
        length: chance,
        value: `${(100 * chance).toFixed(1)}%`,
      }))
      .sort((a, b) => b.length - a.length);
    this.#results.replaceChildren(bars(rows.slice(0, SHOWN_CLASSES)));
  }
}
