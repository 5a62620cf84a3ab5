/** Files on disk, in Node. Its modules come by no import, which a bundler would try to follow. */
import { NotServed } from "./download.js";
import { messageOf, PteronError } from "./errors.js";

interface Modules {
  fs: {
    openAsBlob(path: string): Promise<Blob>;
    statSync(path: string): { isFile(): boolean };
  };
  url: { fileURLToPath(url: string): string; pathToFileURL(path: string): URL };
}

interface Node {
  getBuiltinModule<Name extends keyof Modules>(name: Name): Modules[Name];
}

/** One letter and a colon is a drive of Windows. */
const SCHEME = /^[a-z][a-z\d+.-]+:/i;

/** A page has a location, against which a path is a URL. */
function node(): Node | undefined {
  const { process } = globalThis as { process?: Partial<Node> };
  return process?.getBuiltinModule && !("location" in globalThis) ? (process as Node) : undefined;
}

/** In Node, a path becomes a `file:` URL. */
export function urlOf(source: string | URL): string {
  const text = String(source);
  if (SCHEME.test(text)) return text;
  return node()?.getBuiltinModule("url").pathToFileURL(text).href ?? text;
}

/** Undefined unless this is Node, and that is a `file:` URL. */
export async function openOnDisk(url: string): Promise<Blob | undefined> {
  const process = url.startsWith("file:") ? node() : undefined;
  if (!process) return undefined;
  const fs = process.getBuiltinModule("fs");
  let path = url;
  try {
    path = process.getBuiltinModule("url").fileURLToPath(url);
    if (fs.statSync(path).isFile()) return await fs.openAsBlob(path);
  } catch (cause) {
    const { code } = cause as { code?: string };
    if (code !== "ENOENT" && code !== "ENOTDIR") {
      const message = `cannot read ${path} (${messageOf(cause)}); check the path and its permissions`;
      throw new PteronError("io", message, { cause });
    }
  }
  throw new NotServed(404, `there is no file ${path}; check the path`);
}
