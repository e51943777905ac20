export { type ErrorCode, LinnetError } from "./errors.js";
export type { Progress } from "./files/download.js";
export type { ModelSource } from "./files/source.js";
export { type DType, type Port, tensor, type Tensor, type TensorData } from "./tensor.js";
export type { Backend, CallOptions, Fallback, Loaded, LoadOptions } from "./tasks/loaded.js";
export { loadModel, type Model, type RunOptions } from "./tasks/model.js";
export {
  type GenerateOptions,
  type Generation,
  type LanguageModel,
  type LanguageModelOptions,
  loadLanguageModel,
  type Message,
} from "./tasks/language.js";
export type { Picture, Pixels } from "./tasks/picture.js";
export {
  type Classification,
  type Classifier,
  type ClassifyOptions,
  type Detection,
  type Detector,
  type DetectorOptions,
  type DetectOptions,
  loadClassifier,
  loadDetector,
  type VisionOptions,
} from "./tasks/vision.js";
export {
  loadVoice,
  type Phonemizer,
  type PlayOptions,
  type SpeakOptions,
  type Speech,
  type Voice,
  type VoiceOptions,
  type WordTiming,
} from "./tasks/voice.js";
export { toWav } from "./audio/wav.js";
