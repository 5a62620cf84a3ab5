// Usage: node embed-wasm.js MODULE.wasm OUTPUT.js
// A module that lies inside the JavaScript needs nothing of bundlers, servers or Node's files.
// Compressed first, it costs no more to download than the .wasm would.
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const [input, output] = process.argv.slice(2);
const packed = gzipSync(readFileSync(input), { level: 9 });
writeFileSync(output, `export default "${packed.toString("base64")}";\n`);
