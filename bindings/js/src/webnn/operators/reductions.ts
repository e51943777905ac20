/** Reductions, and the normalisations that are made of them. */
import { elementCount } from "../../tensor.js";
import type { MLOperand, MLReductionName } from "../api.js";
import { axesFrom, sameShape, type Lowering, type Lowerings, type Site } from "../site.js";

function reduction(name: MLReductionName): Lowering {
  return {
    needs: [name],
    lower: (site) =>
      site.builder[name](site.input(), { axes: site.list("axes"), keepDimensions: true }),
  };
}

function locate(name: "argMax" | "argMin"): Lowering {
  return {
    needs: [name],
    obstacle: (node) => (node.flag("select_last_index") ? "it lacks select_last_index" : undefined),
    lower: (site) =>
      site.cast(site.builder[name](site.input(), site.number("axis"), { keepDimensions: true })),
  };
}

function logSoftmax(site: Site): MLOperand {
  const { builder } = site;
  const along = { axes: [site.number("axis")], keepDimensions: true };
  const shifted = builder.sub(site.input(), builder.reduceMax(site.input(), along));
  return builder.sub(shifted, builder.reduceLogSumExp(shifted, along));
}

function layerNormalization(site: Site): MLOperand {
  const { builder } = site;
  const x = site.input();
  const first = site.number("axis");
  const options = { axes: axesFrom(first, x.shape.length), epsilon: site.number("epsilon") };
  const scale = site.input(1);
  const bias = site.has(2) ? site.input(2) : undefined;
  // WebNN's own scale and bias do not broadcast.
  const row = x.shape.slice(first);
  if (sameShape(scale.shape, row) && (!bias || sameShape(bias.shape, row))) {
    return builder.layerNormalization(x, { ...options, scale, bias });
  }
  const scaled = builder.mul(builder.layerNormalization(x, options), scale);
  return bias ? builder.add(scaled, bias) : scaled;
}

function rmsNormalization(site: Site): MLOperand {
  const { builder } = site;
  const x = site.input();
  const axes = axesFrom(site.number("axis"), x.shape.length);
  const meanSquare = builder.reduceMean(builder.mul(x, x), { axes, keepDimensions: true });
  const root = builder.sqrt(builder.add(meanSquare, site.scalar(site.number("epsilon"))));
  return builder.mul(builder.div(x, root), site.input(1));
}

function groupNormalization(site: Site): MLOperand {
  const { builder } = site;
  const { shape } = site.result;
  const axis = site.number("axis");
  const groups = site.number("num_groups", shape[axis]);
  const before = elementCount(shape.slice(1, axis));
  const members = elementCount(shape.slice(axis)) / groups;
  const grouped = site.reshaped(site.input(), [shape[0], before, groups, members]);
  const options = { axes: [1, 3], epsilon: site.number("epsilon") };
  const standard = site.reshaped(builder.layerNormalization(grouped, options));
  const byChannel = shape.map((size, other) => (other === axis ? size : 1));
  const scaled = builder.mul(standard, site.reshaped(site.input(1), byChannel));
  return builder.add(scaled, site.reshaped(site.input(2), byChannel));
}

export const REDUCTIONS: Lowerings = {
  ReduceL1: reduction("reduceL1"),
  ReduceL2: reduction("reduceL2"),
  ReduceLogSum: reduction("reduceLogSum"),
  ReduceLogSumExp: reduction("reduceLogSumExp"),
  ReduceMax: reduction("reduceMax"),
  ReduceMean: reduction("reduceMean"),
  ReduceMin: reduction("reduceMin"),
  ReduceProd: reduction("reduceProduct"),
  ReduceSum: reduction("reduceSum"),
  ReduceSumSquare: reduction("reduceSumSquare"),
  ArgMax: locate("argMax"),
  ArgMin: locate("argMin"),
  CumSum: {
    needs: ["cumulativeSum"],
    lower: (site) =>
      site.builder.cumulativeSum(site.input(), site.list("axis")[0], {
        exclusive: site.flag("exclusive"),
        reversed: site.flag("reverse"),
      }),
  },
  Softmax: {
    needs: ["softmax"],
    lower: (site) => site.builder.softmax(site.input(), site.number("axis")),
  },
  LogSoftmax: { needs: ["reduceMax", "reduceLogSumExp"], lower: logSoftmax },
  LayerNormalization: { needs: ["layerNormalization"], lower: layerNormalization },
  RMSNormalization: { needs: ["reduceMean", "sqrt"], lower: rmsNormalization },
  GroupNormalization: {
    needs: ["layerNormalization"],
    obstacle: (node) => (node.flag("batch_axis") ? "its batch is not its first axis" : undefined),
    lower: groupNormalization,
  },
};
