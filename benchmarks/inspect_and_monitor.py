"""What `inspect`, the checks of a training table and `monitor` cost, beside `train` and `predict`.

    python benchmarks/inspect_and_monitor.py

Times are processor time: the least of three runs that take turns, on a million rows.
"""

import resource
import time
from pathlib import Path

import big_table
from common import BMFI, compile_package, print_head, print_row, scratch, timed

import bmfi
from bmfi.audit.correlated import correlated_findings, rows_to_correlate
from bmfi.audit.rare_labels import without_rare_labels
from bmfi.audit.table import audit_of
from bmfi.audit.training_rows import row_sketch

ROWS = 1_000_000
RUNS = 3


def process_seconds(*words: object) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    timed([*BMFI, *words])
    return used() - before


def check_seconds(data: bmfi.Dataset) -> float:
    started = time.process_time()
    correlated_findings(data, rows_to_correlate(audit_of(data).hashes))
    for _ in range(2):
        without_rare_labels(data, {})
    row_sketch(data, data.feature_names)
    return time.process_time() - started


def main(folder: Path) -> None:
    compile_package()
    path, model = big_table.write(folder / "big.csv", ROWS), folder / "model.json"
    data = bmfi.read_data(path)
    runs = [
        (
            process_seconds("train", path, "-o", model),
            process_seconds("inspect", path),
            check_seconds(data),
            process_seconds("predict", model, path, "-o", folder / "decisions.csv"),
            process_seconds("monitor", model, path),
        )
        for _ in range(RUNS)
    ]
    train, inspect, checks, predict, monitor = map(min, zip(*runs, strict=True))
    longer = big_table.write(folder / "longer.csv", 3 * ROWS)
    memory = [timed([*BMFI, "monitor", model, file]).megabytes for file in (path, longer)]
    print_head("Measure", "Ratio")
    print_row("`inspect` over `train`", inspect / train)
    print_row("The checks over `train` without them", checks / (train - checks))
    print_row("`monitor`, with classes, over `predict`", monitor / predict)
    print_row("`monitor`'s peak memory on three times the rows", memory[1] / memory[0])


if __name__ == "__main__":
    with scratch() as name:
        main(Path(name))
