import { resolve } from "node:path";
import { defineConfig } from "vite";

const web = resolve(import.meta.dirname, "..");

export default defineConfig({
  root: import.meta.dirname,
  resolve: { alias: { pteron: resolve(web, "dist/index.js") } },
  server: { host: "127.0.0.1", fs: { allow: [web, resolve(web, "../examples/fashion")] } },
});
