/** Every tensor holds real numbers. One that VolvoxAI keeps in 8 bits is rounded to its codes. */
import { clamp } from "./arithmetic.js";
import type { Expr } from "./expr.js";
import { within } from "./faults.js";
import type { Field } from "./field.js";
import type { Node, TensorInfo } from "./graph.js";

/** The real value of a code is (code - zeroPoint) * scale. */
export interface Codes {
  readonly scale: number;
  readonly zeroPoint: number;
}

const CARRIERS = new Set([
  ...["Add", "MaxPool2D", "ResizeNearest2D", "UpsampleNearest2D", "Upsample2x"],
  ...["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"],
]);

export function readZeroPoint(params: Field, side: "input" | "output"): number {
  return params.get(`${side}_zero_point`).integer(-128, 255, 0);
}

export function readCodes(params: Field, side: "input" | "output"): Codes {
  const scale = Math.fround(params.get(`${side}_scale`).number(1e-30, 1e30));
  return { scale, zeroPoint: readZeroPoint(params, side) };
}

/** Whether the node runs in 8 bits if its result has codes. */
export function passesCodesOn(node: Node): boolean {
  if (node.type === "Resize") return node.params.get("mode").value === "nearest";
  return CARRIERS.has(node.type);
}

/** A tensor takes the codes of the first QConv2D that reads it, and they spread backwards. */
export function spreadCodes(nodes: readonly Node[]): Map<TensorInfo, Codes> {
  const found = new Map<TensorInfo, Codes>();
  const offer = (tensor: TensorInfo, codes: Codes): void => {
    if (!found.has(tensor)) found.set(tensor, codes);
  };
  for (const node of nodes) {
    const input = node.find("input");
    if (node.type !== "QConv2D" || !input) continue;
    within(node.label, () => offer(input, readCodes(node.params, "input")));
  }
  for (const node of nodes.toReversed()) {
    const codes = found.get(node.outputs[0]);
    if (codes && passesCodesOn(node)) node.inputs.forEach((input) => offer(input, codes));
  }
  return found;
}

function roundHalfToEven(x: number): number {
  const rounded = Math.round(x);
  return rounded - x === 0.5 ? rounded - Math.abs(rounded % 2) : rounded;
}

/** Each code less the zero point, which is added before the rounding since it decides ties. */
export function centredCodes(reals: Expr, { scale, zeroPoint }: Codes): Expr {
  return reals.map((x) => {
    const exact = Math.fround(Math.fround(x / scale) + zeroPoint);
    return (clamp(roundHalfToEven(exact), -128, 127) || 0) - zeroPoint;
  });
}

export function roundedTo(reals: Expr, codes: Codes): Expr {
  return centredCodes(reals, codes).map((code) => code * codes.scale);
}
