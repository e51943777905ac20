import type { ModelSource } from "../files/source.js";
import { type CallOptions, Loaded, type LoadOptions, open } from "./loaded.js";
import { pick } from "./options.js";
import { type Picture, pixelsOf } from "./picture.js";

/** Each takes the place of what the model's files give, as the command line's options do. */
export interface VisionOptions extends LoadOptions {
  /** "imagenet" or "coco". */
  readonly labels?: string;
  /** Of the model's input: both or neither. */
  readonly width?: number;
  readonly height?: number;
  /** Such as "crop" or "letterbox". */
  readonly fit?: string;
  /** Such as "imagenet". */
  readonly normalization?: string;
}

export interface DetectorOptions extends VisionOptions {
  /** The form of the outputs, such as "yolov5". */
  readonly head?: string;
}

export interface ClassifyOptions extends CallOptions {
  /** The default is 5. */
  readonly topK?: number;
}

export interface DetectOptions extends CallOptions {
  readonly maxBoxes?: number;
  /** These two go from 0 to 1. */
  readonly threshold?: number;
  readonly overlap?: number;
}

export interface Classification {
  readonly id: number;
  readonly label: string;
  readonly score: number;
}

export interface Detection extends Classification {
  /** In displayed pixels. */
  readonly box: [left: number, top: number, right: number, bottom: number];
}

const RULES = {
  labels: "text",
  width: "count",
  height: "count",
  fit: "text",
  normalization: "text",
} as const;

export class Classifier extends Loaded {
  /** The likeliest first. */
  async classify(picture: Picture, options: ClassifyOptions = {}): Promise<Classification[]> {
    const fields = { ...pick(options, { topK: "count" }), pixels: await pixelsOf(picture) };
    return (await this.connection.call(fields, { signal: options.signal })) as Classification[];
  }
}

export class Detector extends Loaded {
  /** The likeliest first. */
  async detect(picture: Picture, options: DetectOptions = {}): Promise<Detection[]> {
    const fields = {
      ...pick(options, { maxBoxes: "count", threshold: "number", overlap: "number" }),
      pixels: await pixelsOf(picture),
    };
    return (await this.connection.call(fields, { signal: options.signal })) as Detection[];
  }
}

export async function loadClassifier(
  source: ModelSource,
  options: VisionOptions = {},
): Promise<Classifier> {
  return new Classifier(await open("classifier", source, options, pick(options, RULES)));
}

export async function loadDetector(
  source: ModelSource,
  options: DetectorOptions = {},
): Promise<Detector> {
  const fields = pick(options, { ...RULES, head: "text" });
  return new Detector(await open("detector", source, options, fields));
}
