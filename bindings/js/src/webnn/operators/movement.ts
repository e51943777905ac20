import type { MLGraphBuilder, MLOperand } from "../api.js";
import { isEmpty } from "../description.js";
import { axesFrom, sameShape, type Lowerings, type NodeView, type Site } from "../site.js";

type PadOptions = Parameters<MLGraphBuilder["pad"]>[3];

const PAD_MODES = new Map<string, NonNullable<PadOptions>["mode"]>([
  ["constant", "constant"],
  ["edge", "edge"],
  ["reflect", "reflection"],
]);

/** As ONNX pads, where a negative number cuts. */
export function padded(
  builder: MLGraphBuilder,
  x: MLOperand,
  before: readonly number[],
  after: readonly number[],
  options: PadOptions = {},
): MLOperand {
  const added = (margin: number): number => Math.max(margin, 0);
  const cut = (margin: number): number => Math.max(-margin, 0);
  const all = [...before, ...after];
  if (all.some(cut)) {
    const kept = x.shape.map((size, axis) => size - cut(before[axis]) - cut(after[axis]));
    x = builder.slice(x, before.map(cut), kept);
  }
  return all.some(added) ? builder.pad(x, before.map(added), after.map(added), options) : x;
}

function padObstacle(node: NodeView): string | undefined {
  const mode = node.text("mode", "constant");
  if (!PAD_MODES.has(mode)) return `it lacks the mode ${mode}`;
  if (!node.has(1)) return undefined;
  if (!node.isConstant(1)) return "its value depends on data";
  return node.result.dtype.endsWith("float16") ? "its value is a 16-bit float" : undefined;
}

function pad(site: Site): MLOperand {
  const pads = site.list("pads");
  const rank = pads.length / 2;
  return padded(site.builder, site.input(), pads.slice(0, rank), pads.slice(rank), {
    mode: PAD_MODES.get(site.text("mode", "constant")),
    value: site.has(1) ? site.numbers(1)![0] : 0,
  });
}

function stridedSlice(site: Site): MLOperand {
  const { shape } = site.result;
  const steps = site.list("steps").map((step, axis) => (shape[axis] === 1 ? 1 : step));
  const strides = steps.map(Math.abs);
  const spans = shape.map((size, axis) => (size - 1) * strides[axis] + 1);
  const starts = site
    .list("starts")
    .map((start, axis) => (steps[axis] < 0 ? start - spans[axis] + 1 : start));
  const part = site.builder.slice(site.input(), starts, spans, { strides });
  const axes = axesFrom(0, shape.length).filter((axis) => steps[axis] < 0);
  return axes.length > 0 ? site.builder.reverse(part, { axes }) : part;
}

function concat(site: Site): MLOperand {
  const parts = axesFrom(0, site.node.inputs.length)
    .filter((input) => !isEmpty(site.value(input)))
    .map((input) => site.input(input));
  return parts.length === 1 ? parts[0] : site.builder.concat(parts, site.number("axis"));
}

function triangle(site: Site): MLOperand {
  const [rows, columns] = site.result.shape.slice(-2);
  const diagonal = Math.min(Math.max(site.has(1) ? site.numbers(1)![0] : 0, -rows), columns);
  return site.builder.triangular(site.input(), { upper: site.number("upper", 1) !== 0, diagonal });
}

function gather(site: Site): MLOperand {
  const axis = site.number("axis");
  const data = site.input();
  return site.builder.gather(data, site.indices(1, [data.shape[axis]], true), { axis });
}

function gatherElements(site: Site): MLOperand {
  const axis = site.number("axis");
  let data = site.input();
  const indices = site.indices(1, [data.shape[axis]], true);
  // ONNX lets the indices be smaller on the other axes.
  const used = indices.shape.with(axis, data.shape[axis]);
  if (!sameShape(used, data.shape)) {
    const origin = used.map(() => 0);
    data = site.builder.slice(data, origin, used);
  }
  return site.builder.gatherElements(data, indices, { axis });
}

function gatherNd(site: Site): MLOperand {
  const data = site.input();
  const ends = data.shape.slice(0, site.value(1).shape.at(-1));
  return site.builder.gatherND(data, site.indices(1, ends, true));
}

export const MOVEMENT: Lowerings = {
  Reshape: { needs: ["reshape"], lower: (site) => site.reshaped(site.input()) },
  Transpose: {
    needs: ["transpose"],
    lower: (site) => site.builder.transpose(site.input(), { permutation: site.list("perm") }),
  },
  Expand: {
    needs: ["expand"],
    lower: (site) => site.builder.expand(site.input(), site.result.shape),
  },
  StridedSlice: { needs: ["slice"], lower: stridedSlice },
  Concat: { needs: ["concat"], lower: concat },
  Pad: { needs: ["pad"], obstacle: padObstacle, lower: pad },
  Trilu: {
    needs: ["triangular"],
    obstacle: (node) => (node.has(1) && !node.isConstant(1) ? "its k depends on data" : undefined),
    lower: triangle,
  },
  Gather: { needs: ["gather"], lower: gather },
  GatherElements: { needs: ["gatherElements"], lower: gatherElements },
  GatherND: {
    needs: ["gatherND"],
    obstacle: (node) => (node.flag("batch_dims") ? "it lacks batch_dims" : undefined),
    lower: gatherNd,
  },
  CheckRange: { needs: ["cast"], lower: (site) => site.indices(0, site.list("end"), false) },
};
