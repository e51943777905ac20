#!/usr/bin/env node
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";

import { LinnetError, messageOf } from "../errors.js";
import { type Backend, BACKENDS } from "../tasks/loaded.js";
import { loadModel, type Model } from "../tasks/model.js";
import { elementCount, type Tensor } from "../tensor.js";
import { readNpy, writeNpy } from "./npy.js";

const USAGE = `Usage: linnet-js run MODEL --input NAME=FILE... [OPTIONS]

MODEL is an .onnx or .lef file, a folder, a URL, or a hub's owner/name[:path].

  --input NAME=FILE   a .npy file, or raw .f32 or .i32 numbers
  --output NAME=FILE  writes that output as .npy
  --output-dir DIR    writes output_0.npy, output_1.npy, ... in the graph's order
  --backend TIERS     auto, or one or more of ${BACKENDS.join(",")}
  --threads N
  --seed N
  --json              prints one JSON value`;

const FLAGS = {
  input: { type: "string", multiple: true },
  output: { type: "string", multiple: true },
  "output-dir": { type: "string" },
  backend: { type: "string" },
  threads: { type: "string" },
  seed: { type: "string" },
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

class WrongUsage extends Error {}

function pairsOf(flag: string, values: readonly string[] = []): [string, string][] {
  return values.map((value) => {
    const at = value.indexOf("=");
    if (at < 1) throw new WrongUsage(`--${flag} takes NAME=FILE, not '${value}'`);
    return [value.slice(0, at), value.slice(at + 1)];
  });
}

function numberOf(flag: string, value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  if (!/^\d+$/.test(value)) throw new WrongUsage(`--${flag} takes a whole number, not '${value}'`);
  return Number(value);
}

function backendsOf(value = "auto"): "auto" | Backend[] {
  if (value === "auto") return value;
  const names = value.split(",") as Backend[];
  if (names.every((name) => BACKENDS.includes(name))) return names;
  throw new WrongUsage(`--backend takes auto, or some of ${BACKENDS.join(",")}, not '${value}'`);
}

async function readInput(model: Model, name: string, path: string): Promise<Tensor> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new LinnetError("io", `cannot read ${path}: ${messageOf(error)}`);
  });
  if (!/\.[fi]32$/.test(path)) return readNpy(bytes, path);
  // Raw numbers take the declared shape, in which one size may vary.
  const declared = model.inputs.find((port) => port.name === name)?.shape ?? [""];
  const known = elementCount(declared.filter((size) => typeof size === "number"));
  const shape = declared.map((size) =>
    typeof size === "number" ? size : bytes.length / 4 / known,
  );
  if (!shape.every(Number.isInteger) || 4 * elementCount(shape) !== bytes.length) {
    const problem = `its ${bytes.length} bytes do not tell a shape for '${name}'; use a .npy file`;
    throw new LinnetError("invalid-argument", `cannot read ${path}: ${problem}`);
  }
  const { buffer } = new Uint8Array(bytes);
  return path.endsWith(".f32")
    ? { dtype: "float32", shape, data: new Float32Array(buffer) }
    : { dtype: "int32", shape, data: new Int32Array(buffer) };
}

async function writeWhole(path: string, tensor: Tensor): Promise<void> {
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(temporary, writeNpy(tensor));
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw new LinnetError("io", `cannot write ${path}: ${messageOf(error)}`);
  }
}

function parse(words: string[]) {
  try {
    return parseArgs({ args: words, options: FLAGS, allowPositionals: true });
  } catch (error) {
    throw new WrongUsage(messageOf(error).split(". ")[0]);
  }
}

async function main(words: string[]): Promise<void> {
  const { values: flags, positionals } = parse(words);
  if (flags.help) return console.log(USAGE);
  if (positionals[0] !== "run" || positionals.length !== 2) {
    throw new WrongUsage("give the command run, and one model");
  }
  const [inputFiles, outputFiles] = [
    pairsOf("input", flags.input),
    pairsOf("output", flags.output),
  ];
  const seed = numberOf("seed", flags.seed);
  const model = await loadModel(positionals[1], {
    backend: backendsOf(flags.backend),
    threads: numberOf("threads", flags.threads),
  });
  const { backend, device, threads, fallbacks } = model;
  if (flags.backend !== undefined && flags.backend !== "auto") {
    for (const tier of fallbacks) console.error(`warning: not on ${tier.backend}: ${tier.reason}`);
  }

  const inputs = new Map<string, Tensor>();
  for (const [name, path] of inputFiles) inputs.set(name, await readInput(model, name, path));
  const start = performance.now();
  const results = new Map(Object.entries(await model.run(Object.fromEntries(inputs), { seed })));
  const milliseconds = performance.now() - start;
  const names = model.outputs.map(({ name }) => name);

  const unknown = outputFiles.find(([name]) => !results.has(name));
  if (unknown) throw new Error(`there is no output '${unknown[0]}', only ${names.join(", ")}`);
  const folder = flags["output-dir"];
  if (folder !== undefined) {
    await mkdir(folder, { recursive: true });
    names.forEach((name, index) => outputFiles.push([name, join(folder, `output_${index}.npy`)]));
  }
  for (const [name, path] of outputFiles) {
    if (results.has(name)) await writeWhole(path, results.get(name)!);
  }

  const outputs = names
    .filter((name) => results.has(name))
    .map((name) => ({ name, dtype: results.get(name)!.dtype, shape: results.get(name)!.shape }));
  if (flags.json) {
    const report = { backend, device, threads, fallbacks, run_ms: milliseconds, outputs };
    return console.log(JSON.stringify(report));
  }
  for (const { name, dtype, shape } of outputs)
    console.log(`${name}: ${dtype}[${shape.join(", ")}]`);
  console.error(`${milliseconds.toFixed(1)} ms on ${backend} (${device})`);
}

main(process.argv.slice(2)).catch((error: unknown) => {
  const isUsage = error instanceof WrongUsage;
  console.error(`linnet-js: ${messageOf(error)}${isUsage ? "; see linnet-js --help" : ""}.`);
  process.exitCode = isUsage ? 2 : 1;
});
