// Picks and reads the files that a model needs, as the command line would choose them.
import { LinnetError } from "../errors.js";
import type { Kind } from "../worker/messages.js";
import { Absent, Unanswered } from "./download.js";
import { type Folder, isPlainPath } from "./folders.js";

export interface ModelFiles {
  /** For messages: what comes before a file's path. */
  readonly prefix: string;
  /** The file to open, or a folder: "" or with a final slash. */
  readonly entry: string;
  readonly contents: ReadonlyMap<string, Uint8Array>;
}

const USUAL_ONNX = [
  "model.onnx",
  "decoder_model_merged.onnx",
  "decoder_with_past_model.onnx",
  "decoder_model.onnx",
].flatMap((name) => [name, `onnx/${name}`]);
const VISION = [
  "config.json",
  "preprocessor_config.json",
  "labels.txt",
  "classes.txt",
  "labels.json",
];
const SETTINGS: Record<Kind, readonly string[]> = {
  model: [],
  voice: [],
  language: [
    "config.json",
    "generation_config.json",
    "genai_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
  ],
  classifier: VISION,
  detector: VISION,
};
/** What a Kokoro model has in place of a Piper voice's config. */
const KOKORO = ["config.json", "tokenizer.json", "voices/af_heart.bin"];
const BARE_VOCABULARY = ["vocab.json", "merges.txt", "vocab.bin", "added_tokens.json"];
/** A model whose weights are in another file is small. */
const MAX_SEARCHED_BYTES = 32 << 20;

function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

class Gatherer {
  readonly contents = new Map<string, Uint8Array>();

  constructor(
    private readonly folder: Folder,
    private readonly kind: Kind,
    private readonly warn: (message: string) => void,
  ) {}

  /** Returns the entry. */
  async gather(): Promise<string> {
    const { chosen, paths } = this.folder;
    if (chosen === undefined) return this.fromFolder("");
    const below = chosen.replace(/\/?$/, "/");
    if (paths?.some((path) => path.startsWith(below))) return this.fromFolder(below);
    if (/(^|\/)(config\.json|model\.safetensors)$/.test(chosen)) {
      await this.need(chosen);
      return this.fromFolder(folderOf(chosen));
    }
    return this.fromFile(chosen);
  }

  private async need(path: string): Promise<Uint8Array> {
    if (this.folder.paths?.includes(path) === false) {
      throw new Absent("io", `there is no file ${this.folder.prefix}${path}; check the path`);
    }
    const bytes = this.contents.get(path) ?? (await this.folder.read(path));
    this.contents.set(path, bytes);
    return bytes;
  }

  /** Whether there is such a file. One that is listed must be readable. */
  private async want(path: string): Promise<boolean> {
    const isListed = this.folder.paths?.includes(path);
    if (isListed === false) return false;
    try {
      await this.need(path);
      return true;
    } catch (error) {
      if (isListed || !(error instanceof LinnetError) || error.code !== "io") throw error;
      if (error instanceof Absent) return false;
      // Many servers leave their CORS headers off a 404, and a page then sees only a failure.
      if (!(error instanceof Unanswered) || this.contents.size === 0) throw error;
      this.warn(`${path} is taken to be absent: ${error.message}`);
      return false;
    }
  }

  private async wantAll(folder: string, names: readonly string[]): Promise<boolean> {
    const found = await Promise.all(names.map((name) => this.want(folder + name)));
    return found.includes(true);
  }

  /** Whether the folder has them: for a language model, its tokenizer. */
  private async settings(folder: string): Promise<boolean> {
    const found = await this.wantAll(folder, SETTINGS[this.kind]);
    if (this.kind !== "language") return found;
    return this.contents.has(`${folder}tokenizer.json`) || this.wantAll(folder, BARE_VOCABULARY);
  }

