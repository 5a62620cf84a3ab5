/** The panel that runs a method on made-up inputs, and times each operator. */
import type { Input, MethodInfo, Model, Tensor, ValueInfo } from "pteron";

import { Notices } from "./notices.js";
import { runnableMethods } from "./summary.js";
import { bars, element, facts, formatCount, formatSeconds, panel, quiet } from "./view.js";

const SHOWN_VALUES = 4;

/** Integers are zero, which is a valid index and a valid position. */
function madeUp({ kind, dtype, shape }: ValueInfo): Input {
  if (kind === "number") return dtype === "bool" ? true : 1;
  if (kind !== "tensor") return null;
  const count = shape.reduce((product, size) => product * size, 1);
  if (dtype === "bool") return { data: new Uint8Array(count), shape, dtype };
  if (!dtype.includes("float")) return { data: new Int32Array(count), shape };
  return { data: new Float32Array(count).map(Math.random), shape };
}

function preview({ data }: Tensor): string {
  const values = Array.from<number | bigint>(data.subarray(0, SHOWN_VALUES));
  const shown = values.map((value) => Number(Number(value).toPrecision(4))).join(", ");
  return data.length > SHOWN_VALUES ? `${shown}, …` : shown;
}

function formatWork(seconds: number, dispatches: number): string {
  return `${formatSeconds(seconds)} in ${formatCount(dispatches, "dispatch", "dispatches")}`;
}

async function measure(model: Model, { name: method, inputs }: MethodInfo): Promise<Node[]> {
  const values = inputs.map(madeUp);
  await model.run(values, { method }); // This one compiles.
  const start = performance.now();
  const outputs = await model.run(values, { method });
  const seconds = (performance.now() - start) / 1e3;
  const results = facts([
    ["whole run", formatWork(seconds, model.lastRun?.dispatches ?? 0)],
    ...outputs.map((output, i): [string, string] => [`output ${i}`, preview(output)]),
  ]);
  if (!model.device.features.has("timestamp-query")) {
    return [results, quiet("This GPU cannot time operators.")];
  }

  const { byOperator } = await model.profile(values, { method, runs: 3 });
  const longest = Math.max(byOperator[0]?.seconds ?? 0, Number.MIN_VALUE);
  const rows = byOperator.map(({ name, dispatches, seconds }) => ({
    name: name || "copy",
    length: seconds / longest,
    value: formatWork(seconds, dispatches),
  }));
  const note =
    "Time on the GPU. A dispatch is one launch of a kernel: an operator can take several, and " +
    "one that fuses operators is charged to the main one.";
  return [results, bars(rows), quiet(note)];
}

export function operatorsPanel(model: Model): { view: HTMLElement; run: () => Promise<void> } {
  const methods = runnableMethods(model);
  const options = methods.map(({ name }) => element("option", {}, name));
  const choice = element("select", { ariaLabel: "Method", hidden: methods.length < 2 }, ...options);
  const button = element("button", { onclick: run }, "Run");
  const hint = quiet("Runs on random inputs of the largest shape.");
  const notices = new Notices();
  const results = element("div", { className: "stack" });

  async function run(): Promise<void> {
    const method = methods[choice.selectedIndex];
    if (!method || button.ariaDisabled) return;
    button.ariaDisabled = "true"; // A button that is `disabled` loses the keyboard's focus.
    await notices.attempt("run", `Timing ${method.name}`, async () => {
      results.replaceChildren(...(await measure(model, method)));
    });
    button.ariaDisabled = null;
  }
  const view = panel("operators", "Operators", [choice, button], hint, notices.view, results);
  return { view, run };
}
