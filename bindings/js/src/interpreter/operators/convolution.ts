import { clamp, dot } from "../arithmetic.js";
import { centredCodes, readCodes } from "../codes.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operators } from "../operation.js";
import { show } from "../shape.js";
import { Layout, forEachPixel, forEachTap, readPair, readWindow } from "../window.js";
import type { Pair, Window } from "../window.js";
import { chooseFilter, type Filter } from "./filter.js";

/** NHWC images by [O, kh, kw, C / G] weights. */
function convolve(image: Expr, filter: Expr, window: Window, size: Pair): Expr {
  const [batch, height, width, channels] = image.shape;
  const [outputs, rows, columns, depth] = filter.shape;
  const outputsInGroup = outputs / (channels / depth);
  return Expr.of([batch, ...size, outputs], [image, filter], (result, x, weights) => {
    const sums = new Float64Array(outputs);
    forEachPixel(batch, size, (n, place, at) => {
      sums.fill(0);
      forEachTap(window, [rows, columns], [height, width], place, (tap, pixel) => {
        const first = (n * height * width + pixel) * channels;
        for (let o = 0; o < outputs; o++) {
          const group = first + Math.floor(o / outputsInGroup) * depth;
          sums[o] += dot(x, group, weights, (o * rows * columns + tap) * depth, depth);
        }
      });
      result.set(sums, at * outputs);
    });
  });
}

function forEachOutput(operation: Operation, port: string, outputs: number): Expr {
  const numbers = operation.oneOrVector(port, outputs);
  return numbers.reshape([numbers.shape[0], 1, 1, 1]);
}

/** Less any zero point. */
function weightsOf(operation: Operation, { shape, strides }: Filter): Expr {
  const weights = operation.real("weight").strided(shape, strides);
  if (!operation.has("weight_zero_point")) return weights;
  return weights.minus(forEachOutput(operation, "weight_zero_point", shape[0]));
}

function conv2d(operation: Operation): Expr {
  const [filter, layout, window] = chooseFilter(operation);
  const outputs = filter.shape[0];
  let weights = weightsOf(operation, filter);
  const scale = operation.either("scale", "weight_scale");
  if (operation.has(scale)) weights = weights.times(forEachOutput(operation, scale, outputs));
  const image = layout.toNhwc(operation.real());
  const sums = convolve(image, weights, window, layout.extents(operation.declared));
  return layout.fromNhwc(operation.activated(operation.plusBias(sums, outputs)));
}

function quantizedConv2d(operation: Operation): Expr {
  const { dtype } = operation.info("weight");
  if (dtype !== "int8" && dtype !== "uint8") {
    fail(`its weights are ${dtype}, but must be int8 or uint8`);
  }
  const biasType = operation.node.find("bias")?.dtype ?? "float32";
  if (!/^b?float\d\d$/.test(biasType)) {
    fail(`its bias is ${biasType}, but must be floats in real units`);
  }
  const [filter, layout, window] = chooseFilter(operation);
  const outputs = filter.shape[0];
  const codes = readCodes(operation.node.params, "input");
  const scales = operation.oneOrVector("weight_scale", outputs).map((scale) => scale * codes.scale);
  const image = layout.toNhwc(centredCodes(operation.real(), codes));
  const size = layout.extents(operation.declared);
  const reals = convolve(image, weightsOf(operation, filter), window, size).times(scales);
  return layout.fromNhwc(operation.activated(operation.plusBias(reals, outputs)));
}

function conv1d(operation: Operation): Expr {
  const signal = operation.ofRank(3);
  const stored = operation.ofRank(3, "weight");
  const [batch, channels, length] = signal.shape;
  const [outputs, depth, taps] = stored.shape;
  if (operation.integers("dilation", 1).some((step) => step !== 1)) {
    operation.param("dilation").reject("1");
  }
  const stride = operation.integers("stride", 1)[0] ?? 1;
  const before = operation.integers("padding", 0)[0] ?? 0;
  const groups = operation.count("groups", 1);
  if (depth * groups !== channels || outputs % groups !== 0) {
    fail(`its weights, ${show(stored.shape)}, do not fit ${channels} channels in ${groups} groups`);
  }
  const wanted = operation.declared.length === 3 ? operation.declared[2] : undefined;
  // At most so much that the last window has a tap on the input, or as much as before it.
  const needed = ((wanted ?? 1) - 1) * stride + taps - before - length;
  const after = clamp(needed, 0, Math.max(taps - 1, before));
  const size = Math.min(
    Math.floor((before + length + after - taps) / stride) + 1,
    wanted ?? Infinity,
  );

  let weights = stored.reshape([outputs, depth, 1, taps]).transpose([0, 2, 3, 1]);
  if (operation.has("scale")) weights = weights.times(forEachOutput(operation, "scale", outputs));
  const image = Layout.NCHW.toNhwc(signal.reshape([batch, channels, 1, length]));
  const window: Window = {
    stride: [1, stride],
    dilation: [1, 1],
    before: [0, before],
    statedAfter: [0, after],
  };
  const sums = operation.plusBias(convolve(image, weights, window, [1, size]), outputs);
  const result = Layout.NCHW.fromNhwc(sums).reshape([batch, outputs, size]);
  return operation.level("relu") > 0 ? result.map((x) => Math.max(x, 0)) : result;
}

/** Each pixel of an NHWC image adds its products with [O, kh, kw, C] weights to a window. */
function spread(image: Expr, filter: Expr, window: Window, size: Pair): Expr {
  const [batch, height, width, channels] = image.shape;
  const [outputs, rows, columns] = filter.shape;
  return Expr.of([batch, ...size, outputs], [image, filter], (result, x, weights) => {
    forEachPixel(batch, [height, width], (n, place, at) => {
      forEachTap(window, [rows, columns], size, place, (tap, pixel) => {
        const first = (n * size[0] * size[1] + pixel) * outputs;
        for (let o = 0; o < outputs; o++) {
          const from = (o * rows * columns + tap) * channels;
          result[first + o] += dot(x, at * channels, weights, from, channels);
        }
      });
    });
  });
}

function convTranspose2d(operation: Operation): Expr {
  const x = operation.ofRank(4);
  const stored = operation.ofRank(4, "weight");
  const { declared } = operation;
  const [inputs, outputs, ...taps] = stored.shape;
  if (readPair(operation, "kernel", 1, 0).some((size, axis) => size !== taps[axis])) {
    operation.param("kernel").reject(`that of the weights, ${show(taps)}`);
  }
  const window = readWindow(operation);
  if (window.dilation.some((step) => step !== 1)) operation.param("dilation").reject("1");
  if (operation.count("groups", 1) !== 1) operation.param("groups").reject("1");
  const layout = Layout.best(
    operation,
    ({ channels }) =>
      declared.length === 4 && x.shape[channels] === inputs && declared[channels] === outputs,
  );
  const weights = stored.transpose([1, 2, 3, 0]);
  const sums = spread(layout.toNhwc(x), weights, window, layout.extents(declared));
  return layout.fromNhwc(operation.plusBias(sums, outputs));
}

export const CONVOLUTIONS: Operators = {
  Conv2D: conv2d,
  QConv2D: quantizedConv2d,
  Conv1D: conv1d,
  ConvTranspose2D: convTranspose2d,
};
