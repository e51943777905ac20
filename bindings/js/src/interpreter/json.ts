/** JSON.parse will not do: it puts keys such as "10" first, and takes no comments. */
import { fail } from "./faults.js";

export type Json = null | boolean | number | string | Json[] | Map<string, Json>;

export const MAX_JSON_BYTES = 16 << 20;
const MAX_DEPTH = 500;

const WORD = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const SPACE_OR_LINE_COMMENT = /[ \t\r\n]+|\/\/[^\r\n]*/y;

class Parser {
  private at = 0;

  constructor(private readonly text: string) {}

  document(): Json {
    const value = this.value(0);
    if (this.peek() !== undefined) this.refuse();
    return value;
  }

  private value(depth: number): Json {
    if (depth > MAX_DEPTH) fail(`the JSON is nested over ${MAX_DEPTH} deep, the limit`);
    if (this.peek() === '"') return this.string();
    if (this.take("[")) {
      const list: Json[] = [];
      this.eachUntil("]", () => list.push(this.value(depth + 1)));
      return list;
    }
    if (this.take("{")) {
      const members = new Map<string, Json>();
      this.eachUntil("}", () => {
        const key = this.string();
        if (!this.take(":")) this.refuse();
        members.set(key, this.value(depth + 1));
      });
      return members;
    }
    const word = JSON.parse(this.match(WORD) ?? this.refuse()) as Json;
    if (word === Infinity || word === -Infinity) fail("a number in the JSON is too large; mend it");
    return word;
  }

  private eachUntil(end: string, read: () => void): void {
    if (this.take(end)) return;
    do read();
    while (this.take(","));
    if (!this.take(end)) this.refuse();
  }

  private string(): string {
    if (!this.take('"')) this.refuse();
    const start = this.at - 1;
    while (this.text[this.at] !== '"') {
      if (!(this.text[this.at] >= " ")) this.refuse();
      this.at += this.text[this.at] === "\\" ? 2 : 1;
    }
    try {
      return JSON.parse(this.text.slice(start, ++this.at)) as string;
    } catch {
      return this.refuse();
    }
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  /** The next character after any spaces and comments. */
  private peek(): string | undefined {
    for (;;) {
      if (this.match(SPACE_OR_LINE_COMMENT)) continue;
      if (!this.text.startsWith("/*", this.at)) return this.text[this.at];
      const end = this.text.indexOf("*/", this.at + 2);
      this.at = end < 0 ? this.text.length : end + 2;
      if (end < 0) this.refuse();
    }
  }

  private take(character: string): boolean {
    const isNext = this.peek() === character;
    if (isNext) this.at++;
    return isNext;
  }

  private refuse(): never {
    if (this.at >= this.text.length) fail("the JSON is cut off; download the file again");
    const line = this.text.slice(0, this.at).split("\n").length;
    return fail(`line ${line} is not valid JSON; mend it or download the file again`);
  }
}

/** Without a byte order mark, UTF-16 shows itself by the zero half of each Latin character. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}

function decode(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  try {
    // A copy, since browsers decode no shared memory.
    return new TextDecoder(encoding, { fatal: true }).decode(new Uint8Array(bytes));
  } catch {
    return fail(`the text is not valid ${encoding.toUpperCase()}; save it as UTF-8`);
  }
}

/** What a failed download left in place of the file, if that can be told. */
export function impostorIn(bytes: Uint8Array): string | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, 32));
  if (start === "") return "is empty";
  if (start.startsWith("<")) return "is a web page";
  return start.startsWith("version https://git-lfs") ? "is a Git LFS pointer" : undefined;
}

export function parseJson(bytes: Uint8Array): Json {
  const problem = bytes.length > MAX_JSON_BYTES ? "is over 16 MiB" : impostorIn(bytes);
  if (problem) fail(`the file ${problem}, not a JSON config; download it again`);
  return new Parser(decode(bytes)).document();
}
