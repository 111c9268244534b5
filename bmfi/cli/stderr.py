"""Notes, warnings and the progress bar, all on standard error."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bmfi.formats.safe_text import visible
from bmfi.messages import log, progress_to

_QUIET_SECONDS = 0.7  # work shorter than this needs no bar
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24


class _Bar:
    """One line that is drawn over and over, and wiped before anything else is written."""

    def __init__(self) -> None:
        self.next_time = time.monotonic() + _QUIET_SECONDS
        self.width = 0

    def show(self, task: str, done: float, total: float | None) -> None:
        if time.monotonic() < self.next_time:
            return
        self.next_time = time.monotonic() + _REDRAW_SECONDS
        state = f"{done / 1e6:,.0f} MB"
        if total:
            share = min(done / total, 1)
            state = f"{'━' * round(share * _BAR_WIDTH):─<{_BAR_WIDTH}} {share:4.0%}"
        line = f"{visible(task)[:40]} {state}".ljust(self.width)
        self._write(f"\r{line}", len(line))

    def wipe(self) -> None:
        if self.width:
            self._write(f"\r{' ' * self.width}\r", 0)

    def _write(self, text: str, width: int) -> None:
        self.width = width
        sys.stderr.write(text)
        sys.stderr.flush()


_bar = _Bar()
wipe_progress = _bar.wipe


def say(message: str) -> None:
    wipe_progress()
    print(visible(message), file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    """Says each thing once, however many folds or ratios bring it up."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.said:
            self.said.add(text)
            say(f"{'Warning' if record.levelno >= logging.WARNING else 'Note'}: {text}")


@contextmanager
def speaking() -> Iterator[None]:
    """Inside the block, what the library says reaches the user."""
    handler, level = _Messages(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    animated = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    try:
        with progress_to(_bar.show if animated else None):
            yield
    finally:
        wipe_progress()
        log.removeHandler(handler)
        log.setLevel(level)
