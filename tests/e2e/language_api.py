"""linnet/language.h, embedding.h and transcription.h, through ctypes."""

import contextlib
import ctypes

import numpy as np

import capi

WEIGHTS = {"f32": 1, "f16": 2, "bf16": 3, "int8": 4, "int4": 5}
STOP_REASONS = ["end_token", "stop_string", "max_new", "context_full"]


@contextlib.contextmanager
def owned(kind, function, *args):
    handle = capi.make(f"linnet_{function}", *args)
    try:
        yield handle
    finally:
        capi.call(f"linnet_{kind}_destroy", handle)


def loaded(kind, name, **fields):
    return owned(kind, f"{kind}_load", name, capi.struct(f"linnet_{kind}_options", **fields))


def info_of(kind, handle):
    info = capi.struct(f"linnet_{kind}_info")
    capi.call(f"linnet_{kind}_get_info", handle, info)
    return info


def texts(strings):
    return (ctypes.c_char_p * len(strings))(*(text.encode() for text in strings))


def messages(pairs):
    """The first of an array of linnet_message, which keeps the others alive."""
    each = [
        capi.struct("linnet_message", role=role.encode(), content=content.encode())
        for role, content in pairs
    ]
    return (type(each[0]) * len(each))(*each)[0]


def listed(address, count, kind=ctypes.c_int32):
    return [*(kind * count).from_address(address)] if count else []


def text_at(struct, field, size):
    """ctypes would end it at a zero byte."""
    address = ctypes.c_void_p.from_buffer(struct, getattr(type(struct), field).offset).value
    return ctypes.string_at(address, size).decode()


def write(context, function, *prompt, **fields):
    """The generation, under the names that the commands give in JSON."""
    options = capi.struct("linnet_generation_options", **fields)
    with owned("generation", function, context, *prompt, options, None, None) as generation:
        info = info_of("generation", generation)
        return {
            "text": text_at(info, "text", info.text_bytes),
            "tokens": listed(info.tokens, info.token_count),
            "prompt_tokens": listed(info.prompt_tokens, info.prompt_token_count),
            "reused_tokens": info.reused_token_count,
            "end": STOP_REASONS[info.stop_reason],
        }


def encode(tokenizer, text, add_special):
    data = text.encode()
    with owned("tensor", "tokenizer_encode", tokenizer, data, len(data), add_special) as tensor:
        info = info_of("tensor", tensor)
        return listed(info.data, info.element_count)


def decode(tokenizer, ids, skip_special):
    tokens = np.int32(ids)
    with owned("tensor", "tokenizer_decode", tokenizer, tokens, len(ids), skip_special) as tensor:
        address = ctypes.c_void_p()
        size = capi.make("linnet_tensor_get_string", tensor, 0, ctypes.byref(address))
        return ctypes.string_at(address, size).decode()


def embed(embedder, strings, **fields):
    options = capi.struct("linnet_embedding_options", **fields)
    with owned("tensor", "embedder_embed", embedder, texts(strings), len(strings), options) as made:
        info = info_of("tensor", made)
        values = listed(info.data, info.element_count, ctypes.c_float)
        return np.float32(values).reshape(listed(info.shape, info.rank, ctypes.c_int64))


def segment_of(segment):
    return {
        "start": segment.start_seconds,
        "end": segment.end_seconds,
        "text": segment.text.decode().strip(),
        "tokens": listed(segment.tokens, segment.token_count),
        "avg_logprob": segment.average_log_probability,
        "no_speech_prob": segment.no_speech_probability,
    }


def transcribe(transcriber, samples, rate, listener=lambda _: capi.OK, **fields):
    """The transcription as the command gives it in JSON, with both kinds of subtitles."""
    segment = capi.struct("linnet_segment")
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(type(segment)), ctypes.c_void_p)
    callback = signature(lambda pointer, _: listener(segment_of(pointer.contents)))
    options = capi.struct("linnet_transcription_options", **fields)
    arguments = [np.float32(samples), len(samples), rate, options, callback, None]
    with owned("transcription", "transcriber_run", transcriber, *arguments) as made:
        info = info_of("transcription", made)
        result = {"text": info.text.decode(), "language": info.language.decode(), "segments": []}
        result["duration"] = info.seconds
        for index in range(info.segment_count):
            capi.call("linnet_transcription_get_segment", made, index, segment)
            result["segments"].append(segment_of(segment))
        for number, name in enumerate(["srt", "vtt"]):
            result[name] = capi.make("linnet_transcription_get_subtitles", made, number).decode()
        return result
