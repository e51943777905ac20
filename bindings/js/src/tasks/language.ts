import type { ModelSource } from "../files/source.js";
import { type CallOptions, Loaded, type LoadOptions, open, type Opening } from "./loaded.js";
import { checkText, indexOf, pick, refuse } from "./options.js";

// By linnet_weights and linnet_stop_reason.
const WEIGHTS = ["stored", "f32", "f16", "bf16", "int8", "int4"] as const;
const STOP_REASONS = ["end-token", "stop-string", "max-new-tokens", "context-full"] as const;

export interface LanguageModelOptions extends LoadOptions {
  /** How weights are held once loaded. Fewer bits are faster, and less exact. */
  readonly weights?: (typeof WEIGHTS)[number];
}

export interface GenerateOptions extends CallOptions {
  /** The default is 1024. */
  readonly maxNewTokens?: number;
  /** 0, the default, takes the likeliest token. */
  readonly temperature?: number;
  readonly topK?: number;
  readonly topP?: number;
  readonly repetitionPenalty?: number;
  readonly seed?: number;
  /** The text ends before the first of these. */
  readonly stop?: readonly string[];
  readonly ignoreEndTokens?: boolean;
  /** Gets the text as it is written. */
  readonly onText?: (piece: string) => void;
}

export interface Message {
  readonly role: string;
  readonly content: string;
}

export interface Generation {
  readonly text: string;
  readonly tokens: number[];
  readonly promptTokens: number[];
  /** Until the first token, and for the others. */
  readonly prefillMs: number;
  readonly decodeMs: number;
  readonly stopReason: (typeof STOP_REASONS)[number];
}

/** It keeps what it has read, so a prompt that continues the last one starts sooner. */
export class LanguageModel extends Loaded {
  readonly contextLength: number;
  readonly canChat: boolean;

  constructor(opening: Opening) {
    super(opening);
    const facts = opening.result.facts as Pick<LanguageModel, "contextLength" | "canChat">;
    this.contextLength = facts.contextLength;
    this.canChat = facts.canChat;
  }

  /** Continues a text, or writes the assistant's next message. */
  async generate(
    prompt: string | readonly Message[],
    options: GenerateOptions = {},
  ): Promise<Generation> {
    const { stop = [], signal, onText } = options;
    if (!Array.isArray(stop)) refuse("stop", "a list of strings");
    const fields = {
      prompt: Array.isArray(prompt) ? prompt.map(checked) : checkText(prompt as string, "prompt"),
      stops: stop.map((text: string) => checkText(text, "stop")),
      ...pick(options, {
        maxNewTokens: "count",
        temperature: "number",
        topK: "count",
        topP: "number",
        repetitionPenalty: "number",
        seed: "seed",
        ignoreEndTokens: "flag",
      }),
    };
    const written = await this.connection.call(fields, { signal, onPiece: onText });
    const { stopCode, ...rest } = written as Generation & { stopCode: number };
    return { ...rest, stopReason: STOP_REASONS[stopCode] };
  }
}

function checked(message: Message): Message {
  return { role: checkText(message?.role, "role"), content: checkText(message.content, "content") };
}

export async function loadLanguageModel(
  source: ModelSource,
  options: LanguageModelOptions = {},
): Promise<LanguageModel> {
  const weightsCode = indexOf(options.weights ?? "stored", WEIGHTS, "weights");
  return new LanguageModel(await open("language", source, options, { weightsCode }));
}
