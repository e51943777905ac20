"""Seeded strings of many scripts, emoji, code and odd spaces, to try tokenizers on."""

import functools
import random

SENTENCES = [
    "The quick brown fox doesn't jump; it's they're we've I'M you'LL he'd do not 'ſ",
    "Dr. Stone paid $1,250.99 (12%) on 2031-03-04, at 9:05 pm... didn't she?! 1234567890",
    "Voilà: l’été à Besançon, « déjà vu » naïve cœur Straße ẞ İstanbul ıŞ ǅ ŉ",
    "Tiếng Việt có dấu, zażółć gęślą jaźń, příliš žluťoučký kůň",
    "Съешь же ещё этих мягких булок. ΟΔΥΣΣΕΥΣ ᾍδης λόγος Հայերեն ქართული",
    "敏捷的棕色狐狸，跳过了懒狗。𠮷野家 日本語のテキスト ｶﾞｷﾞ ＡＢＣ１２３ ㍿ 〇 﨑",
    "다람쥐 헌 쳇바퀴에 타고파 \u1112\u1161\u11ab \uac00\u11a7 ㅋㅋ",
    "مَرْحَبًا بالعالم ١٢٣ ﷺ ﻻ שָׁלוֹם עוֹלָם می\u200cخواهم",
    "नमस्ते दुनिया \u0958 क्षत्रिय ४२ বাংলা தமிழ் สวัสดีครับ น้ำ བོད་ སྐད ሰላም",
    "😀 👍🏽 👨‍👩‍👧‍👦 🇫🇷🇯🇵 ❤️ 1️⃣ 🫠 ™ © ½ ² Ⅷ ① Ⓐ ﬁ ℃ Å ∑ ≠ → 𝐁𝐨𝐥𝐝",
    "e\u0301 a\u0323\u0307 o\u0307\u0323 Z\u0351\u0327\u0316 \u0301 \u0344 ´ ¨",
    "def f(x_1, *args): return {'a': [x**2 for x in args]} # TODO ## ###",
    '#include <stdio.h> if (a&&b||!c) printf("%d\\n", i++); // </div> <0x41> ▁ ▁▁a Ġ',
    "https://example.org/a_b?q=1&r=%20#top me@example.org C:\\Users\\x --help @@ </w>",
]
WORDS = [word for sentence in SENTENCES for word in sentence.split(" ")]
SPACES = [
    *["  ", "    ", "\t", "\n", "\n\n", "\r\n", "\r", " \n ", "\n\t\t"],
    *"\x00\x07\x0b\x0c\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u2009\u200b\u200d\u2028\u2029",
    *"\u202f\u205f\u2060\u3000\ue000\ufeff\ufffd\U0010ffff",
]
# Blocks whose characters have kept their properties through the versions of Unicode in use.
BLOCKS = [
    (0x20, 0x7E),
    (0xA0, 0x52F),
    (0x900, 0x97F),
    (0x1100, 0x11FF),
    (0x1E00, 0x206F),
    (0x2100, 0x27FF),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FA5),
    (0xAC00, 0xD7A3),
    (0xFB00, 0xFB4F),
    (0xFF00, 0xFFEF),
    (0x1F300, 0x1F64F),
]


def fragment(rng, tokens):
    kind = rng.random()
    if kind < 0.55:
        return rng.choice(WORDS)
    if kind < 0.65:
        return rng.choice([str.upper, str.title])(rng.choice(WORDS))
    if kind < 0.85:
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 5)))
    if kind < 0.92 or not tokens:
        return rng.choice(rng.choice(WORDS)) * rng.choice([2, 3, 5, 7, 12, 101])
    token = rng.choice(tokens)
    return rng.choice([token, token, token, token[:-1], token.lower()])


@functools.cache
def mixed_strings(count, tokens=(), seed=0):
    """Some hold `tokens`, whole or damaged."""
    rng = random.Random(seed)
    strings = ["", " ", *SENTENCES, *SPACES]
    while len(strings) < count:
        parts = []
        for _ in range(rng.randint(1, 8)):
            parts += [rng.choice([" ", " ", "", rng.choice(SPACES)]), fragment(rng, tokens)]
        parts.append(rng.choice(["", "", " ", rng.choice(SPACES)]))
        strings.append("".join(parts[rng.randint(0, 1) :]))
    return strings
