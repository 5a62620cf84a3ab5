/** The panel that classifies a picture. */
import type { Model, TensorInput } from "pteron";

import { attempt, bars, element, panel } from "./view.js";

const SHOWN_CLASSES = 5;
const IMAGENET = { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
const LUMA = [0.299, 0.587, 0.114];

type PictureShape = [batch: number, channels: number, height: number, width: number];

/** The shape of the input, if the model takes one picture and gives one row of scores. */
export function pictureShape(model: Model): PictureShape | undefined {
  const { inputs = [], outputs = [] } = model.methods.forward ?? {};
  const [input] = inputs;
  if (inputs.length !== 1 || !input?.dtype.includes("float") || input.shape.length !== 4) return;
  const [batch, channels, height, width] = input.shape as PictureShape;
  const fits = (batch === 1 || input.dynamic) && [1, 3].includes(channels);
  return fits && outputs[0]?.shape.length === 2 ? [1, channels, height, width] : undefined;
}

/** Scales the picture to cover the canvas, and crops its middle. */
function draw(picture: ImageBitmap, canvas: HTMLCanvasElement): ImageData {
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("this browser cannot draw on a canvas");
  const scale = Math.max(canvas.width / picture.width, canvas.height / picture.height);
  const [width, height] = [picture.width * scale, picture.height * scale];
  const [left, top] = [(canvas.width - width) / 2, (canvas.height - height) / 2];
  context.reset();
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, left, top, width, height);
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

function toTensor({ data: rgba }: ImageData, shape: PictureShape, normalize: boolean): TensorInput {
  const [, channels, height, width] = shape;
  const area = height * width;
  const level = (pixel: number, channel: number): number => (rgba[4 * pixel + channel] ?? 0) / 255;
  const data = new Float32Array(channels * area).map((_, i) => {
    if (channels === 1) return LUMA.reduce((sum, weight, k) => sum + weight * level(i, k), 0);
    const channel = Math.floor(i / area);
    const value = level(i % area, channel);
    if (!normalize) return value;
    return (value - (IMAGENET.mean[channel] ?? 0)) / (IMAGENET.deviation[channel] ?? 1);
  });
  return { data, shape };
}

function softmax(scores: number[]): number[] {
  const highest = scores.reduce((a, b) => Math.max(a, b));
  const weights = scores.map((score) => Math.exp(score - highest));
  const sum = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / sum);
}

export class Classifier {
  readonly view: HTMLElement;
  labels: string[] = [];
  picture: Blob | undefined;
  readonly #canvas: HTMLCanvasElement;
  readonly #results = element("div", {}, "Drop a picture anywhere on the page.");
  readonly #normalize = element("input", {
    type: "checkbox",
    checked: true,
    onchange: () => attempt(() => this.classify()),
  });

  constructor(
    private readonly model: Model,
    private readonly shape: PictureShape,
  ) {
    const [, channels, height, width] = shape;
    this.#canvas = element("canvas", {
      width,
      height,
      role: "img",
      ariaLabel: "The model's input",
    });
    const option = element("label", { className: "quiet" }, this.#normalize, " ImageNet's mean");
    const body = element("div", { className: "picture" }, this.#canvas, this.#results);
    this.view = panel("classify", "Classify a picture", channels === 3 ? [option] : [], body);
  }

  async classify(): Promise<void> {
    if (!this.picture) return;
    const pixels = draw(await createImageBitmap(this.picture), this.#canvas);
    const [scores] = await this.model.run([toTensor(pixels, this.shape, this.#normalize.checked)]);
    const rows = softmax(Array.from<number | bigint, number>(scores?.data ?? [], Number))
      .map((chance, index) => ({
        name: this.labels[index] ?? `class ${index}`,
        length: chance,
        value: `${(100 * chance).toFixed(1)}%`,
      }))
      .sort((a, b) => b.length - a.length);
    this.#results.replaceChildren(bars(rows.slice(0, SHOWN_CLASSES)));
  }
}
