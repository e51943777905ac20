"""linnet/vocoder.h: models against ONNX Runtime, whole and streamed."""

import contextlib
import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_size_t, c_void_p

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import capi
import support
import tiny_vits
from staged_support import FLOAT, MELS, hifigan, model_of, piper_decoder

FRAMES_BANDS = 2


class NamedTensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class Chunk(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("samples", ctypes.POINTER(ctypes.c_float)),
        *((name, c_size_t) for name in ("count", "position", "total")),
    )


CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Chunk), c_void_p)


@contextlib.contextmanager
def tensor_of(array):
    array, shape = np.ascontiguousarray(array), np.array(array.shape, np.int64)
    dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = capi.make(
        "linnet_tensor_create_from", dtype, shape, len(shape), array, array.nbytes, None
    )
    try:
        yield tensor
    finally:
        capi.call("linnet_tensor_destroy", tensor)


class Vocoder:
    def __init__(self, handle):
        self.handle = handle

    @contextlib.contextmanager
    def arguments(self, mel, others=(), seed=0, first=2048, largest=32768):
        others = dict(others)
        with contextlib.ExitStack() as stack:
            mel, *tensors = (stack.enter_context(tensor_of(x)) for x in (mel, *others.values()))
            named = (NamedTensor * len(others))(*zip(map(str.encode, others), tensors, strict=True))
            yield (
                self.handle,
                mel,
                capi.struct(
                    "linnet_vocoder_run_options",
                    seed=seed,
                    inputs=ctypes.addressof(named),
                    input_count=len(others),
                    first_chunk_samples=first,
                    longest_chunk_samples=largest,
                ),
            )

    def run(self, mel, length, **options):
        samples = np.empty(length, np.float32)
        with self.arguments(mel, **options) as arguments:
            sound = capi.make("linnet_vocoder_run", *arguments)
        capi.call("linnet_tensor_read", sound, FLOAT, samples, samples.nbytes)
        capi.call("linnet_tensor_destroy", sound)
        return samples

    def stream(self, mel, after_chunk=lambda: capi.OK, **options):
        chunks, facts = [], []

        def receive(pointer, _):
            chunk = pointer.contents
            chunks.append(np.ctypeslib.as_array(chunk.samples, [chunk.count]).copy())
            facts.append((chunk.position, chunk.total))
            return after_chunk()

        with self.arguments(mel, **options) as arguments:
            capi.call("linnet_vocoder_stream", *arguments, CALLBACK(receive), None)
        *starts, total = itertools.accumulate(map(len, chunks), initial=0)
        assert facts == [(start, total) for start in starts]
        return chunks


