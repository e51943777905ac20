// Emscripten writes this module, from apps/espeak/web.

export interface Espeak {
  readonly FS: { writeFile(path: string, bytes: Uint8Array): void };
  ccall(name: "start" | "phonemize", result: "string", types: ["string"], values: [string]): string;
}

export default function create(settings: {
  print: (line: string) => void;
  printErr: (line: string) => void;
}): Promise<Espeak>;
