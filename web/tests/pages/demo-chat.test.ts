import { beforeEach, expect, test } from "vitest";

import { Demo, expectOnScreen, exported, hasFocus } from "./demo-page.js";

interface Exchange<Answer> {
  message: string;
  answer: Answer;
}
interface Form {
  tokenizer: { model: { vocab: Record<string, number> } };
  config: { chat_template: string };
  spelling: Exchange<string>;
}

const demo = new Demo();
const { chats } = JSON.parse(exported("checksum/expected.json").toString()) as {
  chats: Record<string, Form>;
};
/** No usual form fits Gemma's tokens, so a right answer shows that its template was used. */
const { tokenizer, config, spelling } = chats.gemma!;
const model = { "model.pte": exported("checksum/model.pte") };
const tokenizerFile = { "tokenizer.json": JSON.stringify(tokenizer) };
const configFile = { "tokenizer_config.json": JSON.stringify(config) };
const field = () => demo.page.getByPlaceholder("Message");

beforeEach(() => demo.dismissAll());

async function expectAnswer({ message, answer }: Exchange<string>): Promise<void> {
  await field().fill(message);
  await demo.button("Send").press("Enter");
  const shown = async () =>
    (await demo.page.locator(".assistant").textContent())?.slice(0, answer.length);
  await expect.poll(shown, { timeout: 90_000 }).toBe(answer);
}

async function stop(): Promise<void> {
  expect(await hasFocus(demo.button("Stop"))).toBe(true);
  await demo.page.keyboard.press("Enter");
  expect(await hasFocus(demo.button("Send"))).toBe(true);
  expect(await demo.errors()).toEqual([]);
}

function withVocabulary(change: (vocab: Record<string, number>) => object): string {
  const vocab = change(tokenizer.model.vocab);
  return JSON.stringify({ ...tokenizer, model: { ...tokenizer.model, vocab } });
}

test.each(["dropped", "chosen"])("chats from a Hugging Face folder that is %s", async (way) => {
  const { chat_template, ...rest } = config;
  const folder = demo.folder({
    ".git/tokenizer.json": "{}",
    "added_tokens.json": "{}",
    "chat_template.jinja": chat_template,
    "config.json": "{}",
    "generation_config.json": "{}",
    "merges.txt": "#version: 0.2",
    "model.safetensors": exported("wrong/safetensors"),
    "onnx/tokenizer.json": "{}",
    "README.md": "# A model",
    "special_tokens_map.json": "{}",
    "tokenizer_config.json": JSON.stringify(rest),
    "vocab.json": JSON.stringify(tokenizer.model.vocab),
    ...tokenizerFile,
    ...model,
  });
  if (way === "dropped") await demo.drop(folder);
  else await demo.page.setInputFiles("#folder", folder);
  await demo.settle();
  await expectAnswer(spelling);
  await stop();
});

test("takes a tokenizer's files one after another, before or after the model", async () => {
  await demo.choose({ "other.pte": exported("methods/model.pte") });
  await demo.choose(tokenizerFile);
  await demo.choose(model);
  expect(await demo.text("#chat")).toContain("Drop the model's tokenizer_config.json");
  await demo.choose(configFile);
  await expectAnswer(spelling);
  await stop();

  await demo.button(/^Remove tokenizer\.json/).click();
  expect(await demo.button("Send").isDisabled()).toBe(true);
  await demo.choose(configFile);
  await demo.choose(tokenizerFile);
  await expectAnswer(spelling);
  await stop();
});

test("gives a refused message back, with the reason in view on a phone", async () => {
  await demo.choose({ ...model, ...tokenizerFile, ...configFile, "README.md": "" });
  await expectOnScreen(field());
  const message = "too long ".repeat(400).trim();
  await field().fill(message);
  await field().press("Enter");
  const alert = demo.page.getByRole("alert");
  expect(await alert.innerText()).toContain("leaves no room in the context");
  await expectOnScreen(alert);
  const [error, tray] = [await alert.boundingBox(), await demo.page.locator("#tray").boundingBox()];
  expect(error!.y + error!.height).toBeLessThan(tray!.y);
  await expectOnScreen(field());
  expect(await field().inputValue()).toBe(message);
  expect(await demo.page.locator(".messages p").count()).toBe(0);
  await expectAnswer(spelling);
  await stop();
});

const surplus = Object.fromEntries(Array.from({ length: 99 }, (_, i) => [`word${i}`, 300 + i]));

test.each([
  ["tokenizer.json", "is not valid JSON", JSON.stringify(tokenizer).slice(0, 99)],
  ["tokenizer.json", "holds no tokenizer", "[]"],
  ["tokenizer.json", "has 7 tokens, and the model 280", withVocabulary(() => ({ a: 0, b: 1 }))],
  [
    "tokenizer.json",
    "tokens, and the model 280",
    withVocabulary((all) => ({ ...all, ...surplus })),
  ],
  ["tokenizer.json", "has ids beyond", withVocabulary((all) => ({ ...all, far: 5000 }))],
  ["tokenizer_config.json", "is not valid JSON", "{"],
  ["chat_template.jinja", "is not valid Jinja", "{% if"],
  ["chat_template.jinja", "no users", "{{ raise_exception('no users') }}"],
])("refuses %s at once, saying '%s'", async (name, fault, contents) => {
  await demo.choose({ ...model, ...tokenizerFile, ...configFile });
  await demo.choose({ [name]: contents });
  expect(await demo.errors()).toEqual([expect.stringMatching(`^${name}.*${fault}`)]);
  expect(await demo.text("#chat")).toContain("Using tokenizer.json and tokenizer_config.json");
});

test("chats with a Llama, whose tokenizer comes alone and renamed", async () => {
  const { chat } = JSON.parse(exported("llama/expected.json").toString()) as {
    chat: Exchange<number[]>;
  };
  const bytes = Uint8Array.from(chat.answer.filter((id) => id < 256));
  const answer = new TextDecoder().decode(bytes).replace(/\uFFFD+$/, "");
  expect(answer).not.toBe("");
  await demo.choose({
    "model.pte": exported("llama/model.pte"),
    "t.json": exported("llama/tokenizer.json"),
  });
  await expectAnswer({ message: chat.message, answer });
});
