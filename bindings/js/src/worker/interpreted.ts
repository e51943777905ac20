// The tier that needs nothing but JavaScript.
import { LinnetError } from "../errors.js";
import type { ModelFiles } from "../files/gather.js";
import { Blueprint } from "../interpreter/blueprint.js";
import { fromBytes, type RawTensor, toBytes } from "../raw-tensor.js";
import type { Kind } from "./messages.js";
import type { Opened } from "./tiers.js";

function isCheckpoint(config: Uint8Array): boolean {
  const text = new TextDecoder().decode(config);
  return !text.includes('"nodes"') && /"(model_type|architectures?)"/.test(text);
}

export function interpret(kind: Kind, { prefix, entry, contents }: ModelFiles): Opened {
  const file = (path: string) => {
    const bytes = contents.get(path);
    return bytes && { name: prefix + path, bytes };
  };
  const stem = /^(.*_)(weights\.safetensors|config\.json)$/.exec(entry)?.[1];
  const config = file(`${stem ?? entry}config.json`);
  if (kind !== "model" || !config || isCheckpoint(config.bytes)) {
    throw new LinnetError("not-implemented", "it runs only blueprints, through loadModel");
  }
  const weights = file(stem ? `${stem}weights.safetensors` : `${entry}model.safetensors`);
  const blueprint = new Blueprint(config, weights);
  const { inputs, outputs } = blueprint;
  const run = (given: (RawTensor & { name: string })[]): RawTensor[] => {
    const results = blueprint.run(
      Object.fromEntries(given.map((raw) => [raw.name, fromBytes(raw)])),
    );
    // Copies, since an output may be a constant, and is given away.
    return outputs.map(({ name }) =>
      toBytes({ ...results[name], data: results[name].data.slice() }),
    );
  };
  return {
    tier: { call: (fields) => Promise.resolve(run(fields.inputs as never)) },
    device: "JavaScript",
    threads: 1,
    facts: { inputs, outputs },
  };
}
