import { elementCount } from "../../tensor.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operators } from "../operation.js";
import { around, show, stridesOf, type Shape } from "../shape.js";

/** ONNX's Gather, for indices of this shape. */
export function takeAlong(
  data: Expr,
  axis: number,
  indices: Shape,
  readPositions: () => Int32Array,
): Expr {
  const [outer, length, inner] = around(data.shape, axis);
  const shape = data.shape.toSpliced(axis, 1, ...indices);
  return new Expr(shape, false, () => {
    const [elements, positions] = [data.elements(), readPositions()];
    const result = new Float32Array(elementCount(shape));
    for (let at = 0; at < outer * positions.length; at++) {
      const row = Math.floor(at / positions.length) * length + positions[at % positions.length];
      result.set(elements.subarray(row * inner, (row + 1) * inner), at * inner);
    }
    return result;
  });
}

function gather(operation: Operation): Expr {
  const indices = operation.info("indices").shape;
  const data = operation.real();
  const axis = operation.axis(0, data.shape.length);
  return takeAlong(
    data,
    axis,
    indices,
    operation.positions("indices", data.shape[axis], "an index"),
  );
}

function gatherElements(operation: Operation): Expr {
  const { shape } = operation.info("indices");
  const data = operation.real();
  const axis = operation.axis(0, data.shape.length);
  const fits = shape.every((size, other) => other === axis || size <= data.shape[other]);
  if (shape.length !== data.shape.length || !fits) {
    fail(`its indices, ${show(shape)}, do not fit its input, ${show(data.shape)}`);
  }
  const readPositions = operation.positions("indices", data.shape[axis], "an index");
  const strides = stridesOf(data.shape);
  return new Expr(shape, false, () => {
    const elements = data.elements();
    return Float32Array.from(readPositions(), (position, at) => {
      let from = 0;
      for (let other = shape.length - 1, rest = at; other >= 0; other--) {
        from += (other === axis ? position : rest % shape[other]) * strides[other];
        rest = Math.floor(rest / shape[other]);
      }
      return elements[from];
    });
  });
}

export const INDEXING: Operators = { Gather: gather, GatherElements: gatherElements };
