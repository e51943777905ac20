/** Operators that move elements by their positions alone. */
import { elementCount } from "../../tensor.js";
import { sigmoid } from "../arithmetic.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import { compareNames } from "../field.js";
import type { Operation, Operators } from "../operation.js";
import { around, sameShape, show, stridesOf } from "../shape.js";

/** Counted from the start. Undefined if the parameter lists none. */
function readAxes(operation: Operation, name: string, rank: number): number[] | undefined {
  const axes = operation.integers(name).map((axis) => {
    if (axis < -rank || axis >= rank) fail(`axis ${axis} is out of range for rank ${rank}`);
    return (axis + rank) % rank;
  });
  if (new Set(axes).size < axes.length) operation.param(name).reject("a list with no axis twice");
  return axes.length > 0 ? axes : undefined;
}

function transpose(operation: Operation): Expr {
  const x = operation.real();
  const rank = x.shape.length;
  const permutation = readAxes(operation, "perm", rank) ?? [...x.shape.keys()].reverse();
  if (permutation.length !== rank) operation.param("perm").reject(`a list of ${rank} axes`);
  return x.transpose(permutation);
}

export function concatenate(parts: readonly Expr[], axis: number): Expr {
  const total = parts.reduce((size, part) => size + (part.shape[axis] ?? 0), 0);
  const shape = parts[0].shape.with(axis, total);
  for (const { shape: own } of parts) {
    if (own.length === shape.length && sameShape(own.with(axis, total), shape)) continue;
    fail(`${show(parts[0].shape)} and ${show(own)} cannot be joined along axis ${axis}`);
  }
  const [outer, , inner] = around(shape, axis);
  // Not by Expr.of, whose operands are all in memory at once.
  return new Expr(shape, false, () => {
    const result = new Float32Array(elementCount(shape));
    let start = 0;
    for (const part of parts) {
      const [elements, block] = [part.elements(), part.shape[axis] * inner];
      for (let row = 0; row < outer; row++) {
        result.set(elements.subarray(row * block, (row + 1) * block), row * total * inner + start);
      }
      start += block;
    }
    return result;
  });
}

/** Those called inputN go by N, and others by their names. */
function comparePorts(a: string, b: string): number {
  const placeOf = (port: string): [string, number] =>
    /^input\d+$/.test(port) ? ["input", Number(port.slice("input".length))] : [port, -1];
  const [first, second] = [placeOf(a), placeOf(b)];
  return compareNames(first[0], second[0]) || first[1] - second[1];
}

function concat(operation: Operation): Expr {
  const ports = [...operation.node.inputs.keys()].sort(comparePorts);
  if (ports.length === 0) fail("it has no inputs");
  const parts = ports.map((port) => operation.real(port));
  const joined = concatenate(parts, operation.axis(1, parts[0].shape.length));
  return operation.level("sigmoid") === 0 ? joined : joined.map(sigmoid);
}

function split(operation: Operation): Expr {
  const x = operation.real();
  const axis = operation.axis(0, x.shape.length);
  const [size, parts] = [x.shape[axis], operation.node.outputs.length];
  if (size % parts !== 0) fail(`an axis of ${size} does not divide into ${parts} equal parts`);
  return x.slice(axis, operation.part * (size / parts), size / parts);
}

function slice(operation: Operation): Expr {
  const { declared } = operation;
  const x = operation.ofRank(declared.length);
  const starts = operation.integers("starts");
  const steps = operation.integers("steps", 1);
  const axes = readAxes(operation, "axes", declared.length) ?? [...declared.keys()];
  if (Math.max(starts.length, steps.length) > axes.length) {
    fail("it has more starts or steps than axes");
  }
  const strides = stridesOf(x.shape);
  let first = 0;
  x.shape.forEach((size, axis) => {
    const entry = axes.indexOf(axis);
    const [stated, step] = [starts[entry] ?? 0, steps[entry] ?? 1];
    const start = stated < 0 ? stated + size : stated;
    if (start < 0 || start + (declared[axis] - 1) * step >= size) {
      fail(
        `along axis ${axis}, outputs_shape, ${show(declared)}, reaches outside its input, ` +
          show(x.shape),
      );
    }
    first += start * strides[axis];
    strides[axis] *= step;
  });
  return x.strided(declared, strides, first);
}

const reshape = (operation: Operation): Expr => operation.reshaped(operation.real());
const expand = (operation: Operation): Expr => operation.operand().expand(operation.declared);

export const SHAPES: Operators = {
  Reshape: reshape,
  Flatten: reshape,
  Squeeze: reshape,
  Unsqueeze: reshape,
  Identity: reshape,
  Dropout: reshape,
  Transpose: transpose,
  Concat: concat,
  Concat2: concat,
  Split: split,
  Slice: slice,
  Expand: expand,
  Broadcast: expand,
};
