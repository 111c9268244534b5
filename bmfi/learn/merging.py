"""The BMFI paper's merge rules, SF, SB and HC, and the walk that applies them.

Each rule looks at sums over an interval's rows, so an interval is one vector of sums and a merge
is an addition: class weights for SF, then earnings for SB, then unscaled votes for HC.
"""

from collections.abc import Collection
from operator import add

import numpy as np

_TIE = 1e-11  # sums this close, as a share of their size, are equal but for rounding


def tie_broken(sums: np.ndarray, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """(intervals, candidates) `sums`, nudged so that the lowest `rank` wins a tie.

    The nudge grows with each interval's `size`, so it survives addition.
    """
    return sums - (_TIE / len(rank) * size)[:, None] * rank


def merge(
    frequencies: np.ndarray, earnings: np.ndarray, votes: np.ndarray, rules: Collection[str]
) -> np.ndarray:
    """The first point interval of each merged interval. Arguments come from `tie_broken`."""
    starts = np.arange(len(votes))
    if "sb" in rules:
        # Joining intervals with the same best action keeps that action, so this needs no walk.
        starts = np.flatnonzero(np.diff(earnings.argmax(axis=1), prepend=-1))
    if set(rules) <= {"sb"} or len(starts) < 2:
        return starts
    parts = [np.add.reduceat(part, starts) for part in (frequencies, earnings, votes)]
    return starts[_Walk(parts, rules).survivors()]


class _Walk:
    """Walks over a linked list of intervals until nothing merges.

    A walk can only do something new next to an interval that has grown, so each visits only those
    places. The result is that of full walks, without their quadratic time.
    """

    def __init__(self, parts: list[np.ndarray], rules: Collection[str]) -> None:
        frequencies, earnings, votes = parts
        self.sf, self.sb, self.hc = ("sf" in rules), ("sb" in rules), ("hc" in rules)
        self.ends = frequencies.shape[1], frequencies.shape[1] + earnings.shape[1]
        self.sums = np.hstack(parts).tolist()
        self.count = len(votes)
        # Without SF or SB, no two intervals share that rule's key.
        unique = np.arange(self.count)
        self.frequent = (frequencies.argmax(axis=1) if self.sf else unique).tolist()
        self.beneficial = (earnings.argmax(axis=1) if self.sb else unique).tolist()
        self.top = votes.argmax(axis=1).tolist()
        self.confidence = np.diff(np.sort(votes, axis=1)[:, -2:]).ravel().tolist()
        self.slack = 4 * _TIE * float(np.abs(votes).sum(axis=0).max())
        self.next = list(range(1, self.count + 2))
        self.previous = list(range(-1, self.count))
        self.alive = [True] * self.count

    def survivors(self) -> np.ndarray:
        places: Collection[int] = range(self.count)
        while places:
            grown = [i for i in places if self.alive[i] and self._grow(i)]
            before = [self.previous[i] for i in grown if self.previous[i] >= 0]
            places = sorted({*before, *(self.previous[i] for i in before)} - {-1})
        return np.flatnonzero(self.alive)

    def _grow(self, i: int) -> bool:
        """Let interval `i` take in its right-hand neighbours for as long as a rule allows."""
        frequent, beneficial, top, confidence = (
            self.frequent,
            self.beneficial,
            self.top,
            self.confidence,
        )
        following, (classes, actions) = self.next, self.ends
        own = self.sums[i]
        j = first = following[i]
        while j < self.count:
            k = following[j]
            if frequent[i] == frequent[j] or beneficial[i] == beneficial[j]:
                own = list(map(add, own, self.sums[j]))
                self.alive[j], j = False, k
            elif (
                self.hc
                and k < self.count
                and top[i] == top[k]
                and confidence[i] > confidence[j] + self.slack < confidence[k]
            ):
                own = list(map(add, map(add, own, self.sums[j]), self.sums[k]))
                self.alive[j] = self.alive[k] = False
                j = following[k]
            else:
                break
            if self.sf:
                frequent[i] = own.index(max(own[:classes]))
            if self.sb:
                beneficial[i] = own.index(max(own[classes:actions]), classes) - classes
            *_, second, best = sorted(own[actions:])
            top[i], confidence[i] = own.index(best, actions) - actions, best - second
        self.sums[i], following[i], self.previous[j] = own, j, i
        return j != first
