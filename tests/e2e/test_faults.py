"""Kills, full disks and rivals, at each step of a download, a pack and a cache write.

test_hub.py has a hub that stalls or drops its connection, and test_memory_faults.py the lack of
memory.
"""

import itertools
import shutil
import signal

import onnx
import pytest

import mock_hub
from faulty_disk import Disk
from mock_hub import drop_after, stall_after
from packed_models import convolutional
from speech_support import error_of, running
from support import input_flags, linnet
from test_cache import IDS, network
from test_hub import ETAG, MODEL, REPOSITORY

full = pytest.mark.full


class Job:
    """A command that writes only under `folder`, and what must hold whatever happens to it."""

    may_fail = True  # on a full disk

    def __init__(self, inputs, folder):
        self.inputs, self.folder = inputs, folder
        self.env = {"LINNET_CACHE_DIR": folder, "TMPDIR": folder}

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def close(self):
        pass

    def temporaries(self):
        return sorted(self.folder.rglob("*linnet-????????????????.*"))

    def check_unharmed(self):
        """At any moment."""

    def check_done(self, stdout):
        """After a run that has succeeded."""
        raise NotImplementedError


class Pack(Job):
    """Over an older file."""

    def __init__(self, inputs, folder):
        super().__init__(inputs, folder)
        onnx.save(convolutional(), inputs / "m.onnx")
        self.env["SOURCE_DATE_EPOCH"] = 0
        linnet("pack", inputs / "m.onnx", "-o", inputs / "expected.lef", env=self.env)
        self.expected = (inputs / "expected.lef").read_bytes()
        self.output = folder / "out.lef"
        self.arguments = ["pack", inputs / "m.onnx", "-o", self.output, "--threads", 1]

    def reset(self):
        super().reset()
        self.output.write_bytes(b"old")

    def check_unharmed(self):
        assert self.output.read_bytes() in (b"old", self.expected)

    def check_done(self, stdout):
        assert self.output.read_bytes() == self.expected


class CacheWrite(Job):
    """Over a damaged entry, which is the case with the most steps."""

    may_fail = False

    def __init__(self, inputs, folder):
        super().__init__(inputs, folder)
        onnx.save(network(128, 3), inputs / "m.onnx")
        self.arguments = ["run", inputs / "m.onnx", *input_flags(IDS, inputs), "--threads", 1]
        self.expected = linnet(*self.arguments, "--no-cache").stdout
        linnet(*self.arguments, env=self.env)
        [self.entry] = folder.iterdir()
        self.whole = self.entry.read_bytes()

    def reset(self):
        super().reset()
        self.entry.write_bytes(b"damaged")

    def check_unharmed(self):
        assert self.entry.read_bytes() in (b"damaged", self.whole)

    def check_done(self, stdout):
        assert stdout == self.expected


class CappedRun(Job):
    """With no cache, so that its weights go to a temporary file."""

    def __init__(self, inputs, folder):
        super().__init__(inputs, folder)
        onnx.save(network(128, 3), inputs / "m.onnx")
        self.arguments = ["run", inputs / "m.onnx", *input_flags(IDS, inputs), "--threads", 1]
        self.expected = linnet(*self.arguments, "--no-cache").stdout
        self.arguments += ["--max-weights-mb", 1]
        self.env["LINNET_CACHE_MB"] = 0

    def check_done(self, stdout):
        assert stdout == self.expected


class Download(Job):
    def __init__(self, inputs, folder):
        super().__init__(inputs, folder)
        self.hub = mock_hub.MockHub(folder)
        self.hub.files[REPOSITORY] = {"net.onnx": MODEL}
        self.env |= self.hub.env | {"LINNET_CACHE_MB": 0}
        self.arguments = ["inspect", REPOSITORY]
        self.model = self.hub.snapshot(REPOSITORY) / "net.onnx"
        self.blobs = self.model.parents[2] / "blobs"

    def close(self):
        self.hub.close()

    def check_unharmed(self):
        for file in (self.model, self.blobs / ETAG):
            assert not file.exists() or file.read_bytes() == MODEL

    def check_done(self, stdout):
        assert self.model.read_bytes() == MODEL
        assert [blob.name for blob in self.blobs.iterdir()] == [ETAG]
        assert (self.blobs.parent / "refs/main").read_text() == self.hub.commit


@pytest.fixture
def job(request, tmp_path):
    (tmp_path / "inputs").mkdir()
    job = request.param(tmp_path / "inputs", tmp_path / "disk")
    yield job
    job.close()


def on_each_disk(*quick):
    """Every job on both kinds of disk. The `quick` jobs on the usual kind need no --full."""
    cases = [
        pytest.param(
            kind,
            names_all,
            id=f"{kind.__name__}-{'named' if names_all else 'nameless'}",
            marks=() if kind in quick and not names_all else full,
        )
        for kind in (Pack, CacheWrite, CappedRun, Download)
        for names_all in (False, True)
    ]
    return pytest.mark.parametrize(("job", "names_all"), cases, indirect=["job"])


