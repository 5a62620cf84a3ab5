/** Gathers the files that the user drops or chooses, with those inside folders. */
import { blame } from "./errors.js";

/** Matches a path through such a folder as `.git`, which can hold thousands of files. */
const HIDDEN = /\/\./;

/** A reader gives a folder's entries in batches. */
async function entriesOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader));
    if (!batch.length) return entries;
    entries.push(...batch);
  }
}

async function filesOf(entry: FileSystemEntry): Promise<File[]> {
  if (entry.isFile) {
    const leaf = entry as FileSystemFileEntry;
    return [await new Promise<File>(leaf.file.bind(leaf))];
  }
  const entries = await entriesOf(entry as FileSystemDirectoryEntry);
  const shown = entries.filter(({ name }) => !name.startsWith("."));
  return (await Promise.all(shown.map(filesOf))).flat();
}

/** Call it during the event, after which the browser empties the transfer. */
export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  const gathered = [...items].map(async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (!entry?.isDirectory) return file ? [file] : [];
    const files = await filesOf(entry).catch((cause: unknown) => {
      throw blame(entry, cause);
    });
    if (!files.length) throw new Error(`${entry.name} holds no files`);
    return files;
  });
  return (await Promise.all(gathered)).flat();
}

/** Empties the picker, so that the same file can be chosen again. */
export function chosenFiles(picker: HTMLInputElement): File[] {
  const files = [...(picker.files ?? [])];
  picker.value = "";
  return files.filter(({ webkitRelativePath }) => !HIDDEN.test(webkitRelativePath));
}
