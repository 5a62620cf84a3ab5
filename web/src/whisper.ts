/** What the core must be told of a Whisper model, from its tokenizer and generation_config.json. */
import { isCount, PteronError } from "./errors.js";
import { addedTokens, type Tokenizer } from "./text.js";

const NO_LIMIT = -1;

export interface Whisper {
  /** Tokens by their codes. A model that knows only English has no token for it, which is 0. */
  languages: Map<string, number>;
  /** The one that the settings name, if any. */
  usualLanguage: unknown;
  suppressed: number[];
  suppressedFirst: number[];
  /** The last arguments of `createTranscriber`. */
  numbers: number[];
}

export function describeWhisper(
  tokenizer: Tokenizer,
  settings: Record<string, unknown> = {},
): Whisper {
  const added = addedTokens(tokenizer);
  const task = settings.task === "translate" ? "translate" : "transcribe";
  const names = ["startoftranscript", task, "notimestamps", "endoftext"];
  const specials = names.flatMap((name) => added.get(`<|${name}|>`) ?? []);
  if (specials.length < names.length) {
    throw new PteronError(
      "unsupported",
      "the tokenizer lacks Whisper's special tokens, so the model cannot transcribe; " +
        "use a Whisper model, with a tokenizer of @huggingface/tokenizers",
    );
  }
  const languages = settings.is_multilingual === false ? [] : findLanguages(added);
  const { max_initial_timestamp_index: opening, max_length: length } = settings;
  return {
    languages: new Map(languages.length ? languages : [["en", 0]]),
    usualLanguage: languages.length ? settings.language : undefined,
    suppressed: [settings.suppress_tokens].flat().filter(isCount),
    suppressedFirst: [settings.begin_suppress_tokens].flat().filter(isCount),
    numbers: [
      ...specials,
      languages.length,
      isCount(opening) ? opening : NO_LIMIT,
      isCount(length) ? length : 0,
    ],
  };
}

function findLanguages(added: Map<string, number>): [string, number][] {
  const [start = 0, end = 0] = [added.get("<|startoftranscript|>"), added.get("<|translate|>")];
  const between = [...added].filter(([, token]) => start < token && token < end);
  return between.map(([spelling, token]) => [spelling.slice(2, -2), token]);
}

/** 0 has the core detect it. A region, as in "en-US", is ignored. */
export function languageToken({ languages, usualLanguage }: Whisper, asked: unknown): number {
  const language = asked ?? usualLanguage;
  if (language === undefined || language === null) return 0;
  const code =
    typeof language === "string" ? language.toLowerCase().replace(/[<|>]|[-_].*/gs, "") : "";
  const token = languages.get(code);
  if (token !== undefined) return token;
  const known = [...languages.keys()].sort().join(", ");
  const named = JSON.stringify(language);
  throw new PteronError("argument", `the model knows no language ${named}; choose from ${known}`);
}

export function languageCode({ languages }: Whisper, token: number): string | null {
  return [...languages].find(([, own]) => own === token)?.[0] ?? null;
}
