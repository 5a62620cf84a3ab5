/** Finds the program at a URL, which is that of a file or of a folder. */
import { NotServed } from "./download.js";
import { isPage, startOf, type Contents, type Fetcher } from "./fetcher.js";

const PROGRAM = "model.pte";
/** A larger file is no listing of a folder. */
const LARGEST_LISTING_BYTES = 1 << 20;

export interface Located {
  name: string;
  contents: Contents;
  /** Its URL, if the program lies in one. */
  folder?: string;
}

/** A query, such as a signature, stays. */
export function urlWithin(folder: string, name: string): string {
  return folder.replace(/\/?(?=[?#]|$)/, `/${name}`);
}

export async function locate(url: string, name: string, fetcher: Fetcher): Promise<Located> {
  const path = url.replace(/[?#].*/s, "");
  if (/^(blob|data):|\.b?pte$/i.test(path)) return { name, contents: await fetcher.get(url, name) };
  if (path.endsWith("/")) return inFolder(url, fetcher);
  if (await fetcher.isCached(urlWithin(url, PROGRAM))) return inFolder(url, fetcher);

  // The URL itself comes first, so that a file costs one request, as a single-use link needs.
  const own = await orRefusal(fetcher.get(url, name));
  if (own instanceof NotServed || (await mayBeListing(own))) {
    const inner = await orRefusal(inFolder(url, fetcher));
    if (!(inner instanceof NotServed) && !(await isPage(inner.contents))) {
      fetcher.discard(url);
      return inner;
    }
    fetcher.discard(urlWithin(url, PROGRAM));
  }
  if (!(own instanceof NotServed)) return { name, contents: own };
  own.message += `. It is no folder with a ${PROGRAM} either`;
  throw own;
}

async function inFolder(url: string, fetcher: Fetcher): Promise<Located> {
  const contents = await fetcher.get(urlWithin(url, PROGRAM), PROGRAM);
  // A page can move before the other files are needed, so the URL is made absolute now.
  return { name: PROGRAM, contents, folder: new Request(url).url };
}

async function mayBeListing(contents: Contents): Promise<boolean> {
  const size = contents instanceof Blob ? contents.size : contents.length;
  return size <= LARGEST_LISTING_BYTES && !/^.{4}(ET|BP)\d\d/s.test(await startOf(contents, 8));
}

function orRefusal<T>(getting: Promise<T>): Promise<T | NotServed> {
  return getting.catch((error: unknown) => {
    if (error instanceof NotServed) return error;
    throw error;
  });
}
