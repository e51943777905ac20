// Chooses between the two builds of the engine.
import { LinnetError } from "../errors.js";
import type { Instance } from "./engine.js";

type Factory = (settings: Record<string, unknown>) => Promise<Instance>;

export interface Variant {
  readonly name: string;
  readonly wasm: URL;
  load(): Promise<{ default: Factory }>;
}

/** Whether a function of three vectors validates if it joins them with this SIMD opcode. */
function hasInstruction(...opcode: number[]): boolean {
  const [vector, getLocal, end] = [0x7b, 0x20, 0x0b];
  const body = [0, getLocal, 0, getLocal, 1, getLocal, 2, 0xfd, ...opcode, end];
  const header = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const types = [1, 8, 1, 0x60, 3, vector, vector, vector, 1, vector];
  const functions = [3, 2, 1, 0];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, ...code]));
}

const BITSELECT = [0x52];
const RELAXED_MULTIPLY_ADD = [0x85, 0x02];

// The paths are written out, so that bundlers find the files.
export function chooseVariant(): Variant {
  if (!("WebAssembly" in globalThis))
    throw new LinnetError("hardware", "WebAssembly is turned off");
  if (hasInstruction(...RELAXED_MULTIPLY_ADD)) {
    return {
      name: "relaxed SIMD",
      wasm: new URL("./linnet.wasm", import.meta.url),
      load: () => import("./linnet.mjs"),
    };
  }
  if (!hasInstruction(...BITSELECT)) throw new LinnetError("hardware", "WebAssembly has no SIMD");
  return {
    name: "SIMD",
    wasm: new URL("./linnet-plain.wasm", import.meta.url),
    load: () => import("./linnet-plain.mjs"),
  };
}
