/** What follows a vision model. */
import { LinnetError } from "../../errors.js";
import { elementCount } from "../../tensor.js";
import { mean, peak, softmax } from "../arithmetic.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operators } from "../operation.js";
import { sameShape, show } from "../shape.js";
import { concatenate } from "./shapes.js";

const [ROWS, COLUMNS] = [1, 2];
const single = Math.fround;

/** Reduces the rows or the columns of an NHWC image, and gives [N, C, the other]. */
function byChannel(
  operation: Operation,
  axis: number,
  formula: (line: Float32Array) => number,
): Expr {
  const lines = operation.ofRank(4).reduce(axis, formula);
  return lines.reshape(lines.shape.toSpliced(axis, 1)).transpose([0, 2, 1]);
}

function profile(operation: Operation, axis: number): Expr {
  return concatenate([byChannel(operation, axis, peak), byChannel(operation, axis, mean)], 1);
}

function expectedPlace(column: Float32Array): number {
  const weights = new Float32Array(column.length);
  softmax(weights, column);
  return weights.reduce((total, weight, y) => total + (weight * (y + 0.5)) / column.length, 0);
}

type Box = readonly [top: number, left: number, bottom: number, right: number];

function boxAt(boxes: Float32Array, index: number): Box {
  const [y1, x1, y2, x2] = boxes.subarray(4 * index, 4 * index + 4);
  return [Math.min(y1, y2), Math.min(x1, x2), Math.max(y1, y2), Math.max(x1, x2)];
}

function area([top, left, bottom, right]: Box): number {
  return bottom > top && right > left ? single(single(bottom - top) * single(right - left)) : 0;
}

/** In float32, so that an overlap at the threshold falls on the same side as in the engine. */
function overlap(a: Box, b: Box): number {
  const { min, max } = Math;
  const common = area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])]);
  return single(common / single(single(area(a) + area(b)) - common));
}

/** The boxes of one class that stay, the best first. */
function suppress(
  boxes: Float32Array,
  scores: Float32Array,
  [most, mostOverlap, leastScore]: readonly number[],
): number[] {
  const candidates = [...scores.keys()].filter((index) => scores[index] >= leastScore);
  const kept: number[] = [];
  for (const index of candidates.sort((a, b) => scores[b] - scores[a] || a - b)) {
    if (kept.length >= most) break;
    const box = boxAt(boxes, index);
    if (!kept.some((better) => overlap(boxAt(boxes, better), box) > mostOverlap)) kept.push(index);
  }
  return kept;
}

function nonMaxSuppression(operation: Operation): Expr {
  const operands = [
    operation.ofRank(3, "scores"),
    operation.ofRank(3, "boxes"),
    operation.scalar("max_output_boxes_per_class", 0),
    operation.scalar("iou_threshold", 0.5),
    operation.scalar("score_threshold", 0),
  ];
  const [batch, classes, count] = operands[0].shape;
  const [given, wanted] = [operands[1].shape, [batch, count, 4]];
  if (!sameShape(given, wanted)) {
    fail(`its boxes are ${show(given)}, but its scores call for ${show(wanted)}`);
  }
  const rows = Math.floor(elementCount(operation.declared) / 3);
  const chosen = Expr.of([rows, 3], operands, (result, scores, boxes, [most], [iou], [least]) => {
    if (!(iou >= 0 && iou <= 1)) {
      throw new LinnetError("invalid-argument", `'iou_threshold' must be from 0 to 1, not ${iou}`);
    }
    result.fill(-1);
    for (let list = 0, used = 0; list < batch * classes; list++) {
      const image = Math.floor(list / classes);
      const own = scores.subarray(list * count, (list + 1) * count);
      const limits = [Math.min(Math.trunc(most) || 0, rows - used), iou, least];
      for (const index of suppress(boxes.subarray(image * count * 4), own, limits)) {
        result.set([image, list % classes, index], 3 * used++);
      }
    }
  });
  return operation.reshaped(chosen);
}

export const VISION: Operators = {
  MeanHeight: (operation) => byChannel(operation, ROWS, mean),
  ProfileX: (operation) => profile(operation, ROWS),
  ProfileY: (operation) => profile(operation, COLUMNS),
  SpatialSoftargmaxY: (operation) => byChannel(operation, ROWS, expectedPlace),
  NonMaxSuppression: nonMaxSuppression,
};
