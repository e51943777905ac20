"""Speaking and singing."""

import functools
import os
import threading
from collections.abc import AsyncIterable, Generator, Iterable, Iterator
from typing import Any, Literal, TypedDict, Unpack

from linnet import _native
from linnet._loading import Loaded, ModelOptions, PathLike, all_located, located_or_none
from linnet._streams import Stream, in_thread
from linnet.audio import Audio, Timing

# Ctrl-C and cancelling get through between two waits.
_WAIT_MILLISECONDS = 50


class _Voicing(TypedDict, total=False):
    speaker: str | int
    speed: float
    """From 0.1 to 10."""
    volume: float
    pitch: float
    """In semitones, from -24 to 24. The length and the timbre stay."""
    formant: float
    """In semitones, from -12 to 12. Higher sounds like a smaller speaker."""
    noise_scale: float
    """Variation in the sound, from 0 to 2. The default is the voice's own."""
    noise_w: float
    """Variation in the rhythm, likewise."""
    seed: int


class SpeechOptions(_Voicing, total=False):
    """How a text is spoken."""

    sentence_silence: float
    """In seconds."""
    format: Literal["text", "ssml", "phonemes"]
    timings: bool
    """Whether the audio says when each word, phoneme and mark comes."""


class SongOptions(_Voicing, total=False):
    """How a song is sung. `speed` multiplies the tempo, and `pitch` adds to `transpose`."""

    part: str | int
    """Of a score: a name, or a number from 1. The default is the first with lyrics."""
    verse: int
    """From 1. By default, each pass through a repeat takes the next."""
    transpose: float
    """In semitones, from -48 to 48."""
    tempo: float
    """Quarter notes a minute at the start, from 10 to 1000. The default, 0, is the score's."""
    vibrato: float
    """Cents to either side, from 0 to 200. The default is 25."""
    vibrato_rate: float
    """In Hz, from 1 to 12. The default is 5.5."""
    glide: float
    """Seconds from one note to the next, from 0 to 1. The default is 0.07."""


def _request(options: _Voicing) -> dict[str, Any]:
    """The C API takes the number of a speaker or a part as text."""
    return {
        name: str(value) if name in ("speaker", "part") and value is not None else value
        for name, value in options.items()
    }


