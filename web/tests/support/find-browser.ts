import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The path in a variable, or else the first of these commands on the PATH. */
export function findBrowser(variable: string, commands: string[]): string {
  const places = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => commands.map((command) => join(folder, command)));
  const found = process.env[variable] ?? places.find((path) => existsSync(path));
  if (found) return found;
  throw new Error(`${commands.join(" or ")} is not on PATH; install it, or set ${variable}`);
}