def each_fault(job, disk, fault):
    """The runs that meet the fault at their first step, their second, and so on."""
    for step in itertools.count(1):
        job.reset()
        result = disk.run(job.arguments, job.env, fault, step)
        if result is None:
            assert step > 3, "the library saw too little of the writing"
            return
        yield result


def run_to_the_end(job, disk):
    job.check_done(linnet(*job.arguments, env=job.env | disk.env()).stdout)
    job.check_unharmed()


@on_each_disk(Pack, CacheWrite)
def test_the_run_after_a_kill_works_and_tidies_up(job, names_all):
    disk = Disk(job.folder, names_all)
    for killed in each_fault(job, disk, "kill"):
        assert killed.returncode == -signal.SIGKILL
        job.check_unharmed()
        run_to_the_end(job, disk)
        # A lock, or a note of a few bytes, may stay where the next run has nothing to write.
        sizes = [file.stat().st_size for file in job.temporaries()]
        assert len(sizes) <= (0 if isinstance(job, Pack) else 2)
        assert sum(sizes) <= len("net.onnx")


@on_each_disk()
def test_what_kills_leave_does_not_pile_up(job, names_all):
    disk = Disk(job.folder, names_all)
    job.reset()
    for step in range(1, 40):
        for _ in range(2):
            disk.run(job.arguments, job.env, "kill", step)
            job.check_unharmed()
            folders = [file.parent for file in job.temporaries()]
            # A draft and its copy, each with its lock.
            assert all(folders.count(folder) <= 4 for folder in folders)


@on_each_disk(Pack, CacheWrite)
def test_a_disk_that_fills_is_reported_and_keeps_nothing_unfinished(job, names_all):
    disk = Disk(job.folder, names_all)
    for result in each_fault(job, disk, "full"):
        if result.returncode == 0:
            job.check_done(result.stdout)
        else:
            assert (job.may_fail, result.returncode, result.stdout) == (True, 1, ""), result.stderr
            assert "the disk is full" in result.stderr.splitlines()[-1]
        job.check_unharmed()
        assert job.temporaries() == []
        run_to_the_end(job, disk)


@on_each_disk(Pack)
def test_a_rival_may_do_the_same_job_at_any_moment(job, names_all):
    disk = Disk(job.folder, names_all)
    for step in itertools.count(1):
        job.reset()
        with disk.paused(job.arguments, job.env, step) as first:
            if first is None:
                break
            with running(*job.arguments, env=job.env | disk.env()) as second:
                for line in second.stderr:  # until it has ended, or cannot go on
                    if b"waiting for another download" in line:
                        break
                job.check_unharmed()
                first.send_signal(signal.SIGCONT)
                for process in (first, second):
                    stdout, stderr = process.communicate()
                    assert process.returncode == 0, stderr
                    job.check_done(stdout.decode())
        job.check_unharmed()
        assert job.temporaries() == []
    assert step > 3


@pytest.mark.parametrize("job", [CacheWrite], indirect=True)
def test_clearing_the_cache_harms_no_writer_and_removes_what_a_killed_one_left(job):
    disk = Disk(job.folder)
    for step in itertools.count(1):
        job.reset()
        with disk.paused(job.arguments, job.env, step) as writer:
            assert writer is not None, "no step had a temporary file"
            held = job.temporaries()
            if any(file.suffix == ".tmp" for file in held):
                linnet("cache", "--clear", env=job.env)
                assert sorted(job.folder.iterdir()) == held
                break
    linnet("cache", "--clear", env=job.env)
    assert list(job.folder.iterdir()) == []


@pytest.mark.parametrize("job", [Pack], indirect=True)
def test_tidying_up_takes_only_our_own_files(job):
    job.reset()
    stem = ".linnet-0123456789abcdef"
    others = [job.folder / name for name in (".linnet-notes.lock", ".linnet-notes.tmp", "a.lock")]
    for file in (*others, job.folder / f"{stem}.lock", job.folder / f"{stem}.tmp"):
        file.write_text("text")
    linnet(*job.arguments, env=job.env)
    assert sorted(job.folder.iterdir()) == sorted([*others, job.output])


@pytest.mark.parametrize("job", [Download], indirect=True)
def test_a_download_that_is_killed_is_resumed_by_the_one_that_waited(job):
    job.hub.faults = [drop_after(1000), stall_after(0)]
    with running(*job.arguments, env=job.env) as first:
        assert job.hub.stalled.wait(60)
        with running(*job.arguments, env=job.env) as second:
            assert b"waiting for another download" in second.stderr.readline()
            first.kill()
            assert second.wait(60) == 0
    assert [request.range for request in job.hub.downloads()] == [None, *2 * ["bytes=1000-"]]
    job.check_done("")


@full
@pytest.mark.parametrize("job", [Download], indirect=True)
def test_a_hub_that_stays_silent_is_given_up_and_the_next_run_resumes(job):
    job.hub.faults = [drop_after(1000)] + 20 * [stall_after(0)]
    assert "net.onnx" in error_of(*job.arguments, env=job.env | {"HF_HUB_DOWNLOAD_TIMEOUT": 1})
    job.check_unharmed()
    job.hub.faults = []
    job.check_done(linnet(*job.arguments, env=job.env).stdout)
    assert job.hub.downloads()[-1].range == "bytes=1000-"
