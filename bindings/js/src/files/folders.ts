// The places that a model's files come from, behind one interface.
import { LinnetError, messageOf } from "../errors.js";
import type { Platform, Store } from "../platform.js";
import { Absent, download, type Progress } from "./download.js";
import type { PostedSource } from "./source.js";

export interface Folder {
  /** For messages: what comes before a file's path. */
  readonly prefix: string;
  /** The file that the caller has named. */
  readonly chosen: string | undefined;
  /** Undefined where files cannot be listed, and must be tried. */
  readonly paths: readonly string[] | undefined;
  /** Rejects with Absent if there is no such file. */
  read(path: string): Promise<Uint8Array>;
}

export interface Downloading {
  readonly baseUrl: string | undefined;
  readonly hub: string;
  readonly token: string | undefined;
  readonly usesCache: boolean;
  readonly report: (progress: Progress) => void;
  readonly warn: (message: string) => void;
}

const REPOSITORY = /^(\w[\w.-]*\/\w[\w.-]*)(?::(.*))?$/;
const PIPER_VOICE = /^(([a-z]+)_[A-Z]+)-([^/:]+)-([a-z_]+)$/;
const KOKORO_VOICE = /^[a-z][fm]_[a-z0-9_]+$/;
const MODEL_FILE = /\.(onnx|lef|json|safetensors|bin)$/;

export function isPlainPath(path: string): boolean {
  return path.split("/").every((part) => !["", ".", ".."].includes(part));
}

function encoded(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

function fetchFile(url: string, file: string, how: Downloading, token?: string) {
  return download({
    url,
    token,
    report: (loadedBytes, totalBytes) =>
      how.report({ file, loadedBytes, totalBytes, isCached: false }),
  });
}

/** The browser's own cache, and the server's headers, decide how long these files are kept. */
function atUrl(url: URL, how: Downloading): Folder {
  const isBelow = /\/(onnx|voices)\/[^/]+$/.test(url.pathname); // exporters put the configs above
  const folder = new URL(isBelow ? ".." : ".", url);
  const rest = url.pathname.slice(folder.pathname.length);
  const chosen = rest === "" ? undefined : decodeURIComponent(rest);
  return {
    prefix: folder.href,
    chosen,
    paths: undefined,
    read: (path) =>
      fetchFile(path === chosen ? url.href : folder.href + encoded(path) + url.search, path, how),
  };
}

/** What is stored makes no request. */
class Repository {
  private store: Store | undefined;

  private constructor(
    private readonly name: string,
    private readonly how: Downloading,
  ) {}

  static async open(name: string, how: Downloading, platform: Platform): Promise<Repository> {
    const repository = new Repository(name, how);
    try {
      if (how.usesCache) repository.store = await platform.openStore();
    } catch (error) {
      how.warn(`downloads are not kept: ${messageOf(error)}`);
    }
    return repository;
  }

  folder(revision: string, chosen: string | undefined, paths: readonly string[]): Folder {
    const base = `${this.how.hub}/${this.name}/resolve/${revision}/`;
    const read = (path: string): Promise<Uint8Array> => this.get(base + encoded(path), path);
    return { prefix: `${this.name}:`, chosen, paths, read };
  }

  /** All files come from the one commit that the list describes. */
  async list(chosen: string | undefined): Promise<Folder> {
    const url = `${this.how.hub}/api/models/${this.name}/revision/main`;
    const parse = (bytes: Uint8Array): Folder => {
      try {
        const { sha, siblings } = JSON.parse(new TextDecoder().decode(bytes)) as {
          sha: string;
          siblings: { rfilename: string }[];
        };
        const paths = siblings.map(({ rfilename }) => rfilename).filter(isPlainPath);
        return this.folder(/^[0-9a-f]{40}$/.exec(sha)![0], chosen, paths);
      } catch {
        throw new LinnetError("io", `${url} did not answer as a hub does`);
      }
    };
    return parse(await this.get(url, "the list of files", parse));
  }

  private async get(url: string, file: string, check?: (bytes: Uint8Array) => unknown) {
    const stored = await this.store?.read(url).catch(() => undefined);
    if (stored) {
      const { length } = stored;
      this.how.report({ file, loadedBytes: length, totalBytes: length, isCached: true });
      return stored;
    }
    const bytes = await fetchFile(url, file, this.how, this.how.token);
    check?.(bytes);
    await this.store?.write(url, bytes).catch((error: unknown) => {
      this.how.warn(`${file} is not kept for next time: ${messageOf(error)}`);
    });
    return bytes;
  }
}

async function onHub(name: string, how: Downloading, platform: Platform) {
  const open = (repository: string) => Repository.open(repository, how, platform);
  const piper = PIPER_VOICE.exec(name.normalize());
  if (piper) {
    const [voice, language, family, speaker, quality] = piper;
    const path = `${family}/${language}/${speaker}/${quality}/${voice}.onnx`;
    return (await open("rhasspy/piper-voices")).folder("main", path, [path, `${path}.json`]);
  }
  if (KOKORO_VOICE.test(name)) {
    return (await open("onnx-community/Kokoro-82M-v1.0-ONNX")).list(`voices/${name}.bin`);
  }
  const [, repository, chosen] = REPOSITORY.exec(name) ?? [];
  if (!repository || MODEL_FILE.test(repository)) return undefined;
  return (await open(repository)).list(chosen);
}

function inMemory({ files, chosen }: Extract<PostedSource, { files: unknown }>): Folder {
  const odd = [...files.keys()].find((path) => !isPlainPath(path));
  if (odd !== undefined) {
    throw new LinnetError("invalid-argument", `'${odd}' is not a path inside a model's folder`);
  }
  const read = async (path: string): Promise<Uint8Array> => {
    const content = files.get(path);
    if (!content) throw new Absent("io", `${path} is not among the files`);
    if (content instanceof Uint8Array) return content;
    return new Uint8Array(content instanceof Blob ? await content.arrayBuffer() : content);
  };
  return { prefix: "", chosen, paths: [...files.keys()], read };
}

export async function openFolder(
  source: PostedSource,
  how: Downloading,
  platform: Platform,
): Promise<Folder> {
  if ("files" in source) return inMemory(source);
  const { name } = source;
  if (name === "") throw new LinnetError("invalid-argument", "the model's name is empty");
  if (/^https?:/i.test(name)) return atUrl(new URL(name), how);
  if (/^(blob|data):/i.test(name)) {
    const bytes = await fetchFile(name, "model", how);
    return inMemory({ files: new Map([["model", bytes]]), chosen: "model" });
  }
  const local = await platform.findLocal(name);
  if (local) return { ...local, prefix: local.folder.replace(/\/?$/, "/"), chosen: local.file };
  const repository = await onHub(name, how, platform);
  if (repository) return repository;
  if (how.baseUrl !== undefined) return atUrl(new URL(name, how.baseUrl), how);
  throw new LinnetError("io", `cannot read ${name}: no such file; check the path`);
}
