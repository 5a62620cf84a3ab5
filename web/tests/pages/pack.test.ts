/** The package as a user gets it: packed, and installed in a project outside the checkout. */
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build, createServer, preview, type InlineConfig } from "vite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

import { useChromium } from "../support/pages.js";

const web = resolve(import.meta.dirname, "../..");
const program = join(web, "../build/web-programs/checked/heads/model.pte");
const encoder = join(web, "../build/web-programs/converted-bert");
const project = fs.mkdtempSync(join(tmpdir(), "pteron-"));
const local = { host: "127.0.0.1", port: 0 };
const config: InlineConfig = { root: project, logLevel: "error", server: local, preview: local };
const visit = useChromium();

function snippets(): string[] {
  const readme = fs.readFileSync(join(web, "README.md"), "utf8");
  return [...readme.matchAll(/```js\n(.*?)```/gs)].map(([, code = ""]) => code);
}

function run(command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: project, encoding: "utf8", stdio: "pipe" });
}

beforeAll(() => {
  const [inBrowser = "", inNode = "", withFolder = ""] = snippets();
  const files = {
    "package.json": '{ "type": "module" }',
    "index.html": '<!doctype html><script type="module" src="/main.js"></script>',
    "main.js": `${inBrowser}\ndocument.body.innerHTML = \`<output>\${out.shape}</output>\`;`,
    "node.js": `${inNode}\nconsole.log(String(out.shape));`,
    "folder.html": '<!doctype html><script type="module" src="/folder.js"></script>',
    "folder.js": `${withFolder}\ndocument.body.innerHTML = \`<output>\${vectors[1].length}</output>\`;`,
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(join(project, name), text);
  for (const folder of [project, join(project, "public")]) {
    fs.cpSync(program, join(folder, "model.pte"), { dereference: true });
  }
  fs.cpSync(encoder, join(project, "public/minilm"), { recursive: true, dereference: true });
  const pack = (folder: string) =>
    run("npm", "pack", "--silent", "--ignore-scripts", folder).trim();
  const needed = ["jinja", "tokenizers"].map((name) =>
    join(web, "node_modules/@huggingface", name),
  );
  run("npm", "install", "--offline", ...[web, ...needed].map(pack));
  fs.symlinkSync(join(web, "node_modules/webgpu"), join(project, "node_modules/webgpu"));
});

afterAll(() => {
  fs.rmSync(project, { recursive: true });
});

async function expectSnippetsRun(url: string | undefined): Promise<void> {
  const page = await visit(url!);
  expect(await page.locator("output").innerText()).toBe("1,784");
  await page.goto(`${url!}folder.html`);
  expect(await page.locator("output").innerText()).toBe("32");
}

test("the README's snippets run under Vite's development server", async () => {
  const server = await (await createServer(config)).listen();
  onTestFinished(() => server.close());
  await expectSnippetsRun(server.resolvedUrls?.local[0]);
});

test("the README's snippets run once Vite has built them", async () => {
  const input = ["index.html", "folder.html"].map((name) => join(project, name));
  await build({ ...config, build: { rolldownOptions: { input } } });
  const server = await preview(config);
  onTestFinished(() => server.close());
  await expectSnippetsRun(server.resolvedUrls?.local[0]);
});

test("the README's snippet for Node runs, and lets the process end", () => {
  expect(run(process.execPath, "node.js")).toBe("1,784\n");
});

test("all but the debugger's module takes at most 250 kB gzipped, file by file", () => {
  const dist = join(project, "node_modules/pteron/dist");
  const sizes = fs
    .readdirSync(dist)
    .filter((name) => name.endsWith(".js") && name !== "debug-binary.js")
    .map((name) => gzipSync(fs.readFileSync(join(dist, name))).length);
  expect(sizes.length).toBeGreaterThan(1);
  expect(sizes.reduce((a, b) => a + b)).toBeLessThanOrEqual(250_000);
});
