"""The BMFI paper's merge rules, SF, SB and HC, and the walks that apply them.

Each rule looks at sums over an interval's rows, so a merge is an addition. SF reads the weight of
each class, SB what each action earns, and HC each action's vote before scaling. Arrays of sums
have a column for each interval, since numpy is slow along a short last axis.

A walk goes from left to right, and lets each interval take in its right-hand neighbours while a
rule allows it. Walks repeat until nothing merges. `_walk` does that step by step, and `_Sweep`
gives the same result for one walk over many intervals.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

TIE = 1e-11  # Sums that differ by this share of their size are equal but for rounding.
# Plain Python is faster than a sweep if only this many intervals, and this share, can grow.
SWEEP_ABOVE, SWEEP_ABOVE_SHARE = 500, 0.02
_FIRST_STRETCH, _LONGEST_STRETCH = 128, 8192
_NONE = np.int16(-1)  # No class or action matches this.


def tie_breaker(rank: np.ndarray) -> np.ndarray:
    """What to take off each candidate's sum, for each unit of size, so the lowest rank wins ties.

    The amount grows with an interval's size, so it stays right when intervals are added up.
    """
    return TIE / len(rank) * rank


def same_action_starts(earnings: np.ndarray) -> np.ndarray:
    """SB by itself: where each run of intervals with the same best action starts.

    Joining two such intervals keeps their best action, so this needs no walk.
    """
    best = _highest(earnings)
    return np.flatnonzero(np.append(True, best[1:] != best[:-1]))


class _Leaders(NamedTuple):
    """What the rules read of each interval. The confidence is the top vote less the second."""

    frequent_class: np.ndarray
    best_action: np.ndarray
    top_vote: np.ndarray
    confidence: np.ndarray


class _Rules(NamedTuple):
    """The rules in force. HC needs a confidence to be lower by more than `slack`."""

    sf: bool
    sb: bool
    hc: bool
    slack: float
    class_count: int
    action_count: int

    def leaders(self, sums: np.ndarray) -> _Leaders:
        """The rows of `sums` are the class weights, then the earnings, then the votes."""
        frequencies, votes = sums[: self.class_count], sums[-self.action_count :]
        earnings = sums[self.class_count : -self.action_count]
        return _Leaders(
            _highest(frequencies), _highest(earnings), _highest(votes), _confidences(votes)
        )


def merge(
    frequencies: np.ndarray, earnings: np.ndarray, votes: np.ndarray, rules: Collection[str]
) -> np.ndarray:
    """The first of the given intervals in each merged one. Ties in the sums are already broken."""
    slack = 4 * TIE * float(np.abs(votes).sum(axis=1).max())
    in_force = _Rules(
        "sf" in rules, "sb" in rules, "hc" in rules, slack, len(frequencies), len(votes)
    )
    sums, starts = np.vstack([frequencies, earnings, votes]), np.arange(votes.shape[1])
    while True:
        sweep = _Sweep(sums, in_force)
        places = sweep.places_that_can_grow()
        # A sweep costs the same however little it merges, so many could take quadratic time.
        if len(places) <= SWEEP_ABOVE + len(starts) * SWEEP_ABOVE_SHARE:
            return starts[_walk(sums, sweep.leaders, in_force, places.tolist())]
        kept = sweep.starts()
        sums, starts = np.add.reduceat(sums, kept, axis=1), starts[kept]


class _Sweep:
    """One walk, in numpy.

    Each step of a walk depends on the last. But where an interval stops growing depends only on
    where it starts, since all that lies to its right is still untouched. So the ends can be found
    ahead, in any order, and the walk then only hops from each end to the next.
    """

    def __init__(self, sums: np.ndarray, rules: _Rules) -> None:
        self._sums, self._rules, self._count = sums, rules, sums.shape[1]
        own = self.leaders = rules.leaders(sums)
        # To take in the interval at a place, its left-hand neighbour must match one of these.
        # There is one more place after the last interval.
        self._class_for_sf = np.append(own.frequent_class, _NONE)
        self._action_for_sb = np.append(own.best_action, _NONE)
        self._confidence_for_hc = np.append(own.confidence + rules.slack, np.inf)
        is_dip = self._confidence_for_hc[:-2] < own.confidence[1:]
        self._vote_for_hc = np.append(np.where(is_dip, own.top_vote[1:], _NONE), [_NONE] * 2)

    def places_that_can_grow(self) -> np.ndarray:
        return np.flatnonzero(np.logical_or(*self._rules_met(self.leaders, slice(1, None))))

    def starts(self) -> np.ndarray:
        """The intervals that are left after the walk."""
        ends, is_start = np.zeros(self._count, np.intp).data, bytearray(self._count)
        distance, runs, start = 1 + math.isqrt(self._count) // 2, 0, 0
        while start < self._count:
            is_start[start] = True
            start, runs = ends[start] or self._end_of_run(start), runs + 1
            # Often a few long runs are all there is. This many have cost what the walkers will.
            if runs == distance:
                ends = self._ends_of_short_runs(start, distance).data
        return np.flatnonzero(is_start)

    def _rules_met(
        self, left: _Leaders, middle: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each interval takes in the one at `middle`, or else that one and the next."""
        rules = self._rules
        takes_one = rules.sf & (left.frequent_class == self._class_for_sf[middle])
        takes_one |= rules.sb & (left.best_action == self._action_for_sb[middle])
        takes_two = rules.hc & (left.top_vote == self._vote_for_hc[middle])
        takes_two &= left.confidence > self._confidence_for_hc[middle]
        return takes_one, takes_two & ~takes_one

    def _ends_of_short_runs(self, start: int, distance: int) -> np.ndarray:
        """Where the interval at each place stops growing, or 0 where that was not found.

        Many walkers set out from `start` on, a `distance` apart, and step together. One that
        starts at a wrong place soon stops where the true walk does, and follows it from there. Each
        goes somewhat past the next one's start, to cover the part before that happens.
        """
        sums, ends = self._sums, np.zeros(self._count + 1, np.intp)
        left = np.arange(start, self._count, distance)
        left_sums, middle = sums.take(left, axis=1), left + 1
        for _ in range(distance + distance // 4):
            takes_one, takes_two = self._rules_met(self._rules.leaders(left_sums), middle)
            stopped = np.flatnonzero(~(takes_one | takes_two))
            ends[left[stopped]] = middle[stopped]
            left[stopped], left_sums[:, stopped] = middle[stopped], 0
            left_sums += sums.take(middle, axis=1, mode="clip")
            left_sums += sums.take(middle + 1, axis=1, mode="clip") * takes_two
            middle = np.minimum(middle + 1 + takes_two, self._count)
        return ends

    def _end_of_run(self, start: int) -> int:
        """Where one interval stops growing, found a stretch of places at a time.

        Whatever steps bring it to a place, it is by then the sum of all that lies before. So the
        step that it would take at each place is known, and it remains to follow them.
        """
        left_sums, middle, length = self._sums[:, start], start + 1, _FIRST_STRETCH
        while middle < self._count:
            length = min(length, self._count - middle)
            ahead = self._sums[:, middle : middle + length + 1]
            running = np.concatenate([left_sums[:, None], ahead], axis=1).cumsum(axis=1)
            left = self._rules.leaders(running[:, :length])
            takes_one, takes_two = self._rules_met(left, slice(middle, middle + length))
            # In a row of double steps the first is taken, the second is stepped over, and so on.
            places = np.arange(length)
            in_a_row = places - np.maximum.accumulate(np.where(takes_two, -1, places))
            skips_next = (in_a_row & 1).astype(bool)
            goes_on = takes_one | takes_two
            goes_on[1:] |= skips_next[:-1]
            if not goes_on.all():
                return middle + int(goes_on.argmin())
            passed = length + int(skips_next[-1])
            left_sums, middle = running[:, passed], middle + passed
            length = min(4 * length, _LONGEST_STRETCH)
        return self._count


def _walk(table: np.ndarray, leaders: _Leaders, rules: _Rules, places: list[int]) -> np.ndarray:
    """The intervals that are left when no more walks merge any.

    The first walk visits only `places`. This changes `leaders` as intervals grow.
    """
    sf, sb, hc, slack, class_count, action_count = rules
    width, count = table.shape
    # Plain Python reads single numbers much faster through a memoryview than from an array.
    sums = table.T.flatten().data
    views: list[Any] = [one.data for one in leaders]
    frequent_class, best_action, top_vote, confidence = views
    following, previous = np.arange(1, count + 1).data, np.arange(-1, count).data
    alive = bytearray([True]) * count

    def grow(left: int) -> bool:
        """Let one interval take in its neighbours, and say whether it took any."""
        first = following[left]
        while (middle := following[left]) < count:
            right = following[middle]
            if (sf and frequent_class[left] == frequent_class[middle]) or (
                sb and best_action[left] == best_action[middle]
            ):
                end = right
            elif (
                hc
                and right < count
                and top_vote[left] == top_vote[right]
                and confidence[left] > confidence[middle] + slack < confidence[right]
            ):
                end = following[right]
            else:
                break

            start = left * width
            while middle != end:
                for offset in range(width):
                    sums[start + offset] += sums[middle * width + offset]
                alive[middle] = False
                middle = following[middle]
            following[left], previous[end] = end, left
            frequent_class[left], _ = _leader(sums, start, class_count)
            best_action[left], _ = _leader(sums, start + class_count, action_count)
            votes_start = start + class_count + action_count
            top_vote[left], confidence[left] = _leader(sums, votes_start, action_count)
        return following[left] != first

    # After the first walk, a rule can newly apply only just before an interval that has grown.
    # Visiting only those places gives the result of full walks, without their quadratic time.
    while places:
        grown = [left for left in places if alive[left] and grow(left)]
        before = {previous[left] for left in grown} - {-1}
        places = sorted(before | {previous[left] for left in before} - {-1})
    return np.flatnonzero(alive)


def _leader(sums: Any, start: int, count: int) -> tuple[int, float]:
    """Which of the `count` sums from `start` is highest, and by how much."""
    leader, top, second = 0, sums[start], -np.inf
    for position in range(1, count):
        value = sums[start + position]
        if value > top:
            leader, top, second = position, value, top
        elif value > second:
            second = value
    return leader, top - second


def _highest(sums: np.ndarray) -> np.ndarray:
    """The row of each column's highest sum. Small types and no argmax make this much faster."""
    leader, top = np.zeros(sums.shape[1], np.int16), sums[0]
    for position in range(1, len(sums)):
        leader = np.maximum(leader, (sums[position] > top) * np.int16(position))
        if position + 1 < len(sums):
            top = np.maximum(top, sums[position])
    return leader


def _confidences(votes: np.ndarray) -> np.ndarray:
    top, second = np.maximum(votes[0], votes[1]), np.minimum(votes[0], votes[1])
    for of_action in votes[2:]:
        top, second = np.maximum(top, of_action), np.maximum(second, np.minimum(top, of_action))
    return top - second