@pytest.fixture
def load(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(model, is_packed=False, **options):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx"
            onnx.save(model, path)
            if is_packed:
                support.linnet("pack", path, "-o", path.with_suffix(".lef"), "--no-measure")
                path = path.with_suffix(".lef")
            handle = capi.make(
                "linnet_vocoder_load", path, None, capi.struct("linnet_vocoder_options", **options)
            )
            stack.callback(capi.call, "linnet_vocoder_destroy", handle)
            return Vocoder(handle)

        yield make


def random_mel(frames, bands=MELS):
    return np.random.default_rng(frames).normal(size=(bands, frames)).astype(np.float32)


def check(vocoder, mel, expected, **options):
    expected = expected.ravel().astype(np.float32)
    assert np.abs(expected).max() > 0.01
    whole = vocoder.run(mel, len(expected), **options)
    np.testing.assert_allclose(whole, expected, rtol=0, atol=1e-4)
    for first, largest in [(1, 700), (333, 333), (2048, 32768)]:
        chunks = vocoder.stream(mel, first=first, largest=largest, **options)
        np.testing.assert_allclose(np.concatenate(chunks), expected, rtol=0, atol=1e-4)
        sizes = [min(first << index, largest) for index in range(len(chunks))]
        assert list(map(len, chunks[:-1])) == sizes[:-1]


def reference(model, **inputs):
    return support.reference_session(model).run(None, inputs)[0]


# ---- The usual families, from [1, MELS, frames]


def padded_conv(b, x, inputs, outputs, taps, dilation=1, mode="reflect"):
    reach = dilation * (taps - 1) // 2
    x = b.op("Pad", x, b.ints(0, 0, reach, 0, 0, reach), mode=mode)
    weights = b.normal((outputs, inputs, taps), (inputs * taps) ** -0.5)
    return b.op("Conv", x, weights, b.normal(outputs, 0.1), dilations=[dilation])


def stretch(b, x, *factors):
    scales = b.constant(np.array([1, 1, *factors], np.float32))
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return b.op("Resize", x, "", scales, mode="nearest", **options)


def melgan(b, mel, bands=1):
    x, width = padded_conv(b, mel, MELS, 32, 7), 32
    for factor in (5, 4):
        x = padded_conv(
            b,
            stretch(b, b.op("LeakyRelu", x, alpha=0.2), factor),
            width,
            width // 2,
            2 * factor + 1,
        )
        width //= 2
        for dilation in (1, 3, 9):
            y = padded_conv(b, b.op("LeakyRelu", x, alpha=0.2), width, width, 3, dilation)
            x = b.op(
                "Add",
                b.conv(x, width, width),
                b.conv(b.op("LeakyRelu", y, alpha=0.2), width, width),
            )
    return b.op("Tanh", padded_conv(b, b.op("LeakyRelu", x, alpha=0.2), width, bands, 7))


def multiband_melgan(b, mel):
    spread = b.constant(np.eye(4, dtype=np.float32)[:, :, None] * np.float32([1, 0, 0, 0]))
    x = b.op("ConvTranspose", melgan(b, mel, bands=4), spread, strides=[4])
    return padded_conv(b, x, 4, 1, 63, mode="constant")


def bigvgan(b, mel):
    """Its activation runs at twice the rate, between depthwise filters."""
    x = b.op("ConvTranspose", mel, b.normal((MELS, 8, 16), 0.1), strides=[8], pads=[4, 4])
    y = b.op("Pad", x, b.ints(0, 0, 5, 0, 0, 5), mode="edge")
    y = b.op("ConvTranspose", y, b.normal((8, 1, 12), 0.3), strides=[2], group=8)
    y = b.op("Slice", y, b.ints(15), b.ints(-15), b.ints(2))
    y = b.op(
        "Add", y, b.op("Pow", b.op("Sin", b.op("Mul", y, b.normal((1, 8, 1), 1))), b.scalar(2))
    )
    y = b.op("Pad", y, b.ints(0, 0, 5, 0, 0, 6), mode="edge")
    y = b.op("Conv", y, b.normal((8, 1, 12), 0.3), strides=[2], group=8)
    return b.op("Tanh", b.conv(b.op("Add", x, y), 8, 1, taps=7))


def vocos(b, mel):
    """ConvNeXt blocks, and an inverse transform written as a transposed convolution."""
    x = b.conv(mel, MELS, 32, taps=7)
    y = b.op("Conv", x, b.normal((32, 1, 7), 0.3), pads=[3, 3], group=32)
    y = b.op("LayerNormalization", b.op("Transpose", y, perm=[0, 2, 1]), b.normal(32, 1))
    y = b.op(
        "MatMul",
        b.op("Softplus", b.op("MatMul", y, b.normal((32, 48), 0.2))),
        b.normal((48, 32), 0.1),
    )
    x = b.op("Add", x, b.op("Transpose", y, perm=[0, 2, 1]))
    x = b.op("MatMul", b.op("Transpose", x, perm=[0, 2, 1]), b.normal((32, 66), 0.1))
    x = b.op("Transpose", x, perm=[0, 2, 1])
    level, phase = b.op("Exp", b.channels(x, 0, 33)), b.channels(x, 33, 66)
    parts = (b.op("Mul", level, b.op(wave, phase)) for wave in ("Cos", "Sin"))
    x = b.op("Concat", *parts, axis=1)
    return b.op("ConvTranspose", x, b.normal((66, 1, 64), 0.01), strides=[16], pads=[24, 24])


def wavegan(b, mel):
    """Parallel WaveGAN stretches the spectrogram as an image, to steer a WaveNet over `noise`."""
    c = b.unsqueeze(padded_conv(b, mel, MELS, MELS, 5, mode="edge"), 1)
    for _ in range(2):
        c = b.op("Conv", stretch(b, c, 1, 4), b.normal((1, 1, 1, 9), 0.3), pads=[0, 4, 0, 4])
    c, x = b.op("Squeeze", c, b.ints(1)), b.conv("noise", 1, 8)
    for dilation in (1, 2, 4):
        both = b.op("Add", b.conv(x, 8, 16, 3, dilation), b.conv(c, MELS, 16))
        gated = b.op(
            "Mul", b.op("Tanh", b.channels(both, 0, 8)), b.op("Sigmoid", b.channels(both, 8, 16))
        )
        x = b.op("Add", x, b.conv(gated, 8, 8))
    return b.conv(x, 8, 1)


def levelled(b, mel):
    """Needs all the samples to give the first."""
    x = hifigan(b, mel)
    return b.op("Div", x, b.op("ReduceMax", b.op("Abs", x)))


def make(family, shape=(1, MELS, "frames"), dtype=FLOAT, others=()):
    b = tiny_vits.Builder()
    b.op("Identity", family(b, "mel"), name="sound")
    return model_of(b, dict(others) | {"mel": (dtype, shape)}, {"sound": (dtype, None)}, opset=17)


@pytest.mark.parametrize("frames", [4, 131])
@pytest.mark.parametrize("family", [hifigan, melgan, multiband_melgan, bigvgan, vocos, levelled])
def test_the_usual_families(load, family, frames):
    model, mel = make(family), random_mel(frames)
    check(load(model), mel, reference(model, mel=mel[None]))


def test_the_decoder_of_a_real_voice(load):
    model = piper_decoder(onnx.load(support.voice_path(support.DEFAULT_VOICE)))
    latent = random_mel(30, bands=192)
    check(load(model), latent, reference(model, **{model.graph.input[0].name: latent[None]}))


def test_other_inputs(load):
    model = make(wavegan, others={"noise": (FLOAT, [1, 1, "samples"])})
    mel, noise = random_mel(40), random_mel(640, bands=1)[None]
    expected = reference(model, mel=mel[None], noise=noise)
    check(load(model), mel, expected, others={"noise": noise})
    with pytest.raises(capi.Error, match=r"the input 'noise' .* is missing"):
        load(model, input=b"mel").run(mel, 640)


def frames_first(b, mel):
    return b.op("Squeeze", hifigan(b, b.op("Transpose", mel, perm=[0, 2, 1])), b.ints(1))


def no_batch(b, mel):
    return b.op("Reshape", hifigan(b, b.unsqueeze(mel, 0)), b.ints(-1))


def no_batch_frames_first(b, mel):
    return b.op("Transpose", frames_first(b, b.unsqueeze(mel, 0)))


@pytest.mark.parametrize(
    ("family", "shape", "options"),
    [
        (frames_first, ["batch", "frames", MELS], {}),
        (frames_first, ["batch", "frames", "bands"], {"layout": FRAMES_BANDS}),
        (no_batch, [MELS, "frames"], {}),
        (no_batch_frames_first, ["frames", MELS], {}),
        (hifigan, ["batch", "bands", "frames"], {}),
        (hifigan, [1, MELS, 50], {}),
        (hifigan, None, {}),
    ],
)
def test_layouts(load, family, shape, options):
    mel = random_mel(50)
    expected = reference(make(hifigan), mel=mel[None])
    check(load(make(family, shape), **options), mel[None].astype(np.float64), expected)


def flattened(b, mel):
    return b.op("Reshape", hifigan(b, mel), b.ints(-1))


@pytest.mark.parametrize("shape", [["batch", MELS, "frames"], None])
def test_a_packed_model(load, shape):
    model, mel = make(flattened, shape), random_mel(50)
    check(load(model, is_packed=True), mel, reference(model, mel=mel[None]))


@pytest.mark.parametrize(
    ("family", "is_packed"),
    [
        *itertools.product([hifigan, melgan, multiband_melgan, bigvgan, levelled], [False]),
        *itertools.product([wavegan, flattened], [False, True]),
    ],
)
def test_a_stream_holds_no_whole_layer_unless_it_must(load, family, is_packed):
    frames = 32000 if family == wavegan else 16000  # so that a chunk's memory counts for little
    mel, memory = random_mel(frames), capi.struct("linnet_memory_statistics")
    others = {"noise": random_mel(16 * frames, bands=1)[None]} if family == wavegan else {}
    ports = dict.fromkeys(others, (FLOAT, [1, 1, "samples"]))
    vocoder = load(make(family, ["batch", MELS, "frames"], others=ports), is_packed)
    capi.call("linnet_memory_reset_peak")
    capi.call("linnet_memory_get_statistics", memory)
    before = memory.bytes_in_use
    with pytest.raises(capi.Error, match="cancelled"):
        vocoder.stream(mel, lambda: capi.CANCELLED, others=others)
    capi.call("linnet_memory_get_statistics", memory)
    # A few copies of the inputs. Each model's widest layer is 6 times their size or more.
    given = sum(array.nbytes for array in (mel, *others.values()))
    assert (memory.peak_bytes - before < 6 * given) == (family != levelled)


def test_a_model_of_halves_with_a_fixed_length(load):
    def halves(b, mel):
        return b.op("Cast", hifigan(b, b.op("Cast", mel, to=FLOAT)), to=TensorProto.FLOAT16)

    model, mel = make(halves, ["batch", MELS, 9], TensorProto.FLOAT16), random_mel(9)
    expected = reference(model, mel=mel[None].astype(np.float16)).ravel()
    chunks = load(model).stream(mel, first=100)
    assert list(map(len, chunks)) == [100, 188]
    np.testing.assert_allclose(np.concatenate(chunks), expected, rtol=2**-10, atol=1e-6)


def test_noise_inside_follows_the_seed(load):
    vocoder = load(make(lambda b, mel: hifigan(b, b.op("Add", mel, b.op("RandomNormalLike", mel)))))
    mel = random_mel(60)
    check(vocoder, mel, vocoder.run(mel, 60 * 32, seed=5), seed=5)
    assert support.relative_l2(vocoder.run(mel, 60 * 32), vocoder.run(mel, 60 * 32, seed=5)) > 0.1


def test_stopping_reentering_and_sharing(load):
    model = make(melgan)
    vocoder, mels = load(model), [random_mel(frames) for frames in (30, 41, 52, 63)]
    expected = [reference(model, mel=mel[None]).ravel() for mel in mels]
    statuses = iter([capi.OK, capi.CANCELLED, capi.OK])
    with pytest.raises(capi.Error) as stop:
        vocoder.stream(mels[0], lambda: next(statuses), first=10)
    assert (stop.value.status, list(statuses)) == (capi.CANCELLED, [capi.OK])

    inner = []
    chunks = vocoder.stream(
        mels[0], lambda: inner.append(vocoder.run(mels[1], 820)) or capi.OK, first=100
    )
    np.testing.assert_allclose(np.concatenate(chunks), expected[0], atol=1e-4)
    np.testing.assert_allclose(inner, [expected[1]] * 3, atol=1e-4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [vocoder] * 4, mels, expected))


