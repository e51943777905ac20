// Checks and index arithmetic that operators share.
import { ALL_TYPES, byteLength, count } from "./elements.mjs";

export const MAX_RANK = 6;
export const MAX_BYTES = 2 ** 31 - 1;

export function must(condition, message) {
  if (!condition) throw new TypeError(message);
}

export const same = (a, b) => a.length === b.length && a.every((size, axis) => size === b[axis]);
export const axesOf = (shape) => shape.map((_, axis) => axis);

/** A dictionary with its defaults, which name all of its members. */
export function dictionary(given = {}, defaults = {}) {
  const members = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name] of members) must(name in defaults || name === "label", `no option ${name}`);
  return { ...defaults, ...Object.fromEntries(members) };
}

export function unsigned(value, what, least = 0) {
  must(Number.isInteger(value) && value >= least && value < 2 ** 32, `${what} is ${value}`);
  return value;
}

export function unsignedList(values, length, what, least = 0) {
  must(Array.isArray(values) && values.length === length, `${what} needs ${length} numbers`);
  return values.map((value) => unsigned(value, `one of ${what}`, least));
}

export function finite(value, what) {
  must(Number.isFinite(value), `${what} is ${value}`);
  return value;
}

export function oneOf(value, choices) {
  must(choices.includes(value), `${value} is not one of ${choices}`);
  return value;
}

export function axisOf(axis, shape) {
  must(unsigned(axis, "the axis") < shape.length, `there is no axis ${axis}`);
  return axis;
}

export function distinctAxes(axes, shape) {
  must(new Set(axes).size === axes.length, "an axis is repeated");
  return axes.map((axis) => axisOf(axis, shape));
}

export function sameType(first, ...others) {
  for (const other of others) {
    must(!other || other.dataType === first.dataType, "the operands' data types differ");
  }
}

export function checkDescriptor({ dataType, shape }) {
  oneOf(dataType, ALL_TYPES);
  must(Array.isArray(shape) && shape.length <= MAX_RANK, `the rank must be ${MAX_RANK} at most`);
  unsignedList(shape, shape.length, "the dimensions", 1);
  must(byteLength({ dataType, shape }) <= MAX_BYTES, "the tensor is too large");
}

export function broadcast(a, b) {
  const rank = Math.max(a.length, b.length);
  return Array.from({ length: rank }, (_, axis) => {
    const [x, y] = [a[axis + a.length - rank] ?? 1, b[axis + b.length - rank] ?? 1];
    must(x === y || x === 1 || y === 1, `[${a}] and [${b}] do not broadcast`);
    return Math.max(x, y);
  });
}

export const stridesOf = (shape) => shape.map((_, axis) => count(shape.slice(axis + 1)));

/** For each element of `shape`, the sum over its axes of `term(axis, position)`. */
export function offsets(shape, term) {
  let sums = new Int32Array(1);
  shape.forEach((size, axis) => {
    const terms = Int32Array.from({ length: size }, (_, position) => term(axis, position));
    const next = new Int32Array(sums.length * size);
    for (let outer = 0; outer < sums.length; outer++) {
      for (let at = 0; at < size; at++) next[outer * size + at] = sums[outer] + terms[at];
    }
    sums = next;
  });
  return sums;
}

export function pick(data, places) {
  const result = new data.constructor(places.length);
  for (let at = 0; at < places.length; at++) result[at] = data[places[at]];
  return result;
}

export function stretchedOffsets(from, to) {
  const padded = [...new Array(to.length - from.length).fill(1), ...from];
  const strides = stridesOf(padded);
  return offsets(to, (axis, position) => (padded[axis] === 1 ? 0 : position * strides[axis]));
}

export function stretched(data, from, to) {
  return same(from, to) ? data : pick(data, stretchedOffsets(from, to));
}

export function permuted(data, shape, permutation) {
  const strides = stridesOf(shape);
  const to = permutation.map((axis) => shape[axis]);
  return pick(
    data,
    offsets(to, (axis, position) => position * strides[permutation[axis]]),
  );
}

/** Calls `visit(elements, places, index)` for each group of elements that differ only on `axes`. */
export function forEachGroup(data, shape, axes, visit) {
  const strides = stridesOf(shape);
  const over = (some) => {
    const sizes = some.map((axis) => shape[axis]);
    return offsets(sizes, (at, position) => position * strides[some[at]]);
  };
  const within = over(axes);
  over(axesOf(shape).filter((axis) => !axes.includes(axis))).forEach((first, index) => {
    const places = within.map((offset) => first + offset);
    visit(new Float64Array(pick(data, places)), places, index);
  });
}
