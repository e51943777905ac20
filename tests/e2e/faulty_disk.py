"""Runs the binary with a preloaded library that interferes at one chosen step of its writing.

A step is a call that changes something under the watched folder. So a test can try each moment at
which a fault could matter, and none depends on timing.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import support
from speech_support import running

SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static int is(const char* fault) { return strcmp(getenv("DISK_FAULT"), fault) == 0; }

static int is_watched(const char* path) {
  return strncmp(path, getenv("DISK_FOLDER"), strlen(getenv("DISK_FOLDER"))) == 0;
}

static int is_watched_file(int file) {
  char link[32], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && is_watched(path);
}

// Counts a step, and tells whether the disk is full from there on.
static int step(void) {
  static int steps;
  int past = ++steps - atoi(getenv("DISK_STEP"));
  if (past == 0) fputs("FAULT\n", stderr);
  if (past == 0 && is("kill")) raise(SIGKILL);
  if (past == 0 && is("pause")) raise(SIGSTOP);
  if (past < 0 || !is("full")) return 0;
  errno = ENOSPC;
  return 1;
}

#define NEEDS_SPACE(name, parameters, arguments, watched) \
  int name parameters { return (watched) && step() ? -1 : REAL(name) arguments; }
#define NEEDS_NONE(name, parameters, arguments, watched) \
  int name parameters { if (watched) step(); return REAL(name) arguments; }

NEEDS_SPACE(mkdir, (const char* a, mode_t b), (a, b), is_watched(a))
NEEDS_SPACE(symlink, (const char* a, const char* b), (a, b), is_watched(b))
NEEDS_SPACE(rename, (const char* a, const char* b), (a, b), is_watched(b))
NEEDS_SPACE(fsync, (int a), (a), is_watched_file(a))
NEEDS_SPACE(linkat, (int a, const char* b, int c, const char* d, int e), (a, b, c, d, e),
            is_watched(d))
NEEDS_NONE(unlink, (const char* a), (a), is_watched(a))
NEEDS_NONE(flock, (int a, int b), (a, b), is_watched_file(a))

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int is_nameless = (flags & O_TMPFILE) == O_TMPFILE, creates = is_nameless || flags & O_CREAT;
  mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (is_nameless && getenv("DISK_NAMES_ALL")) return errno = EOPNOTSUPP, -1;
  return creates && is_watched(path) && step() ? -1 : REAL(open)(path, flags, mode);
}
int open64(const char* path, int flags, ...) __attribute__((alias("open")));

// Only the 1st, 2nd, 4th, 8th, ... write is a step, or there would be too many. The
// fault comes when half of one has been done.
ssize_t write(int file, const void* bytes, size_t count) {
  static int writes, is_full;
  if (!is_watched_file(file)) return REAL(write)(file, bytes, count);
  if (is_full) return errno = ENOSPC, -1;
  ++writes;
  if (writes & (writes - 1)) return REAL(write)(file, bytes, count);
  ssize_t half = REAL(write)(file, bytes, (count + 1) / 2);
  is_full = step();
  return half;
}
"""

_folder = tempfile.TemporaryDirectory()


@functools.cache
def _library():
    library = Path(_folder.name) / "faulty_disk.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return library


class Disk:
    """With `names_all` it has no nameless files, like FAT, NFS and the disks of other systems."""

    def __init__(self, folder, names_all=False):
        self.folder = folder
        self.names_all = names_all

    def env(self, fault="none", step=0):
        return {
            "LD_PRELOAD": _library(),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "DISK_FOLDER": self.folder,
            "DISK_FAULT": fault,
            "DISK_STEP": step,
            "DISK_NAMES_ALL": 1 if self.names_all else None,
        }

    def run(self, arguments, env, fault, step):
        """`fault` is "kill" or "full". Gives None if the run has fewer steps."""
        result = support.linnet(*arguments, env=env | self.env(fault, step), status=None)
        if "FAULT\n" in result.stderr:
            return result
        assert result.returncode == 0, result.stderr
        return None

    @contextlib.contextmanager
    def paused(self, arguments, env, step):
        """The process, which has stopped until it gets SIGCONT; or None if it has fewer steps."""
        with running(*arguments, env=env | self.env("pause", step)) as process:
            state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            has_stopped = state.si_code == os.CLD_STOPPED
            assert has_stopped or process.wait() == 0, process.stderr.read()
            yield process if has_stopped else None
