"""What ONNX's node tests leave out: other kinds of pixel, and files that are not images."""

import numpy as np
import pytest

from typed_models import TypedCase

PIXELS = np.arange(5 * 7 * 3, dtype=np.uint8).reshape(5, 7, 3)
COLOUR = b"P6 7 5 255\n" + PIXELS.tobytes()


def decode(c, content, **attributes):
    return c("ImageDecoder", c.given(np.frombuffer(content, np.uint8)), **attributes)


def test_colour_and_grey():
    c = TypedCase()
    grey = b"P5 7 5 255\n" + PIXELS[..., 0].tobytes()
    outputs = [
        decode(c, COLOUR, pixel_format="BGR"),
        decode(c, grey),
        decode(c, grey, pixel_format="Grayscale"),
    ]
    c.compare(
        outputs, reference=lambda *_: [PIXELS[..., ::-1], PIXELS[..., [0] * 3], PIXELS[..., :1]]
    )


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"P6",
        b"not an image, just words",
        COLOUR[:40],
        b"\xff\xd8\xff\xe0" + bytes(50),
        b"\x89PNG\r\n\x1a\n" + bytes(50),
        b"BM" + bytes(60),
        b"II*\x00" + bytes(60),
    ],
    ids=lambda content: content[:4].hex(),
)
def test_what_is_not_an_image_has_no_pixels(content):
    c = TypedCase()
    c.compare([decode(c, content)], reference=lambda *_: [np.zeros((0, 0, 3), np.uint8)])


def test_the_limit_of_size():
    c = TypedCase()
    assert "more than 2^28 pixels" in c.refusal(decode(c, b"P6 90000 90000 255\n" + bytes(60)))
