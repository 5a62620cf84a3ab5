/** Builds the page's elements. Strings become text nodes, so no name in a file is ever markup. */

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function byId<Type extends HTMLElement>(id: string, type: new () => Type): Type {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

export function panel(id: string, title: string, tools: Node[], ...body: Node[]): HTMLElement {
  const toolbar = element("div", { className: "toolbar" }, element("h2", {}, title), ...tools);
  return element("section", { id, className: "card" }, toolbar, ...body);
}

export function facts(rows: [string, string][]): HTMLElement {
  const cells = rows.flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, element("code", {}, value)),
  ]);
  return element("dl", {}, ...cells);
}

export interface Bar {
  name: string;
  /** From 0 to 1. */
  length: number;
  value: string;
}

export function bars(rows: Bar[]): HTMLElement {
  const toRow = ({ name, length, value }: Bar): HTMLElement => {
    const bar = element("div", {});
    bar.style.width = `${100 * length}%`;
    const cells = [element("td", {}, bar), element("td", {}, value)];
    return element("tr", {}, element("th", { scope: "row" }, name), ...cells);
  };
  return element("table", { className: "bars" }, ...rows.map(toRow));
}

/** Runs what the user asked for, and shows its failure. */
export async function attempt(action: () => Promise<void>): Promise<void> {
  const alert = byId("error", HTMLElement);
  alert.hidden = true;
  try {
    await action();
  } catch (error) {
    alert.textContent = error instanceof Error ? error.message : String(error);
    alert.hidden = false;
  }
}

export function formatBytes(bytes: number): string {
  const [size, unit] = bytes < 1e6 ? [bytes / 1e3, "kB"] : [bytes / 1e6, "MB"];
  return `${size.toFixed(size < 100 ? 1 : 0)} ${unit}`;
}

export function formatSeconds(seconds: number): string {
  return `${(1e3 * seconds).toFixed(seconds < 0.01 ? 3 : 1)} ms`;
}
