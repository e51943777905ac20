"""Compares Linnet on Piper voices with ONNX Runtime, OpenVINO and the `piper` command.

The exit status is 1 if Linnet's audio is wrong. A missed floor is only printed.
"""

import argparse
import dataclasses
import importlib.metadata
import json
import re
import subprocess
import sys

from bench import engines, first_audio, inference, report, startup
from bench.measure import positive

DEFAULT_VOICES = ["en_US-ljspeech-medium", "en_GB-cori-high"]
TABLES = ["inference", "startup", "first-audio"]


def voice_name(text: str) -> str:
    if not re.fullmatch(r"\w+-\w+-\w+", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a name like {DEFAULT_VOICES[0]}")
    return text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench speech", description=__doc__)
    lengths = list(inference.FLOOR_RATIOS)
    parser.add_argument("--voices", nargs="+", type=voice_name, default=DEFAULT_VOICES)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--seconds", nargs="+", type=int, choices=lengths, default=lengths)
    parser.add_argument("--rounds", type=positive, default=5, help="timed runs of each (default 5)")
    parser.add_argument("--only", choices=TABLES, help="one of the tables")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON value")
    return parser.parse_args()


def describe_setup(rounds: int) -> dict[str, str]:
    return {
        **engines.describe_setup(),
        "piper-tts": importlib.metadata.version("piper-tts"),
        "rounds": str(rounds),
    }


def main() -> int:
    options = parse_options()
    setup = describe_setup(options.rounds)
    runs: list[inference.Result] = []
    starts: list[startup.Result] = []
    firsts: list[first_audio.Result] = []
    tables = [options.only] if options.only else TABLES
    for voice in options.voices:
        if "inference" in tables:
            for threads in options.threads:
                print(f"timing {voice}, threads {threads}", file=sys.stderr)
                runs += inference.run(voice, threads, options.seconds, options.rounds)
        if "startup" in tables:
            print(f"timing {voice} from process start", file=sys.stderr)
            starts += startup.run(voice, options.rounds)
        if "first-audio" in tables:
            print(f"timing {voice} to its first audio", file=sys.stderr)
            firsts += first_audio.run(voice, options.rounds)

    if options.json:
        figures = {
            "setup": setup,
            "inference": [dataclasses.asdict(result) for result in runs],
            "startup": [dataclasses.asdict(result) for result in starts],
            "first_audio": [dataclasses.asdict(result) for result in firsts],
        }
        print(json.dumps(figures, indent=2))
    else:
        print("; ".join(f"{name}: {value}" for name, value in setup.items()))
        if runs:
            print(f"\n{report.inference_section(runs)}")
        if starts:
            print(f"\n{report.startup_section(starts)}")
        if firsts:
            print(f"\n{report.first_audio_section(firsts)}")
    wrong = any("linnet" in result.problems for result in runs)
    return 1 if wrong or not all(result.spoke_it_all() for result in starts) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (engines.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
