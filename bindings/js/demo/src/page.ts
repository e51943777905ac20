import { phonemize } from "linnet-espeak";
import { loadLanguageModel, loadVoice, toWav } from "linnet-runtime";

import { Card, duration, find } from "./card.js";
import { setUpSeeing } from "./see.js";

const STORY_TOKENS = 200;

function setUpSpeaking(hub: string | undefined): void {
  const link = find<HTMLAnchorElement>("#sound");
  new Card(find("#speak"), hub, {
    load: (name, options) => loadVoice(name, { ...options, phonemizer: phonemize }),
    activity: "Speaking…",
    run: async (voice, signal) => {
      const speech = await voice.play(find<HTMLTextAreaElement>("#speak textarea").value, {
        signal,
      });
      URL.revokeObjectURL(link.href);
      link.href = URL.createObjectURL(new Blob([toWav(speech)], { type: "audio/wav" }));
      link.hidden = false;
      const length = duration((1000 * speech.samples.length) / speech.sampleRate);
      const [first, all] = [speech.firstAudioMs, speech.totalMs].map(duration);
      return `First sound after ${first}; ${length} of speech computed in ${all}.`;
    },
  });
}

function setUpWriting(hub: string | undefined): void {
  const story = find("#story");
  new Card(find("#write"), hub, {
    load: (name, options) => loadLanguageModel(name, { ...options, weights: "int8" }),
    activity: "Writing…",
    run: async (model, signal) => {
      const subject = find<HTMLTextAreaElement>("#write textarea").value;
      const request = [{ role: "user", content: `Write a short story about this: ${subject}` }];
      story.replaceChildren();
      const { tokens, prefillMs, decodeMs } = await model.generate(
        model.canChat ? request : `${subject}. Once upon a time`,
        {
          maxNewTokens: STORY_TOKENS,
          temperature: 0.7,
          topK: 40,
          repetitionPenalty: 1.1,
          seed: Date.now(),
          signal,
          onText: (piece) => story.append(piece),
        },
      );
      const rate = ((1000 * (tokens.length - 1)) / decodeMs || 0).toFixed(1);
      return `First word after ${duration(prefillMs)}; ${tokens.length} tokens at ${rate} a second.`;
    },
  });
}

const { hub } = (await (await fetch("settings.json")).json()) as { hub?: string };
setUpSpeaking(hub);
setUpSeeing(hub);
setUpWriting(hub);
document.body.dataset.ready = "";
