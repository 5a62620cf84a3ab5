/** Turns what `load` is given into files: downloads them, or takes them from the Cache API. */
import { download, type Download } from "./download.js";
import { PteronError } from "./errors.js";
import type { OpenFile } from "./files.js";

/** A URL, a Blob or File, or bytes. Bytes are borrowed: leave them alone while the model lives. */
export type Source = string | URL | Blob | ArrayBuffer | ArrayBufferView;

export interface Progress {
  /** Each URL is downloaded in turn, and then the weights are uploaded to the GPU. */
  phase: "download" | "upload";
  file: string;
  loaded: number;
  /** Null if the server does not tell. */
  total: number | null;
}

export interface DownloadOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Keeps downloads in the Cache API, under this name or else "pteron". Node has no such API. */
  cache?: boolean | string;
}

export class Sources {
  readonly files: OpenFile[] = [];
  readonly #downloads = new Map<string, Download>();
  readonly #cacheHits: string[] = [];
  #cache: Cache | undefined;

  constructor(private readonly options: DownloadOptions) {}

  /** `name` is for messages, and by default is the source's own. */
  async add(source: Source, unnamed: string, name = nameOf(source) || unnamed): Promise<string> {
    while (this.files.some((file) => file.name === name)) name += "'";
    this.files.push({ name, contents: await this.#contentsOf(source, name) });
    return name;
  }

  async startsWith(name: string, text: string): Promise<boolean> {
    const contents = this.files.find((file) => file.name === name)?.contents;
    if (contents instanceof Blob) return (await contents.slice(0, text.length).text()) === text;
    return String.fromCharCode(...(contents?.subarray(0, text.length) ?? [])) === text;
  }

  /** For a file that the core reads with no way to wait. */
  async holdInMemory(name: string): Promise<void> {
    const file = this.files.find((each) => each.name === name);
    if (file?.contents instanceof Blob) {
      file.contents = new Uint8Array(await file.contents.arrayBuffer());
    }
  }

  /** Only files that have loaded are kept, so that an error page never is. */
  async keepDownloads(): Promise<void> {
    for (const [url, contents] of this.#downloads) {
      // A full cache costs only another download.
      await this.#cache?.put(url, new Response(contents.stream())).catch(() => undefined);
    }
  }

  async evictCacheHits(): Promise<void> {
    for (const url of this.#cacheHits) await this.#cache?.delete(url);
  }

  async #contentsOf(source: Source, name: string): Promise<OpenFile["contents"]> {
    if (typeof source === "string" || source instanceof URL) return this.#get(String(source), name);
    if (source instanceof Blob) return source;
    if (source instanceof ArrayBuffer) return new Uint8Array(source);
    if (ArrayBuffer.isView(source)) {
      return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
    }
    throw new PteronError("argument", `cannot load ${name}; pass a URL, a Blob or bytes`);
  }

  async #get(url: string, name: string): Promise<Blob | Download> {
    const { cache, signal = null, onProgress } = this.options;
    if (cache && "caches" in globalThis) {
      this.#cache ??= await caches.open(cache === true ? "pteron" : cache).catch(() => undefined);
    }
    const cached = await this.#cache
      ?.match(url)
      .then((response) => response?.blob())
      .catch(() => undefined);
    if (cached) {
      this.#cacheHits.push(url);
      return cached;
    }
    const contents = await download(url, name, signal, (loaded, total) => {
      onProgress?.({ phase: "download", file: name, loaded, total });
    });
    this.#downloads.set(url, contents);
    return contents;
  }
}

function nameOf(source: Source): string {
  if (typeof source === "string" || source instanceof URL) {
    const url = String(source);
    return /^(blob|data):/.test(url) ? "" : url.replace(/[?#].*/s, "").replace(/.*\//s, "");
  }
  return source instanceof Blob ? ((source as Partial<File>).name ?? "") : "";
}
