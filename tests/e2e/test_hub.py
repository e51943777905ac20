"""Downloads, against a mock hub."""

import os
import pty
import random
import resource
import subprocess

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.utils import WeakFileLock
from onnx import TensorProto, helper, numpy_helper

import mock_hub
import support
from mock_hub import answer, drop_after, send_whole, stall_after
from speech_support import error_of, running

REPOSITORY = "owner/name"


def make_model():
    """Over a megabyte, so that its download is shown."""
    weights = np.frombuffer(random.Random(1).randbytes(1_500_000), np.uint8)
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.UINT8, weights.shape)] for name in "xy"
    ]
    nodes = [helper.make_node("Add", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "g", *ports, [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 15)])
    return model.SerializeToString()


MODEL = make_model()
ETAG = mock_hub.etag_of("net.onnx", MODEL)


@pytest.fixture
def hub(tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files[REPOSITORY] = {"net.onnx": MODEL, "README.md": b"text"}
    yield hub
    hub.close()


def fetch(hub, name=REPOSITORY, **env):
    return support.linnet("inspect", name, env=hub.env | env)


def failure(hub, name=REPOSITORY, **env):
    line = error_of("inspect", name, env=hub.env | env)
    assert not list(hub.cache.glob("*/snapshots/*/*.onnx"))
    return line


def blobs(hub):
    return {file.name: file.stat().st_size for file in hub.cache.glob("*/blobs/*")}


def assert_cached(hub):
    assert (hub.snapshot(REPOSITORY) / "net.onnx").read_bytes() == MODEL
    assert blobs(hub) == {ETAG: len(MODEL)}


def reference_download(hub, path, **options):
    return huggingface_hub.hf_hub_download(
        REPOSITORY, path, cache_dir=hub.cache, endpoint=hub.url, token=False, **options
    )


def test_huggingface_hub_reads_our_cache(hub):
    assert fetch(hub).stderr == "linnet: downloading net.onnx (1.5 MB)\n"
    assert_cached(hub)
    path = reference_download(hub, "net.onnx", local_files_only=True)
    assert os.readlink(path) == f"../../blobs/{ETAG}"
    report = huggingface_hub.scan_cache_dir(hub.cache)
    assert (report.size_on_disk, report.warnings) == (len(MODEL), [])


def test_we_read_huggingface_hubs_cache(hub):
    reference_download(hub, "net.onnx")
    hub.requests.clear()
    assert fetch(hub, f"{REPOSITORY}:net.onnx").stderr == ""
    assert "its only cached model" in fetch(hub).stderr
    assert hub.requests == []


def test_a_cached_model_makes_no_request_and_no_write(hub):
    def state():
        return {path: path.lstat().st_ctime_ns for path in hub.cache.rglob("*")}

    fetch(hub)
    hub.requests.clear()
    before = state()
    for name in (REPOSITORY, f"{REPOSITORY}:net.onnx"):
        assert fetch(hub, name).stderr == ""
    assert (hub.requests, state()) == ([], before)


def test_download_libraries_are_not_linked():
    linked = subprocess.run(["ldd", support.LINNET], capture_output=True, text=True, check=True)
    assert not [name for name in ("curl", "crypto", "espeak") if f"lib{name}" in linked.stdout]


def test_a_model_brings_its_companions_and_no_others(hub):
    wanted = {"ä b/m #1.onnx": MODEL, "ä b/m #1.onnx_data": b"", "ä b/m #1.onnx.json": b"{}"}
    hub.files[REPOSITORY] |= wanted
    fetch(hub, f"{REPOSITORY}:ä b/m #1.onnx")
    snapshot = hub.snapshot(REPOSITORY)
    files = [file for file in snapshot.rglob("*") if file.is_file()]
    assert {str(file.relative_to(snapshot)): file.read_bytes() for file in files} == wanted


def test_a_new_commit_reuses_blobs_and_keeps_older_files(hub):
    fetch(hub)
    hub.commit = "2" * 40
    hub.files[REPOSITORY]["copy.onnx"] = MODEL
    fetch(hub, f"{REPOSITORY}:copy.onnx")
    assert len(hub.downloads()) == 1
    fetch(hub, HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/other", "check the name, and if it is private or gated, set HF_TOKEN"),
        (f"{REPOSITORY}:nett.onnx", "did you mean net.onnx"),
        (REPOSITORY, "holds 2 ONNX models (net.onnx, second.onnx); name one"),
    ],
)
def test_wrong_names(hub, name, message):
    hub.files[REPOSITORY]["second.onnx"] = MODEL
    assert message in failure(hub, name)


