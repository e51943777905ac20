"""Resampling and spectra, with librosa's conventions and names.

Signals are mono, but for `resample`. Two defaults differ from librosa's: `n_fft` is 1024, and
`n_mels` is 80.
"""

from typing import Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from linnet import _native
from linnet._arrays import ArrayInput, as_array
from linnet.audio import Audio, as_samples, checked_rate
from linnet.errors import InvalidArgumentError

__all__ = [
    "MelOptions",
    "StftOptions",
    "griffin_lim",
    "istft",
    "mel_filters",
    "mel_spectrogram",
    "mel_to_magnitudes",
    "resample",
    "spectrogram",
    "stft",
]


class StftOptions(TypedDict, total=False):
    """How a signal is cut into frames."""

    n_fft: int
    hop_length: int
    """By default a quarter of the window."""
    win_length: int
    window: Literal["hann", "hamming", "blackman", "rectangular"]
    padding: int
    """Samples added at each end; by default `n_fft // 2`, which centres the frames."""
    pad_mode: Literal["constant", "reflect", "edge"]
    normalized: bool


class MelOptions(StftOptions, total=False):
    """How frames become mel bands."""

    n_mels: int
    fmin: float
    fmax: float
    scale: Literal["slaney", "htk"]
    norm: Literal["slaney", "none"]
    power: float
    log: Literal["none", "natural", "log10", "db"]
    log_floor: float
    """Smaller values are raised to this before the logarithm."""
    log_range: float
    """Logarithms are raised to within this of the largest."""


def _signal(value: ArrayInput) -> NDArray[np.float32]:
    samples = as_samples(value, "the signal")
    if samples.ndim == 2 and samples.shape[1] != 1:
        raise InvalidArgumentError(f"the signal must be mono, not {list(samples.shape)}")
    return samples


def _reals(value: ArrayInput, label: str) -> NDArray[np.float32]:
    array = as_array(value, label)
    if array.dtype.kind not in "iuf":
        raise InvalidArgumentError(f"{label} must hold real numbers, not {array.dtype}")
    return array.astype(np.float32, copy=False)


def resample(sound: ArrayInput, from_rate: int, to_rate: int) -> NDArray[np.float32]:
    """[frames] or [frames, channels] at another rate, with no delay."""
    return Audio(sound, from_rate).resample(to_rate).samples


def stft(signal: ArrayInput, **options: Unpack[StftOptions]) -> NDArray[np.complex64]:
    """The short-time Fourier transform, [bins, frames]."""
    return _native.Stft(options).forward(_signal(signal)).view(np.complex64)[..., 0]


def istft(
    spectrum: ArrayInput, *, length: int | None = None, **options: Unpack[StftOptions]
) -> NDArray[np.float32]:
    """Its inverse."""
    if length is not None and length < 1:
        raise InvalidArgumentError(f"'length' must be at least 1, not {length}")
    numbers = np.ascontiguousarray(as_array(spectrum, "the spectrum"), np.complex64)
    return _native.Stft(options).inverse(numbers[..., None].view(np.float32), length or 0)[:, 0]


def spectrogram(
    signal: ArrayInput, *, power: float = 1, **options: Unpack[StftOptions]
) -> NDArray[np.float32]:
    """The transform's magnitudes raised to `power`, [bins, frames]."""
    return _native.Stft(options).magnitudes(_signal(signal), power)


def griffin_lim(
    magnitudes: ArrayInput,
    *,
    iterations: int = 32,
    momentum: float = 0.99,
    seed: int = 0,
    **options: Unpack[StftOptions],
) -> NDArray[np.float32]:
    """A signal whose spectrogram is close to this one."""
    settings = {"iterations": iterations, "momentum": momentum, "seed": seed}
    return _native.Stft(options).griffin_lim(_reals(magnitudes, "the magnitudes"), settings)[:, 0]


def mel_filters(sample_rate: int, **options: Unpack[MelOptions]) -> NDArray[np.float32]:
    """[bands, bins]."""
    return _native.Mel(checked_rate(sample_rate), options).filters()


def mel_spectrogram(
    signal: ArrayInput, sample_rate: int, **options: Unpack[MelOptions]
) -> NDArray[np.float32]:
    """[bands, frames]."""
    return _native.Mel(checked_rate(sample_rate), options).forward(_signal(signal))


def mel_to_magnitudes(
    mel: ArrayInput, sample_rate: int, **options: Unpack[MelOptions]
) -> NDArray[np.float32]:
    """Smooth magnitudes, for `griffin_lim`, whose mel spectrogram is close to this one."""
    transform = _native.Mel(checked_rate(sample_rate), options)
    return transform.inverse(_reals(mel, "the mel spectrogram"))
