import { count } from "./elements.mjs";
import * as rules from "./rules.mjs";

const { axesOf, axisOf, dictionary, must, offsets, pick, same, stridesOf, unsignedList } = rules;
const NOT_SCALAR = { ranks: [1, rules.MAX_RANK] };
const INDEX_TYPES = ["int32", "uint32", "int64"];

function ofInput(add, rule = {}) {
  return {
    operands: { input: rule },
    add(use, input, ...rest) {
      use("input", input);
      return add(input, ...rest);
    },
  };
}

/** Position `at` along `axis` of the result reads position `source(axis, at)` of the input. */
function rearranged(input, shape, source) {
  const strides = stridesOf(input.shape);
  const term = (axis, at) => source(axis, at) * strides[axis];
  return { shape, compute: (elementsOf) => pick(elementsOf(input), offsets(shape, term)) };
}

function indexed(add, indicesRule = {}) {
  return {
    operands: { input: NOT_SCALAR, indices: { types: INDEX_TYPES, ...indicesRule } },
    add(use, input, indices, options) {
      use("input", input);
      use("indices", indices);
      return add(input, indices, options);
    },
  };
}

/** An index that is out of range is clamped, and a negative one counts from the end. */
function position(index, size) {
  const within = Math.min(Math.max(index, -size), size - 1);
  return within < 0 ? within + size : within;
}

function blocksAt(data, firsts, size) {
  const result = new data.constructor(firsts.length * size);
  firsts.forEach((first, at) => result.set(data.subarray(first, first + size), at * size));
  return result;
}

function gather(input, indices, options) {
  const axis = axisOf(dictionary(options, { axis: 0 }).axis, input.shape);
  const [before, after] = [input.shape.slice(0, axis), input.shape.slice(axis + 1)];
  const [size, block] = [input.shape[axis], count(after)];
  const compute = (elementsOf) => {
    const rows = elementsOf(indices);
    const term = (side, at) => (side === 0 ? at * size : position(rows[at], size)) * block;
    return blocksAt(elementsOf(input), offsets([count(before), rows.length], term), block);
  };
  return { shape: [...before, ...indices.shape, ...after], compute };
}

function gatherElements(input, indices, options) {
  const axis = axisOf(dictionary(options, { axis: 0 }).axis, input.shape);
  const size = input.shape[axis];
  must(indices.shape.length === input.shape.length, "the indices' rank is not the input's");
  must(same(indices.shape.with(axis, size), input.shape), "the indices' shape does not fit");
  const compute = (elementsOf) => {
    const [strides, chosen] = [stridesOf(input.shape), elementsOf(indices)];
    const lines = offsets(indices.shape, (other, at) => (other === axis ? 0 : at * strides[other]));
    const places = lines.map((first, at) => first + position(chosen[at], size) * strides[axis]);
    return pick(elementsOf(input), places);
  };
  return { shape: indices.shape, compute };
}

function gatherND(input, indices, options) {
  dictionary(options);
  const depth = indices.shape.at(-1);
  must(depth <= input.shape.length, "an index has more entries than the input has axes");
  const block = input.shape.slice(depth);
  const compute = (elementsOf) => {
    const strides = stridesOf(input.shape);
    const firsts = new Int32Array(count(indices.shape) / depth);
    elementsOf(indices).forEach((index, at) => {
      const axis = at % depth;
      firsts[Math.floor(at / depth)] += position(index, input.shape[axis]) * strides[axis];
    });
    return blocksAt(elementsOf(input), firsts, count(block));
  };
  return { shape: [...indices.shape.slice(0, -1), ...block], compute };
}

function slice(input, starts, sizes, options) {
  const rank = input.shape.length;
  const { strides } = dictionary(options, { strides: input.shape.map(() => 1) });
  unsignedList(starts, rank, "starts");
  unsignedList(sizes, rank, "sizes", 1);
  unsignedList(strides, rank, "strides", 1);
  input.shape.forEach((size, axis) =>
    must(starts[axis] + sizes[axis] <= size, "it reaches outside"),
  );
  const shape = sizes.map((size, axis) => Math.ceil(size / strides[axis]));
  return rearranged(input, shape, (axis, at) => starts[axis] + at * strides[axis]);
}

