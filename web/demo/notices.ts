/** Tells what is going on, and what went wrong. */
import { messageOf } from "./errors.js";
import { element, removeButton } from "./view.js";

/** Reports the share of the work that is done, from 0 to 1. */
export type Advance = (share: number) => void;

/** A message stays until it is dismissed, or until its topic is tried again. */
export class Notices {
  readonly view = element("div", { className: "notices", ariaLive: "polite" });
  readonly #messages = new Map<string, HTMLElement>();

  /** Shows progress while the action runs, and then any failure, which gives undefined. */
  async attempt<Result>(
    topic: string,
    activity: string,
    action: (advance: Advance) => Promise<Result>,
  ): Promise<Result | undefined> {
    this.dismiss(topic);
    const progress = element("progress", { ariaLabel: activity });
    const row = element("div", { className: "working" }, `${activity}…`, progress);
    this.view.append(row);
    try {
      return await action((share) => {
        // What comes before the first byte, and after the last, takes an unknown time.
        if (share > 0 && share < 1) progress.value = share;
        else progress.removeAttribute("value");
      });
    } catch (error) {
      this.#show(topic, "alert", messageOf(error));
      return undefined;
    } finally {
      row.remove();
    }
  }

  tell(topic: string, text: string): void {
    this.#show(topic, "status", text);
  }

  dismiss(topic: string): void {
    this.#messages.get(topic)?.remove();
    this.#messages.delete(topic);
  }

  clear(): void {
    for (const topic of this.#messages.keys()) this.dismiss(topic);
  }

  #show(topic: string, role: "alert" | "status", text: string): void {
    this.dismiss(topic);
    const close = removeButton("Dismiss", `Dismiss: ${text}`, () => {
      this.dismiss(topic);
    });
    const row = element("div", { className: role }, element("p", { role }, text), close);
    this.#messages.set(topic, row);
    this.view.append(row);
    row.scrollIntoView({ block: "nearest" });
  }
}
