"""Results that arrive in pieces, for `for` and `async for` alike."""

import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable, Generator
from typing import Any, Generic, Self, TypeVar

from linnet import _native
from linnet.errors import CancelledError, RunError

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_END = object()


async def in_thread(
    function: Callable[[], ResultT], cancellation: _native.Cancellation | None = None
) -> ResultT:
    """Cancelling this stops Linnet's work on that thread, and waits until it has stopped."""
    import asyncio  # slow to import, and few programs need it

    cancellation = cancellation or _native.Cancellation()
    work = asyncio.ensure_future(asyncio.to_thread(cancellation.run, function))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        cancellation.is_cancelled = True
        with contextlib.suppress(Exception):
            await work
        raise


class Stream(Generic[ItemT]):
    """An iterator, and an asynchronous one. The work starts when the first item is asked for.

    `close()`, from any thread, stops the work. So do the end of a `with` block, dropping it, and
    cancelling a task that awaits it; after that last one, reading on raises `CancelledError`.
    """

    def __init__(self, items: Generator[ItemT, None, None]) -> None:
        self._items = items
        self._cancellation = _native.Cancellation()
        self._lock = threading.RLock()
        self._is_closed = False
        self._process: int | None = None  # that started it

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ItemT:
        self._process = self._process or os.getpid()
        if self._process != os.getpid():
            raise RunError("a stream belongs to the process that started it")
        with self._lock:
            try:
                return self._cancellation.run(self._take)
            except CancelledError:
                if self._is_closed:
                    raise StopIteration from None
                raise

    def _take(self) -> ItemT:
        _native.check_cancelled()
        return next(self._items)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ItemT:
        try:
            item: Any = await in_thread(functools.partial(next, self, _END), self._cancellation)
        finally:
            if self._cancellation.is_cancelled:
                self._stop()
        if item is _END:
            raise StopAsyncIteration
        return item  # type: ignore[no-any-return]

    def close(self) -> None:
        """Stops the work, and drops what has not been taken."""
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        self._cancellation.is_cancelled = True
        if self._process in (None, os.getpid()):
            with self._lock:
                self._items.close()

    async def aclose(self) -> None:
        """The same, for `contextlib.aclosing`."""
        await in_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def pushed_by(work: Callable[[Callable[[ItemT], None]], object]) -> Generator[ItemT, None, None]:
    """The items that `work`, on a thread of its own, hands to the function that it is given."""
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    cancellation = _native.Cancellation()

    def produce() -> None:
        try:
            cancellation.run(lambda: work(items.put))
        except BaseException as error:
            items.put(error)
        items.put(_END)

    thread = threading.Thread(target=produce, name="linnet stream", daemon=True)
    thread.start()
    try:
        while True:
            _native.check_cancelled()
            with contextlib.suppress(queue.Empty):
                item = items.get(timeout=0.1)
                if item is _END:
                    return
                if isinstance(item, BaseException):
                    raise item
                yield item
    finally:
        cancellation.is_cancelled = True
        # At exit the thread has been put to sleep, and would never end.
        if threading.main_thread().is_alive() and thread is not threading.current_thread():
            thread.join()