function pad(input, before, after, options) {
  const { mode, value } = dictionary(options, { mode: "constant", value: 0 });
  rules.oneOf(mode, ["constant", "edge", "reflection"]);
  unsignedList(before, input.shape.length, "beginningPadding");
  unsignedList(after, input.shape.length, "endingPadding");
  const shape = input.shape.map((size, axis) => {
    const widest = Math.max(before[axis], after[axis]);
    must(mode !== "reflection" || widest < size, "a reflection is as wide as its dimension");
    return before[axis] + size + after[axis];
  });
  if (mode !== "constant") {
    return rearranged(input, shape, (axis, at) => {
      const [x, last] = [at - before[axis], input.shape[axis] - 1];
      return mode === "edge" ? Math.min(Math.max(x, 0), last) : last - Math.abs(last - Math.abs(x));
    });
  }
  const compute = (elementsOf) => {
    const result = new Float64Array(count(shape)).fill(Number(value));
    placeWithin(result, shape, elementsOf(input), input.shape, before);
    return result;
  };
  return { shape, compute };
}

function triangular(input, options) {
  const { upper, diagonal } = dictionary(options, { upper: true, diagonal: 0 });
  must(Number.isInteger(diagonal) && Math.abs(diagonal) < 2 ** 31, `the diagonal is ${diagonal}`);
  const [rows, columns] = input.shape.slice(-2);
  const compute = (elementsOf) =>
    elementsOf(input).map((x, at) => {
      const above = (at % columns) - (Math.floor(at / columns) % rows) - diagonal;
      return (upper ? above >= 0 : above <= 0) ? x : 0;
    });
  return { shape: input.shape, compute };
}

function placeWithin(whole, wholeShape, part, partShape, corner) {
  const strides = stridesOf(wholeShape);
  const places = offsets(partShape, (axis, at) => (corner[axis] + at) * strides[axis]);
  for (let at = 0; at < places.length; at++) whole[places[at]] = part[at];
}

function concat(use, inputs, axis, options) {
  must(Array.isArray(inputs) && inputs.length > 0, "there are no inputs");
  inputs.forEach((input) => use("inputs", input));
  rules.sameType(...inputs);
  dictionary(options);
  axisOf(axis, inputs[0].shape);
  const total = inputs.reduce((sum, input) => sum + input.shape[axis], 0);
  const shape = inputs[0].shape.with(axis, total);
  for (const input of inputs) {
    const fits = input.shape.length === shape.length && same(input.shape.with(axis, total), shape);
    must(fits, "the inputs differ on another axis");
  }
  const compute = (elementsOf) => {
    const result = new Float64Array(count(shape));
    const corner = shape.map(() => 0);
    for (const input of inputs) {
      placeWithin(result, shape, elementsOf(input), input.shape, corner);
      corner[axis] += input.shape[axis];
    }
    return result;
  };
  return { shape, compute };
}

export const MOVEMENT = {
  reshape: ofInput((input, shape, options) => {
    dictionary(options);
    must(count(shape) === count(input.shape), "the number of elements changes");
    return { shape, compute: (elementsOf) => elementsOf(input) };
  }),
  expand: ofInput((input, shape, options) => {
    dictionary(options);
    must(same(rules.broadcast(input.shape, shape), shape), "the input does not broadcast to it");
    const compute = (elementsOf) => rules.stretched(elementsOf(input), input.shape, shape);
    return { shape, compute };
  }),
  transpose: ofInput((input, options) => {
    const { permutation } = dictionary(options, { permutation: axesOf(input.shape).reverse() });
    rules.distinctAxes(unsignedList(permutation, input.shape.length, "permutation"), input.shape);
    const compute = (elementsOf) => rules.permuted(elementsOf(input), input.shape, permutation);
    return { shape: permutation.map((axis) => input.shape[axis]), compute };
  }),
  reverse: ofInput((input, options) => {
    const { shape } = input;
    const axes = rules.distinctAxes(dictionary(options, { axes: axesOf(shape) }).axes, shape);
    return rearranged(input, shape, (axis, at) =>
      axes.includes(axis) ? shape[axis] - 1 - at : at,
    );
  }),
  slice: ofInput(slice),
  pad: ofInput(pad),
  triangular: ofInput(triangular, { ranks: [2, rules.MAX_RANK] }),
  concat: { operands: { inputs: NOT_SCALAR }, add: concat },
  gather: indexed(gather),
  gatherElements: indexed(gatherElements, NOT_SCALAR),
  gatherND: indexed(gatherND, NOT_SCALAR),
};
