import { dot, softmax } from "../arithmetic.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operators } from "../operation.js";
import { sameShape, show } from "../shape.js";
import { denseWeights, multiply } from "./dense.js";

const DEFAULT_HEADS = 8;

/** As [batch, time, width]. */
function sequenceAt(operation: Operation, port: string): Expr {
  const x = operation.real(port);
  return x.shape.length === 2 ? x.reshape([1, ...x.shape]) : operation.ofRank(3, port);
}

function headsIn(operation: Operation, width: number): number {
  const stated = operation.param(operation.param("heads").present ? "heads" : "num_heads");
  const heads = stated.integer(1, width, DEFAULT_HEADS);
  if (width % heads !== 0) fail(`its width, ${width}, does not divide into ${heads} heads`);
  return heads;
}

interface Settings {
  readonly isCausal?: boolean;
  readonly readsScale?: boolean;
}

function attend(operation: Operation, [q, k, v]: Expr[], { isCausal, readsScale }: Settings): Expr {
  const [batch, queries, width] = q.shape;
  const [, keys, valueWidth] = v.shape;
  const heads = headsIn(operation, width);
  if (!sameShape(k.shape, [batch, keys, width]) || v.shape[0] !== batch || valueWidth % heads) {
    const shapes = [q, k, v].map(({ shape }) => show(shape)).join(", ");
    fail(`its queries, keys and values, ${shapes}, do not fit each other in ${heads} heads`);
  }
  const [depth, valueDepth] = [width / heads, valueWidth / heads];
  const scale = readsScale ? operation.number("scale", depth ** -0.5) : depth ** -0.5;

  return Expr.of([batch, queries, valueWidth], [q, k, v], (result, query, key, value) => {
    const room = new Float32Array(keys);
    const sums = new Float64Array(valueDepth);
    for (let at = 0; at < batch * queries * heads; at++) {
      const row = Math.floor(at / heads);
      // Keys and values are counted in heads, of which each row has `heads`.
      const first = Math.floor(row / queries) * keys * heads + (at % heads);
      const weights = room.subarray(0, isCausal ? (row % queries) + 1 : keys);
      for (let j = 0; j < weights.length; j++) {
        weights[j] = scale * dot(query, at * depth, key, (first + j * heads) * depth, depth);
      }
      softmax(weights, weights);
      sums.fill(0);
      for (let j = 0; j < weights.length; j++) {
        const from = (first + j * heads) * valueDepth;
        for (let i = 0; i < valueDepth; i++) sums[i] += weights[j] * value[from + i];
      }
      result.set(sums, at * valueDepth);
    }
  });
}

function selfAttention(operation: Operation): Expr {
  const packed = sequenceAt(operation, operation.either("qkv", "input"));
  const width = packed.shape[2] / 3;
  if (width % 1 !== 0) fail(`its rows of ${packed.shape[2]} do not divide into Q, K and V`);
  const thirds = [0, 1, 2].map((third) => packed.slice(2, third * width, width));
  return attend(operation, thirds, { isCausal: true, readsScale: true });
}

function crossSdpa(operation: Operation): Expr {
  const sequences = ["q", "k", "v"].map((port) => sequenceAt(operation, port));
  return attend(operation, sequences, { readsScale: true });
}

/** By one of CrossAttention's three blocks of weights. */
function project(operation: Operation, port: string, block: number): Expr {
  const x = sequenceAt(operation, port);
  const width = x.shape[2];
  const [stored, wanted] = [operation.info("weight").shape, [3 * width, width]];
  if (!sameShape(stored, wanted)) {
    fail(`its weights are ${show(stored)}, but its port '${port}' calls for ${show(wanted)}`);
  }
  const own = (all: Expr): Expr => (all.shape[0] === 1 ? all : all.slice(0, block * width, width));
  let sums = multiply(x, own(denseWeights(operation)));
  if (operation.has("scale")) sums = sums.times(own(operation.oneOrVector("scale", 3 * width)));
  return operation.has("bias") ? sums.plus(own(operation.vector("bias", 3 * width))) : sums;
}

function crossAttention(operation: Operation): Expr {
  const projected = ["q", "kv", "kv"].map((port, block) => project(operation, port, block));
  return attend(operation, projected, {});
}

export const ATTENTION: Operators = {
  SDPA: selfAttention,
  CrossSDPA: crossSdpa,
  CrossAttention: crossAttention,
};
