/** The panel that chats with a language model. */
import { Tokenizer } from "@huggingface/tokenizers";
import { PteronError, type Chat as Conversation, type Model } from "pteron";

import { attempt, element, panel } from "./view.js";

const TEMPLATE = "chat_template.jinja";
const CONFIG = "tokenizer_config.json";
const GENERATION_CONFIG = "generation_config.json";

export class Chat {
  readonly view: HTMLElement;
  #conversation: Conversation | undefined;
  #isStopped = false;
  readonly #messages = element("div", { className: "messages", role: "log" });
  readonly #note = element(
    "p",
    { className: "quiet" },
    "Drop the model's tokenizer files to chat.",
  );
  readonly #message = element("input", { type: "text", placeholder: "Message", required: true });
  readonly #send = element("button", { disabled: true }, "Send");
  readonly #stop = element("button", { type: "button", hidden: true }, "Stop");
  readonly #restart = element("button", { className: "plain" }, "New chat");

  /** Undefined if the model is no language model. */
  static async of(model: Model): Promise<Chat | undefined> {
    try {
      (await model.generator()).dispose();
      return new Chat(model);
    } catch (error) {
      if (error instanceof PteronError && error.code === "unsupported") return undefined;
      throw error;
    }
  }

  private constructor(private readonly model: Model) {
    const form = element("form", { className: "toolbar" }, this.#message, this.#send, this.#stop);
    form.onsubmit = (event) => {
      event.preventDefault();
      void attempt(() => this.#reply());
    };
    this.#stop.onclick = () => (this.#isStopped = true);
    this.#restart.onclick = () => attempt(() => this.#reset());
    this.view = panel("chat", "Chat", [this.#restart], this.#messages, form, this.#note);
  }

  /** Takes a tokenizer.json, under any name, with the files that come beside it. */
  async useTokenizer(files: File[]): Promise<void> {
    const text = (name: string) => files.find((file) => file.name === name)?.text();
    const json = async (name: string) =>
      JSON.parse((await text(name)) ?? "{}") as Record<string, unknown>;
    const others = files
      .map(({ name }) => name)
      .filter((name) => !/(config|map)\.json$|\.jinja$/.test(name));
    const name = others.includes("tokenizer.json") ? "tokenizer.json" : others[0];
    if (!name) throw new Error("Drop a template or a configuration together with tokenizer.json.");
    const conversation = await this.model.chat({
      tokenizer: new Tokenizer(await json(name), await json(CONFIG)),
      generationConfig: await json(GENERATION_CONFIG),
      template: await text(TEMPLATE),
    });
    this.#conversation?.dispose();
    this.#conversation = conversation;
    await this.#reset();
    this.#send.disabled = false;
  }

  async #reset(): Promise<void> {
    await this.#conversation?.reset();
    this.#messages.replaceChildren();
    if (this.#conversation) this.#note.textContent = "";
  }

  async #reply(): Promise<void> {
    if (!this.#conversation || this.#send.hidden) return;
    const message = this.#message.value;
    const answer = element("p", { className: "assistant" });
    this.#messages.append(element("p", { className: "user" }, message), answer);
    this.#message.value = "";
    this.#setBusy(true);
    try {
      for await (const piece of this.#conversation.reply(message)) {
        answer.append(piece);
        this.#messages.scrollTop = this.#messages.scrollHeight;
        this.#showRate(this.#conversation);
        if (this.#isStopped) break;
      }
      this.#showRate(this.#conversation);
    } finally {
      this.#setBusy(false);
    }
  }

  #setBusy(isBusy: boolean): void {
    this.#isStopped = false;
    this.#send.hidden = this.#restart.disabled = isBusy;
    this.#stop.hidden = !isBusy;
  }

  #showRate({ report, info }: Conversation): void {
    const { generatedTokens, decodeSeconds, historyTokens } = report;
    const rate = decodeSeconds ? `, ${((generatedTokens - 1) / decodeSeconds).toFixed(1)}/s` : "";
    this.#note.textContent = `${historyTokens} of ${info.contextLength} tokens${rate}`;
  }
}
