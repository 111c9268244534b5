"""What each optional pass of the learner earns: the scoreboard with that pass turned off."""

import logging
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from common import (
    FOLDS,
    SETS,
    dealt_folds,
    find,
    parser,
    print_head,
    print_row,
    scoreboard_task,
    share,
)
from threadpoolctl import threadpool_limits

import bmfi
from bmfi.learn.fitted import stages, tuning
from bmfi.learn.train import check_inputs, fit_model

# Each pass, and the constants that turn it off.
OF_THE_FIT: dict[str, dict[str, Any]] = {
    "Cuts where the classes change": {"MOST_CLASS_CUTS": 0},
    "Finer cuts in the tails": {"TAIL_HALVINGS": 0},
    "The smooth bend": {"BEND_VARIANCE": 1e-9},
    "The test for noise": {"FALSE_DISCOVERY_RATE": 1e9},
    "Learning the penalty": {"PENALTY_ROUNDS": 0, "ROUNDS_ON_MANY_ROWS": 0},
    "A penalty for each feature and step": {"FEATURE_INERTIA": 1e9, "STEP_INERTIA": 1e9},
    "Calibration": {"FACTOR_PRECISION": 1e12},
}
OF_THE_CARD: dict[str, dict[str, Any]] = {
    "Flattening zigzags": {"TURN_EFFECTS": (0, 0)},
    "Mixed rows": {"MIXED_ROWS": 0},
    "Mixing like rows only": {"PARTNERS": 1},
    "Swaps in the search": {"MOST_REMOVALS": 0},
    "Sparse votes": {"VOTE_PRICE": 0},
}
OF_INTERACTIONS: dict[str, dict[str, Any]] = {
    "Weak interactions": {"WEAK_ROUNDS": ()},
    "Third conditions": {"TRIPLES": 0},
    "Costs that favour strong features and later finds": {"EVEN_SHARE": 1, "ALLOWANCES": (0.5,)},
}
PASSES = {"None": {}} | OF_THE_FIT | OF_THE_CARD | OF_INTERACTIONS


def score_set(
    name: str, folder: Path, passes: list[str], seeds: int, settings: bmfi.Settings
) -> np.ndarray:
    """(seeds, passes, 4): the share, the share of log loss removed, the lines and their votes."""
    logging.getLogger("bmfi").setLevel(logging.ERROR)
    threadpool_limits(1)
    data, matrix = scoreboard_task(find(folder, name))
    data = replace(data, folds=None)
    data, matrix, settings = check_inputs(data, matrix, settings)
    rates = data.class_weights / len(data)
    scores = np.zeros((seeds, len(passes), 4))
    for seed, of_seed in enumerate(scores):
        folds = dealt_folds(data, seed)
        p = np.zeros((len(passes), len(data), len(rates)))
        for fold in range(FOLDS):
            training, test = (
                data.take(np.flatnonzero(folds != fold)),
                data.table.take(folds == fold),
            )
            for j, model in enumerate(models(training, matrix, settings, passes)):
                p[j, folds == fold] = model.decide(test).probabilities
                votes = [line.votes for term in model.terms for line in term.lines if line.has_rows]
                of_seed[j, 2:] += np.array([len(votes), np.count_nonzero(votes)]) / FOLDS
        of_seed[:, 0] = [share(data, matrix, (one @ matrix.numbers.T).argmax(axis=1)) for one in p]
        # A class can be absent from a training fold, so a row's loss is capped.
        logs = np.log(np.maximum(p[:, np.arange(len(data)), data.y], 1e-5))
        of_seed[:, 1] = 1 - logs.mean(axis=1) / (rates @ np.log(rates))
    return scores


def models(
    data: bmfi.Dataset, matrix: bmfi.BenefitMatrix, settings: bmfi.Settings, passes: list[str]
) -> list[Any]:
    """A model without each pass. Those that differ only in the card share one full model."""
    fit_full_model, full_models, found = stages.fit_full_model, {}, []

    def shared(key: str, *arguments: Any) -> Any:
        if key not in full_models:
            full_models[key] = fit_full_model(*arguments)
        return full_models[key]

    for name in passes:
        fit = partial(shared, "None" if name in OF_THE_CARD else name)
        with patch.dict(vars(tuning), PASSES[name]), patch.object(stages, "fit_full_model", fit):
            found.append(fit_model(data, matrix, settings))
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="the passes whose names hold this word")
    arguments.add_argument("--seeds", type=int, default=3, help="the sets of folds")
    arguments.add_argument("--without", default="", help="sets to leave out, separated by commas")
    arguments.add_argument("--jobs", type=int, default=2)
    arguments.add_argument("--interactions", action="store_true", help="the passes of that search")
    arguments.add_argument("--max-lines", type=int, help="the card's passes, under this limit")
    given = arguments.parse_args()
    offered = OF_THE_CARD if given.max_lines else OF_THE_FIT | OF_THE_CARD
    offered = OF_INTERACTIONS if given.interactions else offered
    passes = ["None", *(name for name in offered if given.only.lower() in name.lower())]
    interactions = "auto" if given.interactions else None
    settings = bmfi.Settings(interactions=interactions, max_lines=given.max_lines)
    sets = [name for name in SETS if name not in given.without.split(",")]
    work = partial(
        score_set, folder=given.data, passes=passes, seeds=given.seeds, settings=settings
    )
    with ProcessPoolExecutor(given.jobs) as pool:
        scores = np.concatenate(list(pool.map(work, sets)))
    print_head("Turned off", "Share", "Log loss removed", "Lines", "Votes")
    for name, (mean, removed, lines, votes) in zip(passes, scores.mean(axis=0), strict=True):
        print_row(name, float(mean), f"{removed:.1%}", f"{lines:.0f}", f"{votes:.0f}")


if __name__ == "__main__":
    main()
