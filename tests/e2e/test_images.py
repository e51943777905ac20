"""Decoding and resizing, against Pillow."""

import json
import struct
import zlib

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

import blueprints
from support import linnet, reference_session, supported_isas
from vision_support import (
    colour_classifier,
    encoded,
    fussy_classifier,
    mirror,
    saved,
    scene,
    seen_by,
)

FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@pytest.fixture
def model(tmp_path):
    return mirror(tmp_path / "mirror.onnx")


def displayed(path):
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def chunk(kind, content):
    check = struct.pack(">I", zlib.crc32(kind + content))
    return struct.pack(">I", len(content)) + kind + content + check


def png_of(width, height, depth, colour, rows, interlace=0):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("name", FILTERS)
def test_resizing_gives_pillows_very_levels(model, tmp_path, name):
    random = np.random.default_rng(1)
    cases = [(97, 61, 97, 20), (1, 1, 5, 3), (300, 2, 1, 7), (64, 48, 32, 24)]
    cases += [tuple(map(int, random.integers(1, 200, 4))) for _ in supported_isas()]
    for index, (width, height, *size) in enumerate(cases):
        picture = scene(width, height)
        flags = ["--image-size", "{}x{}".format(*size), "--image-filter", name]
        isa = supported_isas()[index % len(supported_isas())]
        seen = seen_by(model, saved(picture, tmp_path / "a.png"), *flags, env={"LINNET_ISA": isa})
        np.testing.assert_array_equal(seen, picture.resize(size, FILTERS.index(name)))


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_each_orientation_is_shown_as_a_viewer_would(model, tmp_path, kind):
    for orientation in (0, 9, *range(1, 9)):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        path = saved(scene(), tmp_path / f"a.{kind}", exif=exif.tobytes())
        np.testing.assert_array_equal(seen_by(model, path), displayed(path))
    expected = displayed(path).resize((40, 30), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(seen_by(model, path, "--image-size", "40x30"), expected)


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGB", "jpeg", {"progressive": True}),
        ("RGB", "jpeg", {"subsampling": 0, "restart_marker_blocks": 3}),
        ("RGB", "jpeg", {"keep_rgb": True}),
        ("L", "jpeg", {}),
        ("CMYK", "jpeg", {}),
        ("RGBA", "png", {}),
        ("LA", "png", {}),
        ("P", "png", {"transparency": 3}),
        ("L", "png", {"transparency": 120}),
        ("1", "png", {}),
        ("RGBA", "webp", {"lossless": True}),
        ("RGBA", "webp", {"quality": 70}),
        ("RGB", "webp", {"save_all": True, "append_images": [scene(seed=1)]}),
    ],
)
def test_each_kind_is_shown_on_white_whatever_its_name(model, tmp_path, mode, kind, options):
    picture = scene()
    if "A" in mode:
        picture.putalpha(scene(seed=2).convert("L"))
    if mode == "CMYK":
        picture = Image.merge("CMYK", [*picture.split(), scene(seed=2).convert("L")])
    path = saved(picture.convert(mode), tmp_path / "ein Bild ü.gif", format=kind, **options)
    np.testing.assert_array_equal(seen_by(model, path), displayed(path))


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (2, 3)])
def test_sixteen_bits_are_scaled_and_not_clipped(model, tmp_path, colour, channels):
    levels = np.asarray(scene())[..., :channels]
    path = tmp_path / "a.png"
    path.write_bytes(png_of(97, 61, 16, colour, (levels * np.uint16(257)).astype(">u2")))
    np.testing.assert_array_equal(seen_by(model, path), np.broadcast_to(levels, (61, 97, 3)))


def test_an_interlaced_png_from_a_pipe(model):
    levels = np.asarray(scene(16, 16))
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes.append((1, 0, 2, 1))
    rows = [row for y, x, down, across in passes for row in levels[y::down, x::across]]
    np.testing.assert_array_equal(seen_by(model, "-", stdin=png_of(16, 16, 8, 2, rows, 1)), levels)


