"""What the tests of singing through the library and the server share.

The command line is checked elsewhere, and is their reference.
"""

import functools

import numpy as np

import support

LYRICS = "Hel-lo"
NOTES = "G4:0.3 E4:0.5"
FILE = support.ROOT / "tests" / "fixtures" / "scores" / "duet.musicxml"
SECONDS = 0.8  # of either

# None has its default, and no two are equal.
SONG = {"part": "Low", "verse": 2, "transpose": 3, "tempo": 100}
STYLE = {"vibrato": 80, "vibrato_rate": 7, "glide": 0.2}
SPEECH = {"speed": 1.25, "pitch": -1, "formant": 1.5, "seed": 5}
EVERYTHING = SONG | STYLE | SPEECH
# The command has no speed or pitch, so those go into its tempo and transposition.
EVERY_FLAG = SONG | STYLE | {"tempo": 125, "transpose": 2, "formant": 1.5, "seed": 5}


@functools.cache
def printed(command, *arguments, **options):
    """The 16-bit samples of `linnet COMMAND`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    raw = support.linnet(command, *arguments, *flags, "--raw", text=False).stdout
    return np.frombuffer(raw, "<i2")


def assert_sounds_like(samples, expected):
    """Floats or 16 bits, against 16 bits. Only their rounding may differ."""
    assert np.abs(expected).max() > 1000
    scale = 32767 if samples.dtype == np.float32 else 1
    np.testing.assert_allclose(np.float64(samples) * scale, expected, atol=2, rtol=0)