class Voice(Loaded[_native.Engine]):
    """A loaded voice. Threads may speak with one at the same time.

    `name` is one that `linnet voices` lists, which is downloaded once, or a voice's path. The
    default is "en_US-ljspeech-medium". `lexicon` is a file of your own pronunciations.
    """

    SONG_LEAD_IN = _native.song_lead_in()
    """The seconds of a song's audio that come before its score's time 0."""

    def __init__(
        self,
        name: PathLike | None = None,
        *,
        quality: Literal["fast", "balanced", "high"] = "balanced",
        lexicon: PathLike | None = None,
        extensions: PathLike | Iterable[PathLike] = (),
        **options: Unpack[ModelOptions],
    ) -> None:
        own = {"name": located_or_none(name), "lexicon": located_or_none(lexicon)}
        super().__init__(
            _native.Engine, all_located(extensions), {**options, **own, "quality": quality}
        )
        facts = self._native.describe()
        self.device: str = facts["device"]
        self.sample_rate: int = facts["sample_rate"]
        self.speakers = tuple(name or str(index) for index, name in enumerate(facts["speakers"]))

    def speak(self, text: str, **options: Unpack[SpeechOptions]) -> Audio:
        """Speaks a whole text."""
        sound, timings = self._native.speak(text, _request(options))
        return Audio(sound[:, 0], self.sample_rate, (Timing(**timing) for timing in timings))

    async def speak_async(self, text: str, **options: Unpack[SpeechOptions]) -> Audio:
        """The same on another thread. Cancelling the task stops the work."""
        return await in_thread(functools.partial(self.speak, text, **options))

    def stream(
        self, text: str | Iterable[str] | AsyncIterable[str], **options: Unpack[SpeechOptions]
    ) -> Stream[Audio]:
        """Gives the same audio in pieces as it is computed, to `for` or `async for`.

        The text may itself come in pieces that end anywhere, as from `LanguageModel.stream`.
        Another thread reads those, and each sentence is spoken once the next begins. A piece of
        audio has the timings that start in it.
        """
        pieces = text if isinstance(text, Iterable) else _Awaited(text)
        return Stream(self._pieces(pieces, _request(options)))

    def sing(
        self,
        lyrics: str | None = None,
        notes: str | None = None,
        *,
        score: PathLike | bytes | bytearray | None = None,
        **options: Unpack[SongOptions],
    ) -> Audio:
        """Sings `lyrics` to `notes`, as "C4:0.5 R:1 G4:2", whose lengths are seconds.

        Or sings `score`, a MIDI or MusicXML file or its bytes. Any `lyrics` then replace its own.
        """
        request = {**_request(options), "lyrics": lyrics}
        if score is not None and notes is None:
            source = bytes(score) if isinstance(score, bytearray) else score
            sound = self._native.sing_score(os.fsencode(source), isinstance(source, bytes), request)
        elif score is None and notes is not None and lyrics is not None:
            sound = self._native.sing(notes, request)
        else:
            raise TypeError("give either lyrics and notes, or a score")
        return Audio(sound[:, 0], self.sample_rate)

    async def sing_async(
        self,
        lyrics: str | None = None,
        notes: str | None = None,
        *,
        score: PathLike | bytes | bytearray | None = None,
        **options: Unpack[SongOptions],
    ) -> Audio:
        """The same on another thread. Cancelling the task stops the work."""
        return await in_thread(functools.partial(self.sing, lyrics, notes, score=score, **options))

    def preview(self, text: str, **options: Unpack[SpeechOptions]) -> str:
        """What would be said, with a line for each sentence: "$42" is "forty-two dollars"."""
        return self._native.preview(text, _request(options))

    def _pieces(self, text: Iterable[str], request: dict[str, Any]) -> Generator[Audio, None, None]:
        stream = self._native.start_stream(request)
        writer = _Writer(stream)
        timings = []
        try:
            writer.start(text)
            while (event := stream.read(_WAIT_MILLISECONDS)) is not False:
                if isinstance(text, _Awaited):
                    text.check_reader()
                if writer.failure:
                    raise writer.failure
                if isinstance(event, dict):
                    timings.append(Timing(**event))
                elif event is not None:
                    yield Audio(event, self.sample_rate, timings)
                    timings = []
            if timings:
                yield Audio([], self.sample_rate, timings)
        finally:
            stream.close()


class _Writer:
    """Feeds a stream. Its thread ends at its next write once the stream is closed."""

    def __init__(self, stream: _native.SpeechStream) -> None:
        self._stream = stream
        self.failure: BaseException | None = None

    def start(self, text: Iterable[str]) -> None:
        if isinstance(text, str | bytes):
            self._stream.write(text)
            self._stream.finish()
        else:
            threading.Thread(
                target=self._feed, args=[text], name="linnet text", daemon=True
            ).start()

    def _feed(self, pieces: Iterable[str]) -> None:
        try:
            for piece in pieces:
                self._stream.write(piece)
            self._stream.finish()
        except BaseException as error:
            self.failure = error


class _Awaited:
    """For another thread to read, while this one's event loop produces the pieces."""

    def __init__(self, pieces: AsyncIterable[str]) -> None:
        if not isinstance(pieces, AsyncIterable):
            raise TypeError(f"the text must be a str or pieces of one, not {type(pieces).__name__}")
        import asyncio

        loop, iterator = asyncio.get_running_loop(), aiter(pieces)

        async def take() -> Any:
            return await anext(iterator, iterator)

        self._pieces = iter(
            lambda: asyncio.run_coroutine_threadsafe(take(), loop).result(), iterator
        )
        self._thread = threading.get_ident()

    def __iter__(self) -> Iterator[str]:
        return self._pieces

    def check_reader(self) -> None:
        if threading.get_ident() == self._thread:
            raise TypeError("read this stream with `async for`: its text needs the event loop")
