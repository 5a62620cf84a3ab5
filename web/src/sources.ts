/** Turns what `load` is given into files. */
import { urlOf } from "./disk.js";
import { PteronError } from "./errors.js";
import { startOf, type Fetcher } from "./fetcher.js";
import type { OpenFile } from "./files.js";
import { locate } from "./locate.js";

/**
 * A URL, a Blob or File, or bytes; in Node, also a path. Bytes are borrowed: leave them alone while
 * the model lives.
 */
export type Source = string | URL | Blob | ArrayBuffer | ArrayBufferView;

export class Sources {
  readonly files: OpenFile[] = [];
  /** The URL of the folder that the program came from, if one was given. */
  folder: string | undefined;

  constructor(private readonly fetcher: Fetcher) {}

  /** It comes first. Gives its name. */
  async addProgram(source: Source): Promise<string> {
    const own = nameOf(source) || "the model";
    if (!isUrl(source)) return this.add(source, own);
    const { name, contents, folder } = await locate(urlOf(source), own, this.fetcher);
    this.files.push({ name, contents });
    this.folder = folder;
    return name;
  }

  /** `name` is for messages, and by default is the source's own. */
  async add(source: Source, unnamed: string, name = nameOf(source) || unnamed): Promise<string> {
    while (this.files.some((file) => file.name === name)) name += "'";
    this.files.push({ name, contents: await this.#contentsOf(source, name) });
    return name;
  }

  async startsWith(name: string, text: string): Promise<boolean> {
    const contents = this.files.find((file) => file.name === name)?.contents;
    return contents !== undefined && (await startOf(contents, text.length)) === text;
  }

  /** For a file that the core reads with no way to wait. */
  async holdInMemory(name: string): Promise<void> {
    const file = this.files.find((each) => each.name === name);
    if (file?.contents instanceof Blob) {
      file.contents = new Uint8Array(await file.contents.arrayBuffer());
    }
  }

  async #contentsOf(source: Source, name: string): Promise<OpenFile["contents"]> {
    if (isUrl(source)) return this.fetcher.get(urlOf(source), name);
    if (source instanceof Blob) return source;
    if (source instanceof ArrayBuffer) return new Uint8Array(source);
    if (ArrayBuffer.isView(source)) {
      return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
    }
    throw new PteronError("argument", `cannot load ${name}; pass a URL, a Blob or bytes`);
  }
}

function isUrl(source: Source): source is string | URL {
  return typeof source === "string" || source instanceof URL;
}

function nameOf(source: Source): string {
  if (isUrl(source)) {
    const url = String(source);
    return /^(blob|data):/.test(url) ? "" : url.replace(/[?#].*/s, "").replace(/.*\//s, "");
  }
  return source instanceof Blob ? ((source as Partial<File>).name ?? "") : "";
}
