// Matrix products, and the operators on images.
import { FLOATS, count } from "./elements.mjs";
import * as rules from "./rules.mjs";

const { dictionary, must, oneOf, permuted, sameType, unsignedList } = rules;
const ofRank = (min, max = min) => ({ types: FLOATS, ranks: [min, max] });
const WINDOW = { padding: [0, 0, 0, 0], strides: [1, 1], dilations: [1, 1] };
const LAYOUTS = ["nchw", "nhwc"];
const NO_PIXEL = -1;

/** Writes the dot product of each row of `a` with each row of `b`, two rows of `b` at a time. */
function multiplyRows(a, b, depth, result, first = 0, rowStep = b.length / depth) {
  const columns = b.length / depth;
  for (let row = 0; row < a.length / depth; row++) {
    const left = row * depth;
    for (let column = 0; column < columns; column += 2) {
      const next = Math.min(column + 1, columns - 1);
      const [right, nextRight] = [column * depth, next * depth];
      let sum = 0;
      let nextSum = 0;
      for (let k = 0; k < depth; k++) {
        sum += a[left + k] * b[right + k];
        nextSum += a[left + k] * b[nextRight + k];
      }
      result[first + row * rowStep + column] = sum;
      result[first + row * rowStep + next] = nextSum;
    }
  }
}

