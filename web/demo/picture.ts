/** From a picture's file to a model's input. */
import type { TensorInput } from "pteron";

/** For each channel, what is subtracted from its levels, and what they are then divided by. */
export interface Levels {
  mean: number[];
  deviation: number[];
}

export const IMAGENET: Levels = { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
const LUMA = [0.299, 0.587, 0.114];

export type PictureShape = [batch: number, channels: number, height: number, width: number];

export function decode(file: File): Promise<ImageBitmap> {
  return createImageBitmap(file).catch((cause: unknown) => {
    const fault = "is damaged, or is no picture that this browser reads";
    throw new Error(`${file.name} ${fault}; try a whole PNG or JPEG`, { cause });
  });
}

/** Scales a picture about its middle. `fit` is `Math.max` to crop it, or `Math.min` to pad it. */
export function resize(
  picture: ImageBitmap,
  { width, height }: Pick<ImageData, "width" | "height">,
  fit: (across: number, down: number) => number,
): ImageData {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("this browser cannot draw on a canvas");
  const scale = fit(width / picture.width, height / picture.height);
  const [across, down] = [picture.width * scale, picture.height * scale];
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, (width - across) / 2, (height - down) / 2, across, down);
  return context.getImageData(0, 0, width, height);
}

/** From 0 to 1. Channel 3 is the opacity. */
export function level({ data }: ImageData, pixel: number, channel: number): number {
  return (data[4 * pixel + channel] ?? 0) / 255;
}

export function brightness(image: ImageData, pixel: number): number {
  return LUMA.reduce((sum, weight, channel) => sum + weight * level(image, pixel, channel), 0);
}

export function toTensor(image: ImageData, shape: PictureShape, levels?: Levels): TensorInput {
  const [, channels, height, width] = shape;
  const area = height * width;
  const data = new Float32Array(channels * area).map((_, i) => {
    const channel = Math.floor(i / area);
    const value =
      channels === 1 ? brightness(image, i) * level(image, i, 3) : level(image, i % area, channel);
    return (value - (levels?.mean[channel] ?? 0)) / (levels?.deviation[channel] ?? 1);
  });
  return { data, shape };
}
