// Usage: node check-shaders.js FOLDER
// Checks the shaders that PTERON_SAVE_SHADERS saved there with Tint, as Chrome would, and has
// naga-cli ($NAGA, or from PATH) validate each one and translate it to Metal and HLSL. Then
// clang++ compiles the Metal against the declarations in metal/, and glslang the HLSL.
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { availableParallelism, devNull, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { create } from "webgpu";

import { SUBGROUPS_PREAMBLE } from "../dist/pipelines.js";

const folder = process.argv[2];
const names = await readdir(folder).catch(() => []);
if (names.length === 0) {
  console.error(`${folder} holds no shaders; run make test-python first.`);
  process.exit(1);
}

// This back end needs no driver.
const gpu = (globalThis.gpu = create(["backend=null"]));
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
const scratch = await mkdtemp(join(tmpdir(), "pteron-shaders-"));

const run = promisify(execFile);

// These are valid WGSL, and give wrong results on Apple's systems with no error.
function checkForMiscompilation(source) {
  const code = source.replace(/\/\/.*/g, "");
  for (const [, name] of code.matchAll(/\balias\s+(\w+)\s*=\s*array\b/g)) {
    if (new RegExp(`\\b${name}\\s*\\(`).test(code)) {
      throw new Error(`Safari miscompiles ${name}(...); spell out the array's type`);
    }
  }
  const shared = /var<workgroup>\s+(\w+)\s*:(?!\s*(?:array|atomic)\b)/.exec(code);
  if (shared) {
    throw new Error(`Metal can keep ${shared[1]} in a register across a barrier; make it atomic`);
  }
}

async function checkWithTint(path, source) {
  const code = /\bsubgroup[A-Z]/.test(source) ? SUBGROUPS_PREAMBLE + source : source;
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  // Only a pipeline is held to the limit on workgroup memory, which wgpu does not enforce.
  if (basename(path).startsWith(`${device.limits.maxComputeWorkgroupStorageSize}-`)) {
    device.createComputePipeline({ layout: "auto", compute: { module } });
  }
  const error = await device.popErrorScope();
  if (error) throw new Error(`Tint: ${error.message}`);
}

// glslang cannot cast a zero to an array or a struct, as Direct3D's compilers can.
async function compileHlsl(path) {
  const code = await readFile(path, "utf8");
  const withoutCasts = code
    .replaceAll(/ = \(\w+(\[\d+\])*\)0;/g, ";")
    .replaceAll(/return \((\w+)(\[\d+\])\)0;/g, "$1 zeros$2; return zeros;");
  await writeFile(path, withoutCasts);
  const flags = ["-D", "-V", "-Od", "--target-env", "vulkan1.1", "-S", "comp", "-e", "main"];
  await run("glslangValidator", [...flags, path, "-o", devNull]).catch(({ stdout }) => {
    throw new Error(`HLSL: ${stdout}`);
  });
}

async function checkWithNaga(path) {
  const outputs = [".metal", ".hlsl"].map((suffix) => join(scratch, basename(path) + suffix));
  const versions = ["--metal-version", "2.3", "--shader-model", "60"];
  await run(process.env.NAGA ?? "naga", [...versions, path, ...outputs]);
  const headers = fileURLToPath(new URL("metal", import.meta.url));
  const flags = ["-xc++", "-std=c++14", "-fsyntax-only", "-Wno-unknown-attributes"];
  flags.push("-Xclang", "-cl-single-precision-constant"); // Metal has no doubles.
  await run("clang++", [...flags, "-isystem", headers, outputs[0]]);
  await compileHlsl(outputs[1]);
  await Promise.all(outputs.map((output) => rm(output)));
}

let failed = 0;
const paths = names.map((name) => join(folder, name)).values();
async function checkUntilDone() {
  for (const path of paths) {
    try {
      const source = await readFile(path, "utf8");
      if (source.includes("wgpu_cooperative_matrix")) continue; // only Vulkan gets these
      checkForMiscompilation(source);
      await checkWithTint(path, source);
      await checkWithNaga(path);
    } catch (error) {
      console.error(`${path}: ${error.message}`);
      failed++;
    }
  }
}
await Promise.all(Array.from({ length: availableParallelism() }, checkUntilDone));

await rm(scratch, { recursive: true });
device.destroy();
console.log(`shaders: ${names.length - failed} passed, ${failed} failed`);
process.exitCode = failed ? 1 : 0;
