/** Formulas that several operators share. Sums are in float64. */

export function clamp(x: number, low: number, high: number): number {
  return Math.min(Math.max(x, low), high);
}

export function sigmoid(x: number): number {
  return 1 / (1 + Math.exp(-x));
}

export function sum(line: Float32Array): number {
  return line.reduce((total, x) => total + x, 0);
}

export function mean(line: Float32Array): number {
  return sum(line) / line.length;
}

export function peak(line: Float32Array): number {
  return line.reduce((most, x) => Math.max(most, x));
}

export function dot(
  a: Float32Array,
  aFirst: number,
  b: Float32Array,
  bFirst: number,
  length: number,
): number {
  let total = 0;
  for (let i = 0; i < length; i++) total += a[aFirst + i] * b[bFirst + i];
  return total;
}

/** `to` may be `from`. */
export function softmax(to: Float32Array, from: Float32Array): void {
  const most = peak(from);
  for (let i = 0; i < from.length; i++) to[i] = Math.exp(from[i] - most);
  const total = sum(to);
  for (let i = 0; i < to.length; i++) to[i] /= total;
}
