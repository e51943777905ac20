import { ALL_TYPES, FLOATS, count } from "./elements.mjs";
import * as rules from "./rules.mjs";

const { axesOf, axisOf, dictionary, distinctAxes, forEachGroup, must } = rules;
const WIDE = [...FLOATS, "int32", "uint32", "int64", "uint64"];
const NOT_SCALAR = [1, rules.MAX_RANK];

const sum = (values, of = (x) => x) => values.reduce((total, x) => total + of(x), 0);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b));
const least = (values) => values.reduce((a, b) => Math.min(a, b));

function reduced(input, axes, keepDimensions, formula) {
  const shape = input.shape.flatMap((size, axis) => {
    if (!axes.includes(axis)) return [size];
    return keepDimensions ? [1] : [];
  });
  const compute = (elementsOf) => {
    const result = new Float64Array(count(shape));
    forEachGroup(elementsOf(input), input.shape, axes, (values, _, at) => {
      result[at] = formula(values);
    });
    return result;
  };
  return { shape, compute };
}

/** `formula(values, elementsOf)` gives as many numbers as it takes. */
function groupwise(input, axes, formula) {
  const compute = (elementsOf) => {
    const result = new Float64Array(count(input.shape));
    forEachGroup(elementsOf(input), input.shape, axes, (values, places) => {
      formula(values, elementsOf).forEach((value, at) => (result[places[at]] = value));
    });
    return result;
  };
  return { shape: input.shape, compute };
}

function reduction(types, formula) {
  return {
    operands: { input: { types } },
    add(use, input, given) {
      use("input", input);
      const options = dictionary(given, { axes: axesOf(input.shape), keepDimensions: false });
      const axes = distinctAxes(options.axes, input.shape);
      return reduced(input, axes, options.keepDimensions, formula);
    },
  };
}

function location(extreme) {
  return {
    operands: { input: { ranks: NOT_SCALAR }, output: { types: ["int32", "int64"] } },
    add(use, input, axis, given) {
      use("input", input);
      const options = dictionary(given, { keepDimensions: false, outputDataType: "int32" });
      const find = (values) => values.indexOf(extreme(values));
      const result = reduced(input, [axisOf(axis, input.shape)], options.keepDimensions, find);
      return { ...result, dataType: options.outputDataType };
    },
  };
}

function softmax(use, input, axis, options) {
  use("input", input);
  dictionary(options);
  return groupwise(input, [axisOf(axis, input.shape)], (values) => {
    const peak = greatest(values);
    const powers = values.map((x) => Math.exp(x - peak));
    const total = sum(powers);
    return powers.map((x) => x / total);
  });
}

function cumulativeSum(use, input, axis, given) {
  use("input", input);
  const { exclusive, reversed } = dictionary(given, { exclusive: false, reversed: false });
  const inOrder = (values) => (reversed ? values.toReversed() : values);
  return groupwise(input, [axisOf(axis, input.shape)], (values) => {
    let total = 0;
    const totals = inOrder(values).map((x) => {
      const before = total;
      total += x;
      return exclusive ? before : total;
    });
    return inOrder(totals);
  });
}

function layerNormalization(use, input, given) {
  use("input", input);
  const defaults = { axes: axesOf(input.shape).slice(1), epsilon: 1e-5 };
  const options = dictionary(given, { ...defaults, scale: undefined, bias: undefined });
  const { scale, bias, epsilon } = options;
  rules.finite(epsilon, "epsilon");
  const axes = distinctAxes(options.axes, input.shape);
  const sizes = axes.map((axis) => input.shape[axis]);
  for (const [role, operand] of Object.entries({ scale, bias })) {
    if (!operand) continue;
    use(role, operand);
    must(rules.same(operand.shape, sizes), `the ${role} does not have the sizes of the axes`);
  }
  rules.sameType(input, scale, bias);
  return groupwise(input, axes, (values, elementsOf) => {
    const mean = sum(values) / values.length;
    const deviation = Math.sqrt(sum(values, (x) => (x - mean) ** 2) / values.length + epsilon);
    const [gains, shifts] = [scale && elementsOf(scale), bias && elementsOf(bias)];
    return values.map(
      (x, at) => ((x - mean) / deviation) * (gains?.[at] ?? 1) + (shifts?.[at] ?? 0),
    );
  });
}

export const REDUCTIONS = {
  reduceL1: reduction(WIDE, (values) => sum(values, Math.abs)),
  reduceL2: reduction(FLOATS, (values) => Math.sqrt(sum(values, (x) => x * x))),
  reduceLogSum: reduction(FLOATS, (values) => Math.log(sum(values))),
  reduceLogSumExp: reduction(FLOATS, (values) => Math.log(sum(values, Math.exp))),
  reduceMax: reduction(ALL_TYPES, greatest),
  reduceMin: reduction(ALL_TYPES, least),
  reduceMean: reduction(FLOATS, (values) => sum(values) / values.length),
  reduceProduct: reduction(WIDE, (values) => values.reduce((a, b) => a * b)),
  reduceSum: reduction(WIDE, sum),
  reduceSumSquare: reduction(WIDE, (values) => sum(values, (x) => x * x)),
  argMax: location(greatest),
  argMin: location(least),
  softmax: { operands: { input: { types: FLOATS, ranks: NOT_SCALAR } }, add: softmax },
  cumulativeSum: { operands: { input: { types: WIDE, ranks: NOT_SCALAR } }, add: cumulativeSum },
  layerNormalization: {
    operands: { input: { types: FLOATS }, scale: { types: FLOATS }, bias: { types: FLOATS } },
    add: layerNormalization,
  },
};
