/** The way from a picture to its input, as a converted model's metadata gives it. */
import type { Model } from "pteron";

import { resize, type Levels } from "./picture.js";
import { resample, type Filter, type Size } from "./resample.js";

/** A larger picture is first shrunk to this on a canvas, or the page would stall. */
const MOST_PIXELS = 2e6;

export interface Preparation extends Levels {
  /** The shorter side, or the height and the width. */
  sides: number[];
  filter: Filter;
}

export function preparationOf({ metadata }: Model): Preparation | undefined {
  const numbers = (name: string): number[] =>
    String(metadata[`picture_${name}`]).split(/[x,]/).map(Number);
  const [sides, mean, deviation] = [numbers("resize"), numbers("mean"), numbers("std")];
  if (![...sides, ...mean, ...deviation].every(Number.isFinite)) return undefined;
  const filter = metadata.picture_filter === "bicubic" ? "bicubic" : "bilinear";
  return { sides, filter, mean, deviation };
}

function resizedSize({ width, height }: Size, [first = 0, second]: number[]): Size {
  if (second) return { height: first, width: second };
  const shorter = Math.min(width, height);
  const scaled = (side: number): number => Math.floor((side * first) / shorter);
  return { height: scaled(height), width: scaled(width) };
}

export function prepare(picture: ImageBitmap, crop: Size, steps: Preparation): ImageData {
  const scale = Math.min(Math.sqrt(MOST_PIXELS / (picture.width * picture.height)), 1);
  const [width, height] = [Math.ceil(picture.width * scale), Math.ceil(picture.height * scale)];
  const pixels = resize(picture, { width, height }, Math.max);
  return resample(pixels, resizedSize(picture, steps.sides), crop, steps.filter);
}