@pytest.mark.parametrize("size", [(1203, 517), (411, 1001)])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_jpeg_that_is_decoded_in_parts_gives_the_same_levels(model, tmp_path, size, subsampling):
    """Only the crop is decoded, and each thread takes some of its rows."""
    path = saved(scene(*size), tmp_path / "a.jpg", subsampling=subsampling)
    sides = [400 * side // min(size) for side in size]
    left, top = ((side - 360) // 2 for side in sides)
    resized = Image.open(path).resize(sides, Image.Resampling.BICUBIC)
    flags = ["--image-size", 360, "--image-crop", 0.9, "--image-filter", "bicubic"]
    for threads in (1, 3):
        seen = seen_by(model, path, *flags, "--threads", threads)
        np.testing.assert_array_equal(seen, resized.crop((left, top, left + 360, top + 360)))


def normalised(picture, mean, deviation):
    return ((np.asarray(picture) / 255 - mean) / deviation).transpose(2, 0, 1)[None]


TIMM = {"input_size": [3, 32, 32], "interpolation": "bicubic", "crop_pct": 0.9}
TIMM |= {"mean": IMAGENET[0], "std": IMAGENET[1]}
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
RAW = {
    "size": {"height": 20, "width": 30},
    "resample": 1,
    "do_normalize": False,
    "do_rescale": False,
}
CONVNEXT = HALVES | {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 28}
DETR = {"image_processor_type": "DetrImageProcessor", "size": 40, "max_size": 50}
NESTED = {"image_processor": HALVES | {"size": {"shortest_edge": 30}, "crop_size": 27}}
POOLFORMER = CONVNEXT | {"feature_extractor_type": "PoolFormerFeatureExtractor", "crop_size": 28}
EFFICIENTNET = HALVES | {"size": 24, "rescale_offset": True, "include_top": True}
SQUASHED = {"pretrained_cfg": TIMM | {"crop_mode": "squash"}}


@pytest.mark.parametrize(
    ("name", "config", "size", "resample", "crop", "levels"),
    [
        ("config", {"pretrained_cfg": TIMM}, (55, 35), 3, (12, 2, 44, 34), IMAGENET),
        ("config", SQUASHED, (35, 35), 3, (2, 2, 34, 34), IMAGENET),
        ("preprocessor_config", HALVES | {"size": 24}, (24, 24), 2, None, (0.5, 0.5)),
        ("preprocessor_config", RAW, (30, 20), 1, None, (0, 1 / 255)),
        ("preprocessor_config", CONVNEXT, (50, 32), 3, (11, 2, 39, 30), (0.5, 0.5)),
        ("preprocessor_config", POOLFORMER, (50, 32), 3, (11, 2, 39, 30), (0.5, 0.5)),
        ("preprocessor_config", EFFICIENTNET, (24, 24), 2, None, (1.5, 0.25)),
        ("preprocessor_config", DETR, (50, 31), 2, None, IMAGENET),
        ("processor_config", NESTED, (47, 30), 2, (10, 1, 37, 28), (0.5, 0.5)),
    ],
)
def test_a_config_decides_the_steps(tmp_path, name, config, size, resample, crop, levels):
    model = mirror(tmp_path / "model.onnx", ("n", 3, "h", "w"), np.float32)
    (tmp_path / f"{name}.json").write_text(json.dumps(config))
    expected = normalised(scene().resize(size, resample).crop(crop), *levels)
    seen = seen_by(model, saved(scene(), tmp_path / "a.png"))
    np.testing.assert_allclose(seen, expected, atol=2e-5, rtol=1e-6)


def test_a_larger_short_side_takes_the_longest_side_with_it(tmp_path):
    model = mirror(tmp_path / "model.onnx", ("n", 3, "h", "w"), np.float32)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(DETR))
    picture = saved(scene().resize((200, 100)), tmp_path / "a.png")
    assert seen_by(model, picture).shape == (1, 3, 25, 50)
    assert seen_by(model, picture, "--image-size", 80).shape == (1, 3, 50, 100)


def test_a_classifier_from_ultralytics_is_cropped_and_not_normalised(tmp_path):
    model = mirror(tmp_path / "m.onnx", (1, 3, "h", "w"), "f4", task="classify", imgsz="[32, 32]")
    expected = normalised(scene().resize((50, 32), 2).crop((9, 0, 41, 32)), 0, 1)
    seen = seen_by(model, saved(scene(), tmp_path / "a.png"))
    np.testing.assert_allclose(seen, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        (("batch_size", "num_channels", "height", "width"), (1, 3, 61, 97)),
        (("n", "h", "w", "Channels"), (1, 61, 97, 3)),
        (("n", 20, 30, "any"), (1, 20, 30, 3)),
        (("n", 28, 28), (1, 28, 28)),
        (None, (1, 3, 61, 97)),
    ],
)
def test_open_channels_are_found(tmp_path, declared, shape):
    model = mirror(tmp_path / "m.onnx", declared)
    assert seen_by(model, saved(scene(), tmp_path / "a.png")).shape == shape


