// Usage: node load.js MODEL.pte
// Loads a model in headless Chromium from a server with no support for Range, and reports the size
// of WebAssembly memory and the longest time for which a script held the main thread.
import { createReadStream } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { chromium } from "playwright";

const server = createServer(({ url }, response) => {
  if (url === "/model.pte") return createReadStream(process.argv[2]).pipe(response);
  const isScript = url.endsWith(".js");
  response.setHeader("Content-Type", isScript ? "text/javascript" : "text/html");
  if (!isScript) return response.end("<!doctype html>");
  createReadStream(join(import.meta.dirname, "../dist", basename(url))).pipe(response);
});
await new Promise((done) => server.listen(0, "127.0.0.1", done));

async function loadInPage() {
  const { load } = await import("/index.js");
  return (await load("/model.pte")).wasmBytes;
}

/** The calls that a script makes count as its own time. The browser's work between scripts ends it. */
function longestScriptMilliseconds({ nodes, samples, timeDeltas }) {
  const names = new Map(nodes.map(({ id, callFrame }) => [id, callFrame.functionName]));
  let longest = 0;
  let present = 0;
  samples.forEach((id, i) => {
    const isScript = !["(idle)", "(program)"].includes(names.get(id));
    present = isScript ? present + (timeDeltas[i + 1] ?? 0) : 0;
    longest = Math.max(longest, present);
  });
  return longest / 1000;
}

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  args: ["--enable-unsafe-webgpu", "--disable-background-networking"],
});
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  const debug = await page.context().newCDPSession(page);
  await debug.send("Profiler.enable");
  await debug.send("Profiler.start");
  const wasmBytes = await page.evaluate(loadInPage);
  const { profile } = await debug.send("Profiler.stop");
  console.log(`WebAssembly memory: ${(wasmBytes / 1e6).toFixed(1)} MB`);
  console.log(`Longest script: ${longestScriptMilliseconds(profile).toFixed()} ms`);
} finally {
  await browser.close();
  server.close();
}
