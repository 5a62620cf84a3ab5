/** The panel that chats with a language model. */
import type { Chat as Conversation, LanguageInfo, Model } from "pteron";

import { Notices } from "./notices.js";
import { startChat, withFiles, type TokenizerFiles } from "./tokenizer.js";
import { element, formatNames, panel, quiet, removeButton } from "./view.js";

export class Chat {
  readonly view: HTMLElement;
  #files: TokenizerFiles = {};
  #conversation: Conversation | undefined;
  /** Set while an answer is being written. */
  #answering: AbortController | undefined;
  readonly #messages = element("div", { className: "messages", role: "log" });
  readonly #notices = new Notices();
  readonly #note = quiet();
  readonly #source = quiet();
  readonly #message = element("input", {
    type: "text",
    placeholder: "Message",
    ariaLabel: "Message",
  });
  /** It is also Stop, so that it keeps the keyboard's focus. */
  readonly #send = element("button", {}, "Send");

  /** Undefined if the model is no language model, or has an encoder and so takes no turns. */
  static of(model: Model, language: LanguageInfo | undefined): Chat | undefined {
    return language && !language.sourceShape ? new Chat(model, language.vocabularySize) : undefined;
  }

  private constructor(
    private readonly model: Model,
    private readonly vocabularySize: number,
  ) {
    const form = element("form", { className: "toolbar" }, this.#message, this.#send);
    form.onsubmit = (event) => {
      event.preventDefault();
      const [conversation, message] = [this.#conversation, this.#message.value];
      if (!conversation || !message.trim() || this.#answering) return;
      void this.#notices.attempt("chat", "Answering", () => this.#reply(conversation, message));
    };
    this.#send.onclick = () => this.#answering?.abort();
    const restart = element("button", { className: "plain" }, "New chat");
    restart.onclick = () =>
      this.#notices.attempt("chat", "Starting afresh", async () => {
        this.#clear();
        await this.#conversation?.reset();
      });
    const below = [this.#notices.view, this.#note, this.#source];
    this.view = panel("chat", "Chat", [restart], this.#messages, form, ...below);
    this.#adopt({}, "tokenizer.json");
  }

  /** Returns the files now in use. Files that fail change nothing. */
  async useTokenizer(added: File[]): Promise<File[]> {
    const files = withFiles(this.#files, added);
    this.#adopt(files, await startChat(this.model, this.vocabularySize, files));
    return Object.values(files);
  }

  /** Takes a conversation, or the name of the file that one still needs. */
  #adopt(files: TokenizerFiles, started: Conversation | string): void {
    this.#clear();
    this.#conversation?.dispose();
    const isReady = typeof started !== "string";
    this.#files = files;
    this.#conversation = isReady ? started : undefined;
    this.#send.disabled = !isReady;
    this.#note.textContent = isReady ? "" : `Drop the model's ${started} to chat.`;

    const names = formatNames(Object.values(files));
    const remove = removeButton("Remove", `Remove ${names}`, () => {
      this.#adopt({}, "tokenizer.json");
    });
    this.#source.replaceChildren(...(names ? [`Using ${names} `, remove] : []));
  }

  #clear(): void {
    this.#answering?.abort();
    this.#messages.replaceChildren();
    this.#notices.clear();
    if (this.#conversation) this.#note.textContent = "";
  }

  async #reply(conversation: Conversation, message: string): Promise<void> {
    const question = element("p", { className: "user" }, message);
    const answer = element("p", { className: "assistant" });
    const turns = conversation.messages.length;
    const { signal } = (this.#answering = new AbortController());
    this.#messages.append(question, answer);
    this.#messages.scrollTop = this.#messages.scrollHeight;
    this.#message.value = "";
    // Enter clicks a form's submit button, which must not stop the answer.
    Object.assign(this.#send, { type: "button", textContent: "Stop" });
    try {
      for await (const piece of conversation.reply(message, { signal })) {
        answer.append(piece);
        this.#showProgress(conversation, answer);
      }
      this.#showProgress(conversation, answer);
    } catch (error) {
      if (conversation.messages.length === turns && question.isConnected) {
        // The model never took the message, so it goes back to where it was typed.
        question.remove();
        answer.remove();
        this.#message.value = `${message} ${this.#message.value}`.trim();
      }
      if (!signal.aborted) throw error;
    } finally {
      this.#answering = undefined;
      Object.assign(this.#send, { type: "submit", textContent: "Send" });
    }
  }

  #showProgress({ report, info }: Conversation, answer: HTMLElement): void {
    if (!answer.isConnected) return;
    const { generatedTokens, decodeSeconds, historyTokens, finish } = report;
    const rate = decodeSeconds ? `, ${((generatedTokens - 1) / decodeSeconds).toFixed(1)}/s` : "";
    const full = finish === "contextFull" ? ". The context is full; start a new chat." : "";
    this.#note.textContent = `${historyTokens} of ${info.contextLength} tokens${rate}${full}`;
    this.#messages.scrollTop = this.#messages.scrollHeight;
  }
}
