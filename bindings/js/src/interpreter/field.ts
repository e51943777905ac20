import { fail } from "./faults.js";
import type { Json } from "./json.js";

/** In the order of UTF-8's bytes, as the native importer sorts names. */
export function compareNames(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** A part of a JSON document, whose errors say where it is. Null is the same as absent. */
export class Field {
  constructor(
    readonly value: Json,
    private readonly name = "",
  ) {}

  get present(): boolean {
    return this.value !== null;
  }

  called(name: string): Field {
    return new Field(this.value, name);
  }

  requireObject(): this {
    return this.value instanceof Map ? this : this.reject("an object");
  }

  get(key: string): Field {
    return new Field(this.members().get(key) ?? null, this.name ? `${this.name}.${key}` : key);
  }

  /** In the file's order. */
  keys(): string[] {
    return [...this.members().keys()];
  }

  elements(): Field[] {
    const list = this.value ?? [];
    if (!Array.isArray(list)) this.reject("a list");
    return list.map((element) => new Field(element, `an element of ${this.name}`));
  }

  text(): string {
    return typeof this.value === "string" ? this.value : this.reject("a string");
  }

  number(low: number, high: number, fallback?: number): number {
    const { value } = this;
    if (value === null && fallback !== undefined) return fallback;
    if (typeof value === "number" && value >= low && value <= high) return value;
    return this.reject(`a number from ${low} to ${high}`);
  }

  integer(low: number, high: number, fallback?: number): number {
    const { value } = this;
    if (value === null && fallback !== undefined) return fallback;
    if (typeof value === "number" && value % 1 === 0 && value >= low && value <= high) return value;
    return this.reject(`a whole number from ${low} to ${high}`);
  }

  reject(wanted: string): never {
    return fail(`${this.name} ${this.present ? "must be" : "is missing; it must be"} ${wanted}`);
  }

  private members(): Map<string, Json> {
    const members = this.value ?? new Map<string, Json>();
    return members instanceof Map ? members : this.reject("an object");
  }
}
