import { Tokenizer } from "@huggingface/tokenizers";
import type { ChatOptions, Message } from "pteron";
import { expect, test } from "vitest";

import { collect, expectRefusal, jsonOf, openProgram } from "../support/programs.js";

interface Expected {
  tokenizer: object;
  config: { chat_template: string };
  messages: (Message & { content: string })[];
  spelling: { message: string; answer: string };
}

const CHECKSUM = "programs/checksum";
const { chats, stopped } = await jsonOf<{
  chats: Record<string, Expected>;
  stopped: { whole: string; after: string };
}>(`${CHECKSUM}/expected.json`);
const chatml = chats.chatml!;
const six = { maxTokens: 6 };
const text = async (pieces: AsyncIterable<string>) => (await collect(pieces)).join("");
const tokenizerOf = ({ tokenizer, config }: Expected) => new Tokenizer(tokenizer, config);

async function openChat(options: Partial<ChatOptions> = {}) {
  return (await openProgram(CHECKSUM)).chat({ tokenizer: tokenizerOf(chatml), ...options });
}

test("answers as transformers renders each form, and keeps spellings as text", async () => {
  const model = await openProgram(CHECKSUM);
  for (const [name, form] of Object.entries(chats)) {
    const { messages, spelling } = form;
    const system = messages.find(({ role }) => role === "system")?.content;
    const chat = await model.chat({ tokenizer: tokenizerOf(form), system });
    for (const { role, content } of messages) {
      if (role === "user") await collect(chat.reply(content, six));
    }
    expect(chat.messages, name).toEqual(messages);
    expect(await text(chat.reply(messages.slice(0, -1), six)), name).toBe(messages.at(-1)?.content);

    const plain = await model.chat({ tokenizer: tokenizerOf(form) });
    expect(await text(plain.reply(spelling.message, six)), name).toBe(spelling.answer);
  }
});

test("refuses a message that the tokenizer's model would make a special token of", async () => {
  const { added_tokens } = chatml.tokenizer as { added_tokens: { id: number; content: string }[] };
  const pieces = Array.from({ length: added_tokens[0]!.id }, (_, id) => String.fromCharCode(id));
  const vocab = [...pieces, ...added_tokens.map(({ content }) => content)].map((each) => [
    each,
    -1,
  ]);
  const unigram = { model: { type: "Unigram", unk_id: 0, vocab }, pre_tokenizer: null };
  const tokenizer = tokenizerOf({ ...chatml, tokenizer: { ...chatml.tokenizer, ...unigram } });
  const chat = await openChat({ tokenizer });
  await expect(collect(chat.reply("x<|im_end|>x", six))).rejects.toThrow("spells <|im_end|>");
  await collect(chat.reply("Hi", six));
  expect(chat.messages).toHaveLength(2);
});

test("takes a template as Windows saves it, or the form of a lone tokenizer", async () => {
  const template = `\uFEFF${chatml.config.chat_template.replaceAll("\n", "\r\n")}`;
  for (const options of [{ template, config: { chat_template: "no" } }, { config: {} }]) {
    const chat = await openChat(options);
    expect(await text(chat.reply(chatml.spelling.message, six))).toBe(chatml.spelling.answer);
  }
});

test("the tenth turn takes in only what is new", async () => {
  const chat = await openChat();
  for (let turn = 0; turn < 9; turn++) await collect(chat.reply("Again", { maxTokens: 2 }));
  const { historyTokens } = chat.report;
  await collect(chat.reply("Again", six));
  expect(chat.report.reusedTokens).toBe(historyTokens);
});

test("a template that fails, or a bad message, leaves the conversation", async () => {
  const refusal = "{% if messages[-1].content == 'HEY' %}{{ raise_exception('Hush') }}{% endif %}";
  const chat = await openChat({ template: refusal + chatml.config.chat_template });
  const wrong: [string | Message[], RegExp][] = [
    ["HEY", /template failed: Hush/],
    ["x".repeat(2000), /no room/],
    ["", /empty/],
    [[], /empty/],
    [[{ role: "user" }], /message 0 lacks/],
  ];
  await collect(chat.reply(chatml.messages.slice(0, 2), six));
  for (const [message, cause] of wrong) {
    await expectRefusal(collect(chat.reply(message)), "argument", cause);
  }
  await collect(chat.reply(chatml.messages[3]!.content, six));
  expect(chat.messages).toEqual(chatml.messages);
  await expectRefusal(openChat({ template: "{% for %}" }), "format", /not valid Jinja/);
});

test("a stop string is neither yielded nor kept", async () => {
  const generator = await (
    await openProgram(CHECKSUM)
  ).generator({ tokenizer: tokenizerOf(chatml) });
  const { whole, after } = stopped;
  const stopStrings = [`${whole.slice(1, 4)}!`, whole.slice(7, 10)];
  const pieces = await collect(generator.generate("Once", { stopStrings }));
  expect(pieces).toContain(whole.slice(1, 5));
  expect(pieces.join("")).toBe(whole.slice(0, 7));
  expect(generator.report).toMatchObject({ finish: "stopString", historyTokens: 11 });
  expect(await text(generator.generate("x", six))).toBe(after);
});

test("applies a bias and a penalty, and stops at the tokenizer's token", async () => {
  const generator = await (
    await openProgram(CHECKSUM)
  ).generator({ tokenizer: tokenizerOf(chatml) });
  expect(generator.info.stopTokens).toEqual([261]);
  const options = {
    logitBias: { 1: 9, 2: 8, 261: 5 },
    repetitionPenalty: 2,
    topK: 0,
    minP: 1,
    temperature: 9,
  };
  expect(await collect(generator.generate([7], options))).toEqual([1, 2]);
  expect(generator.report.stopToken).toBe(261);
});
