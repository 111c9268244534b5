"""The process around the command line: threads, signals and text encoding."""

import io
import os
import signal
import sys


def main() -> None:
    # bmfi's matrices are too small to gain from BLAS threads, which slow start-up and fight --jobs.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # pyarrow's own allocator reserves a gigabyte of address space, which breaks under `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Unwinding, where the default would stop dead, removes half-written files and ends workers.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from bmfi.cli.group import bmfi

        bmfi(prog_name="bmfi")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