def test_flags_decide_for_a_bare_file(tmp_path):
    model = mirror(tmp_path / "model.onnx", (2, 3, 40, 40), np.float16)
    flags = ["--image-fit", "letterbox", "--image-padding", 114, "--image-colours", "bgr"]
    flags += ["--image-mean", "0.1,0.2,0.3", "--image-std", 2]
    boxed = Image.new("RGB", (40, 40), (114, 114, 114))
    boxed.paste(scene().resize((40, 25), Image.Resampling.BILINEAR), (0, 7))
    expected = normalised(np.asarray(boxed)[..., ::-1], [0.1, 0.2, 0.3], 2).repeat(2, axis=0)
    seen = seen_by(model, saved(scene(), tmp_path / "a.png"), *flags)
    np.testing.assert_allclose(seen, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("channels", "name", "scale", "shift"),
    [(3, "zero-one", 255, 0), (1, "minus-one-one", 127.5, 1)],
)
def test_a_blueprint_samples_between_four_pixels(tmp_path, channels, name, scale, shift):
    draft = blueprints.Draft()
    draft.node("Identity", input=draft.input("x", [1, 20, 130, channels]), name="y")
    resize = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        g (float[1, 3, h, w] x) => (float[1, 3, 20, 130] y) <int64[4] size = {1, 3, 20, 130}> {
          y = Resize<mode = "linear">(x, , , size)
        }"""
    )
    [levels] = reference_session(resize).run(
        None, {"x": np.float32(normalised(scene(), 0, 1 / 255))}
    )
    expected = levels.transpose(0, 2, 3, 1)
    if channels == 1:
        expected = expected @ [[0.299], [0.587], [0.114]]
    path = saved(scene(), tmp_path / "a.png")
    seen = seen_by(draft.write(tmp_path / "b"), path, "--image-normalize", name)
    np.testing.assert_allclose(seen, expected / scale - shift, atol=1e-4)


def refusal(model, path):
    message = linnet("run", model, "--image", f"x={path}", status=1, timeout=20).stderr
    assert str(path) in message
    return message


@pytest.mark.parametrize(
    ("kind", "options"), [("jpeg", {}), ("jpeg", {"progressive": True}), ("png", {}), ("webp", {})]
)
def test_a_cut_off_file_is_refused(model, tmp_path, kind, options):
    whole = encoded(scene(), kind, **options)
    for length in (20, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut").write_bytes(whole[:length])
        assert "is cut off" in refusal(model, tmp_path / "cut")


def huge_jpeg(side):
    whole = encoded(scene(), "jpeg")
    start = whole.index(b"\xff\xc0") + 5
    return whole[:start] + struct.pack(">HH", side, side) + whole[start + 4 :]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "a HEIC file"),
        (encoded(scene(), "gif"), "a GIF file"),
        (b"just some words", "not a picture"),
        (png_of(20000, 20000, 8, 0, []), "limit of 268 million pixels"),
        (png_of(70000, 1, 8, 0, []), "65535 on a side"),
        (png_of(0, 5, 8, 0, []), "no pixels"),
        (png_of(900, 900, 8, 0, np.zeros((3, 900), np.uint8)), "damaged"),
        (huge_jpeg(60000), "limit of 268 million pixels"),
        (huge_jpeg(2000), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_sound_picture_is_named(model, tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    assert cause in refusal(model, tmp_path / "a.jpg")


def test_what_is_no_file_is_named(model, tmp_path):
    assert "No such file" in refusal(model, tmp_path / "absent.png")
    assert "directory" in refusal(model, tmp_path)
    assert "not a picture" in refusal(model, "/dev/zero")


def test_a_crop_of_a_very_long_picture_costs_little(model, tmp_path):
    path = saved(Image.new("RGB", (60000, 1), "red"), tmp_path / "a.png")
    seen = seen_by(model, path, "--image-size", 224, "--image-fit", "crop", timeout=20)
    np.testing.assert_array_equal(seen, np.broadcast_to([255, 0, 0], (224, 224, 3)))


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_damaged_files_never_end_a_batch(tmp_path, kind):
    random = np.random.default_rng(0)
    exif = Image.Exif()
    exif[0x0112] = 6
    whole = encoded(scene(40, 30), kind, exif=exif.tobytes())
    files = [tmp_path / f"{index}" for index in range(150)]
    for file in files:
        content = np.frombuffer(whole, np.uint8).copy()
        places = random.integers(0, random.choice([80, len(content)]), 2)
        content[places] = random.integers(0, 256, 2)
        file.write_bytes(content)
    result = linnet("classify", colour_classifier(tmp_path / "m.onnx"), *files, "--json", status=1)
    failures = [answer is None for answer in json.loads(result.stdout)]
    assert failures == [f"{file}: " in result.stderr for file in files]


def test_a_picture_that_the_model_fails_on_does_not_end_a_batch(tmp_path):
    model = fussy_classifier(tmp_path / "model.onnx")
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(DETR | {"size": 2}))
    wide = saved(scene().resize((40, 20)), tmp_path / "wide.png")
    square = saved(scene().resize((20, 20)), tmp_path / "square.png")
    result = linnet("classify", model, wide, square, "--json", status=1)
    failed, classified = json.loads(result.stdout)
    assert (failed, len(classified)) == (None, 5)
    assert f"error: {wide}: " in result.stderr
