/** Pools, batch norm, resizing and padding. */
import { elementCount } from "../../tensor.js";
import { clamp, mean } from "../arithmetic.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operators } from "../operation.js";
import { lastSize, show, type Shape } from "../shape.js";
import { Layout, fitOf, forEachPixel, forEachTap, readPair, readWindow } from "../window.js";
import type { Pair, Window } from "../window.js";

function keepsChannels(operation: Operation, { channels }: Layout): boolean {
  const { declared } = operation;
  return declared.length === 4 && declared[channels] === operation.info().shape[channels];
}

function layoutKeepingChannels(operation: Operation): Layout {
  return Layout.best(operation, (layout) => keepsChannels(operation, layout));
}

function pool(operation: Operation, isMax: boolean): Expr {
  if (operation.integers("kernel", 1).length === 0) operation.param("kernel").reject("[y, x]");
  const taps = readPair(operation, "kernel", 1);
  // A window with no pixel in it has no value, whatever pads are stated.
  const window: Window = {
    ...readWindow(operation, !isMax),
    dilation: [1, 1],
    statedAfter: [0, 0],
  };
  if (window.before.some((margin, axis) => margin >= taps[axis])) {
    fail("its padding is as large as its kernel, so a window holds no pixel");
  }
  const input = operation.real();
  const layout = Layout.best(
    operation,
    (each) =>
      keepsChannels(operation, each) &&
      fitOf(window, each.extents(input.shape), taps, each.extents(operation.declared)),
  );
  const image = layout.toNhwc(input);
  const [batch, height, width, channels] = image.shape;
  const size = layout.extents(operation.declared);
  const pooled = Expr.of([batch, ...size, channels], [image], (result, x) => {
    const totals = new Float64Array(channels);
    forEachPixel(batch, size, (n, place, at) => {
      let count = 0;
      totals.fill(isMax ? -Infinity : 0);
      forEachTap(window, taps, [height, width], place, (_, pixel) => {
        const first = (n * height * width + pixel) * channels;
        for (let c = 0; c < channels; c++) {
          totals[c] = isMax ? Math.max(totals[c], x[first + c]) : totals[c] + x[first + c];
        }
        count++;
      });
      for (let c = 0; c < channels; c++)
        result[at * channels + c] = totals[c] / (isMax ? 1 : count);
    });
  });
  return layout.fromNhwc(pooled);
}

function globalAveragePool(operation: Operation): Expr {
  const x = operation.real();
  const count = elementCount(operation.declared);
  const layout = Layout.best(operation, ({ channels }) => x.shape[0] * x.shape[channels] === count);
  const merged = x.shape.toSpliced(layout.rows, 2, elementCount(layout.extents(x.shape)));
  return operation.reshaped(x.reshape(merged).reduce(layout.rows, mean));
}

/** The shape in which a list for each of `count` channels broadcasts to the input. */
export function alongChannels(operation: Operation, count: number): Shape {
  const input = operation.info().shape;
  if (input.length !== 4) return [lastSize(input)];
  const layout = Layout.best(operation, ({ channels }) => input[channels] === count);
  return layout === Layout.NHWC ? [count] : [count, 1, 1];
}

function batchNorm(operation: Operation): Expr {
  const x = operation.real();
  const shape = alongChannels(operation, elementCount(operation.info("weight").shape));
  const list = (port: string): Expr => operation.vector(port, shape[0]).reshape(shape);
  const epsilon = Expr.scalar(operation.number("eps", 1e-5));
  const factor = list("weight").over(list("running_var").plus(epsilon).map(Math.sqrt));
  return x.times(factor).plus(list("bias").minus(list("running_mean").times(factor)));
}

type Resampler = (to: Float32Array, from: Float32Array) => void;

const nearest: Resampler = (to, from) => {
  for (let i = 0; i < to.length; i++) to[i] = from[Math.floor((i * from.length) / to.length)];
};

/** Positions are rounded to float32, as in the engine. */
const linear: Resampler = (to, from) => {
  const scale = Math.fround(to.length / from.length);
  for (let i = 0; i < to.length; i++) {
    const x = clamp(Math.fround((i + 0.5) / scale) - 0.5, 0, from.length - 1);
    to[i] = from[Math.floor(x)] * (1 - (x % 1)) + from[Math.ceil(x)] * (x % 1);
  }
};

/** The axis that shrinks more goes first, so nothing between is larger than input and result. */
function resized(x: Expr, { rows }: Layout, size: Pair, resampler: Resampler): Expr {
  const growth = (axis: number): number => size[axis - rows] / x.shape[axis];
  return [rows, rows + 1]
    .filter((axis) => growth(axis) !== 1)
    .sort((a, b) => growth(a) - growth(b))
    .reduce((image, axis) => image.mapLines(axis, size[axis - rows], resampler), x);
}

function resize(operation: Operation, resampler: Resampler): Expr {
  const layout = layoutKeepingChannels(operation);
  return resized(operation.real(), layout, layout.extents(operation.declared), resampler);
}

function upsample(operation: Operation): Expr {
  const layout = layoutKeepingChannels(operation);
  const [height, width] = layout.extents(operation.info().shape);
  return resized(operation.real(), layout, [2 * height, 2 * width], nearest);
}

function interpolate1d(operation: Operation): Expr {
  const x = operation.ofRank(3);
  const size = operation.count("size", lastSize(operation.declared));
  return size === x.shape[2] ? x : x.mapLines(2, size, linear);
}

function pad(operation: Operation): Expr {
  const x = operation.ofRank(4);
  const { declared } = operation;
  const stated = operation.integers("pads", 0);
  if (stated.length !== 4 && stated.length !== 8) operation.param("pads").reject("4 or 8 numbers");
  const before =
    stated.length === 8
      ? stated
      : [0, 0].toSpliced(layoutKeepingChannels(operation).rows, 0, stated[0], stated[1]);
  if (declared.length !== 4 || x.shape.some((size, axis) => before[axis] + size > declared[axis])) {
    fail(
      `its input, ${show(x.shape)}, and its pads do not fit in outputs_shape, ${show(declared)}`,
    );
  }
  const value = operation.number("value", 0);
  return declared.reduce((image, size, axis) => {
    if (size === x.shape[axis]) return image;
    return image.mapLines(axis, size, (to, from) => to.fill(value).set(from, before[axis]));
  }, x);
}

export const IMAGES: Operators = {
  MaxPool2D: (operation) => pool(operation, true),
  AveragePool2D: (operation) => pool(operation, false),
  AveragePool: (operation) => pool(operation, false),
  GlobalAveragePool: globalAveragePool,
  BatchNorm2D: batchNorm,
  ResizeNearest2D: (operation) => resize(operation, nearest),
  Resize: (operation) =>
    resize(operation, operation.param("mode").value === "nearest" ? nearest : linear),
  UpsampleNearest2D: upsample,
  Upsample2x: upsample,
  InterpLinear1D: interpolate1d,
  Interp1D: interpolate1d,
  Pad: pad,
};
