/** The card that lists a model's methods and metadata. */
import type { Constant, MethodInfo, Model, ValueInfo } from "pteron";

import { breakable, element, facts, formatBytes, panel, quiet } from "./view.js";

const SHOWN_CONSTANTS = 8;

export function runnableMethods(model: Model): MethodInfo[] {
  return Object.values(model.methods).flatMap((method) =>
    method && !(method.name in model.metadata) ? [method] : [],
  );
}

function describe({ kind, dtype, shape, dynamic }: ValueInfo): string {
  if (kind === "tensor") return `${dtype} ${dynamic ? "≤ " : ""}[${shape.join(", ")}]`;
  return kind === "number" ? dtype : kind;
}

function methodFacts({ inputs, outputs, operators, weightBytes, stateBytes }: MethodInfo) {
  const rows: [string, string][] = [
    ...inputs.map((value, i): [string, string] => [`input ${i}`, describe(value)]),
    ...outputs.map((value, i): [string, string] => [`output ${i}`, describe(value)]),
    ["operators", String(operators.reduce((sum, { count }) => sum + count, 0))],
    ["weights", formatBytes(weightBytes)],
  ];
  if (stateBytes) rows.push(["state", formatBytes(stateBytes)]);
  return facts(rows);
}

/** A classifier can have thousands of labels. */
function formatConstant(value: Constant | Constant[] | undefined): string {
  if (!Array.isArray(value) || value.length <= SHOWN_CONSTANTS) return JSON.stringify(value);
  const more = value.length - SHOWN_CONSTANTS;
  return `${JSON.stringify(value.slice(0, SHOWN_CONSTANTS))} and ${more} more`;
}

export function summary(model: Model): HTMLElement {
  const metadata = Object.entries(model.metadata);
  const parts: Node[] = [
    quiet(model.warning ?? ""),
    ...runnableMethods(model).flatMap((method) => [
      element("h4", {}, ...breakable(method.name)),
      methodFacts(method),
    ]),
  ];
  if (metadata.length) {
    const rows = metadata.map(([key, value]): [string, string] => [key, formatConstant(value)]);
    parts.push(element("h4", {}, "metadata"), facts(rows));
  }
  return panel("model", "Methods", [], ...parts);
}
