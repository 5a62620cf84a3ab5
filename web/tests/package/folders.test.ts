import { Tokenizer } from "@huggingface/tokenizers";
import type { Model } from "pteron";
import { expect, test, vi } from "vitest";

import {
  collect,
  expectRefusal,
  isBrowser,
  jsonOf,
  open,
  tensorAt,
  url,
} from "../support/programs.js";

interface Exchange {
  prompt: string;
  ids: number[];
  tokens: number[];
  text: string;
}

const LLAMA = "programs/converted-llama";
const { plain, chat } = await jsonOf<Record<"plain" | "chat", Exchange>>(`${LLAMA}/expected.json`);
const eight = { maxTokens: 8 };
const text = async (pieces: AsyncIterable<string>) => (await collect(pieces)).join("");

/** Gives the list of what is then fetched. `answers` stand in for the files that they name. */
function watchFetches(answers: Record<string, () => Response> = {}): string[] {
  const [fetched, real] = [[] as string[], fetch];
  vi.stubGlobal("fetch", async (address: string, options: RequestInit) => {
    const name = address.replace(/.*\//, "");
    fetched.push(name);
    return answers[name]?.() ?? real(address, options);
  });
  return fetched;
}

async function expectText(model: Model): Promise<void> {
  expect(await text(model.generate(plain.prompt, eight))).toBe(plain.text);
}

async function expectChat(model: Model): Promise<void> {
  expect(await text((await model.chat()).reply(chat.prompt, eight))).toBe(chat.text);
}

test("fetches each of a folder's files once, when it is needed", async () => {
  const fetched = watchFetches();
  const model = await open(url(`${LLAMA}/`));
  expect(model.metadata.task).toBe("text-generation");
  const generator = await model.generator();
  expect(generator.info).toMatchObject({ sourceShape: null, encodesPrompts: false });
  expect(await collect(generator.generate(plain.ids, eight))).toEqual(plain.tokens);
  expect(fetched.splice(0)).toEqual(["model.pte"]);

  await generator.reset();
  expect(await text(generator.generate(plain.prompt, eight))).toBe(plain.text);
  await expectText(model);
  const names = ["generation_config.json", "tokenizer.json", "tokenizer_config.json"];
  expect(fetched.splice(0).sort()).toEqual(names);
  await expectChat(model);
  expect(fetched).toEqual(["chat_template.jinja"]);
});

test.each(["programs", "bucket", "development", "listing"])(
  "takes a folder with no slash and few files from a host like '%s'",
  async (host) => {
    const fetched = watchFetches();
    const model = await open(url(`${host}/llama`));
    expect(fetched).toEqual(["llama", "model.pte"]);
    const expected = await jsonOf<{ chat: { message: string; answer: number[] } }>(
      "programs/llama/expected.json",
    );
    const bytes = Uint8Array.from(expected.chat.answer.filter((id) => id < 256));
    const answer = await text((await model.chat()).reply(expected.chat.message, { maxTokens: 12 }));
    expect(answer).toBe(new TextDecoder().decode(bytes).replace(/\uFFFD+$/, ""));
  },
);

test("a file with no suffix costs one request, and a folder's query stays", async () => {
  const fetched = watchFetches();
  await open(url(`once/${crypto.randomUUID()}`));
  expect(fetched.splice(0).length).toBe(1);
  await expectText(await open(url(`${LLAMA}?key=1`)));
  expect(fetched).toContain("tokenizer.json?key=1");
});

test("says when a URL is neither a file's nor a folder's", async () => {
  await expectRefusal(open(url("programs/none")), "io", /none \(HTTP 404.*no folder with a model/);
  await expectRefusal(open(url("programs/none/")), "io", /model\.pte \(HTTP 404/);
  await expectRefusal(open(url("development/none")), "format", /none is an HTML page/);
});

test("a folder with no tokenizer works with ids, or with the caller's", async () => {
  const tokenizer = new Tokenizer(await jsonOf(`${LLAMA}/tokenizer.json`), {});
  watchFetches({ "tokenizer.json": () => new Response(null, { status: 404 }) });
  const model = await open(url(`${LLAMA}/`));
  await expectRefusal(collect(model.generate("text")), "argument", /needs a tokenizer/);
  await expectRefusal(model.chat(), "argument", /needs a tokenizer/);
  expect(await collect(model.generate(plain.ids, eight))).toEqual(plain.tokens);
  const own = await model.chat({ tokenizer });
  expect(await text(own.reply(chat.prompt, eight))).toBe(chat.text);
});

test("a folder's tokenizer gives the stop tokens that the file lacks", async () => {
  const { chats } = await jsonOf<{ chats: { chatml: { tokenizer: object; config: object } } }>(
    "programs/checksum/expected.json",
  );
  watchFetches({
    "tokenizer.json": () => Response.json(chats.chatml.tokenizer),
    "tokenizer_config.json": () => Response.json(chats.chatml.config),
  });
  const generator = await (await open(url("programs/checksum/"))).generator();
  expect(await collect(generator.generate("x", { logitBias: { 261: 1e4 } }))).toEqual([]);
  expect(generator.report).toMatchObject({ stopToken: 261, generatedTokens: 1 });
});

test("names a tokenizer that fails, and fetches it again", async () => {
  const answers: Record<string, () => Response> = {};
  const other = await jsonOf<object>("programs/llama/tokenizer.json");
  watchFetches(answers);
  const model = await open(url(`${LLAMA}/`));
  for (const [answer, code, message] of [
    [new Response(null, { status: 500 }), "io", /tokenizer\.json \(HTTP 500/],
    [new Response('{"model":'), "format", /tokenizer\.json is not valid JSON/],
    [new Response("[]"), "format", /tokenizer\.json holds no tokenizer/],
  ] as const) {
    answers["tokenizer.json"] = () => answer;
    await expectRefusal(collect(model.generate("text")), code, message);
  }
  answers["tokenizer.json"] = () => Response.json(other);
  const misfit = await open(url(`${LLAMA}/`));
  await expectRefusal(collect(misfit.generate("text")), "argument", /the tokenizer has \d+ tokens/);
  delete answers["tokenizer.json"];
  await expectText(model);
});

test("a signal ends the wait for a tokenizer", async () => {
  const [controller, reason] = [new AbortController(), new Error("enough")];
  const stall = (): Response => {
    controller.abort(reason);
    return new Response(new ReadableStream());
  };
  watchFetches({ "tokenizer.json": stall });
  const model = await open(url(`${LLAMA}/`));
  await expect(collect(model.generate("text", controller))).rejects.toBe(reason);
});

if (isBrowser) {
  test("a cached folder needs no network, even for the files that it lacks", async () => {
    const fetched = watchFetches({
      "generation_config.json": () => new Response(null, { status: 404 }),
    });
    const [folder, options] = [url("development/converted-llama"), { cache: crypto.randomUUID() }];
    await expectChat(await open(folder, options));
    expect(fetched.splice(0).length).toBe(6);
    await expectChat(await open(folder, options));
    expect(fetched).toEqual([]);
  });
} else {
  test("takes a folder or a file on disk, by its path or its URL", async () => {
    const folder = new URL("../../../build/web-programs/converted-llama", import.meta.url);
    const path = decodeURIComponent(folder.pathname);
    for (const source of [folder, path, `${path}/`]) await expectChat(await open(source));
    const bare = await open(`${path}/model.pte`);
    expect(await collect(bare.generate(plain.ids, eight))).toEqual(plain.tokens);
    await expectRefusal(open("no such #folder"), "io", /there is no file .*no such #folder;/);
  });
}

test("each prompt for T5 is a whole text, and stands alone", async () => {
  const exchanges = await jsonOf<Exchange[]>("programs/converted-t5/expected.json");
  const generator = await (await open(url("programs/converted-t5/"))).generator();
  expect(generator.info).toMatchObject({ encodesPrompts: true, sourceShape: [1, 1024] });
  for (const { prompt, ids, tokens, text: answer } of exchanges) {
    expect(await collect(generator.generate(ids, eight))).toEqual(tokens);
    for (const given of [prompt, `${prompt}</s>`]) {
      expect(await text(generator.generate(given, eight))).toBe(answer);
      expect(generator.report.promptTokens).toBe(ids.length);
    }
  }
  await expectRefusal(collect(generator.generate("")), "argument", /empty/);
  await expectRefusal(collect(generator.generate("x".repeat(1024))), "argument", /encoder takes/);
});

test("generates after a source that is set", async () => {
  const WHISPER = "programs/converted-whisper";
  const { afterFeatures } = await jsonOf<{ afterFeatures: number[] }>(`${WHISPER}/expected.json`);
  const [start, ...rest] = afterFeatures as [number, ...number[]];
  const features = await tensorAt(`${WHISPER}/features.npy`);
  const generator = await (await open(url(`${WHISPER}/`))).generator();
  expect(generator.info).toMatchObject({ encodesPrompts: false, sourceShape: features.shape });
  const generate = () => collect(generator.generate([start], { maxTokens: rest.length }));
  await expectRefusal(generate(), "argument", /no source yet/);
  const small = { data: new Float32Array(4), shape: [1, 2, 2] };
  await expectRefusal(generator.setSource(small), "argument", /the encoder's/);
  await expectRefusal(generator.setSource([] as never), "argument", /the source is no tensor/);
  for (let round = 0; round < 2; round++) {
    await generator.setSource(features);
    expect(await generate()).toEqual(rest);
  }
  const decoder = await (await open(url(`${LLAMA}/`))).generator();
  await expectRefusal(decoder.setSource(features), "argument", /no encoder/);
});
