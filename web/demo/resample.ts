/** Resizes as Pillow does, whose pixels a converted model learned from. A canvas gives others. */

export type Size = Pick<ImageData, "width" | "height">;

const RGBA = 4;
const FILTERS = {
  bilinear: { reach: 1, weight: (x: number) => 1 - x },
  bicubic: {
    reach: 2,
    weight: (x: number) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - x / 2) * x - 4) * x + 2),
  },
};
export type Filter = keyof typeof FILTERS;

/** The pixels that make one of the result, along one axis. */
interface Taps {
  first: number;
  weights: number[];
}

/** For the middle `kept` pixels of a line of `from`, once that is scaled to `to`. */
function tapsOf(from: number, to: number, kept: number, filter: Filter): Taps[] {
  const { reach, weight } = FILTERS[filter];
  const spread = Math.max(from / to, 1);
  return Array.from({ length: kept }, (_, i) => {
    const center = ((Math.floor((to - kept) / 2) + i + 0.5) * from) / to;
    const first = Math.max(Math.round(center - reach * spread), 0);
    const end = Math.min(Math.round(center + reach * spread), from);
    const weights = Array.from({ length: Math.max(end - first, 0) }, (_, k) =>
      weight(Math.abs(first + k + 0.5 - center) / spread),
    );
    const total = weights.reduce((a, b) => a + b, 0);
    return { first, weights: weights.map((each) => each / total) };
  });
}

/** Scales each row and makes it a column, so that twice does both axes. */
function scaleAndTranspose({ data, width, height }: ImageData, taps: Taps[]): ImageData {
  const result = new ImageData(height, taps.length);
  const levels = result.data;
  for (let row = 0; row < height; row++) {
    taps.forEach(({ first, weights }, column) => {
      for (let channel = 0; channel < RGBA; channel++) {
        const start = RGBA * (row * width + first) + channel;
        let sum = 0;
        for (let k = 0; k < weights.length; k++) {
          sum += (weights[k] ?? 0) * (data[start + RGBA * k] ?? 0);
        }
        levels[RGBA * (column * height + row) + channel] = Math.round(sum);
      }
    });
  }
  return result;
}

/** Scales an image to `size`, and keeps its middle. */
export function resample(image: ImageData, size: Size, crop: Size, filter: Filter): ImageData {
  const turned = scaleAndTranspose(image, tapsOf(image.width, size.width, crop.width, filter));
  return scaleAndTranspose(turned, tapsOf(image.height, size.height, crop.height, filter));
}
