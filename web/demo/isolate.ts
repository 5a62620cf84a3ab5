/** Redraws an item on a plain background as MNIST and its kin have it: light on black, trimmed. */
import { brightness, level, resize } from "./picture.js";

const LONGEST_SIDE = 256;
/** What is fainter than this share of the item is taken for shadow or noise when trimming. */
const FAINT = 0.15;

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

/** How far each pixel stands out from the background, which the border shows. */
function contrasts(image: ImageData): number[] {
  const { width, height } = image;
  const pixels = [...Array(width * height).keys()];
  const border = pixels.filter(
    (i) => i < width || i >= width * (height - 1) || (i + 1) % width < 2,
  );
  const opacity = (i: number): number => level(image, i, 3);
  const shade = (some: number[]): number => median(some.map((i) => brightness(image, i)));
  // A transparent background counts as the opposite of the item.
  const background =
    median(border.map(opacity)) > 0.5
      ? shade(border)
      : 1 - Math.round(shade(pixels.filter((i) => opacity(i) > 0.5)));
  return pixels.map((i) => Math.abs(brightness(image, i) - background) * opacity(i));
}

function span(places: number[]): [start: number, length: number] {
  const start = places.reduce((a, b) => Math.min(a, b));
  return [start, places.reduce((a, b) => Math.max(a, b)) - start + 1];
}

export function isolate(picture: ImageBitmap): Promise<ImageBitmap> {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const [width, height] = [Math.ceil(picture.width * scale), Math.ceil(picture.height * scale)];
  const image = resize(picture, { width, height }, Math.max);
  const values = contrasts(image);
  const strongest = values.reduce((a, b) => Math.max(a, b));
  values.forEach((value, i) => {
    const grey = strongest && (255 * value) / strongest;
    image.data.set([grey, grey, grey, 255], 4 * i);
  });

  const item = values.flatMap((value, i) => (value >= FAINT * strongest ? [i] : []));
  const [left, across] = span(item.map((i) => i % width));
  const [top, down] = span(item.map((i) => Math.floor(i / width)));
  return createImageBitmap(image, left, top, across, down);
}
