"""A real voice under qemu, beside the command line on this machine."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
EMULATORS = {
    "arm64": ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"],
    "armv7": ["qemu-arm", "-cpu", "cortex-a7", "-L", "/usr/arm-linux-gnueabihf"],
}
VOICE = "en_US-ljspeech-medium"
TEXT = "Hello there."


@pytest.mark.parametrize("preset", EMULATORS)
def test_a_sentence_sounds_the_same(preset):
    flags = ["--voice", VOICE, "--noise-scale", "0", "--noise-w", "0", "--raw"]
    native = subprocess.check_output([ROOT / "build/linnet", "speak", TEXT, *flags])
    expected = np.frombuffer(native, "<i2") / 32767

    # qemu hands a program for this machine on to the system.
    env = os.environ | {"LINNET_ESPEAK": str(ROOT / "build/linnet-espeak")}
    command = [*EMULATORS[preset], ROOT / f"build-{preset}/say", VOICE, TEXT]
    done = subprocess.run(command, env=env, capture_output=True, check=False, timeout=1200)
    assert (done.returncode, done.stderr) == (0, b"neon\n")
    samples = np.frombuffer(done.stdout, "<f4")
    assert samples.shape == expected.shape
    assert np.abs(expected).max() > 0.1
    print(f"largest difference: {np.abs(samples - expected).max():.1e}")
    assert np.abs(samples - expected).max() < 1e-3
