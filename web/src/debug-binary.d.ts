/** The WebAssembly module, gzipped and in base64. scripts/embed-wasm.js writes it. */
declare const binary: string;
export default binary;
