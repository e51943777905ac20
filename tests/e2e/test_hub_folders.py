"""Models that are folders, against a mock hub."""

import huggingface_hub
import pytest

import mock_hub
import tiny_llama
from speech_support import error_of
from support import linnet

REPOSITORY = "owner/name"
TOKENIZER = b'{"model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}}'
FILES = {
    "tokenizer.json": TOKENIZER,
    "tokenizer_config.json": b"{}",
    "chat_template.jinja": b"{{ messages }}",
    "vocab.json": b'{"c": 0}',
    "config.json": b'{"model_type": "gpt2"}',
    "pytorch_model.bin": b"weights",
    "bare/vocab.txt": b"[UNK]\n[CLS]\n[SEP]\nAB\nab\n",
    "bare/tokenizer_config.json": b'{"do_lower_case": false}',
}


@pytest.fixture
def hub(tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files[REPOSITORY] = dict(FILES)
    yield hub
    hub.close()


def tokenize(hub, name=REPOSITORY, text="ab", **env):
    return linnet("tokenize", name, text, env=hub.env | env)


def cached(hub):
    snapshot = hub.snapshot(REPOSITORY)
    return {str(file.relative_to(snapshot)) for file in snapshot.rglob("*") if file.is_file()}


def test_a_tokenizer_comes_without_weights_and_once(hub):
    assert tokenize(hub).stdout == "0 1\n"
    assert cached(hub) == {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}
    assert huggingface_hub.scan_cache_dir(hub.cache).warnings == []
    hub.requests.clear()
    assert tokenize(hub).stdout == "0 1\n"
    assert hub.requests == []


@pytest.mark.parametrize("path", ["bare", "bare/", "bare/vocab.txt"])
def test_a_folder_in_a_repository(hub, path):
    assert tokenize(hub, f"{REPOSITORY}:{path}", "AB").stdout == "1 3 2\n"
    assert cached(hub) == {"bare/vocab.txt", "bare/tokenizer_config.json"}


def test_what_another_program_cached_is_completed_when_it_can_be(hub):
    huggingface_hub.hf_hub_download(
        REPOSITORY, "tokenizer.json", cache_dir=hub.cache, endpoint=hub.url, token=False
    )
    offline = tokenize(hub, HF_HUB_OFFLINE="1")
    assert (offline.stdout, offline.stderr) == ("0 1\n", "")
    hub.status = 403
    assert "may lack settings" in tokenize(hub).stderr
    hub.status = None
    assert tokenize(hub).stderr == ""
    assert "chat_template.jinja" in cached(hub)


@pytest.mark.parametrize("command", [["generate", "-p", "Hi"], ["inspect"]])
def test_a_checkpoint_comes_once_and_without_its_pickle(hub, tmp_path, command):
    folder = tiny_llama.write(tmp_path / "model")
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    hub.files[REPOSITORY] = files | {"pytorch_model.bin": b"weights"}
    expected = linnet(*command, folder).stdout
    assert linnet(*command, REPOSITORY, env=hub.env).stdout == expected
    assert cached(hub) == set(files)
    hub.requests.clear()
    assert linnet(*command, REPOSITORY, env=hub.env).stdout == expected
    assert hub.requests == []


def test_weights_that_are_only_a_pickle_are_refused(hub):
    result = linnet("generate", REPOSITORY, "-p", "Hi", env=hub.env, status=1)
    assert "convert it to safetensors" in result.stderr


def test_a_repository_without_a_tokenizer(hub):
    hub.files[REPOSITORY] = {"config.json": b"{}"}
    assert "owner/name has no tokenizer.json" in error_of("tokenize", REPOSITORY, env=hub.env)


@pytest.mark.parametrize("name", ["gpt2", "models/tokenizer.json", "./model", "owner/name:../x"])
def test_a_mistyped_path_makes_no_request(hub, name):
    assert name.split(":")[-1] in error_of("tokenize", name, env=hub.env)
    assert hub.requests == []
