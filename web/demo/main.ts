/** Sorts the files that the user drops, and shows the panels that suit the model. */
import { load, requestDevice, type Model, type Progress } from "pteron";

import pictureUrl from "../../examples/fashion/ankle_boot.png?url";
import labelsUrl from "../../examples/fashion/labels.txt?url";
import modelUrl from "../../examples/fashion/model.pte?url";
import { Chat } from "./chat.js";
import { Classifier, pictureShape } from "./classify.js";
import { operatorsPanel } from "./operators.js";
import { summary } from "./summary.js";
import { attempt, byId } from "./view.js";

interface Shown {
  model: Model;
  classifier: Classifier | undefined;
  chat: Chat | undefined;
  run: () => Promise<void>;
}

const status = byId("status", HTMLElement);
const progress = byId("progress", HTMLProgressElement);
const card = byId("model", HTMLElement);
const picker = byId("files", HTMLInputElement);
let shown: Shown | undefined;
/** Drops are handled one after another. */
let pending = Promise.resolve();

function showProgress({ loaded, total }: Progress): void {
  progress.value = total ? loaded / total : 0;
}

async function openModel(file: File, data: File[]): Promise<Shown> {
  status.textContent = `Loading ${file.name}…`;
  progress.value = 0;
  progress.hidden = false;
  try {
    const model = await load(file, { data, onProgress: showProgress });
    const shape = pictureShape(model);
    const classifier = shape && new Classifier(model, shape);
    const chat = await Chat.of(model);
    const operators = operatorsPanel(model);
    const panels = [classifier, chat, operators].flatMap((panel) => panel?.view ?? []);
    byId("panels", HTMLElement).replaceChildren(...panels);
    card.replaceChildren(...summary(file.name, model));
    card.hidden = false;
    shown?.model.dispose();
    return { model, classifier, chat, run: operators.run };
  } finally {
    status.textContent = "";
    progress.hidden = true;
  }
}

async function take(files: File[]): Promise<void> {
  const ending = (suffix: string) => files.filter(({ name }) => name.endsWith(suffix));
  const data = ending(".ptd");
  const [labels] = ending(".txt");
  const tokenizer = [...ending(".json"), ...ending(".jinja")];
  const picture = files.find(({ type }) => type.startsWith("image/"));
  // A file of no known kind is tried as the model, whose error then says what it is.
  const known = [...data, labels, ...tokenizer, picture];
  const program = ending(".pte")[0] ?? files.find((file) => !known.includes(file));
  if (program) shown = await openModel(program, data);
  else if (data.length) throw new Error("Drop .ptd files together with their .pte.");

  const { classifier, chat } = shown ?? {};
  if (tokenizer.length) {
    if (!chat) throw new Error("A tokenizer needs a language model; drop one with it.");
    await chat.useTokenizer(tokenizer);
  }
  if (picture ?? labels) {
    if (!classifier) throw new Error("Pictures and labels need a classifier; drop one with them.");
    if (labels) classifier.labels = (await labels.text()).trimEnd().split(/\r?\n/);
    if (picture) classifier.picture = picture;
    await classifier.classify();
  }
}

async function showExample(): Promise<void> {
  const device = await requestDevice();
  const { description, vendor, architecture } = device.adapterInfo;
  device.destroy();
  const textContent = `WebGPU · ${description || `${vendor} ${architecture}`}`;
  Object.assign(byId("adapter", HTMLElement), { textContent, hidden: false });

  const example = { "fashion.pte": modelUrl, "labels.txt": labelsUrl, "boot.png": pictureUrl };
  const files = Object.entries(example).map(async ([name, url]) => {
    const blob = await (await fetch(url)).blob();
    return new File([blob], name, { type: blob.type });
  });
  await take(await Promise.all(files));
  await shown?.run();
}

function enqueue(action: () => Promise<void>): void {
  pending = pending.then(() => attempt(action));
}

picker.onchange = () => {
  const files = [...(picker.files ?? [])];
  picker.value = "";
  enqueue(() => take(files));
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => {
  document.body.classList.remove("dragging");
};
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const files = [...(event.dataTransfer?.files ?? [])];
  enqueue(() => take(files));
};
enqueue(showExample);
