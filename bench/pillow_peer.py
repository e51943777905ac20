"""Classifies with Pillow and ONNX Runtime: `python pillow_peer.py MODEL RECIPE THREADS IMAGE`.

It imports no more than such a program needs, since its start is timed too.
"""

import json
import sys
from collections.abc import Callable

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def classifier(model: str, recipe: str, threads: int) -> Callable[[str], list[tuple[int, float]]]:
    """`recipe` is JSON: the shorter side (null stretches), the filter, means and deviations."""
    short_side, resample, mean, deviation = json.loads(recipe)
    scale = (1 / (255 * np.array(deviation))).astype(np.float32)[:, None, None]
    shift = (np.array(mean) / deviation).astype(np.float32)[:, None, None]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", 1)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def classify(path: str) -> list[tuple[int, float]]:
        picture: Image.Image = Image.open(path)
        ImageOps.exif_transpose(picture, in_place=True)
        sides = [
            short_side * side // min(picture.size) if short_side else 224 for side in picture.size
        ]
        left, top = (round((side - 224) / 2) for side in sides)
        picture = picture.resize((sides[0], sides[1]), resample).crop(
            (left, top, left + 224, top + 224)
        )
        values = (
            np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C") * scale - shift
        )
        logits = session.run(None, {"image": values[None]})[0][0]
        scores = np.exp(logits - logits.max())
        return [(int(i), float(scores[i] / scores.sum())) for i in np.argsort(-scores)[:5]]

    return classify


if __name__ == "__main__":
    print(classifier(sys.argv[1], sys.argv[2], int(sys.argv[3]))(sys.argv[4]))
