import { Player } from "../audio/player.js";
import { LinnetError } from "../errors.js";
import type { ModelSource } from "../files/source.js";
import type { PhonemeQuestion } from "../worker/messages.js";
import { type CallOptions, Loaded, type LoadOptions, open, type Opening } from "./loaded.js";
import { checkText, indexOf, pick } from "./options.js";

// By linnet_quality, which starts at -1, and linnet_text_format.
const QUALITIES = ["fast", "balanced", "high"] as const;
const FORMATS = ["text", "ssml", "phonemes"] as const;

/**
 * Gives a sentence's IPA as espeak-ng writes it, with its punctuation: "həlˈoʊ, ðˈɛɹ.". `language`
 * is espeak-ng's name for it, such as "en-us". The package linnet-espeak exports one.
 */
export type Phonemizer = (text: string, language: string) => string | Promise<string>;

export interface VoiceOptions extends LoadOptions {
  /** Without one, most voices speak only the format "phonemes". */
  readonly phonemizer?: Phonemizer;
  readonly quality?: (typeof QUALITIES)[number];
}

export interface SpeakOptions extends CallOptions {
  readonly format?: (typeof FORMATS)[number];
  /** A name or a number. */
  readonly speaker?: string | number;
  readonly speed?: number;
  readonly volume?: number;
  /** In semitones, from -24 to 24. The length and the timbre stay. */
  readonly pitch?: number;
  /** In semitones, from -12 to 12. Higher sounds like a smaller speaker. */
  readonly formant?: number;
  /** In seconds. */
  readonly sentenceSilence?: number;
  /** Variation in the sound, and in the rhythm: 0 to 2. */
  readonly noiseScale?: number;
  readonly noiseW?: number;
  readonly seed?: number;
  /** Asks when each word is said. */
  readonly timings?: boolean;
  /** Gets the samples as they are computed. */
  readonly onAudio?: (samples: Float32Array) => void;
}

export interface PlayOptions extends SpeakOptions {
  /** Where the sound goes. Its context must have the voice's rate. The default is the speakers. */
  readonly destination?: AudioNode;
}

export interface WordTiming {
  readonly text: string;
  /** In seconds. */
  readonly start: number;
  readonly end: number;
}

export interface Speech {
  /** Mono, from -1 to 1. */
  readonly samples: Float32Array;
  readonly sampleRate: number;
  readonly words: WordTiming[];
  readonly firstAudioMs: number;
  readonly totalMs: number;
}

/** With nobody listening there is no reason to start small, and larger chunks cost less. */
const UNHEARD_CHUNKS = { firstChunkSeconds: 10, longestChunkSeconds: 10 };

function joined(chunks: readonly Float32Array[]): Float32Array {
  const all = new Float32Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    all.set(chunk, offset);
    offset += chunk.length;
  }
  return all;
}

export class Voice extends Loaded {
  readonly sampleRate: number;
  /** Their names, or "" for one that has none. */
  readonly speakers: readonly string[];

  constructor(
    opening: Opening,
    private readonly phonemizer: Phonemizer | undefined,
  ) {
    super(opening);
    const facts = opening.result.facts as Pick<Voice, "sampleRate" | "speakers">;
    this.sampleRate = facts.sampleRate;
    this.speakers = facts.speakers;
  }

  async speak(text: string, options: SpeakOptions = {}): Promise<Speech> {
    const { signal, onAudio, speaker } = options;
    const fields = {
      text: checkText(text, "text"),
      formatCode: indexOf(options.format ?? "text", FORMATS, "format"),
      speaker: speaker === undefined ? undefined : checkText(String(speaker), "speaker"),
      ...(onAudio ? {} : UNHEARD_CHUNKS),
      ...pick(options, {
        speed: "number",
        volume: "number",
        pitch: "number",
        formant: "number",
        sentenceSilence: "number",
        noiseScale: "number",
        noiseW: "number",
        seed: "seed",
        timings: "flag",
      }),
    };
    const start = performance.now();
    const chunks: Float32Array[] = [];
    const words: WordTiming[] = [];
    let firstAudioMs = 0;
    const onPiece = (piece: WordTiming | { bytes: Uint8Array }): void => {
      if (!("bytes" in piece)) return void words.push(piece);
      if (chunks.length === 0) firstAudioMs = performance.now() - start;
      const samples = new Float32Array(piece.bytes.buffer);
      chunks.push(samples);
      onAudio?.(samples.slice());
    };
    const phonemize = (questions: readonly PhonemeQuestion[]) => this.phonemize(questions, signal);
    await this.connection.call(fields, { signal, onPiece, phonemize });
    const totalMs = performance.now() - start;
    return { samples: joined(chunks), sampleRate: this.sampleRate, words, firstAudioMs, totalMs };
  }

  /**
   * Plays the text as it is computed, and resolves when it has been heard. Browsers allow sound
   * only after a click or a key.
   */
  async play(text: string, options: PlayOptions = {}): Promise<Speech> {
    const player = await Player.open(this.sampleRate, options.destination);
    try {
      const onAudio = (samples: Float32Array): void => {
        player.add(samples);
        options.onAudio?.(samples);
      };
      const speech = await this.speak(text, { ...options, onAudio });
      await player.drain(options.signal, this.connection.closed);
      return speech;
    } finally {
      player.close();
    }
  }

  private async phonemize(questions: readonly PhonemeQuestion[], signal: AbortSignal | undefined) {
    if (!this.phonemizer) {
      throw new LinnetError(
        "invalid-argument",
        "this voice needs phonemes; give loadVoice a phonemizer, such as that of linnet-espeak",
      );
    }
    const answers: string[] = [];
    for (const [text, language] of questions) {
      signal?.throwIfAborted();
      answers.push(checkText(await this.phonemizer(text, language), "the phonemizer's answer"));
    }
    return answers;
  }
}

export async function loadVoice(
  source: ModelSource = "en_US-ljspeech-medium",
  options: VoiceOptions = {},
): Promise<Voice> {
  const qualityCode = indexOf(options.quality ?? "balanced", QUALITIES, "quality") - 1;
  return new Voice(await open("voice", source, options, { qualityCode }), options.phonemizer);
}
