"""Language models, tokenizers and embeddings."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from linnet import _native
from linnet._loading import Loaded, ModelOptions, PathLike, Weights, all_located, located
from linnet._streams import Stream, pushed_by
from linnet.errors import InvalidArgumentError

Messages: TypeAlias = str | Iterable[Mapping[str, str]]


class GenerationOptions(TypedDict, total=False):
    """How text is written. By default each token is the likeliest, and there are at most 1,024."""

    max_new_tokens: int
    temperature: float
    top_k: int
    top_p: float
    repetition_penalty: float
    seed: int
    stop: str | Sequence[str]
    """The text ends before the first of these."""
    ignore_eos: bool


@dataclass(frozen=True)
class Generation:
    """What a model wrote. `str()` gives the text."""

    text: str
    stop_reason: Literal["end", "stop", "length", "context"]
    tokens: list[int] = field(repr=False)
    prompt_tokens: list[int] = field(repr=False)
    prefill_seconds: float = field(repr=False)
    decode_seconds: float = field(repr=False)

    def __str__(self) -> str:
        return self.text


def _pairs(messages: Messages) -> tuple[tuple[str, str], ...]:
    if isinstance(messages, str):
        return (("user", messages),)
    try:
        return tuple((message["role"], message["content"]) for message in messages)
    except (KeyError, TypeError):
        raise InvalidArgumentError("each message must have a 'role' and a 'content'") from None


def _text(prompt: str) -> str:
    if not isinstance(prompt, str):
        raise TypeError(f"the prompt must be a str, not {type(prompt).__name__}; see `chat`")
    return prompt


class LanguageModel(Loaded[_native.LanguageModel]):
    """A model that continues a text or, if it has an encoder as T5 does, answers it.

    `name` is a path, or "owner/name" on the hub. Threads may use one at the same time. It keeps
    what it read last, so a prompt that continues that, as a conversation does, starts sooner.
    """

    def __init__(
        self,
        name: PathLike,
        *,
        weights: Weights | None = None,
        extensions: PathLike | Iterable[PathLike] = (),
        **options: Unpack[ModelOptions],
    ) -> None:
        settings = {**options, "weights": weights}
        super().__init__(_native.LanguageModel, located(name), all_located(extensions), settings)
        self.context_length = self._native.context_length()

    def generate(self, prompt: str, **options: Unpack[GenerationOptions]) -> Generation:
        """Continues `prompt`."""
        return self._write(_text(prompt), options, None)

    def chat(self, messages: Messages, **options: Unpack[GenerationOptions]) -> Generation:
        """Writes the assistant's answer to a text, or to dicts with a "role" and a "content"."""
        return self._write(_pairs(messages), options, None)

    def stream(self, prompt: str, **options: Unpack[GenerationOptions]) -> Stream[str]:
        """`generate` in pieces as they are written, for `for` or `async for`."""
        return Stream(pushed_by(functools.partial(self._write, _text(prompt), options)))

    def stream_chat(self, messages: Messages, **options: Unpack[GenerationOptions]) -> Stream[str]:
        """`chat` in pieces, likewise."""
        return Stream(pushed_by(functools.partial(self._write, _pairs(messages), options)))

    def _write(
        self, prompt: Any, options: GenerationOptions, on_text: Callable[[str], None] | None
    ) -> Generation:
        stop = options.get("stop") or ()
        stops = (stop,) if isinstance(stop, str) else tuple(stop)
        return Generation(**self._native.generate(prompt, stops, on_text, options))


class Tokenizer(Loaded[_native.Tokenizer]):
    """A model's tokenizer, from its folder or the hub."""

    def __init__(self, name: PathLike) -> None:
        super().__init__(_native.Tokenizer, located(name))

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        """The ids of the text's tokens."""
        ids: list[int] = self._native.encode(text, add_special_tokens).tolist()
        return ids

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = False) -> str:
        """The text of those tokens."""
        return str(self._native.decode(np.fromiter(ids, np.int32), skip_special_tokens).item())


class Embedder(Loaded[_native.Embedder]):
    """Turns texts into vectors, as sentence-transformers does.

    `prompt` goes before each text. It and `pooling` are by default the model's own.
    """

    def __init__(
        self,
        name: PathLike,
        *,
        weights: Weights | None = None,
        prompt: str | None = None,
        pooling: Literal["mean", "cls", "lasttoken", "max"] | None = None,
        normalize: bool = False,
        **options: Unpack[ModelOptions],
    ) -> None:
        own = {"weights": weights, "prompt": prompt, "pooling": pooling, "normalize": normalize}
        super().__init__(_native.Embedder, located(name), {**options, **own})
        self.dimensions = self._native.dimensions()

    def embed(self, texts: str | Iterable[str], *, truncate: bool = True) -> NDArray[np.float32]:
        """A vector for one text, or a row for each of many, which is faster.

        A text that is too long is cut, with a warning; or without `truncate`, refused.
        """
        if isinstance(texts, str):
            vector: NDArray[np.float32] = self._native.embed((texts,), truncate)[0]
            return vector
        return self._native.embed(tuple(texts), truncate)