function matmul(use, a, b, options) {
  use("a", a);
  use("b", b);
  sameType(a, b);
  dictionary(options);
  const [[rows, depth], [depthOfB, columns]] = [a.shape.slice(-2), b.shape.slice(-2)];
  must(depth === depthOfB, "the columns of a are not the rows of b");
  const batch = rules.broadcast(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const shape = [...batch, rows, columns];
  const compute = (elementsOf) => {
    const [ofA, ofB] = [a, b].map((x) => rules.stretchedOffsets(x.shape.slice(0, -2), batch));
    const flipped = permuted(
      elementsOf(b),
      [count(b.shape) / depth / columns, depth, columns],
      [0, 2, 1],
    );
    const matrix = (data, index, size) => data.subarray(index * size, (index + 1) * size);
    const result = new Float32Array(count(shape));
    ofA.forEach((index, at) => {
      const right = matrix(flipped, ofB[at], depth * columns);
      multiplyRows(
        matrix(elementsOf(a), index, rows * depth),
        right,
        depth,
        result,
        at * rows * columns,
      );
    });
    return result;
  };
  return { shape, compute };
}

function gemm(use, a, b, given) {
  use("a", a);
  use("b", b);
  sameType(a, b);
  const { bTranspose } = dictionary(given, { bTranspose: false });
  const [depth, columns] = bTranspose ? b.shape.toReversed() : b.shape;
  must(a.shape[1] === depth, "the columns of a are not the rows of b");
  const compute = (elementsOf) => {
    const result = new Float32Array(a.shape[0] * columns);
    const right = bTranspose ? elementsOf(b) : permuted(elementsOf(b), b.shape, [1, 0]);
    multiplyRows(elementsOf(a), right, depth, result);
    return result;
  };
  return { shape: [a.shape[0], columns], compute };
}

const sizesIn = (layout, shape) => Object.fromEntries([...layout].map((x, at) => [x, shape[at]]));
const shapeIn = (layout, sizes) => [...layout].map((letter) => sizes[letter]);

function relaid(data, sizes, from, to) {
  if (from === to) return data;
  return permuted(
    data,
    shapeIn(from, sizes),
    [...to].map((letter) => from.indexOf(letter)),
  );
}

/** The result's height and width, and for each of its pixels the pixel that each tap reads. */
function slide(input, taps, options, isTransposed) {
  const padding = unsignedList(options.padding, 4, "padding");
  const strides = unsignedList(options.strides, 2, "strides", 1);
  const dilations = unsignedList(options.dilations, 2, "dilations", 1);
  const from = [input.h, input.w];
  const [h, w] = from.map((size, axis) => {
    const extent = (taps[axis] - 1) * dilations[axis] + 1;
    const pads = padding[2 * axis] + padding[2 * axis + 1];
    if (isTransposed) return (size - 1) * strides[axis] + extent - pads;
    return Math.floor((size + pads - extent) / strides[axis]) + 1;
  });
  must(h > 0 && w > 0, "the window does not fit the input");
  const source = (axis, at, tap) => {
    const shift = tap * dilations[axis] - padding[2 * axis];
    const x = isTransposed ? (at - shift) / strides[axis] : at * strides[axis] + shift;
    return Number.isInteger(x) && x >= 0 && x < from[axis] ? x : NO_PIXEL;
  };
  const pixels = new Int32Array(count(taps));
  const pixelsOf = (at) => {
    for (let tap = 0; tap < pixels.length; tap++) {
      const y = source(0, Math.floor(at / w), Math.floor(tap / taps[1]));
      const x = source(1, at % w, tap % taps[1]);
      pixels[tap] = y === NO_PIXEL || x === NO_PIXEL ? NO_PIXEL : y * input.w + x;
    }
    return pixels;
  };
  return { h, w, pixelsOf };
}

/** `image` is NHWC, as is the result, and `weights` are [outputs, taps, a group's inputs]. */
function convolve(image, input, weights, output, groups, pixelsOf) {
  const [inputs, outputs] = [input.c / groups, output.c / groups];
  const depth = weights.length / output.c;
  const area = output.h * output.w;
  const result = new Float32Array(output.n * area * output.c);
  const patch = new Float32Array(depth);
  const filters = Array.from({ length: groups }, (_, group) =>
    weights.subarray(group * outputs * depth, (group + 1) * outputs * depth),
  );
  for (let at = 0; at < output.n * area; at++) {
    const pixels = pixelsOf(at % area);
    const firstPixel = Math.floor(at / area) * input.h * input.w;
    for (let group = 0; group < groups; group++) {
      for (let tap = 0; tap < pixels.length; tap++) {
        const first = (firstPixel + pixels[tap]) * input.c + group * inputs;
        for (let c = 0; c < inputs; c++) {
          patch[tap * inputs + c] = pixels[tap] === NO_PIXEL ? 0 : image[first + c];
        }
      }
      multiplyRows(patch, filters[group], depth, result, at * output.c + group * outputs);
    }
  }
  return result;
}

function convolution(isTransposed) {
  const add = (use, operand, filter, given) => {
    use("input", operand);
    use("filter", filter);
    const options = dictionary(given, {
      ...WINDOW,
      groups: 1,
      inputLayout: "nchw",
      bias: undefined,
    });
    const { bias, groups, inputLayout } = options;
    if (bias) use("bias", bias);
    sameType(operand, filter, bias);
    rules.unsigned(groups, "groups", 1);
    const input = sizesIn(oneOf(inputLayout, LAYOUTS), operand.shape);
    const { i, o, h, w } = sizesIn(isTransposed ? "iohw" : "oihw", filter.shape);
    const [inputs, outputs] = isTransposed ? [i, o * groups] : [i * groups, o];
    must(inputs === input.c, "the filter does not fit the input's channels");
    must(inputs % groups === 0 && outputs % groups === 0, "the groups do not divide the channels");
    must(!bias || bias.shape[0] === outputs, "the bias does not fit the output's channels");
    const window = slide(input, [h, w], options, isTransposed);
    const output = { n: input.n, c: outputs, h: window.h, w: window.w };
    const compute = (elementsOf) => {
      const sizes = { g: groups, i: inputs / groups, o: outputs / groups, h, w };
      const weights = relaid(elementsOf(filter), sizes, isTransposed ? "giohw" : "goihw", "gohwi");
      const image = relaid(elementsOf(operand), input, inputLayout, "nhwc");
      const sums = convolve(image, input, weights, output, groups, window.pixelsOf);
      const shifts = bias && elementsOf(bias);
      for (let at = 0; shifts && at < sums.length; at++) sums[at] += shifts[at % outputs];
      return relaid(sums, output, "nhwc", inputLayout);
    };
    return { shape: shapeIn(inputLayout, output), compute };
  };
  return { operands: { input: ofRank(4), filter: ofRank(4), bias: ofRank(1) }, add };
}

/** Padding takes no part in a window's value. */
function pool(rule, formula) {
  const add = (use, operand, given) => {
    use("input", operand);
    const options = dictionary(given, { ...WINDOW, windowDimensions: undefined, layout: "nchw" });
    const input = sizesIn(oneOf(options.layout, LAYOUTS), operand.shape);
    const taps = options.windowDimensions ?? [input.h, input.w];
    const { h, w, pixelsOf } = slide(input, unsignedList(taps, 2, "windowDimensions", 1), options);
    const output = { ...input, h, w };
    const compute = (elementsOf) => {
      const planes = relaid(elementsOf(operand), input, options.layout, "nchw");
      const result = new Float64Array(input.n * input.c * h * w);
      for (let at = 0; at < h * w; at++) {
        const pixels = [...pixelsOf(at)].filter((pixel) => pixel !== NO_PIXEL);
        for (let plane = 0; plane < input.n * input.c; plane++) {
          const first = plane * input.h * input.w;
          result[plane * h * w + at] = formula(pixels.map((pixel) => planes[first + pixel]));
        }
      }
      return relaid(result, output, "nchw", options.layout);
    };
    return { shape: shapeIn(options.layout, output), compute };
  };
  return { operands: { input: rule }, add };
}

function resample2d(use, input, given) {
  use("input", input);
  const options = dictionary(given, { mode: "nearest-neighbor", sizes: undefined, axes: [2, 3] });
  const isLinear = oneOf(options.mode, ["nearest-neighbor", "linear"]) === "linear";
  const axes = rules.distinctAxes(unsignedList(options.axes, 2, "axes"), input.shape);
  const sizes = unsignedList(options.sizes, 2, "sizes", 1);
  const shape = input.shape.with(axes[0], sizes[0]).with(axes[1], sizes[1]);
  const along = (data, from, axis) => {
    const [length, size, inner] = [from[axis], shape[axis], count(from.slice(axis + 1))];
    return new Float64Array((data.length / length) * size).map((_, at) => {
      const centre = (((Math.floor(at / inner) % size) + 0.5) * length) / size - 0.5;
      const x = Math.min(Math.max(centre, 0), length - 1);
      const first = Math.floor(at / inner / size) * length * inner + (at % inner);
      const read = (place) => data[first + place * inner];
      if (!isLinear) return read(Math.ceil(x - 0.5));
      return read(Math.floor(x)) * (1 - (x % 1)) + read(Math.ceil(x)) * (x % 1);
    });
  };
  const compute = (elementsOf) => {
    const half = along(elementsOf(input), input.shape, axes[0]);
    return along(half, input.shape.with(axes[0], sizes[0]), axes[1]);
  };
  return { shape, compute };
}

const STACK = ofRank(2, rules.MAX_RANK);

export const WINDOWS_AND_PRODUCTS = {
  matmul: { operands: { a: STACK, b: STACK }, add: matmul },
  gemm: { operands: { a: ofRank(2), b: ofRank(2) }, add: gemm },
  conv2d: convolution(false),
  convTranspose2d: convolution(true),
  maxPool2d: pool({ ranks: [4, 4] }, (values) => Math.max(...values)),
  averagePool2d: pool(ofRank(4), (values) => values.reduce((a, b) => a + b, 0) / values.length),
  resample2d: { operands: { input: ofRank(4) }, add: resample2d },
};
