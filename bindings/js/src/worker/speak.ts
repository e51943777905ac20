// Speaks with the caller's phonemizer, which is on another thread and may take its time.
//
// Not every browser lets the engine wait for it. So a pass notes the phonemes that it lacks, and
// goes on without them, which computes nothing; once they have come, the text is spoken again.
import { LinnetError } from "../errors.js";
import type { Fields, PhonemeQuestion } from "./messages.js";
import type { Caller, Tier } from "./tiers.js";

type Ask = (questions: readonly PhonemeQuestion[]) => Promise<readonly string[] | undefined>;

/** How much of the result has passed: samples' bytes, and timings. */
interface Count {
  bytes: number;
  timings: number;
}

/** What a later pass has to add of a piece that an earlier one may have sent. */
function unsent(piece: { bytes?: Uint8Array }, seen: Count, sent: Count): unknown {
  if (!piece.bytes) {
    if (++seen.timings <= sent.timings) return undefined;
    sent.timings = seen.timings;
    return piece;
  }
  const skipped = Math.max(sent.bytes - seen.bytes, 0);
  seen.bytes += piece.bytes.length;
  if (seen.bytes <= sent.bytes) return undefined;
  sent.bytes = seen.bytes;
  return skipped > 0 ? { bytes: piece.bytes.slice(skipped) } : piece;
}

export async function speak(tier: Tier, fields: Fields, caller: Caller, ask: Ask): Promise<void> {
  const known = new Map<string, string>();
  const sent: Count = { bytes: 0, timings: 0 };
  for (;;) {
    const lacking = new Map<string, PhonemeQuestion>();
    const seen: Count = { bytes: 0, timings: 0 };
    const phonemize = (text: string, language: string): string => {
      const key = `${language} ${text}`;
      if (!known.has(key)) lacking.set(key, [text, language]);
      return known.get(key) ?? "";
    };
    const emit = (piece: unknown): void => {
      const rest = lacking.size === 0 && unsent(piece as { bytes?: Uint8Array }, seen, sent);
      if (rest) caller.emit(rest);
    };
    try {
      await tier.call({ ...fields, phonemize }, { ...caller, emit });
    } catch (error) {
      const isSilence = error instanceof LinnetError && error.code === "invalid-argument";
      if (lacking.size === 0 || !isSilence) throw error;
    }
    if (lacking.size === 0) return;
    const answers = await ask([...lacking.values()]);
    if (!answers) throw new LinnetError("cancelled", "the phonemizer gave no answer");
    [...lacking.keys()].forEach((key, index) => known.set(key, answers[index]));
  }
}