def test_a_mistyped_path_makes_no_request(hub, tmp_path):
    (tmp_path / "models").mkdir()
    for name in ("models/foo.onnx", "absent/foo.onnx", "models/foo"):
        assert "no such file" in error_of("inspect", name, env=hub.env, cwd=tmp_path)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        ([drop_after(1000), drop_after(500)], [None, "bytes=1000-", "bytes=1500-"]),
        ([drop_after(1000), send_whole()], [None, "bytes=1000-"]),
        ([answer(503), answer(429, {"Retry-After": 1})], [None] * 3),
        ([stall_after(1000)], [None, "bytes=1000-"]),
        ([drop_after(1)] * 6, [None] + [f"bytes={n}-" for n in range(1, 7)]),
    ],
    ids=["dropped", "range ignored", "busy", "stalled", "slow progress"],
)
def test_recovers(hub, faults, ranges):
    hub.faults = list(faults)
    fetch(hub, HF_HUB_DOWNLOAD_TIMEOUT=2)
    assert [request.range for request in hub.downloads()] == ranges
    assert_cached(hub)


def test_gives_up_and_the_next_run_resumes(hub):
    hub.faults = [drop_after(1000)] + [answer(502)] * 4
    assert "answered HTTP 502; try again later" in failure(hub)
    assert blobs(hub) == {f"{ETAG}.incomplete": 1000}
    fetch(hub)
    assert hub.downloads()[-1].range == "bytes=1000-"
    assert_cached(hub)


@pytest.mark.parametrize("left", [b"wrong", MODEL + b"more", MODEL], ids=["bad", "long", "whole"])
def test_whatever_an_earlier_run_left_the_result_is_right(hub, left):
    folder = hub.snapshot(REPOSITORY).parents[1] / "blobs"
    folder.mkdir(parents=True)
    (folder / f"{ETAG}.incomplete").write_bytes(left)
    fetch(hub)
    assert_cached(hub)


@pytest.mark.parametrize("etag", [ETAG, mock_hub.etag_of("small", MODEL)], ids=["sha256", "sha1"])
def test_wrong_content_is_discarded(hub, etag):
    hub.overrides = {"X-Linked-Etag": etag}
    hub.faults = [send_whole(lambda content: content[::-1])]
    assert "does not match its hash" in failure(hub)
    assert blobs(hub) == {}
    fetch(hub)


def test_too_many_bytes_are_refused(hub):
    hub.faults = [send_whole(lambda content: content * 2)]
    assert f"more than the {len(MODEL)} bytes" in failure(hub)


@pytest.mark.parametrize("header", ["X-Linked-Etag", "X-Repo-Commit", "X-Linked-Size"])
def test_a_server_cannot_name_a_place_outside_the_cache(hub, tmp_path, header):
    hub.overrides = {header: "../../../escaped"}
    hub.files[REPOSITORY]["net.onnx_data/../../../../../escaped"] = b"x"
    assert "did not answer as a hub does" in failure(hub)
    assert list(tmp_path.rglob("*")) == []


def test_bad_redirects(hub, tmp_path):
    (tmp_path / "local").write_bytes(MODEL)
    hub.overrides = {"Location": f"file://{tmp_path}/local"}
    assert "is not an http:// or https:// address" in failure(hub)
    hub.overrides = {"Location": "net.onnx"}
    assert "redirects endlessly" in failure(hub)


def test_https_needs_a_trusted_certificate_and_is_never_left(hub, tmp_path):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], capture_output=True, check=True)
    hub.encrypt(certificate, key)
    assert "cannot be verified" in failure(hub)
    assert "not encrypted" in failure(hub, SSL_CERT_FILE=certificate)
    hub.store_url = hub.url
    fetch(hub, SSL_CERT_FILE=None, REQUESTS_CA_BUNDLE=None, CURL_CA_BUNDLE=certificate)
    assert_cached(hub)


@pytest.mark.parametrize("source", ["variable", "file", "disabled"])
def test_the_token_goes_only_to_the_hub(hub, source):
    hub.cache.mkdir(parents=True)
    (hub.cache.parent / "token").write_text("from_file\n")
    env, expected = {
        "variable": ({"HF_TOKEN": "from_variable"}, "Bearer from_variable"),
        "file": ({}, "Bearer from_file"),
        "disabled": ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "On"}, None),
    }[source]
    fetch(hub, **env)
    seen = {(request.path.startswith("/store/"), request.authorization) for request in hub.requests}
    assert seen == {(False, expected), (True, None)}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"HF_HUB_OFFLINE": "yes"}, "offline mode is on"),
        ({"TRANSFORMERS_OFFLINE": "1"}, "offline mode is on"),
        ({"HF_TOKEN": "a\r\nX-Other: b"}, "characters that no token has"),
        ({"HF_HUB_ETAG_TIMEOUT": "soon"}, "positive number of seconds"),
    ],
)
def test_settings_that_stop_any_request(hub, env, message):
    assert message in failure(hub, **env)
    assert hub.requests == []


