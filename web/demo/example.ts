/** The classifier that the page opens with. */
import pictureUrl from "../../examples/fashion/ankle_boot.png?url";
import labelsText from "../../examples/fashion/labels.txt?raw";
import modelUrl from "../../examples/fashion/model.pte?url";
import type { Known } from "./classify.js";
import { blame } from "./errors.js";

const labels = labelsText.trim().split(/\r?\n/);

export const EXAMPLE: Known = {
  labels,
  isLightOnBlack: true,
  description:
    `This small model knows only ten kinds of clothing (${labels.join(", ")}), and takes ` +
    "anything else for one of them. It learned from light items on black, so your picture is " +
    "redrawn that way. One item on a plain background works best.",
};

async function download(name: string, url: string): Promise<File> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return new File([await response.blob()], name);
  } catch (cause) {
    throw blame({ name }, cause);
  }
}

export function exampleFiles(): Promise<File[]> {
  return Promise.all([download("fashion.pte", modelUrl), download("boot.png", pictureUrl)]);
}
