"""Reads synthetic receipts beside RapidOCR with the same models, and scores their fields."""

import argparse
import importlib.resources
import json
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidocr_onnxruntime import RapidOCR

from bench import engines, measure, receipts
from bench.tables import table, verdict

MODELS = Path(str(importlib.resources.files("rapidocr_onnxruntime") / "models"))


@dataclass
class Reading:
    texts: list[str]
    seconds: float


def extract(files: list[str], *flags: str) -> Any:
    return json.loads(
        engines.call_linnet("extract", *files, "--ocr", str(MODELS), "--json", *flags)
    )


def our_reading(files: list[str], threads: int) -> Reading:
    start = time.perf_counter()
    pages = extract(files, "--text", "--threads", str(threads))
    return Reading([page["text"] for page in pages], time.perf_counter() - start)


def in_rows(found: list[Any]) -> str:
    """RapidOCR's own order mixes the lines of a tilted page, which is no fault of its reading."""
    corners = np.array([box for box, _, _ in found])
    along = (corners[:, 1] - corners[:, 0]).sum(axis=0)
    along /= np.linalg.norm(along)
    x, y = corners.mean(axis=1) @ along, corners.mean(axis=1) @ [-along[1], along[0]]
    height = np.median(np.linalg.norm(corners[:, 3] - corners[:, 0], axis=1))
    rows: list[list[int]] = []
    for index in np.argsort(y):
        if not rows or y[index] - y[rows[-1][0]] > height / 2:
            rows.append([])
        rows[-1].append(index)
    return " ".join(found[index][1] for row in rows for index in sorted(row, key=lambda i: x[i]))


def their_reading(files: list[str], threads: int) -> Reading:
    """Without its classifier of direction, which only does harm on upright pages."""
    engine = RapidOCR(intra_op_num_threads=threads, use_cls=False)
    start = time.perf_counter()
    found = [engine(file)[0] for file in files]
    seconds = time.perf_counter() - start
    return Reading([in_rows(boxes) if boxes else "" for boxes in found], seconds)


def error_rate(texts: list[str], samples: list[receipts.Receipt], space: str) -> float:
    """In percent of the characters, with each run of white space or of a rule as `space`."""

    def plain(text: str) -> str:
        return space.join(re.sub(r"[-=*★_.·…—~#]{3,}", " ", text).split())

    truths = [plain(" ".join(sample.lines)) for sample in samples]
    read = [plain(text) for text in texts]
    errors: int = sum(map(Levenshtein.distance, truths, read))
    return 100 * errors / sum(map(len, truths))


def scores_of(results: list[Any], samples: list[receipts.Receipt]) -> dict[str, list[int]]:
    """For each field, how often it is right, null though the receipt has it, and wrong."""

    def plain(name: str | None) -> str | None:
        return name and "".join(letter for letter in name.casefold() if letter.isalnum())

    counts: dict[str, list[int]] = {}
    for result, sample in zip(results, samples, strict=True):
        found = {key: field["value"] for key, field in result.items() if isinstance(field, dict)}
        pairs = {
            "total": (found.get("total"), float(sample.total)),
            "date": (found.get("date"), sample.date),
            "tax": (found.get("tax"), None if sample.tax is None else float(sample.tax)),
            "currency": (found.get("currency"), sample.currency),
            "merchant": (plain(found.get("merchant")), plain(sample.merchant)),
            "items' prices": (
                [item["amount"] for item in result["items"] if item["amount"] > 0] or None,
                [float(amount) for _, amount in sample.items if amount > 0],
            ),
            "adds up": (result["adds_up"], True),
        }
        totals, dates = pairs["total"], pairs["date"]
        pairs["total and date"] = ((totals[0], dates[0]), (totals[1], dates[1]))
        for key, (ours, truth) in pairs.items():
            is_null = ours is None or (isinstance(ours, tuple) and None in ours)
            counts.setdefault(key, [0, 0, 0])[0 if ours == truth else 1 if is_null else 2] += 1
    return counts


def save(samples: list[receipts.Receipt], folder: Path) -> list[str]:
    files = [str(folder / f"{index}.png") for index in range(len(samples))]
    for sample, file in zip(samples, files, strict=True):
        sample.image.save(file, compress_level=1)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench ocr", description=__doc__)
    parser.add_argument("--count", type=measure.positive, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--threads", type=measure.positive, default=2)
    options = parser.parse_args()
    samples = [
        receipts.generate(options.first_seed + index) for index in range(max(options.count, 2))
    ]
    with tempfile.TemporaryDirectory() as folder:
        files = save(samples, Path(folder))
        counts = scores_of(extract(files), samples)
        readings = {
            "Linnet": our_reading(files, options.threads),
            "RapidOCR": their_reading(files, options.threads),
        }
    rows = [
        {
            "Reader": name,
            "Character errors": f"{error_rate(reading.texts, samples, ' '):.2f}%",
            "Without spaces": f"{error_rate(reading.texts, samples, ''):.2f}%",
            "ms each": f"{1000 * reading.seconds / len(samples):.0f}",
        }
        for name, reading in readings.items()
    ]
    fields = [
        {"Field": key, "Right": str(right), "Null": str(null), "Wrong": str(wrong)}
        for key, (right, null, wrong) in counts.items()
    ]
    print(f"{table(rows)}\n\n{table(fields)}\n")
    print(verdict(counts["total and date"][0] >= 0.9 * len(samples), "total and date in 90%:"))


if __name__ == "__main__":
    try:
        main()
    except engines.BenchError as error:
        sys.exit(f"bench: {error}")
