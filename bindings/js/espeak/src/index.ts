import create, { type Espeak } from "./espeak.mjs";

export type Phonemizer = (text: string, language: string) => Promise<string>;

export interface PhonemizerOptions {
  /** The URL of a copy of this package's dist/data, with a final slash. */
  readonly dictionaries?: string | URL;
}

/** espeak-ng's complaint tells which dictionary a language, or a foreign word, needs. */
const LACKING = /^Can't read dictionary file: '\/data\/([\w-]+_dict)'/;
const MAX_TEXT_LENGTH = 100_000;

async function read(url: URL): Promise<Uint8Array> {
  try {
    if (url.protocol === "file:") return await (await import("node:fs/promises")).readFile(url);
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    if (response.headers.get("content-type")?.startsWith("text/html")) {
      throw new Error("the server answered with a web page");
    }
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`cannot load ${url.href}: ${(error as Error).message}`, { cause: error });
  }
}

/** espeak-ng's state is global, so each language has an instance. */
class Reader {
  private readonly dictionaries = new Map<string, Uint8Array>();
  private readonly lacking = new Set<string>();
  private espeak: Espeak | undefined;

  constructor(
    private readonly language: string,
    private readonly folder: URL,
  ) {}

  async phonemize(text: string): Promise<string> {
    for (;;) {
      const espeak = this.espeak ?? (await this.start());
      this.espeak = undefined; // one that fails, or has gone without a dictionary, is not used again
      if (this.lacking.size === 0) {
        const phonemes = espeak.ccall("phonemize", "string", ["string"], [text]);
        if (this.lacking.size === 0) {
          this.espeak = espeak;
          return phonemes.trimEnd();
        }
      }
      for (const name of this.lacking) {
        if (this.dictionaries.has(name)) throw new Error(`espeak-ng's ${name} is empty`);
        this.dictionaries.set(name, await read(new URL(name, this.folder)));
      }
    }
  }

  private async start(): Promise<Espeak> {
    this.lacking.clear();
    const listen = (line: string): void => {
      const name = LACKING.exec(line)?.[1];
      if (name) this.lacking.add(name);
    };
    const espeak = await create({ print: listen, printErr: listen });
    for (const [name, bytes] of this.dictionaries) espeak.FS.writeFile(`/data/${name}`, bytes);
    const problem = espeak.ccall("start", "string", ["string"], [this.language]);
    if (problem !== "" && this.lacking.size === 0) throw new Error(problem);
    return espeak;
  }
}

export function makePhonemizer({ dictionaries }: PhonemizerOptions = {}): Phonemizer {
  const here = import.meta.url; // not written in place, where a bundler would take it for one file
  const folder =
    dictionaries === undefined
      ? new URL("data/", here)
      : new URL(dictionaries, globalThis.location?.href);
  const readers = new Map<string, Reader>();
  let queue: Promise<unknown> = Promise.resolve();
  return (text, language) => {
    if (text.length > MAX_TEXT_LENGTH) {
      return Promise.reject(new Error(`a text may have ${MAX_TEXT_LENGTH} characters at most`));
    }
    const reader = readers.get(language) ?? new Reader(language, folder);
    readers.set(language, reader);
    const answer = queue.then(() => reader.phonemize(text));
    queue = answer.catch(() => undefined);
    return answer;
  };
}

/** IPA for a text, with a line for each clause. `language` is espeak-ng's name, such as "en-us". */
export const phonemize: Phonemizer = makePhonemizer();
