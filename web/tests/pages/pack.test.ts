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
  const [inBrowser = "", inNode = ""] = snippets();
  const files = {
    "package.json": '{ "type": "module" }',
    "index.html": '<!doctype html><script type="module" src="/main.js"></script>',
    "main.js": `${inBrowser}\ndocument.body.innerHTML = \`<output>\${out.shape}</output>\`;`,
    "node.js": `${inNode}\nconsole.log(String(out.shape));`,
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(join(project, name), text);
  for (const folder of [project, join(project, "public")]) {
    fs.cpSync(program, join(folder, "model.pte"), { dereference: true });
  }
  const pack = (folder: string) =>
    run("npm", "pack", "--silent", "--ignore-scripts", folder).trim();
  run("npm", "install", "--offline", pack(web), pack(join(web, "node_modules/@huggingface/jinja")));
  fs.symlinkSync(join(web, "node_modules/webgpu"), join(project, "node_modules/webgpu"));
});

afterAll(() => {
  fs.rmSync(project, { recursive: true });
});

async function expectSnippetRuns(url: string | undefined): Promise<void> {
  const page = await visit(url!);
  expect(await page.locator("output").innerText()).toBe("1,784");
}

test("the README's snippet runs under Vite's development server", async () => {
  const server = await (await createServer(config)).listen();
  onTestFinished(() => server.close());
  await expectSnippetRuns(server.resolvedUrls?.local[0]);
});

test("the README's snippet runs once Vite has built it", async () => {
  await build(config);
  const server = await preview(config);
  onTestFinished(() => server.close());
  await expectSnippetRuns(server.resolvedUrls?.local[0]);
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