  private async fromFile(path: string): Promise<string> {
    if (path.endsWith("_weights.safetensors") || path.endsWith("_config.json")) {
      const stem = path.replace(/_(weights\.safetensors|config\.json)$/, "");
      await this.need(`${stem}_config.json`);
      await this.want(`${stem}_weights.safetensors`);
      await this.settings(folderOf(path));
      return path;
    }
    const bytes = await this.need(path);
    if (path.endsWith(".lef")) return path;
    if (this.kind === "voice") {
      if (/(^|\/)voices\/[^/]+\.bin$/.test(path)) return this.withKokoro(path);
      const hasConfig =
        (await this.want(`${path}.json`)) || (await this.want(path.replace(/\.onnx$/, ".json")));
      if (!hasConfig) await this.wantAll(folderOf(path).replace(/onnx\/$/, ""), KOKORO);
    }
    await this.externalData(path, bytes);
    const beside = folderOf(path);
    const hasSettings = await this.settings(beside);
    if (!hasSettings && beside.endsWith("onnx/")) await this.settings(beside.slice(0, -5));
    return path;
  }

  private async withKokoro(voice: string): Promise<string> {
    const root = voice.replace(/voices\/[^/]+$/, "");
    await this.wantAll(root, ["config.json", "tokenizer.json"]);
    await this.need(`${root}onnx/model.onnx`);
    return voice;
  }

  /** Reads the files that the model names, as ONNX's "location" entries do. */
  private async externalData(path: string, bytes: Uint8Array): Promise<void> {
    if (bytes.length > MAX_SEARCHED_BYTES) return;
    // Protobuf: field 1 with the 8 bytes of the key, then field 2 with its length.
    const key = new TextEncoder().encode("\x0a\x08location\x12");
    const names = new Set<string>();
    for (let at = bytes.indexOf(key[0]); at >= 0; at = bytes.indexOf(key[0], at + 1)) {
      if (!key.every((byte, index) => bytes[at + index] === byte)) continue;
      let start = at + key.length;
      let length = bytes[start++];
      if (length >= 128) length += 128 * (bytes[start++] - 1);
      names.add(new TextDecoder().decode(bytes.subarray(start, start + length)));
    }
    for (const name of names) {
      const plain = name.replace(/^\.\//, "");
      if (isPlainPath(plain)) await this.want(folderOf(path) + plain);
    }
  }

  private async checkpoint(folder: string): Promise<boolean> {
    if (!(await this.want(`${folder}config.json`))) return false;
    if (await this.want(`${folder}model.safetensors`)) return true;
    const index = `${folder}model.safetensors.index.json`;
    if (!(await this.want(index))) return false;
    const text = new TextDecoder().decode(this.contents.get(index));
    const shards = Array.from(text.matchAll(/"([^"\\]+\.safetensors)"/g), ([, name]) => name);
    for (const shard of new Set(shards.filter(isPlainPath))) await this.need(folder + shard);
    return true;
  }

  private async fromFolder(folder: string): Promise<string> {
    const inside = this.folder.paths?.filter((path) => path.startsWith(folder));
    const ending = (end: string): string[] => inside?.filter((path) => path.endsWith(end)) ?? [];
    const models = ending(".onnx").length > 0 ? ending(".onnx") : ending(".lef");
    const prefersOnnx = this.kind === "voice" || (this.kind === "model" && models.length > 0);
    if (!prefersOnnx && (await this.checkpoint(folder))) {
      await this.settings(folder);
      return folder;
    }
    if (models.length === 1) return this.fromFile(models[0]);
    for (const usual of USUAL_ONNX) {
      if (await this.want(folder + usual)) return this.fromFile(folder + usual);
    }
    const named = ending("_weights.safetensors");
    if (models.length === 0 && named.length === 1) return this.fromFile(named[0]);
    const { prefix } = this.folder;
    if (models.length > 1) {
      const problem = `${prefix}${folder} holds ${models.length} models`;
      throw new LinnetError(
        "invalid-argument",
        `${problem}; name one, as in ${prefix}${models[0]}`,
      );
    }
    if (this.contents.has(`${folder}config.json`)) return folder; // a blueprint needs no weights
    const place = prefix + folder || "the list of files";
    throw new LinnetError("io", `${place} holds no .onnx or .lef file, and no config.json`);
  }
}

export async function gather(
  folder: Folder,
  kind: Kind,
  warn: (message: string) => void,
): Promise<ModelFiles> {
  const gatherer = new Gatherer(folder, kind, warn);
  return { prefix: folder.prefix, entry: await gatherer.gather(), contents: gatherer.contents };
}
