/** Dense layers, embeddings and normalisation. */
import { elementCount } from "../../tensor.js";
import { dot, mean } from "../arithmetic.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Node } from "../graph.js";
import type { Operation, Operators } from "../operation.js";
import { lastSize, sameShape, show } from "../shape.js";
import { takeAlong } from "./indexing.js";

/** [..., K] times [N, K]. */
export function multiply(x: Expr, weights: Expr): Expr {
  const [columns, depth] = weights.shape;
  return Expr.of([...x.shape.slice(0, -1), columns], [x, weights], (result, rows, matrix) => {
    for (let at = 0; at < result.length; at++) {
      const [row, column] = [Math.floor(at / columns), at % columns];
      result[at] = dot(rows, row * depth, matrix, column * depth, depth);
    }
  });
}

export function denseWeights(operation: Operation): Expr {
  if (operation.has("scale") && operation.info("weight").dtype === "uint8") {
    fail("its weights are uint8, but a scale calls for symmetric int8");
  }
  return operation.real("weight");
}

function dense(operation: Operation): Expr {
  const { declared } = operation;
  const stored = operation.ofRank(2, "weight").shape;
  const x = operation.real();
  const [depth, columns] = [lastSize(x.shape), lastSize(declared)];
  const isScaled = operation.has("scale");
  const isDepthFirst =
    !isScaled && (depth === columns ? operation.scope.squaresAreDepthFirst : stored[0] === depth);
  if (!sameShape(stored, isDepthFirst ? [depth, columns] : [columns, depth])) {
    const choice = isScaled || depth === columns ? "" : " or the transpose";
    fail(
      `its weights are ${show(stored)}, but from ${show(x.shape)} to ${show(declared)} ` +
        `they must be ${show([columns, depth])}${choice}`,
    );
  }
  const weights = denseWeights(operation);
  let sums = multiply(x, isDepthFirst ? weights.transpose([1, 0]) : weights);
  if (isScaled) sums = sums.times(operation.oneOrVector("scale", columns));
  return operation.reshaped(operation.plusBias(sums, columns));
}

function embedding(operation: Operation): Expr {
  const ids = operation.info().shape;
  const table = operation.ofRank(2, "weight");
  return takeAlong(table, 0, ids, operation.positions("input", table.shape[0], "an id"));
}

function normalize(operation: Operation, isCentred: boolean, defaultEpsilon: number): Expr {
  const x = operation.real();
  const width = operation.count("d_model", lastSize(x.shape));
  const rows = elementCount(x.shape) / width;
  if (rows % 1 !== 0) fail(`its input, ${show(x.shape)}, is not made of rows of d_model, ${width}`);
  const gains = operation.vector("weight", width);
  const epsilon = operation.param("eps").number(0, 1e9, defaultEpsilon);
  const standard = x.reshape([rows, width]).mapLines(1, width, (to, row) => {
    const centre = isCentred ? mean(row) : 0;
    const squares = row.reduce((total, element) => total + (element - centre) ** 2, 0);
    const deviation = Math.sqrt(squares / width + epsilon);
    row.forEach((element, at) => (to[at] = (element - centre) / deviation));
  });
  const scaled = standard.times(gains);
  return operation.reshaped(isCentred ? operation.plusBias(scaled, width) : scaled);
}

export const DENSE: Operators = {
  MatMul: dense,
  Linear: dense,
  Gemm: dense,
  Embedding: embedding,
  LayerNorm: (operation) => normalize(operation, true, 1e-5),
  RMSNorm: (operation) => normalize(operation, false, 1e-6),
};

/** The unscaled dense nodes whose weights are not square vote on how to read the square ones. */
export function areMostWeightsDepthFirst(nodes: readonly Node[]): boolean {
  let lead = 0;
  for (const node of nodes) {
    const [input, shape] = [node.find("input"), node.find("weight")?.shape];
    if (DENSE[node.type] !== dense || node.find("scale") || !input) continue;
    if (shape?.length !== 2 || shape[0] === shape[1]) continue;
    lead += shape[0] === lastSize(input.shape) ? 1 : -1;
  }
  return lead > 0;
}
