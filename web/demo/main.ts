/** Wires the page's controls, and opens the example. */
import { chosenFiles, droppedFiles } from "./drop.js";
import { EXAMPLE, exampleFiles } from "./example.js";
import { Intake } from "./intake.js";
import { Notices } from "./notices.js";
import { Stage } from "./stage.js";
import { byId } from "./view.js";
import { adapterName, adviceWithoutAdapter } from "./webgpu.js";

const notices = new Notices();
const stage = new Stage();
const intake = new Intake(stage, notices);
const controls = byId("drop", HTMLFieldSetElement);
let pending: Promise<unknown> = Promise.resolve();

/** Drops are handled one after another. */
function enqueue(action: () => Promise<void>): void {
  pending = pending.then(() => notices.attempt("files", "Reading files", action));
}

function showExample(): void {
  enqueue(async () => {
    await intake.take(await exampleFiles(), EXAMPLE);
    void stage.shown?.timeOperators(); // The user's files need not wait for this.
  });
}

for (const id of ["files", "folder"]) {
  const picker = byId(id, HTMLInputElement);
  picker.onchange = () => {
    const files = chosenFiles(picker);
    enqueue(() => intake.take(files));
  };
}
byId("example", HTMLButtonElement).onclick = showExample;

document.ondragover = (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", !controls.disabled);
};
document.ondragleave = () => {
  document.body.classList.remove("dragging");
};
document.ondrop = (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (controls.disabled) return;
  const files = droppedFiles(event.dataTransfer);
  files.catch(() => undefined); // Its turn in the queue reports it.
  enqueue(async () => intake.take(await files));
};

const adapter = await adapterName();
byId("tray", HTMLElement).replaceChildren(notices.view);
if (adapter) {
  byId("adapter", HTMLElement).textContent = `WebGPU · ${adapter}`;
  controls.disabled = false;
  showExample();
} else {
  stage.close("This page needs WebGPU", adviceWithoutAdapter());
}
