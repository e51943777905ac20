"""`linnet.ray` on a real local Ray."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import linnet
import local_ray
import support
import tiny_encoders

pytestmark = pytest.mark.full

TEXTS = [f"This is sentence number {number}." for number in range(60)]


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    with mock.patch.dict(os.environ, local_ray.environment(tmp_path_factory.mktemp("home"))):
        import ray

        ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200 << 20)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
        ray.shutdown()


@pytest.fixture(scope="module")
def voice():
    return support.voice_path(support.DEFAULT_VOICE)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny_encoders.write_bert(tmp_path_factory.mktemp("bert"))


def dataset_of(ray, texts, blocks=7):
    """Its first block is the last to be ready."""

    def slow_at_first(batch):
        time.sleep(1 if batch["text"][0] == texts[0] else 0)
        return batch

    rows = [{"text": text, "key": f"k{index}"} for index, text in enumerate(texts)]
    return ray.data.from_items(rows, override_num_blocks=blocks).map_batches(
        slow_at_first, batch_size=None
    )


def stamps(folder):
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("part-*")
    }


def busy_actors():
    """Ray's own processes below this one, which it names after what they run."""
    import psutil

    workers = psutil.Process().children(recursive=True)
    return [one for one in workers if one.is_running() and one.name().startswith("ray::Worker.run")]


def test_killing_an_actor_loses_and_repeats_nothing(ray, voice, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        dataset = dataset_of(ray, TEXTS)
        job = pool.submit(linnet.ray.speak, dataset, tmp_path, voice, rows_per_file=4)
        while not job.done() and not (len(stamps(tmp_path)) >= 2 and (victims := busy_actors())):
            time.sleep(0.01)
        assert not job.done(), job.result()
        victims[0].send_signal(signal.SIGKILL)
        early = stamps(tmp_path)
        rows = job.result().take_all()
    assert len(early) < 15 == len(list(tmp_path.iterdir()))
    assert early.items() <= stamps(tmp_path).items()
    assert [(row["row"], row["key"], row["text"]) for row in rows] == [
        (index, f"k{index}", text) for index, text in enumerate(TEXTS)
    ]
    for row in rows:
        expected = linnet.speak(row["text"], voice)
        np.testing.assert_allclose(linnet.Audio.read(row["audio"]), expected, atol=1e-4)


def test_a_rerun_does_only_what_is_missing(ray, bert, tmp_path):
    def run(texts, blocks=7):
        return linnet.ray.embed(dataset_of(ray, texts, blocks), tmp_path, bert, rows_per_file=8)

    run(TEXTS)
    (tmp_path / "part-00000002.parquet").unlink()
    os.truncate(tmp_path / "part-00000005.parquet", 100)
    before = stamps(tmp_path)
    vectors = [row["embedding"] for row in run(TEXTS, blocks=3).take_all()]
    np.testing.assert_allclose(vectors, linnet.embed(bert, TEXTS), atol=1e-5)
    changed = {name for name, _ in stamps(tmp_path).items() - before.items()}
    assert changed == {"part-00000002.parquet", "part-00000005.parquet"}

    before = stamps(tmp_path)
    for others in (TEXTS[:9], ["Another.", *TEXTS[1:]]):
        with pytest.raises(linnet.InvalidArgumentError, match="results for other rows"):
            run(others)
    assert stamps(tmp_path) == before


def test_transcription_and_bad_rows(ray, voice, tmp_path):
    text = "Please close the window before you leave."
    linnet.speak(text, voice).save(tmp_path / "good.wav")
    paths = ray.data.from_items(
        [{"audio": str(tmp_path / name)} for name in ("good.wav", "absent.wav")]
    )
    with pytest.raises(linnet.FileError, match=r"row 1: .*absent\.wav"):
        linnet.ray.transcribe(paths, tmp_path / "out", "openai/whisper-tiny")
    job = linnet.ray.transcribe(paths, tmp_path / "out", "openai/whisper-tiny", on_error="record")
    good, bad = job.take_all()
    assert (good["transcript"], good["error"], bad["transcript"]) == (text, None, None)
    assert "absent.wav" in bad["error"]
    with pytest.raises(ValueError, match="no column 'text'"):
        linnet.ray.speak(paths, tmp_path / "other", voice)
    with pytest.raises(linnet.FileError, match=r"absent\.lef"):
        linnet.ray.transcribe(paths, tmp_path / "other", tmp_path / "absent.lef")
