// The package's JavaScript, in as few and as small files as its lazy imports allow.
export default {
  input: ["src/index.ts", "src/pipelines.ts"], // The second is for check-shaders.js.
  // The dependencies, and the WebAssembly modules, which embed-wasm.js writes beside the result.
  external: [/^@huggingface\//, /binary\.js$/],
  resolve: { extensionAlias: { ".js": [".ts"] } },
  output: { dir: "dist", chunkFileNames: "[name].js", minify: true, keepNames: true },
};
