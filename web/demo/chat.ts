/** The panel that chats with a language model. */
import { PteronError, type Model, type TextGenerator } from "pteron";

import { Conversation } from "./conversation.js";
import { attempt, element, panel } from "./view.js";

export class Chat {
  readonly view: HTMLElement;
  #conversation: Conversation | undefined;
  #isStopped = false;
  readonly #messages = element("div", { className: "messages", role: "log" });
  readonly #note = element("p", { className: "quiet" }, "Drop the model's tokenizer.json to chat.");
  readonly #message = element("input", { type: "text", placeholder: "Message", required: true });
  readonly #send = element("button", { disabled: true }, "Send");
  readonly #stop = element("button", { type: "button", hidden: true }, "Stop");
  readonly #restart = element("button", { className: "plain" }, "New chat");

  /** Undefined if the model is no language model. */
  static async of(model: Model): Promise<Chat | undefined> {
    try {
      return model.methods.forward && new Chat(await model.generator());
    } catch (error) {
      if (error instanceof PteronError && error.code === "unsupported") return undefined;
      throw error;
    }
  }

  private constructor(private readonly generator: TextGenerator) {
    const form = element("form", { className: "toolbar" }, this.#message, this.#send, this.#stop);
    form.onsubmit = (event) => {
      event.preventDefault();
      void attempt(() => this.#reply());
    };
    this.#stop.onclick = () => (this.#isStopped = true);
    this.#restart.onclick = () => attempt(() => this.#reset());
    this.view = panel("chat", "Chat", [this.#restart], this.#messages, form, this.#note);
  }

  async useTokenizer(file: Blob): Promise<void> {
    this.#conversation = new Conversation(this.generator, JSON.parse(await file.text()) as object);
    await this.#reset();
    this.#send.disabled = false;
  }

  async #reset(): Promise<void> {
    await this.generator.reset();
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
      for await (const piece of this.#conversation.reply(message, {})) {
        answer.append(piece);
        this.#messages.scrollTop = this.#messages.scrollHeight;
        this.#showRate();
        if (this.#isStopped) break;
      }
      this.#showRate();
    } finally {
      this.#setBusy(false);
    }
  }

  #setBusy(isBusy: boolean): void {
    this.#isStopped = false;
    this.#send.hidden = this.#restart.disabled = isBusy;
    this.#stop.hidden = !isBusy;
  }

  #showRate(): void {
    const { generatedTokens, decodeSeconds, historyTokens } = this.generator.report;
    const rate = decodeSeconds ? `, ${((generatedTokens - 1) / decodeSeconds).toFixed(1)}/s` : "";
    this.#note.textContent = `${historyTokens} of ${this.generator.info.contextLength} tokens${rate}`;
  }
}
