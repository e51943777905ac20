/** Matrix products and attention. */
import { elementCount } from "../../tensor.js";
import type { MLOperand } from "../api.js";
import type { Lowerings, Site } from "../site.js";

/** The factors of an integer product are float32 too, with their zero points taken off. */
function matMul(site: Site): MLOperand {
  const [a, b] = [site.input(0), site.input(1)];
  const rows = a.shape.length === 1 ? site.reshaped(a, [1, a.shape[0]]) : a;
  const columns = b.shape.length === 1 ? site.reshaped(b, [b.shape[0], 1]) : b;
  return site.cast(site.reshaped(site.builder.matmul(rows, columns)));
}

function linear(site: Site): MLOperand {
  const { builder } = site;
  const { shape } = site.value(0);
  const rows = site.reshaped(site.input(), [elementCount(shape.slice(0, -1)), shape.at(-1)!]);
  const options = { bTranspose: !site.flag("depth_first") };
  const products = [1, 2, 3]
    .filter((input) => site.has(input))
    .map((input) => builder.gemm(rows, site.cast(site.input(input)), options));
  return site.reshaped(products.length === 1 ? products[0] : builder.concat(products, 1));
}

/** Query i sees the keys from i + low up to, but not including, i + high. */
function windowMask(site: Site, queries: number, keys: number): MLOperand {
  const [low, high] = site.list("window");
  const mask = Float32Array.from({ length: queries * keys }, (_, at) => {
    const ahead = (at % keys) - Math.floor(at / keys);
    return ahead >= low && ahead < high ? 0 : -Infinity;
  });
  return site.floats(mask, [queries, keys]);
}

function attention(site: Site): MLOperand {
  const { builder } = site;
  const [batch, heads, queries, depth] = site.value(0).shape;
  const [, keyHeads, keys, width] = site.value(2).shape;
  // Heads that share keys count as more queries, so the keys are not repeated.
  const grouped = [batch, keyHeads, (heads / keyHeads) * queries];
  const byHead = [batch, heads, queries];

  const scaled = builder.mul(site.input(0), site.scalar(site.number("scale", 1)));
  const columns = builder.transpose(site.input(1), { permutation: [0, 1, 3, 2] });
  const products = builder.matmul(site.reshaped(scaled, [...grouped, depth]), columns);
  let scores = site.reshaped(products, [...byHead, keys]);
  if (site.has(3)) scores = builder.add(scores, site.input(3));
  if (site.list("window").length > 0) scores = builder.add(scores, windowMask(site, queries, keys));

  let weights = builder.softmax(scores, 3);
  if (site.flag("zero_masked_rows")) {
    const peaks = builder.reduceMax(scores, { axes: [3], keepDimensions: true });
    weights = builder.where(builder.equal(peaks, site.scalar(-Infinity)), site.scalar(0), weights);
  }
  const heard = builder.matmul(site.reshaped(weights, [...grouped, keys]), site.input(2));
  return builder.transpose(site.reshaped(heard, [...byHead, width]), { permutation: [0, 2, 1, 3] });
}

export const PRODUCTS: Lowerings = {
  MatMul: { needs: ["matmul"], lower: matMul },
  MatMulInteger: { needs: ["matmul"], lower: matMul },
  "linnet.Linear": { needs: ["gemm"], lower: linear },
  ScaledDotProductAttention: { needs: ["matmul", "softmax"], lower: attention },
};
