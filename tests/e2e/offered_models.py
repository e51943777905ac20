"""What the tests of `linnet serve --model` share."""

import os

import openai
import pytest

import tiny_encoders
import tiny_llama
from bench import serving

CHAT, COMPLETE, EMBED = "/v1/chat/completions", "/v1/completions", "/v1/embeddings"
TRANSCRIBE = "/v1/audio/transcriptions"
HELLO = [{"role": "user", "content": "Hello"}]
GREEDY = {"temperature": 0, "max_tokens": 12}
# The client calls its oldest routes deprecated.
QUIETLY = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


def write_all(root):
    tiny_llama.write(root / "llama")
    tiny_llama.write(root / "endless", max_position_embeddings=1 << 20)
    (tiny_llama.write(root / "plain") / "tokenizer_config.json").unlink()
    picky = "{{ raise_exception('roles must alternate') if messages[1] }}{{ messages[0].content }}"
    (tiny_llama.write(root / "picky") / "chat_template.jinja").write_text(picky)
    tiny_encoders.write_t5(root / "t5")
    tiny_encoders.write_bert(root / "bert")
    tiny_encoders.write_whisper(root / "whisper")
    return root


def start(folder, names, *flags):
    """Offline and with an empty cache, so that loading a voice unasked would fail."""
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "no cache")}
    models = [word for name in names.split() for word in ("--model", folder / name)]
    return serving.linnet_server(*models, "--threads", 1, *flags, env=env)


def client_of(server, key="any"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0)


def refused(call, **arguments):
    with pytest.raises(openai.APIStatusError) as caught:
        call(**arguments)
    return caught.value
