/** Turns what `load` is given into files: downloads them, or takes them from the Cache API. */
import { messageOf, PteronError } from "./errors.js";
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

/** A download is gathered in Blobs of this size, which a browser can move to disk. */
const PART_BYTES = 16 << 20;

export class Sources {
  readonly files: OpenFile[] = [];
  readonly #downloads = new Map<string, Blob>();
  readonly #cacheHits: string[] = [];
  #cache: Cache | undefined;

  constructor(private readonly options: DownloadOptions) {}

  /** `name` is for messages, and by default is the source's own. */
  async add(source: Source, unnamed: string, name = nameOf(source) || unnamed): Promise<string> {
    while (this.files.some((file) => file.name === name)) name += "'";
    this.files.push({ name, contents: await this.#contentsOf(source, name) });
    return name;
  }

  /** Only files that have loaded are kept, so that an error page never is. */
  async keepDownloads(): Promise<void> {
    for (const [url, blob] of this.#downloads) {
      // A full cache costs only another download.
      await this.#cache?.put(url, new Response(blob)).catch(() => undefined);
    }
  }

  async evictCacheHits(): Promise<void> {
    for (const url of this.#cacheHits) await this.#cache?.delete(url);
  }

  async #contentsOf(source: Source, name: string): Promise<Blob | Uint8Array> {
    if (typeof source === "string" || source instanceof URL) return this.#get(String(source), name);
    if (source instanceof Blob) return source;
    if (source instanceof ArrayBuffer) return new Uint8Array(source);
    if (ArrayBuffer.isView(source)) {
      return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
    }
    throw new PteronError("argument", `cannot load ${name}; pass a URL, a Blob or bytes`);
  }

  async #get(url: string, name: string): Promise<Blob> {
    const { cache } = this.options;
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
    const blob = await download(url, name, this.options);
    this.#downloads.set(url, blob);
    return blob;
  }
}

function nameOf(source: Source): string {
  if (typeof source === "string" || source instanceof URL) {
    const url = String(source);
    return /^(blob|data):/.test(url) ? "" : url.replace(/[?#].*/s, "").replace(/.*\//s, "");
  }
  return source instanceof Blob ? ((source as Partial<File>).name ?? "") : "";
}

async function download(url: string, file: string, options: DownloadOptions): Promise<Blob> {
  const { signal = null, onProgress } = options;
  const failing = (what: string, mend: string) => (cause: unknown) => {
    signal?.throwIfAborted();
    throw new PteronError("io", `${what} (${messageOf(cause)}); ${mend}`, { cause });
  };
  const response = await fetch(url, { signal }).catch(
    failing(
      `cannot download ${file}`,
      "location" in globalThis
        ? "check the URL, the network and the server's CORS headers"
        : "check the URL, or for a file on disk pass `await fs.openAsBlob(path)`",
    ),
  );
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    const status = `${response.status} ${response.statusText}`.trim();
    throw new PteronError("io", `cannot download ${file} (HTTP ${status}); check the URL`);
  }

  const stated = Number(response.headers.get("Content-Length"));
  const reader = response.body.getReader();
  const cutShort = failing(`the download of ${file} was cut short`, "try again");
  const parts: Blob[] = [];
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  try {
    for (let loaded = 0, gathered = 0; ;) {
      const { done, value } = await reader.read().catch(cutShort);
      if (done) return new Blob([...parts, ...chunks]);
      chunks.push(value);
      loaded += value.length;
      if (loaded - gathered >= PART_BYTES) {
        parts.push(new Blob(chunks.splice(0)));
        gathered = loaded;
      }
      // The length of a compressed response is not that of the file.
      const isKnown = loaded <= stated && !response.headers.has("Content-Encoding");
      onProgress?.({ phase: "download", file, loaded, total: isKnown ? stated : null });
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
