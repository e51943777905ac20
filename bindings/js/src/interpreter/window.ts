/** What operators on images share. */
import type { Expr } from "./expr.js";
import { fail } from "./faults.js";
import type { Operation } from "./operation.js";
import { show, type Shape } from "./shape.js";

export type Pair = readonly [y: number, x: number];

/** Where an image's axes are. They should be NHWC, but the ONNX exporter keeps NCHW. */
export class Layout {
  static readonly NHWC = new Layout(3, 1);
  static readonly NCHW = new Layout(1, 2);

  private constructor(
    readonly channels: number,
    /** The columns are next. */
    readonly rows: number,
  ) {}

  /** The one with the higher score, of which 0 is no fit at all. A tie goes by the exporter. */
  static best(operation: Operation, score: (layout: Layout) => number | boolean): Layout {
    const input = operation.ofRank(4).shape;
    const [last, first] = [Number(score(Layout.NHWC)), Number(score(Layout.NCHW))];
    if (last === 0 && first === 0) {
      const declared = show(operation.declared);
      fail(`its input, ${show(input)}, cannot give outputs_shape, ${declared}, as NHWC or as NCHW`);
    }
    const isLast = last === first ? operation.scope.format !== "volvoxai-onnx-v1" : last > first;
    return isLast ? Layout.NHWC : Layout.NCHW;
  }

  extents(image: Shape): Pair {
    return [image[this.rows], image[this.rows + 1]];
  }

  toNhwc(x: Expr): Expr {
    return this === Layout.NHWC ? x : x.transpose([0, 2, 3, 1]);
  }

  fromNhwc(x: Expr): Expr {
    return this === Layout.NHWC ? x : x.transpose([0, 3, 1, 2]);
  }
}

/** A parameter that is [y, x], or one number for both. */
export function readPair(operation: Operation, name: string, low: number, fallback = low): Pair {
  const numbers = operation.integers(name, low);
  if (numbers.length > 2) operation.param(name).reject("[y, x], or one number");
  return [numbers[0] ?? fallback, numbers.at(-1) ?? fallback];
}

/** How a convolution or a pool slides. The pads after the image follow from the declared shape. */
export interface Window {
  readonly stride: Pair;
  readonly dilation: Pair;
  readonly before: Pair;
  readonly statedAfter: Pair;
}

/** `padsOverride` tells whether `pads` takes the place of `padding` before the image. */
export function readWindow(operation: Operation, padsOverride = true): Window {
  const stride = readPair(operation, "stride", 1);
  const dilation = readPair(operation, "dilation", 1);
  const padding = readPair(operation, "padding", 0);
  const sides = operation.integers("pads", 0);
  if (sides.length === 0) return { stride, dilation, before: padding, statedAfter: padding };
  if (sides.length !== 4) operation.param("pads").reject("[top, left, bottom, right]");
  const before: Pair = padsOverride ? [sides[0], sides[1]] : padding;
  return { stride, dilation, before, statedAfter: [sides[2], sides[3]] };
}

/**
 * 2 if the windows just cover the input, 1 if they leave some of it out, and 0 if one of them
 * starts past the input and its stated pads.
 */
export function fitOf(window: Window, input: Pair, taps: Pair, output: Pair): number {
  const scores = [0, 1].map((axis) => {
    const span = (taps[axis] - 1) * window.dilation[axis];
    const reach = (output[axis] - 1) * window.stride[axis] + span + 1;
    const after = reach - window.before[axis] - input[axis];
    if (after > Math.max(span, window.statedAfter[axis])) return 0;
    return after <= -window.stride[axis] ? 1 : 2;
  });
  return Math.min(...scores);
}

/**
 * Visits the taps of the window at (y, x) that fall inside an image of these extents, with the
 * pixel that each meets. Both are counted row by row.
 */
export function forEachTap(
  { stride, dilation, before }: Window,
  taps: Pair,
  [height, width]: Pair,
  [y, x]: Pair,
  visit: (tap: number, pixel: number) => void,
): void {
  const [top, left] = [y * stride[0] - before[0], x * stride[1] - before[1]];
  const firstRow = Math.max(Math.ceil(-top / dilation[0]), 0);
  const firstColumn = Math.max(Math.ceil(-left / dilation[1]), 0);
  for (let i = firstRow; i < taps[0] && top + i * dilation[0] < height; i++) {
    for (let j = firstColumn; j < taps[1] && left + j * dilation[1] < width; j++) {
      visit(i * taps[1] + j, (top + i * dilation[0]) * width + left + j * dilation[1]);
    }
  }
}

/** Visits the pixels of a batch of images in order. `at` counts through the whole batch. */
export function forEachPixel(
  batch: number,
  [height, width]: Pair,
  visit: (image: number, place: Pair, at: number) => void,
): void {
  for (let at = 0; at < batch * height * width; at++) {
    const row = Math.floor(at / width);
    visit(Math.floor(row / height), [row % height, at % width], at);
  }
}
