"""Working on the next blocks of rows while the caller takes the result of this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

_THREADS = 2
_ROWS_WORTH_THREADS = 8000
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """`map`, with a few items in flight on threads. Results and errors come in order."""
    items = iter(items)
    # A file of one block needs no threads.
    yield from map(work, islice(items, 1))
    if not (second := list(islice(items, 1))):
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    running: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in chain(second, items):
            running.append(pool.submit(work, item))
            if len(running) > _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def for_columns(
    work: Callable[[_Item], _Result], columns: Iterable[_Item], rows: int
) -> Iterator[_Result]:
    """`map` over columns of so many rows. Threads pay only if most of the time is numpy's."""
    return in_parallel(work, columns) if rows >= _ROWS_WORTH_THREADS else map(work, columns)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """bmfi's matrices are too small to gain from more, and on a busy machine lose eightfold."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # Only training waits for it.

    return ThreadpoolController()
