/** From a description to the operands of an MLGraphBuilder. */
import { LinnetError, messageOf } from "../errors.js";
import type { MLGraphBuilder, MLOpSupportLimits, MLOperand, MLTensorLimits } from "./api.js";
import {
  LEFT_OUT,
  dataTypeOf,
  neededNodes,
  refuse,
  type Description,
  type Node,
} from "./description.js";
import { Operands } from "./operands.js";
import { MOVEMENT } from "./operators/movement.js";
import { POINTWISE } from "./operators/pointwise.js";
import { PRODUCTS } from "./operators/products.js";
import { REDUCTIONS } from "./operators/reductions.js";
import { RESIZING } from "./operators/resize.js";
import { WINDOWS } from "./operators/windows.js";
import { NodeView, Site, sameShape, type IndexCheck, type Lowering } from "./site.js";

export const LOWERINGS: ReadonlyMap<string, Lowering> = new Map(
  Object.entries({
    ...POINTWISE,
    ...MOVEMENT,
    ...REDUCTIONS,
    ...PRODUCTS,
    ...WINDOWS,
    ...RESIZING,
  }),
);

export interface Lowered {
  /** These two go by places in the description's lists, and leave out what is unused or empty. */
  readonly inputs: ReadonlyMap<number, MLOperand>;
  readonly outputs: ReadonlyMap<number, MLOperand>;
  readonly indexChecks: readonly IndexCheck[];
}

function namingNode(node: Node, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (error instanceof LinnetError && error.code !== "hardware") throw error;
    refuse(`WebNN cannot take ${node.label}: ${messageOf(error)}`);
  }
}

function loweringOf(node: Node): Lowering {
  const hasState = node.op === "linnet.CachedAttention" || node.attributes.in_place === 1;
  if (hasState) refuse("it keeps no state between runs");
  return LOWERINGS.get(node.op) ?? refuse("it lacks this operator");
}

/** Float32 can stand for bfloat16 that comes from weights and is only moved about. */
function mayBeWidened(id: number, node: Node, { inputs, outputs }: Description): boolean {
  const isComputed = node.outputs.includes(id) && !Object.hasOwn(MOVEMENT, node.op);
  return !isComputed && !inputs.includes(id) && !outputs.includes(id);
}

function checkNode(node: Node, description: Description, limits: MLOpSupportLimits): void {
  const lowering = loweringOf(node);
  const view = new NodeView(node, description);
  const typeOf = (id: number) => dataTypeOf(description.values[id].dtype);
  const requireType = (allowed: MLTensorLimits | undefined, id: number, what: string): void => {
    if (allowed?.dataTypes.includes(typeOf(id))) return;
    refuse(`this browser has no ${what} of ${typeOf(id)}`);
  };
  for (const id of [...node.inputs, ...node.outputs]) {
    if (id === LEFT_OUT) continue;
    typeOf(id);
    if (description.values[id].dtype === "bfloat16" && !mayBeWidened(id, node, description)) {
      refuse("it lacks the type bfloat16");
    }
    if (description.inputs.includes(id)) requireType(limits.input, id, "inputs");
    if (description.constants.includes(id)) requireType(limits.constant, id, "constants");
    if (description.outputs.includes(id)) requireType(limits.output, id, "outputs");
  }
  const obstacle = lowering.obstacle?.(view);
  if (obstacle) refuse(obstacle);
  for (const name of lowering.needs) {
    const operands = limits[name];
    const data = operands?.input ?? operands?.a ?? operands?.inputs ?? operands?.trueValue;
    requireType(data, node.inputs[lowering.dataInput ?? 0], name);
  }
}

/** Throws for what can be told without sizes, so it also takes an outline. */
export function checkSupport(description: Description, limits: MLOpSupportLimits): void {
  for (const node of neededNodes(description)) {
    namingNode(node, () => checkNode(node, description, limits));
  }
}

/** It has copied `constants` by the time that it returns. */
export function lower(
  builder: MLGraphBuilder,
  description: Description,
  constants: readonly Uint8Array[],
): Lowered {
  const operands = new Operands(builder, description, constants);
  const indexChecks: IndexCheck[] = [];
  const outputs = new Map<number, MLOperand>();
  for (const node of neededNodes(description)) {
    namingNode(node, () => {
      const site = new Site(node, operands);
      const result = loweringOf(node).lower(site);
      const { shape } = site.result;
      if (result.dataType !== site.resultType || !sameShape(result.shape, shape)) {
        refuse(`this browser makes it ${result.dataType}[${result.shape.join(", ")}]`);
      }
      operands.set(node.outputs[0], result);
      indexChecks.push(...site.indexChecks);
      // A node may only hand on its operand, which WebNN would refuse as an output.
      const place = description.outputs.indexOf(node.outputs[0]);
      if (place >= 0) outputs.set(place, builder.reshape(result, shape));
    });
  }
  return { inputs: operands.usedInputs, outputs, indexChecks };
}
