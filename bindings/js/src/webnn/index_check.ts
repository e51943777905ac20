import { LinnetError } from "../errors.js";
import { elementCount } from "../tensor.js";
import type { MLGraphBuilder, MLOperand } from "./api.js";

/** What a node requires of its indices, which come in tuples with an entry for each of `ends`. */
export interface IndexBounds {
  readonly label: string;
  readonly ends: readonly number[];
  readonly mayCountFromEnd: boolean;
}

/**
 * WebNN clamps an index that is out of range, and so would give a wrong answer. The graph therefore
 * has a further output for such a node: the least tuple and the greatest, entry by entry.
 */
export function extremesOf(
  builder: MLGraphBuilder,
  indices: MLOperand,
  { ends }: IndexBounds,
): MLOperand {
  const count = elementCount(indices.shape) / ends.length;
  const tuples = builder.reshape(builder.cast(indices, "float32"), [count, ends.length]);
  const overTuples = { axes: [0] };
  const least = builder.reduceMin(tuples, overTuples);
  return builder.concat([least, builder.reduceMax(tuples, overTuples)], 0);
}

export function checkIndices(indices: ArrayLike<number>, bounds: IndexBounds): void {
  for (let at = 0; at < indices.length; at++) {
    const end = bounds.ends[at % bounds.ends.length];
    const first = bounds.mayCountFromEnd ? -end : 0;
    if (indices[at] >= first && indices[at] < end) continue;
    throw new LinnetError(
      "invalid-argument",
      `${bounds.label}: an index must be from ${first} to ${end - 1}, not ${indices[at]}`,
    );
  }
}
