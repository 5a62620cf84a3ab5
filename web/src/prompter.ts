/** From a chat's messages to tokens. Only the template can spell a special token. */
import { lacking, messageOf, PteronError } from "./errors.js";
import {
  framingTokens,
  namedTokens,
  type AddedToken,
  type Tokenizer,
  type TokenizerFiles,
} from "./text.js";

/** A `Tokenizer` of `@huggingface/tokenizers`, whose steps can take a spelling as text. */
export interface ChatTokenizer extends Tokenizer {
  normalizer: ((text: string) => string) | null;
  pre_tokenizer: ((text: string, options: { section_index: number }) => string[]) | null;
  model: ((words: string[]) => string[]) | null;
  token_to_id(token: string): number | undefined;
  get_added_tokens_decoder(): Map<number, AddedToken>;
}

export interface Message {
  role: string;
  content?: string | unknown[] | null;
  [field: string]: unknown;
}

export interface PrompterOptions extends TokenizerFiles {
  tokenizer: ChatTokenizer;
  /** The text of `chat_template.jinja`, or any other. By default, that of the configuration. */
  template?: string | undefined;
  /** Further ones for the template, such as `enable_thinking` or `tools`. */
  variables?: Record<string, unknown>;
}

type Render = (variables: Record<string, unknown>) => string;

/** For a tokenizer that comes alone: what opens the chat, a turn's header, and its end. */
const USUAL_FORMS = [
  ["", "<|im_start|>%<|im_sep|>", "<|im_end|>"],
  ["", "<|im_start|>%\n", "<|im_end|>\n"],
  ["<|begin_of_text|>", "<|start_header_id|>%<|end_header_id|>\n\n", "<|eot_id|>"],
] as const;
const FIRST_PRIVATE_CHARACTER = 0xf0000;

function usualTemplate(added: Map<string, AddedToken>): string {
  const isKnown = (marker: string): boolean => added.has(marker);
  const form = USUAL_FORMS.find((parts) =>
    parts
      .join("")
      .match(/<\|\w+\|>/g)
      ?.every(isKnown),
  );
  if (!form) {
    throw new PteronError(
      "unsupported",
      "there is no chat template, and the tokenizer has neither ChatML's special tokens nor " +
        "Llama 3's; pass the model's tokenizer_config.json as config, or its template",
    );
  }
  const [opening, header, ending] = form;
  const turn = `${header.replace("%", "{{ message.role }}")}{{ message.content }}${ending}`;
  const cue = header.replace("%", "assistant");
  return `${opening}{% for message in messages %}${turn}{% endfor %}{% if add_generation_prompt %}${cue}{% endif %}`;
}

function defaultTemplate(given: unknown): string | undefined {
  const named = Array.isArray(given) ? (given as { name?: string; template?: unknown }[]) : null;
  const chosen = named ? named.find(({ name }) => name === "default")?.template : given;
  if (typeof chosen === "string") return chosen;
  if (given === undefined || given === null) return undefined;
  throw new PteronError("format", "there is no default chat template; fetch the file again");
}

async function compile(source: string): Promise<Render> {
  const { Template } = await import("@huggingface/jinja").catch(lacking("@huggingface/jinja"));
  let template: InstanceType<typeof Template>;
  try {
    template = new Template(source.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"));
  } catch (cause) {
    const message = `the chat template is not valid Jinja (${messageOf(cause)})`;
    throw new PteronError("format", `${message}; fetch the file again, or pass another`, { cause });
  }
  return (variables) => {
    try {
      return template.render({ tools: null, documents: null, ...variables });
    } catch (cause) {
      const message = `the chat template failed: ${messageOf(cause)}`;
      throw new PteronError("argument", `${message}; pass messages that it accepts`, { cause });
    }
  };
}

function patternOf(spellings: string[]): RegExp {
  const longestFirst = spellings.toSorted((a, b) => b.length - a.length);
  const escaped = longestFirst.map((spelling) => spelling.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return new RegExp(`(${escaped.join("|") || "(?!)"})`, "g");
}

function mapStrings(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (typeof value !== "object" || value === null) return value;
  // The words by which a template finds its way stay as they are.
  const unlessWord = (text: string): string => (/^\w+$/.test(text) ? text : change(text));
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [
      unlessWord(name),
      mapStrings(item, name === "role" || name === "type" ? unlessWord : change),
    ]),
  );
}

/** A template sees no function or object of the caller's. */
export function plainCopy<T>(data: T): T {
  try {
    return JSON.parse(JSON.stringify(data)) as T;
  } catch (cause) {
    throw new PteronError("argument", `a chat holds only JSON: ${messageOf(cause)}`, { cause });
  }
}

export class Prompter {
  /** The token, if there is one, that follows an answer. */
  readonly endOfTurn: number[];
  readonly #specials: string[];
  /** Those of them that the template prints. */
  readonly #markers: Set<string>;
  readonly #specialPattern: RegExp;
  readonly #addedPattern: RegExp;

