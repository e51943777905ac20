import { elementCount } from "../../tensor.js";
import { mean, peak, softmax, sum } from "../arithmetic.js";
import type { Operator, Operators } from "../operation.js";

function overLastAxis(fill: (to: Float32Array, from: Float32Array) => void): Operator {
  return (operation) => {
    const x = operation.real();
    const axis = operation.axis(-1, x.shape.length);
    if (axis !== x.shape.length - 1) operation.param("axis").reject("the last axis");
    return operation.reshaped(x.mapLines(axis, x.shape[axis], fill));
  };
}

function logSoftmax(to: Float32Array, from: Float32Array): void {
  const most = peak(from);
  const shift = Math.log(from.reduce((total, x) => total + Math.exp(x - most), 0));
  from.forEach((x, at) => (to[at] = x - most - shift));
}

/** Of each row of a matrix, or of the whole of any other tensor. */
function reduction(formula: (line: Float32Array) => number): Operator {
  return (operation) => {
    const x = operation.real();
    const rows = x.shape.length === 2 ? x : x.reshape([1, elementCount(x.shape)]);
    return operation.reshaped(rows.reduce(1, formula));
  };
}

/** NaN wins, as in NumPy. */
function placeOfPeak(line: Float32Array): number {
  const most = peak(line);
  return Number.isNaN(most) ? line.findIndex(Number.isNaN) : line.indexOf(most);
}

export const REDUCTIONS: Operators = {
  Softmax: overLastAxis(softmax),
  LogSoftmax: overLastAxis(logSoftmax),
  ReduceSum: reduction(sum),
  ReduceMean: reduction(mean),
  ArgMax: (operation) => {
    const x = operation.real();
    return x.reduce(operation.axis(0, x.shape.length), placeOfPeak);
  },
};
