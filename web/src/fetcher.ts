/** Gets the file at a URL: from the Cache API, from the network, or in Node from the disk. */
import { openOnDisk } from "./disk.js";
import { download, NotServed, type Download } from "./download.js";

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

export type Contents = Blob | Download;

/** A bucket that may not be listed answers 403 for what it lacks. */
const ABSENT = [403, 404, 410];

/** The first bytes, a character each. */
export async function startOf(contents: Contents | Uint8Array, size: number): Promise<string> {
  const bytes =
    contents instanceof Blob
      ? new Uint8Array(await contents.slice(0, size).arrayBuffer())
      : contents.subarray(0, size);
  return String.fromCharCode(...bytes);
}

/** A development server answers with its page for any file that it lacks. */
export async function isPage(contents: Contents): Promise<boolean> {
  const start = await startOf(contents, 1024);
  return /^(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)*<(!doctype html|html|head|body|script)\b/is.test(
    start,
  );
}

export class Fetcher {
  /** Null stands for an optional file that is absent. */
  readonly #downloads = new Map<string, Download | null>();
  readonly #cacheHits: string[] = [];
  #cache: Cache | undefined;

  constructor(private readonly options: DownloadOptions) {}

  async isCached(url: string): Promise<boolean> {
    return (await this.#match(url)) !== undefined;
  }

  /** `name` is for messages. */
  async get(url: string, name: string): Promise<Contents> {
    const atHand = (await openOnDisk(url)) ?? (await this.#fromCache(url));
    if (atHand) return atHand;
    const { signal = null, onProgress } = this.options;
    const contents = await download(url, name, signal, (loaded, total) => {
      onProgress?.({ phase: "download", file: name, loaded, total });
    });
    this.#downloads.set(url, contents);
    return contents;
  }

  /** The cache also keeps that a file is absent, so that a folder works offline. */
  async getIfThere(url: string, name: string): Promise<Contents | undefined> {
    if ((await this.#match(url))?.ok === false) {
      this.#cacheHits.push(url);
      return undefined;
    }
    try {
      const contents = await this.get(url, name);
      if (!(await isPage(contents))) return contents;
    } catch (error) {
      if (!(error instanceof NotServed && ABSENT.includes(error.status))) throw error;
    }
    this.#downloads.set(url, null);
    return undefined;
  }

  /** Keeps a download out of the cache. */
  discard(url: string): void {
    this.#downloads.delete(url);
  }

  /** Only files that have loaded are kept, so that an error page never is. */
  async keepDownloads(): Promise<void> {
    for (const [url, contents] of this.#downloads) {
      const status = contents ? 200 : 404;
      // A full cache costs only another download.
      await this.#cache
        ?.put(url, new Response(contents?.stream(), { status }))
        .catch(() => undefined);
    }
  }

  async evictCacheHits(): Promise<void> {
    for (const url of this.#cacheHits) await this.#cache?.delete(url);
  }

  async #match(url: string): Promise<Response | undefined> {
    const { cache } = this.options;
    if (cache && "caches" in globalThis) {
      this.#cache ??= await caches.open(cache === true ? "pteron" : cache).catch(() => undefined);
    }
    return this.#cache?.match(url).catch(() => undefined);
  }

  async #fromCache(url: string): Promise<Blob | undefined> {
    const response = await this.#match(url);
    const blob = response?.ok ? await response.blob().catch(() => undefined) : undefined;
    if (blob) this.#cacheHits.push(url);
    return blob;
  }
}
