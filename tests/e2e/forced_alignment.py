"""When each word of a known text is said in a recording, by wav2vec2. Only for `full` tests."""

import functools

import numpy as np

MODEL = "facebook/wav2vec2-base-960h"
RATE = 16000
FRAME_SECONDS = 0.02


@functools.cache
def _network():
    import transformers

    processor = transformers.Wav2Vec2Processor.from_pretrained(MODEL)
    return processor, transformers.Wav2Vec2ForCTC.from_pretrained(MODEL).eval()


def best_path(scores, labels, blank):
    """For each frame of scores[frames, vocabulary], the index of its label, or -1 for a blank."""
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    may_skip = np.r_[False, False, states[2:] != states[:-2]]
    best = np.full(len(states), -np.inf)
    best[:2] = scores[0, states[:2]]
    steps = []
    for frame in scores[1:]:
        skipped = np.where(may_skip, np.roll(best, 2), -np.inf)
        ways = np.stack([best, np.r_[-np.inf, best[:-1]], skipped])
        steps.append(ways.argmax(0))
        best = ways.max(0) + frame[states]
    path = [len(states) - 2 + best[-2:].argmax()]
    for step in reversed(steps):
        path.append(path[-1] - step[path[-1]])
    path = np.array(path[::-1])
    return np.where(path % 2 == 1, path // 2, -1)


def word_times(samples, rate, words):
    """Each word's start and end in seconds. A word is letters, and may have spaces inside."""
    import torch

    processor, network = _network()
    count = len(samples) * RATE // rate
    resampled = np.fft.irfft(np.fft.rfft(samples), count).astype(np.float32)
    with torch.no_grad():
        logits = network(**processor(resampled, sampling_rate=RATE, return_tensors="pt")).logits
    vocabulary = processor.tokenizer.get_vocab()
    labels = [vocabulary[letter] for letter in " ".join(words).upper().replace(" ", "|")]
    path = best_path(logits[0].log_softmax(-1).numpy(), labels, processor.tokenizer.pad_token_id)
    times, first = [], 0
    for word in words:
        frames = np.flatnonzero((path >= first) & (path < first + len(word)))
        times.append((frames[0] * FRAME_SECONDS, (frames[-1] + 1) * FRAME_SECONDS))
        first += len(word) + 1
    return np.array(times)
