"""How often BCost's and BDeltaCost's 95% intervals hold the truth, for several smoothing counts."""

import numpy as np
from common import print_head, print_row

from bmfi.evaluation.significance import DRAWS, bcost, resampled

TRIALS = 500
SMOOTHING = (0.0, 0.1, 0.5)


def smoothed_interval(
    counts: np.ndarray, values: np.ndarray, added: float, rng: np.random.Generator
) -> np.ndarray:
    shares = (counts + added) / (counts + added).sum()
    return np.quantile(
        rng.multinomial(counts.sum(), shares, DRAWS) @ values / counts.sum(), [0.025, 0.975]
    )


def coverage(classes: int, rows: int, paired: bool, rng: np.random.Generator) -> list[float]:
    """Methods are right nine times in ten, classes are uneven, and errors cost up to 1000."""
    held = np.zeros(len(SMOOTHING) + 1)
    for _ in range(TRIALS):
        benefit = -(10 ** rng.uniform(0, 3, (classes, classes))) * (1 - np.eye(classes))
        priors = rng.dirichlet(np.full(classes, 2))
        a, b = (
            0.9 * np.eye(classes) + 0.1 * rng.dirichlet(np.ones(classes), classes).T for _ in "ab"
        )
        cells = (a[:, None] * b * priors if paired else a * priors).ravel()
        values = (benefit[:, None] - benefit if paired else benefit).ravel()
        counts = rng.multinomial(rows, cells / cells.sum())
        ours = (
            resampled(np.repeat(values, counts), np.ones(rows), rng)
            if paired
            else bcost(counts, values, rng)
        )
        intervals = [
            *(smoothed_interval(counts, values, added, rng) for added in SMOOTHING),
            (ours.low, ours.high),
        ]
        held += [low <= cells @ values <= high for low, high in intervals]
    return (held / TRIALS).tolist()


def main() -> None:
    rng = np.random.default_rng(1)
    print_head("Test", "Classes", "Rows", *(f"Add {added:g}" for added in SMOOTHING), "bmfi")
    for paired in (False, True):
        for classes, rows in ((2, 100), (2, 1000), (5, 200), (5, 1000), (15, 1000)):
            shares = coverage(classes, rows, paired, rng)
            print_row(
                "BDeltaCost" if paired else "BCost", classes, rows, *(f"{s:.0%}" for s in shares)
            )


if __name__ == "__main__":
    main()
