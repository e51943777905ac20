"""Pictures, and small models that give known answers."""

import importlib.util
import io
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw, ImageFont

from support import linnet

OCR_MODELS = Path(importlib.util.find_spec("rapidocr_onnxruntime").origin).parent / "models"
RECOGNIZER = OCR_MODELS / "ch_PP-OCRv4_rec_infer.onnx"
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"


def scene(width=97, height=61, seed=0):
    """Smooth colours, hard edges and noise, with nothing symmetric."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (5, 7, 3), np.uint8))
    levels = np.asarray(coarse.resize((width, height))) + random.normal(0, 12, (height, width, 3))
    levels[height // 4 : height // 2, width // 3 :: 5] = [255, 0, 255]
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def saved(picture, path, **options):
    picture.save(path, **options)
    return path


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def printed(lines, size=22, width=520):
    """A line is a text, or a pair for the left and the right margin."""
    face = ImageFont.truetype(FONT, size)
    picture = Image.new("RGB", (width, round(1.5 * size * (len(lines) + 2))), "white")
    draw = ImageDraw.Draw(picture)
    for index, line in enumerate(lines):
        left, right = (line, "") if isinstance(line, str) else line
        draw.text((size, 1.5 * size * (index + 1)), left, "black", face)
        draw.text((width - size, 1.5 * size * (index + 1)), right, "black", face, anchor="ra")
    return picture


def _port(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def _save(path, nodes, inputs, outputs, constants=(), **metadata):
    graph = helper.make_graph(nodes, "g", inputs, outputs, constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    helper.set_model_props(model, metadata)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def mirror(path, shape=("h", "w", 3), dtype=np.uint8, **metadata):
    """A model whose output is its input."""
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    return _save(path, nodes, [_port("x", dtype, shape)], [_port("y", dtype, shape)], **metadata)


def fussy_classifier(path):
    """It declares any size, but has a score for each level of a 2x2 picture."""
    shape = onnx.numpy_helper.from_array(np.int64([1, 12]), "shape")
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    inputs = [_port("x", np.float32, (1, 3, "h", "w"))]
    return _save(path, nodes, inputs, [_port("y", np.float32, (1, 12))], [shape])


def constant_model(path, outputs, shape=(1, 3, 64, 64), **metadata):
    """It gives these arrays, whatever it sees."""
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    arrays |= {name: np.float32(x) for name, x in arrays.items() if x.dtype == np.float64}
    constants = [numpy_helper.from_array(array, f"{name}.value") for name, array in arrays.items()]
    nodes = [helper.make_node("Identity", [f"{name}.value"], [name]) for name in arrays]
    ports = [_port(name, array.dtype, array.shape) for name, array in arrays.items()]
    return _save(path, nodes, [_port("x", np.float32, shape)], ports, constants, **metadata)


def colour_classifier(path):
    """Its three logits are ten times the means of the channels."""
    constants = [numpy_helper.from_array(np.float32(10), "gain")]
    constants.append(numpy_helper.from_array(np.array([2, 3]), "axes"))
    nodes = [helper.make_node("ReduceMean", ["x", "axes"], ["mean"], keepdims=0)]
    nodes.append(helper.make_node("Mul", ["mean", "gain"], ["y"]))
    ports = [_port("x", np.float32, ["n", 3, 8, 8])], [_port("y", np.float32, ["n", 3])]
    return _save(path, nodes, *ports, constants)


def tiny_ocr(folder):
    """Models that find one strip in any picture, and read it as a receipt's only item."""
    core = np.zeros((1, 1, 64, 64), np.float32)
    core[..., 28:36, 8:56] = 1
    constant_model(folder / "det.onnx", {"map": core})
    letters = "Tea 1.50"
    frames = np.eye(len(letters) + 1, dtype=np.float32)[None, 1:]
    constant_model(folder / "rec.onnx", {"y": frames}, (1, 3, 8, 64), character="\n".join(letters))
    return folder


def tiny_answerer(folder):
    """Both its logits are the tokens' ids, so its answer is the token with the highest."""
    names = ["start_logits", "end_logits"]
    nodes = [helper.make_node("Cast", ["input_ids"], [x], to=onnx.TensorProto.FLOAT) for x in names]
    outputs = [_port(name, np.float32, [1, "n"]) for name in names]
    _save(folder / "model.onnx", nodes, [_port("input_ids", np.int64, [1, "n"])], outputs)
    tokens = ["[CLS]", "[SEP]", "[UNK]", "tea", *"a.15bcd", "##0"]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    return folder


def seen_by(model, picture, *flags, **options):
    """The tensor that a mirror gets."""
    output = Path(model).parent / "seen.npy"
    linnet("run", model, "--image", f"x={picture}", "--output", f"y={output}", *flags, **options)
    return np.load(output)


def softmax(logits):
    powers = np.exp(logits - np.max(logits, -1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