def test_no_network(hub):
    assert "cannot be reached" in failure(hub, HF_ENDPOINT=mock_hub.closed_port_url())
    assert not hub.cache.exists()


def test_a_sign_in_page(hub):
    hub.status = 200
    assert "sign-in page" in failure(hub)


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_proxies(hub, variable):
    unreachable = mock_hub.closed_port_url()
    assert "cannot be reached" in failure(hub, **{variable: unreachable})
    fetch(hub, **{variable: unreachable, "NO_PROXY": "127.0.0.1", "HF_HUB_CACHE": hub.cache / "b"})
    fetch(hub, **{variable: hub.url, "HF_ENDPOINT": unreachable})
    assert_cached(hub)


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({"HF_HUB_CACHE": "~/a", "HUGGINGFACE_HUB_CACHE": "~/b"}, "a"),
        ({"HUGGINGFACE_HUB_CACHE": "~/b"}, "b"),
        ({"HF_HOME": "~/c", "XDG_CACHE_HOME": "~/d"}, "c/hub"),
        ({"HF_HOME": None, "XDG_CACHE_HOME": "~/d"}, "d/huggingface/hub"),
        ({"HF_HOME": None, "XDG_CACHE_HOME": None}, ".cache/huggingface/hub"),
    ],
)
def test_where_the_cache_is(hub, tmp_path, env, folder):
    fetch(hub, HOME=tmp_path, **env)
    hub.cache = tmp_path / folder
    assert_cached(hub)


def test_without_symlinks_or_progress(hub):
    assert fetch(hub, HF_HUB_DISABLE_SYMLINKS=1, HF_HUB_DISABLE_PROGRESS_BARS=1).stderr == ""
    assert not (hub.snapshot(REPOSITORY) / "net.onnx").is_symlink()
    assert_cached(hub)


def test_a_terminal_gets_a_bar(hub):
    screen, terminal = pty.openpty()
    with running(
        "inspect", REPOSITORY, env=hub.env | {"TERM": "xterm"}, stderr=terminal
    ) as process:
        assert process.wait(60) == 0
    shown = b""
    while not shown.endswith(b"\x1b[K"):
        shown += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"\r100%" in shown
    assert b"#]" in shown


def test_a_file_too_big_for_the_disk_is_not_started(hub):
    hub.overrides = {"X-Linked-Size": 2**60}
    assert "the disk is full" in failure(hub)
    assert (hub.downloads(), blobs(hub)) == ([], {})


def test_a_failed_write_leaves_nothing(hub):
    hub.faults = [stall_after(0)]
    with running("inspect", REPOSITORY, env=hub.env) as process:
        assert hub.stalled.wait(60)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        hub.released.set()
        assert process.wait(60) == 1
        assert b"set HF_HUB_CACHE to another folder" in process.stderr.read()
    assert blobs(hub) == {}


def test_two_processes_download_once(hub):
    hub.faults = [stall_after(1000)]
    with running("inspect", REPOSITORY, env=hub.env) as first:
        assert hub.stalled.wait(60)
        with running("inspect", REPOSITORY, env=hub.env) as second:
            assert b"waiting for another download" in second.stderr.readline()
            hub.released.set()
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert len(hub.downloads()) == 1
    assert_cached(hub)


def test_we_and_huggingface_hub_respect_each_others_lock(hub):
    lock = hub.cache / ".locks" / "models--owner--name" / f"{ETAG}.lock"
    lock.parent.mkdir(parents=True)
    hub.faults = [stall_after(1000)]
    theirs = WeakFileLock(lock)
    theirs.__enter__()
    with running("inspect", REPOSITORY, env=hub.env) as process:
        assert b"waiting for another download" in process.stderr.readline()
        assert hub.downloads() == []
        theirs.__exit__(None, None, None)
        assert hub.stalled.wait(60)
        with pytest.raises(TimeoutError), WeakFileLock(lock, timeout=0.1):
            pass
    # That process has now been killed in mid-download.
    fetch(hub)
    assert_cached(hub)
