/** Tells the layouts of a Conv2D's image and weights from their shapes. */
import { fail } from "../faults.js";
import type { Operation } from "../operation.js";
import { show, stridesOf, type Shape } from "../shape.js";
import { Layout, fitOf, readWindow, type Window } from "../window.js";

/** Stored weights, seen as [O, kh, kw, C / G]. */
export interface Filter {
  readonly shape: Shape;
  readonly strides: readonly number[];
}

/** For each stored layout, where the axes of a Filter are. */
const WEIGHT_LAYOUTS = new Map([
  ["OHWI", [0, 1, 2, 3]],
  ["HWIO", [3, 0, 1, 2]],
  ["OIHW", [0, 2, 3, 1]],
  ["1HWO", [3, 1, 2, 0]],
  ["1HWM", [3, 1, 2, 0]],
  ["HWCM", [3, 0, 1, 2]],
]);

const isDepthwise = (name: string): boolean => name.startsWith("1") || name === "HWCM";

/** Undefined if the weights do not suit the channels in this layout. */
function filterIn(
  name: string,
  stored: Shape,
  [inputs, outputs]: readonly number[],
  groups: number,
): Filter | undefined {
  if (name === "HWCM") {
    if (stored[2] !== inputs) return undefined;
    stored = [stored[0], stored[1], 1, stored[2] * stored[3]];
  }
  const permuted = (list: Shape): Shape => WEIGHT_LAYOUTS.get(name)!.map((axis) => list[axis]);
  const shape = permuted(stored);
  const fits = shape[0] === outputs && outputs % groups === 0 && shape[3] * groups === inputs;
  if (!fits || (isDepthwise(name) && shape[3] !== 1)) return undefined;
  return { shape, strides: permuted(stridesOf(stored)) };
}

function giveTheSame(a: Filter, b: Filter): boolean {
  return a.shape.every(
    (size, axis) => size === b.shape[axis] && (size === 1 || a.strides[axis] === b.strides[axis]),
  );
}

export function chooseFilter(operation: Operation): [Filter, Layout, Window] {
  const window = readWindow(operation);
  const input = operation.ofRank(4).shape;
  const stored = operation.ofRank(4, "weight").shape;
  const output = operation.declared;
  const field = operation.param("weight_layout");
  const stated = field.present ? field.text() : "";
  if (field.present && !WEIGHT_LAYOUTS.has(stated)) {
    field.reject("OHWI, HWIO, OIHW, 1HWO, 1HWM or HWCM");
  }

  const fit = ({ shape }: Filter, layout: Layout): number =>
    fitOf(window, layout.extents(input), [shape[1], shape[2]], layout.extents(output));
  const filtersFor = (layout: Layout): Filter[] => {
    const channels = [input[layout.channels], output[layout.channels]];
    const count = operation.count("groups", 1);
    // A depthwise layout says by itself how many groups there are.
    const groups = isDepthwise(stated) && count === 1 ? channels[0] : count;
    return (stated ? [stated] : [...WEIGHT_LAYOUTS.keys()])
      .flatMap((name) => filterIn(name, stored, channels, groups) ?? [])
      .filter((filter) => fit(filter, layout) > 0);
  };

  if (output.length !== 4 || [Layout.NHWC, Layout.NCHW].flatMap(filtersFor).length === 0) {
    fail(
      `its ${stated && `${stated} `}weights, ${show(stored)}, cannot make outputs_shape, ` +
        `${show(output)}, from ${show(input)} with these groups, strides and pads`,
    );
  }
  const layout = Layout.best(operation, (candidate) =>
    Math.max(0, ...filtersFor(candidate).map((filter) => fit(filter, candidate))),
  );
  const filters = filtersFor(layout);
  if (!filters.every((other) => giveTheSame(filters[0], other))) {
    fail(
      `its weights, ${show(stored)}, fit several layouts that give different results; ` +
        "state weight_layout",
    );
  }
  return [filters[0], layout, window];
}
