"""What style-based vocoders such as Kokoro's are made of, and that model itself."""

import numpy as np
import onnx
import pytest

from operator_cases import Case
from support import reference_session, run_model
from test_stream_operators import compare

F32 = np.float32


def spelled_instance_norm(c, x):
    centred = c("Sub", x, c("ReduceMean", x, [2]))
    variance = c("ReduceMean", c("Mul", centred, centred), [2])
    return c("Div", centred, c("Sqrt", c("Add", variance, F32(1e-2))))


def snake(c, x, channels):
    alpha = c.weights(1, channels, 1) + F32(1.5)
    return c("Add", x, c("Mul", 1 / alpha, c("Pow", c("Sin", c("Mul", alpha, x)), F32(2))))


def test_adaptive_instance_norm_and_snake_between_convolutions():
    c = Case()
    x = c("Conv", c.input(2, 5, "n"), c.weights(19, 5, 3) / 4, pads=[1, 1])
    stated = c("InstanceNormalization", x, c.weights(19), c.weights(19), epsilon=1e-2)
    outputs = []
    for normal in (spelled_instance_norm(c, x), stated):
        styled = c("Add", c("Mul", c.input(2, 19, 1), normal), c.input(2, 19, 1))
        outputs.append(c("Conv", snake(c, styled, 19), c.weights(3, 19, 1) / 40))
    c.check(outputs, (1, 2, 7, 300))


def test_a_layer_norm_with_no_weights_is_no_instance_norm_and_streams():
    c = Case()
    frames = c("Transpose", c("MatMul", c.weights(6, 8), c.input(1, 8, "n")), perm=[0, 2, 1])
    outputs = [c("LayerNormalization", frames, np.ones(6, F32))]
    c.check(outputs)
    assert compare(c.model(outputs), c.inputs_for(30))


@pytest.mark.parametrize("length", [1, 16, 20, 33])
def test_short_frames_are_transformed_by_a_product(length):
    c = Case()
    signal = c("Div", c.input(2, "n", 1), F32(4))
    window = np.hanning(length + 2)[1:-1].astype(F32)
    c.check(
        [c("STFT", signal, 5, window, length, onesided=sides) for sides in (0, 1)], (33, 34, 90)
    )


def exported_phase(c, spectrum, dtype=F32):
    """PyTorch's export of `angle`."""
    x, y = (c("Gather", spectrum, part, axis=3) for part in (0, 1))
    angle = c("Atan", c("Div", y, x))
    zero, pi = dtype(0), dtype(np.pi)
    turned = c("Where", c("Greater", y, zero), c("Add", angle, pi), c("Sub", angle, pi))
    return c("Where", c("Less", x, zero), turned, angle)


def test_real_bins_have_the_phase_that_the_model_was_trained_with():
    c = Case()
    signal = c.input(1, "n", 1)
    model = c.model([exported_phase(c, c("STFT", signal, 20, np.ones(20, F32), 20))])
    frames = c.inputs_for(400)[signal].reshape(20, 20)
    frames[3] = 0
    [phase] = run_model(model, {signal: frames.reshape(1, -1, 1)})
    spectrum = np.fft.rfft(frames.astype(np.float64))
    spectrum[:, [0, 10]] = spectrum[:, [0, 10]].real
    np.testing.assert_allclose(phase[0], np.angle(spectrum + 0), atol=1e-4)


def test_real_bins_have_that_phase_in_half_precision_too():
    c, half = Case(), np.float16
    signal = c.input(1, 40, 1)
    spectrum = c("Cast", c("STFT", signal, 20, np.ones(20, F32), 20), to=onnx.TensorProto.FLOAT16)
    model = c.model([exported_phase(c, spectrum, half)])
    [phase] = run_model(model, {signal: np.full((1, 40, 1), -1, F32)})
    np.testing.assert_array_equal(phase[0, :, 0], half(np.pi))
    assert np.isfinite(phase).all()


