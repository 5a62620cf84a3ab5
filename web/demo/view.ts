/** Builds the page's elements. Strings become text nodes, so no name in a file is ever markup. */

const SHOWN_NAMES = 4;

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

/** A name that wraps between its parts, as in `max_pool2d`, before it wraps inside one. */
export function breakable(name: string): (Node | string)[] {
  const parts = name.split(/(?<=[_.:/,])(?=[^_.:/,])/);
  return parts.flatMap((part, i) => (i ? [element("wbr", {}), part] : [part]));
}

export function quiet(...children: (Node | string)[]): HTMLElement {
  return element("p", { className: "quiet" }, ...children);
}

export function panel(id: string, title: string, tools: Node[], ...body: Node[]): HTMLElement {
  const toolbar = element("div", { className: "toolbar" }, element("h3", {}, title), ...tools);
  return element("section", { id, className: "card", tabIndex: -1 }, toolbar, ...body);
}

/** A button that removes itself, and hands the keyboard's focus to the region around it. */
export function removeButton(text: string, ariaLabel: string, remove: () => void): HTMLElement {
  const button = element("button", { className: "link", ariaLabel }, text);
  button.onclick = () => {
    button.closest<HTMLElement>("[tabindex]")?.focus({ preventScroll: true });
    remove();
  };
  return button;
}

export function facts(rows: [string, string][]): HTMLElement {
  const toRow = ([name, value]: [string, string]): HTMLElement => {
    const term = element("dt", {}, ...breakable(name));
    return element("div", {}, term, element("dd", {}, element("code", {}, ...breakable(value))));
  };
  return element("dl", {}, ...rows.map(toRow));
}

export interface Bar {
  name: string;
  /** From 0 to 1. */
  length: number;
  value: string;
}

export function bars(rows: Bar[]): HTMLElement {
  const toRow = ({ name, length, value }: Bar): HTMLElement => {
    const bar = element("span", { className: "bar" });
    bar.style.setProperty("--length", `${100 * length}%`);
    const title = element("span", { className: "name" }, ...breakable(name));
    return element("li", {}, title, element("span", { className: "value" }, value), bar);
  };
  return element("ol", { className: "bars" }, ...rows.map(toRow));
}

export function formatCount(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function formatNames(files: File[]): string {
  const names = files.slice(0, SHOWN_NAMES).map(({ name }) => name);
  if (files.length > SHOWN_NAMES) names.push(`${files.length - SHOWN_NAMES} more`);
  return new Intl.ListFormat("en-GB").format(names);
}

export function formatBytes(bytes: number): string {
  const [size, unit] = bytes < 1e6 ? [bytes / 1e3, "kB"] : [bytes / 1e6, "MB"];
  return `${size.toFixed(size < 100 ? 1 : 0)} ${unit}`;
}

/** Minutes and seconds, as in 1:05.3. */
export function formatClock(seconds: number): string {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function formatSeconds(seconds: number): string {
  return `${(1e3 * seconds).toFixed(seconds < 0.01 ? 3 : 1)} ms`;
}
