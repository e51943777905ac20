"""Runs the onnx package's backend node tests through `linnet run`, beside ONNX Runtime.

The exit status is 1 if Linnet gives a wrong answer, crashes or hangs. A refusal is only printed.
"""

import argparse
import collections
import dataclasses
import importlib.metadata
import json
import re
import sys
from collections.abc import Sequence

from bench import node_cases, node_runners, places
from bench.node_cases import Case, Outcome, Verdict
from bench.tables import table, verdict

DEVICES = ["reference", "cpu"]
GPUS = ["vulkan", "opengl", "opencl", "cuda", "metal"]
PEER = "ONNX Runtime"
FAULTS = {Verdict.WRONG: "Wrong answers", Verdict.CRASHED: "Crashes", Verdict.HUNG: "Hangs"}
FLOOR_SHARE = 0.9
SHOWN_NAMES = 3

# For each engine, each test's outcome.
Results = dict[str, dict[str, Outcome]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench conformance", description=__doc__)
    parser.add_argument(
        "-k",
        dest="pattern",
        type=re.compile,
        help="only tests with this regular expression in their name, or as one of their operators",
    )
    parser.add_argument("--device", nargs="+", choices=DEVICES + GPUS, default=DEVICES)
    parser.add_argument("--no-peer", action="store_true", help="leave ONNX Runtime out")
    parser.add_argument("--verbose", "-v", action="store_true", help="name every refused test")
    parser.add_argument("--json", action="store_true", help="print every outcome as one JSON value")
    return parser.parse_args()


def matches(case: Case, pattern: re.Pattern[str] | None) -> bool:
    return not pattern or bool(
        pattern.search(case.name) or any(map(pattern.fullmatch, case.operators))
    )


def count(outcomes: dict[str, Outcome], wanted: Verdict) -> int:
    return sum(outcome.verdict == wanted for outcome in outcomes.values())


def counts_table(results: Results) -> str:
    rows = []
    for engine, outcomes in results.items():
        row = {"Engine": engine if engine == PEER else f"Linnet {engine}"}
        row["Share"] = f"{count(outcomes, Verdict.PASSED) / len(outcomes):.1%}"
        rows.append(row | {kind.capitalize(): str(count(outcomes, kind)) for kind in Verdict})
    return table(rows)


def failures(results: Results, verdicts: Sequence[Verdict]) -> list[tuple[str, str]]:
    """Linnet's, as (test, detail). The test names its device unless all devices agree."""
    devices = [engine for engine in results if engine != PEER]
    found = []
    for name in results[devices[0]]:
        outcomes = {f"{name} ({device})": results[device][name] for device in devices}
        if len(set(outcomes.values())) == 1:
            outcomes = {name: results[devices[0]][name]}
        found += [
            (key, value.detail) for key, value in outcomes.items() if value.verdict in verdicts
        ]
    return found


def cause_of(message: str) -> str:
    """The message without the names and shapes that differ between tests of one kind."""
    message = re.sub(r"^model\.onnx:? |\bmodel\.onnx: ", "", message)
    return re.sub(r"(?<=[A-Za-z0-9]) '[^']*'(?=:)| #\d+", "", message)


def refusals_section(results: Results, verbose: bool) -> list[str]:
    groups = collections.defaultdict(list)
    for name, detail in failures(results, [Verdict.REFUSED, Verdict.RANDOM, Verdict.DISPUTED]):
        groups[cause_of(detail)].append(name)
    lines = ["", "Not passed, by cause:"] if groups else []
    for cause, names in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        shown = names if verbose or len(names) <= SHOWN_NAMES else [*names[:SHOWN_NAMES], "..."]
        lines += [f"- {len(names)}: {cause}", f"  {', '.join(shown)}"]
    return lines


def peer_section(results: Results, is_whole: bool) -> list[str]:
    peer = results[PEER]
    version = importlib.metadata.version("onnxruntime")
    restamped = sum(outcome.detail == node_runners.RESTAMPED for outcome in peer.values())
    lines = [
        "",
        f"{PEER} {version} gets the types that NumPy lacks as raw bytes. A model that it refuses",
        f"is offered again under older IR and opset versions, which adds {restamped} passes.",
    ]
    if is_whole:
        ours = min(count(results[engine], Verdict.PASSED) for engine in results if engine != PEER)
        met = ours >= FLOOR_SHARE * len(peer) and ours > count(peer, Verdict.PASSED)
        lines.append(f"Floor: {verdict(met, f'{FLOOR_SHARE:.0%} and more than {PEER}')}.")
    return lines


def report(results: Results, total: int, options: argparse.Namespace) -> str:
    lines = [f"{total} node tests of onnx {importlib.metadata.version('onnx')}:", ""]
    lines.append(counts_table(results))
    if PEER in results:
        lines += peer_section(results, is_whole=options.pattern is None)
    for fault, title in FAULTS.items():
        if found := failures(results, [fault]):
            lines += ["", f"{title}:", *(f"- {name}: {detail}" for name, detail in found)]
    return "\n".join(lines + refusals_section(results, options.verbose))


def main() -> int:
    options = parse_options()
    if not places.LINNET.is_file():
        sys.exit(f"bench: there is no {places.LINNET}; run ./dev build")
    cases = [case for case in node_cases.all_cases() if matches(case, options.pattern)]
    if not cases:
        sys.exit(f"bench: no test's name or operator matches '{options.pattern.pattern}'")

    results = {device: node_runners.linnet_outcomes(cases, device) for device in options.device}
    if not options.no_peer:
        results[PEER] = node_runners.peer_outcomes(cases)

    if options.json:
        engines = {
            engine: {
                "counts": {kind: count(outcomes, kind) for kind in Verdict},
                "tests": {name: dataclasses.asdict(outcome) for name, outcome in outcomes.items()},
            }
            for engine, outcomes in results.items()
        }
        print(json.dumps({"total": len(cases), "engines": engines}, indent=2))
    else:
        print(report(results, len(cases), options))
    return 1 if failures(results, list(FAULTS)) else 0


if __name__ == "__main__":
    sys.exit(main())