  static async create(options: PrompterOptions): Promise<Prompter> {
    const { tokenizer, config, variables = {} } = options;
    const tokens = [...tokenizer.get_added_tokens_decoder().values()];
    const added = new Map(tokens.map((token) => [token.content, token]));
    const own = options.template ?? defaultTemplate(config?.chat_template);
    const source = own ?? usualTemplate(added);
    const [render, named] = [await compile(source), namedTokens(config)];
    const opening = own === undefined ? framingTokens(tokenizer).opening : [];
    return new Prompter(tokenizer, added, source, render, named, plainCopy(variables), opening);
  }

  private constructor(
    private readonly tokenizer: ChatTokenizer,
    private readonly added: Map<string, AddedToken>,
    private readonly source: string,
    private readonly render: Render,
    private readonly named: Record<string, string>,
    private readonly variables: Record<string, unknown>,
    private readonly opening: number[],
  ) {
    // A tokenizer need not mark what frames a turn as special, so a sample shows it.
    const sample = this.#sample();
    const framing = sample + Object.values(named).join(" ");
    this.#specials = [...added.values()]
      .filter(({ content, special }) => special || (content.trim() && framing.includes(content)))
      .map(({ content }) => content);
    this.#markers = new Set(this.#specials.filter((each) => (sample + source).includes(each)));
    this.#specialPattern = patternOf(this.#specials);
    this.#addedPattern = patternOf([...added.keys()]);
    const [between, ending] = (sample.split("Answer.")[1] ?? "").split(this.#specialPattern);
    this.endOfTurn = ending && !between?.trim() ? [this.#idOf(ending)] : [];
  }

  /**
   * The conversation, up to where the assistant speaks. While the template runs, a spelling in a
   * message has a stand-in for its first character.
   */
  encode(messages: readonly Message[]): number[] {
    const data = { ...this.variables, messages };
    const standIns = this.#chooseStandIns(this.source + JSON.stringify(data));
    const render = (hide: (text: string) => string): string => {
      const hidden = mapStrings(data, (text) => hide(this.#hideSpellings(text, standIns)));
      return this.render({ ...this.named, add_generation_prompt: true, ...(hidden as object) });
    };
    // A template that edits a message could make a spelling, unless all its signs are hidden.
    const usual = render(String);
    const wary = render((text) => text.replace(/[^\p{L}\p{N}]/gu, (s) => standIns.get(s) ?? s));
    const count = (text: string): number => text.split(this.#specialPattern).length;
    const pieces = (count(wary) < count(usual) ? wary : usual).split(this.#addedPattern);
    const ids = pieces.flatMap((piece, at) => {
      if (at % 2) return [this.#idOf(piece)];
      for (const [first, standIn] of standIns) piece = piece.replaceAll(standIn, () => first);
      if (this.added.get(pieces[at - 1] ?? "")?.rstrip) piece = piece.trimStart();
      if (this.added.get(pieces[at + 1] ?? "")?.lstrip) piece = piece.trimEnd();
      return piece ? this.#encodePlain(piece, at) : [];
    });
    return this.opening.every((id, at) => ids[at] === id) ? ids : [...this.opening, ...ids];
  }

  #sample(): string {
    const question = { role: "user", content: "Question." };
    const messages = [question, { role: "assistant", content: "Answer." }, question];
    try {
      return this.render({
        ...this.named,
        ...this.variables,
        messages,
        add_generation_prompt: false,
      });
    } catch {
      return this.source; // It may accept other conversations, or else will say why not.
    }
  }

  #chooseStandIns(text: string): Map<string, string> {
    const used = new Set(text);
    const standIns = new Map<string, string>();
    let code = FIRST_PRIVATE_CHARACTER;
    for (const [first = ""] of this.#specials) {
      while (used.has(String.fromCodePoint(code))) code++;
      if (!standIns.has(first)) standIns.set(first, String.fromCodePoint(code++));
    }
    return standIns;
  }

  #hideSpellings(text: string, standIns: Map<string, string>): string {
    const pattern = this.#specialPattern;
    const starts = new Set<number>();
    pattern.lastIndex = 0;
    for (let match; (match = pattern.exec(text)); pattern.lastIndex = match.index + 1) {
      starts.add(match.index);
    }
    // What the template puts next, such as another part of the message, could complete one.
    const trimmed = text.trimEnd();
    for (const spelling of this.#specials) {
      for (let length = 1; length < spelling.length; length++) {
        if (trimmed.endsWith(spelling.slice(0, length))) starts.add(trimmed.length - length);
      }
    }
    if (!starts.size) return text;
    return text.replace(/./gsu, (each, at: number) =>
      starts.has(at) ? (standIns.get(each) ?? each) : each,
    );
  }

  #encodePlain(text: string, section_index: number): number[] {
    const { normalizer, pre_tokenizer: split, model } = this.tokenizer;
    const normal = normalizer?.(text) ?? text;
    const words = split?.(normal, { section_index }) ?? [normal];
    const tokens = model?.(words) ?? [];
    // A model that lists a special token in its own vocabulary can make it of any text.
    const made = tokens.find((token) => this.#markers.has(token));
    if (!made) return tokens.map((token) => this.#idOf(token));
    throw new PteronError(
      "argument",
      `a message spells ${made}, which this tokenizer cannot keep as text; leave that out`,
    );
  }

  #idOf(token: string): number {
    const id = this.tokenizer.token_to_id(token);
    if (id !== undefined) return id;
    throw new PteronError("argument", `the tokenizer has no token for '${token}'; leave that out`);
  }
}