@pytest.mark.parametrize(
    ("mel", "message"),
    [
        (random_mel(30).T, r"must be \[20, frames\], not float32\[30, 20\]; transpose it"),
        (np.zeros((2, MELS, 5), np.float32), r"must be floats, \[bands, frames\]"),
        (np.zeros((MELS, 5), np.int32), "must be floats"),
        (np.zeros(MELS, np.float32), "must be floats"),
        (np.where(np.arange(5) == 3, -np.inf, random_mel(5)), "holds -inf in frame 3"),
        (random_mel(0)[:0], "must be floats"),
    ],
)
def test_a_bad_spectrogram(load, mel, message):
    with pytest.raises(capi.Error, match=message) as refusal:
        load(make(hifigan)).stream(mel)
    assert refusal.value.status == capi.INVALID_ARGUMENT


def test_no_frames_give_no_sound(load):
    vocoder = load(make(melgan))
    assert len(vocoder.run(random_mel(0), 0)) == 0
    assert vocoder.stream(random_mel(0)) == []


def test_models_that_are_no_vocoders(load):
    with pytest.raises(capi.Error, match="no input of floats with two axes"):
        load(make(lambda _, mel: mel, ["n"]))
    with pytest.raises(capi.Error, match="has no input 'spec'"):
        load(make(hifigan), input=b"spec")
    subbands = load(make(lambda b, mel: melgan(b, mel, bands=4)))
    for attempt in (subbands.stream, lambda mel: subbands.run(mel, 0)):
        with pytest.raises(capi.Error, match=r"not give mono audio: .* shape \[1, 4, 200\]"):
            attempt(random_mel(10))
