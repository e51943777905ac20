// Checks what a caller without types may have got wrong, before the engine reads it.
import { LinnetError } from "../errors.js";
import type { Fields } from "../worker/messages.js";

export type Rule = "number" | "count" | "text" | "flag";

const MAX_COUNT = 2 ** 31 - 1;

const RULES: Record<Rule | "seed", { wanted: string; holds: (value: unknown) => boolean }> = {
  number: { wanted: "a number", holds: Number.isFinite },
  count: {
    wanted: `a whole number from 0 to ${MAX_COUNT}`,
    holds: (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= MAX_COUNT,
  },
  seed: {
    wanted: "a whole number, 0 or more",
    holds: (value) => Number.isSafeInteger(value) && Number(value) >= 0,
  },
  text: {
    wanted: "a string with no zero character",
    holds: (value) => typeof value === "string" && !value.includes("\0"),
  },
  flag: { wanted: "true or false", holds: (value) => typeof value === "boolean" },
};

export function refuse(name: string, wanted: string): never {
  throw new LinnetError("invalid-argument", `'${name}' must be ${wanted}`);
}

export function checkText(text: string, name: string): string {
  if (!RULES.text.holds(text)) refuse(name, RULES.text.wanted);
  return text.replace(/\p{Surrogate}/gu, "\uFFFD"); // half of a pair has no UTF-8
}

/** The options that have rules, and are given. */
export function pick<Options extends object>(
  options: Options,
  rules: Partial<Record<keyof Options, Rule | "seed">>,
): Fields {
  const fields: Fields = {};
  for (const [name, rule] of Object.entries(rules) as [string, Rule][]) {
    const value = (options as Fields)[name];
    if (value === undefined) continue;
    if (!RULES[rule].holds(value)) refuse(name, RULES[rule].wanted);
    fields[name] = value;
  }
  return fields;
}

export function indexOf<Name>(value: Name, names: readonly Name[], name: string): number {
  const index = names.indexOf(value);
  return index >= 0 ? index : refuse(name, `one of ${names.join(", ")}, not ${String(value)}`);
}
