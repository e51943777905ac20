/** WebNN resamples in one way of ONNX's many. The others gather rows, an axis at a time. */
import type { MLOperand } from "../api.js";
import type { Lowerings, NodeView, Site } from "../site.js";

interface Axis {
  readonly index: number;
  readonly from: number;
  readonly to: number;
  readonly scale: number;
}

const single = Math.fround;

/** Where an output position lies in the input. Float32's rounding decides what is nearest. */
const MAPPINGS: Readonly<Partial<Record<string, (x: number, axis: Axis) => number>>> = {
  half_pixel: (x, { scale }) => single(single((x + 0.5) / scale) - 0.5),
  pytorch_half_pixel: (x, { scale, to }) => (to > 1 ? single(single((x + 0.5) / scale) - 0.5) : 0),
  align_corners: (x, { from, to }) => (to > 1 ? single(single(x * (from - 1)) / (to - 1)) : 0),
  asymmetric: (x, { scale }) => single(x / scale),
  tf_half_pixel_for_nn: (x, { scale }) => single((x + 0.5) / scale),
};

const ROUNDINGS: Readonly<Record<string, (x: number) => number>> = {
  round_prefer_floor: (x) => Math.ceil(x - 0.5),
  round_prefer_ceil: (x) => Math.floor(x + 0.5),
  floor: Math.floor,
  ceil: Math.ceil,
};

const mappingOf = (node: NodeView): string =>
  node.text("coordinate_transformation_mode", "half_pixel");
const isNearest = (node: NodeView): boolean => node.text("mode", "nearest") === "nearest";

function obstacle(node: NodeView): string | undefined {
  if (node.text("mode", "nearest") === "cubic") return "it lacks the mode cubic";
  if (node.flag("antialias")) return "it lacks antialiasing";
  if (!MAPPINGS[mappingOf(node)]) return `it lacks the mapping ${mappingOf(node)}`;
  if (!isNearest(node) && node.result.dtype !== "float32") return "it interpolates only float32";
  const hasKnownScales = !node.has(1) || (node.isConstant(1) && node.value(1).dtype === "float32");
  return hasKnownScales ? undefined : "its scales are not float32 constants";
}

function changedAxes(site: Site): Axis[] {
  const scales = site.has(1) ? site.numbers(1) : undefined;
  return site.list("entries").flatMap((entry, index) => {
    const [from, to] = [site.value(0).shape[index], site.result.shape[index]];
    const scale = single(scales?.[entry] ?? to / from);
    return entry < 0 || (from === to && scale === 1) ? [] : [{ index, from, to, scale }];
  });
}

/** For each output position, within the input; whole numbers if the mode is nearest. */
function sourcesAlong(site: Site, axis: Axis): number[] {
  const roundsUp = site.flag("round_up_to_shrink") && axis.scale < 1;
  const round = ROUNDINGS[roundsUp ? "ceil" : site.text("nearest_mode", "round_prefer_floor")];
  const map = MAPPINGS[mappingOf(site)]!;
  return Array.from({ length: axis.to }, (_, position) => {
    const x = map(position, axis);
    return Math.min(Math.max(isNearest(site) ? round(x) : x, 0), axis.from - 1);
  });
}

/** For nearest, only by whole factors: there no position is a tie, which browsers break unalike. */
function isAsWebnnResamples(site: Site, axis: Axis): boolean {
  const factor = axis.to / axis.from;
  const sources = sourcesAlong(site, axis);
  if (isNearest(site)) {
    return Number.isInteger(factor) && sources.every((x, at) => x === Math.floor(at / factor));
  }
  return mappingOf(site).endsWith("half_pixel") && axis.to > 1 && axis.scale === single(factor);
}

function resizeAlong(site: Site, x: MLOperand, axis: Axis): MLOperand {
  const { builder } = site;
  const sources = sourcesAlong(site, axis);
  const take = (round: (source: number) => number): MLOperand => {
    const indices = Int32Array.from(sources, round);
    const descriptor = { dataType: "int32", shape: [axis.to] } as const;
    return builder.gather(x, builder.constant(descriptor, indices), { axis: axis.index });
  };
  const lower = take(Math.floor);
  if (isNearest(site)) return lower;
  const fractions = site.floats(
    sources.map((source) => source % 1),
    x.shape.map((_, index) => (index === axis.index ? axis.to : 1)),
  );
  return builder.add(lower, builder.mul(builder.sub(take(Math.ceil), lower), fractions));
}

function resize(site: Site): MLOperand {
  const { shape, dtype } = site.result;
  const changed = changedAxes(site);
  const axes = [
    [2, 3],
    [1, 2],
  ].find((pair) => changed.every(({ index }) => pair.includes(index)));
  const isImage = shape.length === 4 && dtype === "float32";
  if (axes && isImage && changed.every((axis) => isAsWebnnResamples(site, axis))) {
    const mode = isNearest(site) ? "nearest-neighbor" : "linear";
    return site.builder.resample2d(site.input(), {
      mode,
      axes,
      sizes: axes.map((at) => shape[at]),
    });
  }
  // Axes that shrink go first, so that nothing between is larger than the input and the output.
  changed.sort((a, b) => a.to / a.from - b.to / b.from);
  return changed.reduce((x, axis) => resizeAlong(site, x, axis), site.input());
}

export const RESIZING: Lowerings = { Resize: { needs: ["gather"], obstacle, lower: resize } };
