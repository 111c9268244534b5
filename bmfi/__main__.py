"""The process around the command line: threads, signals and the standard streams."""

import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import NoReturn


def main() -> None:
    # Training uses no BLAS threads, so none are started. That would only take time.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # pyarrow's own allocator reserves a gigabyte of address space, which breaks under `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects and little garbage, so looking for it often only slows the start.
    gc.set_threshold(50_000)
    # glibc hands large blocks back to the system, and faults their pages in again, until it has
    # once freed a larger one. Blocks of rows come and go all the time, so it gets one now.
    bytes(8 << 20)
    _unwind_on_signals()
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from bmfi.cli.group import bmfi

        bmfi(prog_name="bmfi")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # This spares the last search for garbage, in a process that is ending.


def _unwind_on_signals() -> None:
    """By default these signals stop the process dead, which leaves half-written files behind."""

    def unwind(number: int, frame: FrameType | None) -> NoReturn:
        sys.exit(128 + number)

    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP.
        # A signal that the parent chose to ignore, as nohup does, stays ignored.
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, unwind)


def _replace_closed_streams() -> None:
    """Python gives None for a stream that the shell has closed, as with `>&-`.

    The null device takes its place, and also its number, which the next file would otherwise get.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


if __name__ == "__main__":
    main()
