/** Convolutions and pools. WebNN has them only for images, so a signal is an image of one row. */
import type { MLOperand, MLWindowOptions } from "../api.js";
import type { Lowering, Lowerings, NodeView, Site } from "../site.js";
import { padded } from "./movement.js";

type Pair = readonly number[];

class Window {
  readonly layout: "nchw" | "nhwc";
  readonly strides: Pair;
  readonly dilations: Pair;
  readonly before: Pair;
  readonly after: Pair;
  private readonly rowAxis: number;

  constructor(private readonly site: Site) {
    this.layout = site.flag("channels_last") ? "nhwc" : "nchw";
    this.rowAxis = this.layout === "nhwc" ? 1 : 2;
    const pads = site.list("pads");
    this.strides = pairOf(site.list("strides"), 1);
    this.dilations = pairOf(site.list("dilations"), 1);
    this.before = pairOf(pads.slice(0, pads.length / 2), 0);
    this.after = pairOf(pads.slice(pads.length / 2), 0);
  }

  image(): MLOperand {
    return this.site.reshaped(this.site.input(), this.asImage(this.site.value(0).shape));
  }

  filter(): MLOperand {
    const [first, second, ...taps] = this.site.value(1).shape;
    return this.site.reshaped(this.site.input(1), [first, second, ...pairOf(taps, 1)]);
  }

  extents(shape: readonly number[]): Pair {
    return this.asImage(shape).slice(this.rowAxis, this.rowAxis + 2);
  }

  padded(image: MLOperand, before: Pair, after: Pair): MLOperand {
    const onAllAxes = (pair: Pair): number[] => [0, 0].toSpliced(this.rowAxis, 0, ...pair);
    return padded(this.site.builder, image, onAllAxes(before), onAllAxes(after));
  }

  /** WebNN's pads cannot be negative, so this takes those as 0. */
  options(before = this.before, after = this.after): MLWindowOptions {
    const padding = [before[0], after[0], before[1], after[1]].map((pad) => Math.max(pad, 0));
    return { padding, strides: this.strides, dilations: this.dilations };
  }

  private asImage(shape: readonly number[]): readonly number[] {
    return shape.length === 4 ? shape : shape.toSpliced(this.rowAxis, 0, 1);
  }
}

function pairOf(numbers: readonly number[], forRows: number): Pair {
  return numbers.length === 2 ? numbers : [forRows, numbers[0]];
}

function negativePart(pads: Pair): Pair {
  return pads.map((pad) => Math.min(pad, 0));
}

function obstacle(node: NodeView): string | undefined {
  return node.result.shape.length > 4 ? "it has no windows over three axes or more" : undefined;
}

/** The operands of an integer convolution are float32 too, with their zero points taken off. */
function convolve(site: Site): MLOperand {
  const window = new Window(site);
  const cut = window.padded(
    window.image(),
    negativePart(window.before),
    negativePart(window.after),
  );
  const sums = site.builder.conv2d(cut, window.filter(), {
    ...window.options(),
    groups: site.number("group", 1),
    inputLayout: window.layout,
    bias: site.has(2) ? site.input(2) : undefined,
  });
  return site.cast(site.reshaped(sums));
}

/** Negative pads lengthen the result by positions that hold only the bias. */
function convolveTransposed(site: Site): MLOperand {
  const { builder } = site;
  const window = new Window(site);
  const sums = builder.convTranspose2d(window.image(), window.filter(), {
    ...window.options(),
    groups: site.number("group", 1),
    inputLayout: window.layout,
  });
  const margin = (pads: Pair): Pair => negativePart(pads).map(Math.abs);
  const whole = window.padded(sums, margin(window.before), margin(window.after));
  if (!site.has(2)) return site.reshaped(whole);
  const bias = site.input(2);
  const byChannel = window.layout === "nchw" ? site.reshaped(bias, [bias.shape[0], 1, 1]) : bias;
  return site.reshaped(builder.add(whole, byChannel));
}

/** WebNN's pools skip their pads. Rounding the size up is the same as a longer pad at the end. */
function pool(name: "maxPool2d" | "averagePool2d"): Lowering {
  const lower = (site: Site): MLOperand => {
    const window = new Window(site);
    const taps = pairOf(site.list("kernel_shape"), 1);
    const countsPads = site.flag("count_include_pad");
    const inImage = (pads: Pair): Pair => (countsPads ? pads : negativePart(pads));
    const skipped = (pads: Pair): Pair => pads.map((pad) => (countsPads ? 0 : Math.max(pad, 0)));
    const image = window.padded(window.image(), inImage(window.before), inImage(window.after));
    const before = skipped(window.before);
    const after = skipped(window.after).map((pad, axis) => {
      const lastStart = (window.extents(site.result.shape)[axis] - 1) * window.strides[axis];
      const reach = lastStart + (taps[axis] - 1) * window.dilations[axis] + 1;
      return Math.max(pad, reach - before[axis] - window.extents(image.shape)[axis]);
    });
    const options = { windowDimensions: taps, layout: window.layout };
    return site.reshaped(
      site.builder[name](image, { ...window.options(before, after), ...options }),
    );
  };
  return { needs: [name], obstacle, lower };
}

export const WINDOWS: Lowerings = {
  Conv: { needs: ["conv2d"], obstacle, lower: convolve },
  ConvInteger: { needs: ["conv2d"], obstacle, lower: convolve },
  ConvTranspose: { needs: ["convTranspose2d"], obstacle, lower: convolveTransposed },
  MaxPool: pool("maxPool2d"),
  AveragePool: pool("averagePool2d"),
};
