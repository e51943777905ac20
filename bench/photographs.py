"""The photographs that scikit-image and scikit-learn ship, and crops as a classifier's inputs."""

import importlib.resources
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

# No photograph is in both.
FOR_CALIBRATION = [
    "skimage/data/astronaut.png",
    "skimage/data/coffee.png",
    "skimage/data/ihc.png",
    "sklearn/datasets/images/china.jpg",
]
HELD_OUT = [
    "skimage/data/chelsea.png",
    "skimage/data/motorcycle_left.png",
    "skimage/data/rocket.jpg",
    "sklearn/datasets/images/flower.jpg",
]


def path_of(photograph: str) -> Path:
    package, path = photograph.split("/", 1)
    return Path(str(importlib.resources.files(package) / path))


def load(photograph: str) -> Image.Image:
    return Image.open(path_of(photograph)).convert("RGB")


def crops(photographs: list[str], each: int) -> NDArray[np.float32]:
    """Seeded squares, from half of the shorter side up, as [crop, 1, 3, SIDE, SIDE]."""
    random = np.random.default_rng(0)
    pictures = []
    for photograph in photographs:
        whole = load(photograph)
        for _ in range(each):
            side = int(min(whole.size) * random.uniform(0.5, 1))
            left, top = (int(random.integers(0, size - side + 1)) for size in whole.size)
            box = (left, top, left + side, top + side)
            pictures.append(np.asarray(whole.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box)))
    values = (np.stack(pictures).astype(np.float32) / 255 - MEAN) / DEVIATION
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2)[:, None], np.float32)
