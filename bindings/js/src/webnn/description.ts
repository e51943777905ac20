/** A graph as src/backends/webnn states it. Values go by their places in `values`. */
import { LinnetError } from "../errors.js";
import type { MLOperandDataType } from "./api.js";

/** In an outline, a size that varies is null, as is an entry of a list that depends on one. */
export interface Description {
  readonly values: readonly Value[];
  readonly inputs: readonly number[];
  /** Their elements come beside the description, in this order. */
  readonly constants: readonly number[];
  readonly nodes: readonly Node[];
  readonly outputs: readonly number[];
}

export interface Value {
  readonly dtype: string;
  readonly shape: readonly number[];
}

/** In the canonical form that src/ops gives it. */
export interface Node {
  readonly op: string;
  readonly label: string;
  readonly attributes: Readonly<Partial<Record<string, number | string | readonly number[]>>>;
  /** An optional input that is left out is LEFT_OUT, or else missing from the end. */
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
}

export const LEFT_OUT = -1;

const DATA_TYPES = new Map<string, MLOperandDataType>([
  ["float32", "float32"],
  ["float16", "float16"],
  ["int32", "int32"],
  ["uint32", "uint32"],
  ["int64", "int64"],
  ["uint64", "uint64"],
  ["int8", "int8"],
  ["uint8", "uint8"],
  ["bool", "uint8"],
  ["bfloat16", "float32"], // only for weights, which are widened
]);

export function refuse(reason: string): never {
  throw new LinnetError("hardware", reason);
}

export function dataTypeOf(dtype: string): MLOperandDataType {
  return DATA_TYPES.get(dtype) ?? refuse(`it lacks the type ${dtype}`);
}

export function isEmpty(value: Value): boolean {
  return value.shape.includes(0);
}

/** Those on which an output depends. WebNN has no empty tensors, so nothing depends on one. */
export function neededNodes(description: Description): Node[] {
  const needed = new Set(description.outputs);
  const nodes: Node[] = [];
  for (const node of description.nodes.toReversed()) {
    if (!node.outputs.some((id) => needed.has(id) && !isEmpty(description.values[id]))) continue;
    nodes.push(node);
    for (const id of node.inputs) needed.add(id);
  }
  return nodes.reverse();
}
