import { LinnetError } from "../errors.js";
import type { Operator } from "./operation.js";
import { ATTENTION } from "./operators/attention.js";
import { CONVOLUTIONS } from "./operators/convolution.js";
import { DENSE } from "./operators/dense.js";
import { ELEMENTWISE } from "./operators/elementwise.js";
import { IMAGES } from "./operators/images.js";
import { INDEXING } from "./operators/indexing.js";
import { REDUCTIONS } from "./operators/reductions.js";
import { SHAPES } from "./operators/shapes.js";
import { VISION } from "./operators/vision.js";

const OPERATORS = new Map(
  [
    ATTENTION,
    CONVOLUTIONS,
    DENSE,
    ELEMENTWISE,
    IMAGES,
    INDEXING,
    REDUCTIONS,
    SHAPES,
    VISION,
  ].flatMap((family) => Object.entries(family)),
);

const RESERVED = ["Shape", "Size", "TopK"];

function whyUnknown(name: string): string {
  if (RESERVED.includes(name)) {
    const cause = "blueprints reserve this operator's name, but give it no meaning";
    return `${cause}; export the model to ONNX`;
  }
  const near = [...OPERATORS.keys()].find((known) => known.toLowerCase() === name.toLowerCase());
  const advice = near ? `did you mean ${near}?` : "docs/blueprints.md lists the known ones";
  return `the operator is unknown; ${advice}`;
}

export function operatorNamed(name: string): Operator {
  const operator = OPERATORS.get(name);
  if (!operator) throw new LinnetError("not-implemented", whyUnknown(name));
  return operator;
}
