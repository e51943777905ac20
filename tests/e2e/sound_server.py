"""A private PulseAudio server with null sinks, and settings that reach nothing else."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

PATIENCE_SECONDS = 120


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def no_sound(folder):
    """The variables of a machine with no sound. ALSA's devices are those in `folder`/alsa.conf."""
    (folder / "alsa.conf").touch()
    return {
        "PULSE_SERVER": f"unix:{folder}/socket",
        "PULSE_COOKIE": f"{folder}/cookie",
        "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
        "DISPLAY": "",
    }


class SoundServer(contextlib.ExitStack):
    """Has the sinks "first", the default, and "second". Its clients need the variables in `env`."""

    def __init__(self, rate=22050, channels=1):
        super().__init__()
        self.channels = channels
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))  # a short path
        self.env = no_sound(self.folder)
        self.format = ["--raw", "--format=float32le", f"--rate={rate}", f"--channels={channels}"]
        sink = f"module-null-sink format=float32le rate={rate} channels={channels} norewinds=1"
        self.process = self.spawn(
            "pulseaudio",
            *["-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1"],
            *["--realtime=no", "--high-priority=no", "--disable-shm", "--log-target=null"],
            *[f"--load={sink} sink_name={name}" for name in ("first", "second")],
            f"--load=module-native-protocol-unix socket={self.folder}/socket auth-anonymous=1",
        )
        try:
            wait_for(lambda: (self.folder / "socket").exists() or self.process.poll() is not None)
            self.run("pactl", "set-default-sink", "first")
            self.run("pactl", "set-default-source", "first.monitor")
        except BaseException:
            self.close()
            raise

    def _variables(self):
        no_bus = f"unix:path={self.folder}/no-bus"
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "DBUS_SESSION_BUS_ADDRESS": no_bus,
            "DBUS_SYSTEM_BUS_ADDRESS": no_bus,
            **self.env,
        }

    def spawn(self, *command, **options):
        process = subprocess.Popen(command, env=self._variables(), **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def run(self, *command, **options):
        return subprocess.check_output(
            command, env=self._variables(), timeout=PATIENCE_SECONDS, **options
        )

    def play(self, samples, sink="first"):
        self.run("pacat", *self.format, f"--device={sink}", input=np.float32(samples).tobytes())

    def listen(self, sink="first"):
        """Starts recording a sink, and returns a function that gives all that it has played.

        Samples that are exactly 0 are left out, so the result does not depend on timing.
        """
        path = self.folder / f"{sink}.f32"
        with path.open("wb") as file:
            flags = [*self.format, f"--device={sink}.monitor", "--latency-msec=20"]
            self.spawn("parec", *flags, stdout=file)
        wait_for(lambda: path.stat().st_size > 0)
        marker = np.float32([0.9375, -0.9375] * 32 * self.channels)

        def heard():
            # What comes before the marker has reached the file.
            self.play(marker, sink)
            wait_for(lambda: (np.abs(np.fromfile(path, np.float32)) == 0.9375).sum() >= marker.size)
            samples = np.fromfile(path, np.float32)
            return samples[(samples != 0) & (np.abs(samples) != 0.9375)]

        return heard
