/** Shows one model at a time, with the panels that suit it. */
import { load, PteronError, type LanguageInfo, type Model } from "pteron";

import { Chat } from "./chat.js";
import { Classifier, type Known } from "./classify.js";
import { blame } from "./errors.js";
import type { Advance } from "./notices.js";
import { operatorsPanel } from "./operators.js";
import { summary } from "./summary.js";
import { Transcriber } from "./transcribe.js";
import { breakable, byId, element, formatNames } from "./view.js";

export interface Shown {
  model: Model;
  classifier: Classifier | undefined;
  chat: Chat | undefined;
  transcriber: Transcriber | undefined;
  timeOperators: () => Promise<void>;
}

/** A program knows its weights only by their hashes, so no missing file can be named. */
export class MissingWeights extends Error {
  constructor(program: File, weights: File[]) {
    const given = weights.length ? ` besides ${formatNames(weights)}` : "";
    super(`${program.name} needs a .ptd file${given}; drop each one that was exported with it`);
  }
}

function lacksWeights(error: unknown): boolean {
  return error instanceof PteronError && error.code === "io" && /every \.ptd/.test(error.message);
}

/** Undefined if the model is no language model. */
async function languageOf(model: Model): Promise<LanguageInfo | undefined> {
  try {
    const generator = await model.generator();
    generator.dispose();
    return generator.info;
  } catch (error) {
    if (error instanceof PteronError && error.code === "unsupported") return undefined;
    throw error;
  }
}

export class Stage {
  shown: Shown | undefined;
  readonly #panels = byId("panels", HTMLElement);
  readonly #details = byId("details", HTMLElement);

  /** A file that fails changes nothing. */
  async open(program: File, data: File[], advance: Advance, known?: Known): Promise<void> {
    let model: Model | undefined;
    try {
      model = await load(program, {
        data,
        onProgress: ({ loaded, total }) => {
          advance(total ? loaded / total : 1);
        },
      });
      const classifier = Classifier.of(model, known);
      const language = await languageOf(model);
      const [chat, transcriber] = [Chat.of(model, language), Transcriber.of(model, language)];
      const operators = operatorsPanel(model);
      const panels = [classifier, chat, transcriber, operators].flatMap(
        (panel) => panel?.view ?? [],
      );
      this.#replace(program.name, panels, [summary(model)]);
      this.shown = { model, classifier, chat, transcriber, timeOperators: operators.run };
    } catch (error) {
      model?.dispose();
      throw lacksWeights(error) ? new MissingWeights(program, data) : blame(program, error);
    }
  }

  /** Frees the model, and says why there is none. */
  close(title: string, reason: string): void {
    this.#replace(title, [element("p", { className: "card" }, reason)], []);
  }

  /** On a phone, the result may be off the screen. */
  reveal(): void {
    this.#panels
      .querySelector(".picture, #chat, #transcribe, #operators")
      ?.scrollIntoView({ block: "nearest" });
  }

  #replace(title: string, panels: Node[], details: Node[]): void {
    if (this.#panels.contains(document.activeElement)) this.#panels.focus({ preventScroll: true });
    this.#panels.replaceChildren(element("h2", {}, ...breakable(title)), ...panels);
    this.#details.replaceChildren(...details);
    this.shown?.model.dispose();
    this.shown = undefined;
  }
}
