"""Classifying pictures, finding objects in them, and reading their text."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np

from linnet import _native
from linnet._arrays import ArrayInput
from linnet._loading import Loaded, ModelOptions, PathLike, located, located_or_none
from linnet.errors import InvalidArgumentError

ImageInput: TypeAlias = PathLike | bytes | ArrayInput
"""A PNG, JPEG or WebP file or its bytes; a Pillow image; or uint8 [height, width, channels]."""

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, in displayed pixels."""

_DEFAULT_ANSWERER = "distilbert/distilbert-base-cased-distilled-squad"


class PictureOptions(ModelOptions, total=False):
    """How pictures become a model's input, in place of what its files say.

    The texts are those of the command line's `--image-...` flags.
    """

    width: int
    height: int
    fit: str
    crop_fraction: float
    filter: str
    normalize: str
    mean: Sequence[float]
    std: Sequence[float]
    layout: Literal["nchw", "nhwc"]
    colours: Literal["rgb", "bgr"]


@dataclass(frozen=True)
class Classification:
    """A class, and how likely it is."""

    id: int
    label: str
    score: float


@dataclass(frozen=True)
class Detection(Classification):
    """An object, and where it is."""

    box: Box


@dataclass(frozen=True)
class Excerpt:
    """A part of a picture's text."""

    text: str
    confidence: float
    box: Box


@dataclass(frozen=True)
class Page:
    """What was read in a picture."""

    text: str
    lines: list[Excerpt] = field(repr=False)
    receipt: dict[str, Any] = field(repr=False)
    """The merchant, date, items, total and so on, as `linnet extract --json` gives them."""
    answers: dict[str, Excerpt | None]
    """For each question; None if the text has no answer."""


def _image_of(image: Any) -> _native.Image:
    if isinstance(image, str | os.PathLike):
        return _native.Image.load(os.fsencode(image))
    if isinstance(image, bytes | bytearray):
        return _native.Image.decode(bytes(image))
    if hasattr(image, "getexif"):
        from PIL import ImageOps  # the caller has it, since this is one of its images

        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):
            return _native.Image.of_pixels(np.uint8(np.round(np.asarray(upright) / 257)))
        image = np.asarray(upright.convert("RGBA"))
    return _native.Image.of_pixels(image)


class Classifier(Loaded[_native.Classifier]):
    """Says what pictures show. `labels` is a file, "imagenet" or "coco"."""

    def __init__(
        self,
        name: PathLike,
        *,
        labels: PathLike | None = None,
        scoring: Literal["softmax", "sigmoid", "none"] | None = None,
        **options: Unpack[PictureOptions],
    ) -> None:
        settings = {**options, "labels": located_or_none(labels), "scoring": scoring}
        super().__init__(_native.Classifier, located(name), settings)

    def classify(self, image: ImageInput, *, top_k: int = 5) -> list[Classification]:
        """The likeliest classes, best first."""
        found = self._native.run(_image_of(image), {"top_k": top_k})
        return [Classification(*one[:3]) for one in found]


class Detector(Loaded[_native.Detector]):
    """Finds objects. `head` is the form of the outputs, and `boxes` and `scores` name them."""

    def __init__(
        self,
        name: PathLike,
        *,
        labels: PathLike | None = None,
        head: str | None = None,
        boxes: str | None = None,
        scores: str | None = None,
        **options: Unpack[PictureOptions],
    ) -> None:
        own = {"labels": located_or_none(labels), "head": head, "boxes": boxes, "scores": scores}
        super().__init__(_native.Detector, located(name), {**options, **own})

    def detect(
        self,
        image: ImageInput,
        *,
        threshold: float | None = None,
        overlap: float | None = None,
        max_det: int = 100,
        draw: PathLike | None = None,
    ) -> list[Detection]:
        """The objects, likeliest first. `draw` is a PNG file to write, with labelled boxes."""
        path = None if draw is None else os.fsencode(draw)
        settings = {"threshold": threshold, "overlap": overlap, "max_det": max_det, "draw": path}
        return [Detection(*one) for one in self._native.run(_image_of(image), settings)]


def _open_answerer(name: bytes, options: ModelOptions) -> _native.Answerer:
    return _native.Answerer.load(name, options)


class Extractor(Loaded[_native.Extractor]):
    """Reads a picture's text and a receipt's fields, and answers questions about them.

    `ocr` is a folder or a hub repository with PP-OCR's models, by default $LINNET_OCR; the next
    three replace its parts. `qa` is loaded when a question is first asked.
    """

    def __init__(
        self,
        ocr: PathLike | None = None,
        *,
        detector: PathLike | None = None,
        recognizer: PathLike | None = None,
        alphabet: PathLike | None = None,
        qa: PathLike = _DEFAULT_ANSWERER,
        **options: Unpack[ModelOptions],
    ) -> None:
        ocr = ocr or os.environ.get("LINNET_OCR") or None
        if ocr is None and (detector is None or recognizer is None):
            raise InvalidArgumentError("name a folder with PP-OCR's models, or set LINNET_OCR")
        parts = {"ocr": ocr, "detector": detector, "recognizer": recognizer, "alphabet": alphabet}
        paths = {key: located_or_none(path) for key, path in parts.items()}
        super().__init__(_native.Extractor, {**options, **paths})
        self._qa = located(qa), options
        self._answerer: Loaded[_native.Answerer] | None = None

    def extract(
        self,
        image: ImageInput,
        *,
        ask: str | Iterable[str] = (),
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    ) -> Page:
        """Reads one picture."""
        questions = (ask,) if isinstance(ask, str) else tuple(ask)
        if questions and self._answerer is None:
            self._answerer = Loaded(_open_answerer, *self._qa)
        answerer = self._answerer._native if self._answerer else None
        page = self._native.run(_image_of(image), questions, answerer, {"date_order": date_order})
        answers = (one and Excerpt(**one) for one in page["answers"])
        return Page(
            page["text"],
            [Excerpt(**line) for line in page["lines"]],
            json.loads(page["receipt"]),
            dict(zip(questions, answers, strict=True)),
        )
