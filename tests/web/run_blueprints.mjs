// node run_blueprints.mjs JOBS.json: runs blueprints in the interpreter, and prints their ports and
// outputs, or an error. A job has a `folder` and `inputs`, or null for those to load it only.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { LinnetError } from "../../bindings/js/dist/errors.js";
import { Blueprint } from "../../bindings/js/dist/interpreter/blueprint.js";
import { ARRAYS } from "../../bindings/js/dist/tensor.js";

const fileAt = (name) => (existsSync(name) ? { name, bytes: readFileSync(name) } : undefined);
const toText = (data) => Buffer.from(data.buffer).toString("base64");

function toTensor({ dtype, shape, data }) {
  return {
    dtype,
    shape,
    data: new ARRAYS[dtype](new Uint8Array(Buffer.from(data, "base64")).buffer),
  };
}

function runJob({ folder, inputs, runs }) {
  const files = ["config.json", "model.safetensors"].map((name) => fileAt(join(folder, name)));
  const model = new Blueprint(...files);
  const ports = { inputs: model.inputs, outputs: model.outputs };
  if (!inputs) return ports;
  const given = Object.fromEntries(inputs.map((input) => [input.name, toTensor(input)]));
  // What a caller does to the outputs must not reach a later run.
  for (let run = 1; run < runs; run++) {
    for (const { data } of Object.values(model.run(given))) data.fill(NaN);
  }
  const outputs = model.run(given);
  const results = model.outputs.map(({ name }) => ({
    ...outputs[name],
    data: toText(outputs[name].data),
  }));
  return { ...ports, results };
}

const reports = JSON.parse(readFileSync(process.argv[2])).map((job) => {
  try {
    return runJob(job);
  } catch (error) {
    if (!(error instanceof LinnetError)) throw error;
    return { code: error.code, error: error.message };
  }
});
console.log(JSON.stringify(reports));
