/** Starts a conversation from a tokenizer's files, and finds their faults before any message. */
import { Tokenizer } from "@huggingface/tokenizers";
import { PteronError, type Chat, type Model } from "pteron";

import { blame } from "./errors.js";
import { readJson, readText } from "./read.js";

/** A model's vocabulary is often padded, but only a little. */
const LEAST_SHARE_OF_VOCABULARY = 0.9;

export type TokenizerFiles = Partial<
  Record<"tokenizer" | "config" | "generationConfig" | "template", File>
>;

function roleOf({ name }: File): keyof TokenizerFiles {
  if (/\.jinja$/i.test(name)) return "template";
  if (/generation_config/i.test(name)) return "generationConfig";
  return /tokenizer_config/i.test(name) ? "config" : "tokenizer";
}

/** Files add up, until another tokenizer comes, which the old one's files would not suit. */
export function withFiles(kept: TokenizerFiles, files: File[]): TokenizerFiles {
  const added: TokenizerFiles = {};
  const rank = ({ name }: File): number => (name === "tokenizer.json" ? 0 : 1);
  for (const file of files.toSorted((a, b) => rank(a) - rank(b))) added[roleOf(file)] ??= file;
  return kept.tokenizer && added.tokenizer ? added : { ...kept, ...added };
}

export async function readTokenizer(file: File, config: object, size: number): Promise<Tokenizer> {
  const json = await readJson(file);
  let tokenizer: Tokenizer;
  try {
    tokenizer = new Tokenizer(json, config);
  } catch (cause) {
    throw new Error(`${file.name} holds no tokenizer; drop the model's own`, { cause });
  }
  const count = tokenizer.get_vocab(true).size;
  // A few added tokens, such as one for a picture, can be unknown to the model.
  const ids = [...tokenizer.get_vocab(false).values()];
  const fix = "drop the tokenizer that came with the model";
  if (ids.length > size || count < LEAST_SHARE_OF_VOCABULARY * size) {
    throw new Error(`${file.name} has ${count} tokens, and the model ${size}; ${fix}`);
  }
  if (ids.some((id) => id >= size)) {
    throw new Error(`${file.name} has ids beyond the model's ${size} tokens; ${fix}`);
  }
  return tokenizer;
}

/** Puts a message through the template and the tokenizer, and stops before the model runs. */
async function rehearse(chat: Chat): Promise<void> {
  const signal = AbortSignal.abort();
  try {
    await chat.reply("Hello", { signal }).next();
  } catch (error) {
    if (error === signal.reason) return;
    chat.dispose();
    throw error;
  }
}

/** Returns the name of a file that is still needed, if there is one. */
export async function startChat(
  model: Model,
  vocabularySize: number,
  files: TokenizerFiles,
): Promise<Chat | string> {
  const config = files.config ? await readJson(files.config) : {};
  const generationConfig = files.generationConfig ? await readJson(files.generationConfig) : {};
  const template = files.template && (await readText(files.template));
  if (!files.tokenizer) return "tokenizer.json";
  const tokenizer = await readTokenizer(files.tokenizer, config, vocabularySize);
  try {
    const chat = await model.chat({ tokenizer, generationConfig, template });
    await rehearse(chat);
    return chat;
  } catch (error) {
    if (error instanceof PteronError && error.code === "unsupported") {
      return files.config ? "chat_template.jinja" : "tokenizer_config.json or chat_template.jinja";
    }
    const isOfTemplate = error instanceof PteronError && error.message.includes("template");
    throw blame((isOfTemplate && (files.template ?? files.config)) || files.tokenizer, error);
  }
}
