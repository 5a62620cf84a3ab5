// Usage: node embed-wasm.js MODULE.wasm OUTPUT.js
// A module that lies inside the JavaScript needs nothing of bundlers, servers or Node's files.
// Compressed first, it costs no more to download than the .wasm would.
import { readFileSync, writeFileSync } from "node:fs";
import { gzipAsync } from "@gfx/zopfli";

const [input, output] = process.argv.slice(2);
const packed = Buffer.from(await gzipAsync(readFileSync(input), { numiterations: 5 }));
writeFileSync(output, `export default "${packed.toString("base64")}";\n`);