def test_the_phase_is_left_as_written_where_onnx_runtime_computes_it_exactly():
    c = Case()
    spectrum = c("STFT", c.input(1, "n", 1), 16, np.ones(16, F32), 16)
    c.check([c("Slice", exported_phase(c, spectrum), [0], [8], [2])], (160,))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_quantised_lstm_is_the_lstm_of_its_weights(per_channel, dtype):
    hidden, lowest = 6, np.iinfo(dtype).min
    shape = (2, 4 * hidden) if per_channel else (2,)
    random = np.random.default_rng(1)
    codes = [
        random.integers(lowest + 64, lowest + 192, (2, depth, 4 * hidden)).astype(dtype)
        for depth in (5, hidden)
    ]
    scales = [random.uniform(1e-3, 4e-3, shape).astype(F32) for _ in codes]
    zero = np.full(shape, lowest + 128, dtype)
    bias = random.uniform(-1, 1, (2, 8 * hidden)).astype(F32)
    settings = {"outputs": 3, "hidden_size": hidden, "direction": "bidirectional"}

    plain, quantised = Case(), Case()
    weights = [
        ((code.astype(F32) - (lowest + 128)) * scale.reshape(2, 1, -1)).transpose(0, 2, 1)
        for code, scale in zip(codes, scales, strict=True)
    ]
    exact = plain.model(plain("LSTM", plain.input("n", 3, 5), *weights, bias, **settings))
    operands = [quantised.input("n", 3, 5), *codes, bias, None, None, None, None]
    operands += [scales[0], zero, scales[1], zero]
    outputs = quantised("com.microsoft.DynamicQuantizeLSTM", *operands, **settings)
    quantised.floats.update(outputs)
    model = quantised.model(outputs)

    inputs = plain.inputs_for(9)
    references = [reference_session(each).run(None, inputs) for each in (exact, model)]
    for ours, unrounded, rounded in zip(run_model(model, inputs), *references, strict=True):
        np.testing.assert_allclose(ours, unrounded, atol=1e-5)
        np.testing.assert_allclose(ours, rounded, atol=2e-2)  # which rounds activations to 8 bits


def test_an_integer_bias_before_a_cast():
    c = Case()
    codes = c.random.integers(0, 256, (7, 6, 3)).astype(np.uint8)
    sums = c("ConvInteger", c.input(1, 6, "n", dtype=np.uint8), codes, pads=[1, 1])
    bias = c.given(c.random.integers(-9999, 9999, (7, 1)), np.int32)
    c.check([c("Cast", c("Add", sums, bias), to=onnx.TensorProto.FLOAT)])


@pytest.mark.full
@pytest.mark.parametrize(("sentence", "voice"), [("short", "am_michael"), ("long", "bf_emma")])
def test_kokoros_spectrogram_is_as_close_to_onnx_runtimes_as_openvinos(sentence, voice):
    from bench import engines, kokoro, kokoro_files

    path = kokoro_files.model_path()
    inputs = kokoro.inputs_for(kokoro.SENTENCES[sentence], kokoro_files.voice_path(voice))
    expected = engines.onnx_runtime(path, 2)(inputs)
    [ours] = run_model(path, inputs)
    assert ours.shape == expected.shape
    theirs = engines.open_vino(path, 2, only_for=inputs)(inputs)
    assert kokoro.spectral_distance(ours, expected) <= kokoro.spectral_distance(theirs, expected)


@pytest.mark.full
def test_quantising_costs_kokoro_as_little_as_in_onnx_runtime():
    """Rounding moves a duration by a frame here and there, so spectra are averaged over time.

    Each engine is held to its own float32 audio, since they differ on the phase of real bins.
    """
    from bench import engines, kokoro, kokoro_files

    path = kokoro_files.model_path("model_quantized.onnx")
    inputs = kokoro.inputs_for(kokoro.SENTENCES["short"], kokoro_files.voice_path())
    files = (path, kokoro_files.model_path())
    theirs, their_original = (engines.onnx_runtime(file, 2)(inputs) for file in files)
    ours, our_original = (run_model(file, inputs)[0] for file in files)

    def distance(audio, original):
        return np.abs(kokoro.log_mel(audio).mean(0) - kokoro.log_mel(original).mean(0)).mean()

    assert ours.size == pytest.approx(theirs.size, rel=0.02)
    assert distance(ours, our_original) <= 1.5 * distance(theirs, their_original)
