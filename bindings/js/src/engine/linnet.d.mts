// Emscripten writes this module.
import type { Instance } from "./engine.js";

export default function create(settings: Record<string, unknown>): Promise<Instance>;
