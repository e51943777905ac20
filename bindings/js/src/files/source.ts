// What a caller may name as a model, and its form on the way to the worker.
import { LinnetError } from "../errors.js";

type Content = Blob | ArrayBuffer | Uint8Array;

/**
 * A hub's "owner/name" or "owner/name:path", a voice's name, the URL of a file or of a folder (with
 * a final slash), or in Node a path. Or the bytes of an ONNX or LEF file, or several files.
 */
export type ModelSource =
  string | URL | Content | readonly File[] | Readonly<Record<string, Content>>;

export type PostedSource =
  | { readonly name: string }
  | { readonly files: ReadonlyMap<string, Content>; readonly chosen?: string };

function isContent(value: unknown): value is Content {
  return value instanceof Blob || value instanceof ArrayBuffer || value instanceof Uint8Array;
}

export function toPosted(source: ModelSource): PostedSource {
  if (typeof source === "string" || source instanceof URL) return { name: String(source) };
  if (isContent(source)) {
    const chosen = (source as Partial<File>).name ?? "model";
    return { files: new Map([[chosen, source]]), chosen };
  }
  const isList = typeof source === "object" && source !== null && Symbol.iterator in source;
  const entries: [string, unknown][] = isList
    ? Array.from(source, (file) => [file?.name, file])
    : Object.entries(source ?? {});
  if (entries.length === 0 || !entries.every(([name, content]) => name && isContent(content))) {
    throw new LinnetError(
      "invalid-argument",
      "a model is a name, a URL, a file's bytes, a list of Files, or an object of files by name",
    );
  }
  return { files: new Map(entries as [string, Content][]) };
}
