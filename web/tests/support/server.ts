/** Serves the tests' files on loopback, with no support for Range, and some bad downloads. */
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, resolve } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    origin: string;
    /** The files in each program's folder, by the folder's path on the server. */
    programs: Record<string, string[]>;
  }
}

const checkout = resolve(import.meta.dirname, "../../..");
const programs = join(checkout, "build/web-programs");
const FOLDERS: Partial<Record<string, string>> = {
  programs,
  checked: process.env.PTERON_WEB_PROGRAMS ?? join(programs, "checked"),
  fashion: join(checkout, "examples/fashion"),
  pages: join(checkout, "web/tests/pages"),
  dist: join(checkout, "web/dist"),
};
const TYPES: Partial<Record<string, string>> = { ".js": "text/javascript", ".html": "text/html" };

const model = readFileSync(join(checkout, "examples/fashion/model.pte"));
const half = model.subarray(0, model.length / 2);
const served = new Set<string>();

const SPECIAL: Partial<Record<string, (response: ServerResponse, id: string) => void>> = {
  page: (response) => {
    response.setHeader("Content-Type", "text/html");
    response.end("<!doctype html><title>Sign in</title><p>A page in place of a model.</p>");
  },
  cut: (response) => {
    response.setHeader("Content-Length", model.length);
    response.write(half, () => response.destroy());
  },
  stalled: (response) => {
    response.setHeader("Content-Length", model.length);
    response.write(half);
  },
  once: (response, id) => {
    response.statusCode = served.has(id) ? 404 : 200;
    served.add(id);
    response.end(model);
  },
};

/** Each of these serves the programs, and has its own answer to what is no file. */
const HOSTS: Partial<Record<string, (response: ServerResponse) => void>> = {
  bucket: (response) => response.writeHead(403).end("<?xml version='1.0'?><Error/>"),
  development: (response) => SPECIAL.page?.(response, ""),
  listing: (response) => {
    const path = response.req.url ?? "";
    if (path.endsWith("/")) response.end('[{ "name": "model.pte" }]');
    else if (path.includes(".")) response.writeHead(404).end();
    else response.writeHead(301, { Location: `${path}/` }).end();
  },
};

function serveFile(path: string | undefined, response: ServerResponse, route: string): void {
  const status = path !== undefined && existsSync(path) ? statSync(path) : undefined;
  if (path === undefined || !status?.isFile()) {
    if (HOSTS[route]) HOSTS[route](response);
    else response.writeHead(404).end();
    return;
  }
  const type = TYPES[extname(path)] ?? "application/octet-stream";
  response.writeHead(200, { "Content-Type": type, "Content-Length": status.size });
  createReadStream(path).pipe(response);
}

function listPrograms(route: string): [string, string[]][] {
  const root = FOLDERS[route] ?? "";
  return readdirSync(root)
    .filter((name) => statSync(join(root, name)).isDirectory())
    .map((name) => [
      `${route}/${name}`,
      readdirSync(join(root, name), { recursive: true, encoding: "utf8" }),
    ]);
}

export default async function serve(project: TestProject): Promise<() => void> {
  const server = createServer((request, response) => {
    const [, route = "", ...rest] = new URL(request.url ?? "", "http://test").pathname.split("/");
    response.setHeader("Access-Control-Allow-Origin", "*");
    response.setHeader("Cache-Control", "no-store");
    const [special, folder] = [SPECIAL[route], route in HOSTS ? programs : FOLDERS[route]];
    if (special) special(response, rest[0] ?? "");
    else serveFile(folder && join(folder, ...rest), response, route);
  });
  await new Promise<void>((done) => server.listen(0, "127.0.0.1", done));
  project.provide("origin", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  project.provide("programs", Object.fromEntries(["programs", "checked"].flatMap(listPrograms)));
  return () => {
    server.closeAllConnections();
    server.close();
  };
}
