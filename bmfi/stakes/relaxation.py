"""The problem that limits and budgets pose, solved as if a row could be shared among actions.

One capped action needs no general solver. Several make a linear program.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bmfi.core.errors import SettingsError
from bmfi.core.table import row_blocks

FALLBACK = -1  # A row that gets none of the capped actions keeps its best uncapped one.


@dataclass(frozen=True, eq=False)
class Problem:
    """Give each row at most one capped action, so that the gains add up to the most.

    gains: (rows, capped actions), what each action gains over the row's fallback.
    spend: (rows,), each row's price in whole units; 0 if there is no budget.
    slots, money: (capped actions,), each action's limit and budget; infinite if it has none.
    has_fallback: False if every action is limited, so that each row must get one of them.

    A solution, `given`, holds each row's column in `gains`, or FALLBACK.
    """

    gains: np.ndarray
    spend: np.ndarray
    slots: np.ndarray
    money: np.ndarray
    has_fallback: bool = True

    @cached_property
    def largest_gain(self) -> float:
        """The size of the largest gain or loss, to scale the others by."""
        return max(self.gains.max(), -self.gains.min()) or 1.0

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, gains=self.gains[rows], spend=self.spend[rows])

    def nothing_given(self) -> np.ndarray:
        return np.full(len(self.gains), FALLBACK, np.int16)

    def used(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slots and the money that each action uses."""
        receivers = [given == action for action in range(len(self.slots))]
        slots = np.array([np.count_nonzero(rows) for rows in receivers])
        return slots, np.array([self.spend.sum(where=rows) for rows in receivers])


@dataclass(frozen=True, eq=False)
class Prices:
    """Shadow prices: what a slot and a unit of money are worth at the margin, for each action."""

    slot: np.ndarray
    money: np.ndarray

    def net_gains(self, problem: Problem) -> np.ndarray:
        """The gains less the worth of what they use up. The fallback is the last column."""
        net = problem.gains - self.slot - problem.spend[:, None] * self.money
        fallback = np.full(len(net), 0 if problem.has_fallback else -np.inf)
        return np.column_stack([net, fallback])


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The best solution if rows could be split between actions, rounded down to whole rows.

    `split_rows` are those that lost their part of an action in the rounding. Without budgets there
    are none, and `given` is the exact optimum.
    """

    given: np.ndarray
    prices: Prices
    split_rows: np.ndarray


def highest(values: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """A mask of the `count` highest values, and the highest that is left out.

    Among equal values the earliest are taken. `count` must be below the number of values.
    """
    position = len(values) - count - 1
    first_left_out = float(np.partition(values, position)[position])
    mask = values > first_left_out
    tied = np.flatnonzero(values == first_left_out)
    mask[tied[: count - np.count_nonzero(mask)]] = True
    return mask, first_left_out


def best_and_doubt(problem: Problem, prices: Prices) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best choice at these prices, and its doubt: 0 for a tie, and else below 0."""
    best, doubt = problem.nothing_given(), np.empty(len(problem.gains), np.float32)
    for part in parts_of(problem):
        # One column at a time, since numpy is slow along a short row.
        top, *others = prices.net_gains(problem.take(part)).T
        column, second = np.zeros(len(top), np.int16), np.full(len(top), -np.inf)
        for position, net in enumerate(others, 1):
            column[net > top] = position
            top, second = np.maximum(top, net), np.maximum(second, np.minimum(top, net))
        best[part] = np.where(column == len(problem.slots), FALLBACK, column)
        doubt[part] = (second - top) / problem.largest_gain
    return best, doubt


def most_doubtful(doubt: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` closest calls."""
    return highest(doubt, count)[0] if count < len(doubt) else np.ones(len(doubt), bool)


def parts_of(problem: Problem) -> list[slice]:
    """Ranges of rows that are small enough to copy."""
    step = (1 << 16) // len(problem.slots)
    return row_blocks(len(problem.gains), step)


def relax_one_action(problem: Problem) -> Relaxation:
    """Find the price of money at which the rows that still gain just use up the budget.

    The search holds one choice of rows that is over the budget and one that is within it. It tries
    the price at which the two are equally good, until that finds no choice between them.
    """
    gains, spend = problem.gains[:, 0], problem.spend
    slots, money = problem.slots[0], problem.money[0]
    over, slot_price = _best_rows(gains, slots)
    if spend.sum(where=over) <= money:
        return _relaxation(problem, over, slot_price, 0.0, np.zeros(0, int))

    def totals(rows: np.ndarray) -> tuple[float, float]:
        places = np.flatnonzero(rows)  # Indexing by a scattered mask is several times as slow.
        return gains.take(places).sum(), spend.take(places).sum()

    within, _ = _best_rows(np.where(spend == 0, gains, 0), slots)
    (gain_over, spent_over), (gain_within, spent_within) = totals(over), totals(within)
    while True:
        money_price = max(0.0, (gain_over - gain_within) / (spent_over - spent_within))
        rows, slot_price = _best_rows(gains - money_price * spend, slots)
        gain, spent = totals(rows)
        if not spent_within < spent < spent_over:
            break
        if spent > money:
            over, gain_over, spent_over = rows, gain, spent
        else:
            within, gain_within, spent_within = rows, gain, spent
    rows, split_rows = _as_far_as_money_goes(within, over, spend, money - spent_within)
    return _relaxation(problem, rows, slot_price, money_price, split_rows)


def _best_rows(gains: np.ndarray, slots: float) -> tuple[np.ndarray, float]:
    """A mask of the rows that gain most, and the gain of the first that finds no slot."""
    wanted = gains > 0
    if np.count_nonzero(wanted) <= slots:
        return wanted, 0.0
    return highest(gains, int(slots))


def _as_far_as_money_goes(
    within: np.ndarray, over: np.ndarray, spend: np.ndarray, money_left: float
) -> tuple[np.ndarray, np.ndarray]:
    """Turn `within` into `over` a row at a time, and stop before the step that costs too much.

    Each step adds a row, drops one, or both, so stopping loses less than one row's gain. Returns
    the mask that was reached, and the rows of the step that was not taken.
    """
    added, dropped = np.flatnonzero(over & ~within), np.flatnonzero(within & ~over)[::-1]
    step_costs = np.zeros(max(len(added), len(dropped)))
    step_costs[: len(added)] += spend[added]
    step_costs[: len(dropped)] -= spend[dropped]
    steps = int((np.cumsum(step_costs) > money_left).argmax())
    rows = within.copy()
    rows[added[:steps]] = True
    rows[dropped[:steps]] = False
    return rows, np.concatenate([added[steps : steps + 1], dropped[steps : steps + 1]])


def _relaxation(
    problem: Problem, rows: np.ndarray, slot_price: float, money_price: float, split: np.ndarray
) -> Relaxation:
    given = problem.nothing_given()
    given[rows] = 0
    return Relaxation(given, Prices(np.array([slot_price]), np.array([money_price])), split)


_FIRST_TRY_ROWS = 4000  # The solver gets this many of the closest calls, and more if it must.
_PRICE_ROUNDS = 30
_PRICING_ROWS = 300_000
_TOLERANCE = 1e-9  # This is a share of the largest gain.
_INFEASIBLE = 2  # This is a status of scipy's `linprog`.


def relax_several_actions(problem: Problem) -> Relaxation:
    """Rough prices settle most rows, and the solver gets the closest calls.

    The solver's prices then prove the whole answer optimal. If they do not, it gets more rows.
    """
    settled, doubt = best_and_doubt(problem, _rough_prices(problem))
    size = _FIRST_TRY_ROWS
    while True:
        close = np.flatnonzero(most_doubtful(doubt, size))
        given = settled.copy()
        given[close] = FALLBACK
        slots, money = problem.used(given)
        rest = replace(
            problem.take(close), slots=problem.slots - slots, money=problem.money - money
        )
        if (solved := _solve(rest, problem.largest_gain)) is not None:
            given[close] = solved.given
            split_rows = close[solved.split_rows]
            shortfall = _largest_shortfall(problem, solved.prices, given, close)
            if shortfall <= _TOLERANCE * problem.largest_gain:
                return Relaxation(given, solved.prices, split_rows)
        assert size < len(given), "with all the rows, the solver's answer needs no proof"
        size *= 4


def _rough_prices(problem: Problem) -> Prices:
    """Price each action in turn as if it were the only one capped, until the prices settle."""
    actions = len(problem.slots)
    prices = Prices(np.zeros(actions), np.zeros(actions))
    if len(problem.gains) <= _FIRST_TRY_ROWS:
        return prices
    problem = _sample(problem)
    gains = np.empty((len(problem.gains), 1))
    for _ in range(_PRICE_ROUNDS):
        before = np.concatenate([prices.slot, prices.money])
        for action in range(actions):
            for part in parts_of(problem):
                others = np.delete(prices.net_gains(problem.take(part)), action, axis=1)
                gains[part, 0] = problem.gains[part, action] - np.maximum.reduce(list(others.T))
            alone = Problem(gains, problem.spend, problem.slots[[action]], problem.money[[action]])
            found = relax_one_action(alone).prices
            prices.slot[action], prices.money[action] = found.slot[0], found.money[0]
        if np.allclose(np.concatenate([prices.slot, prices.money]), before, rtol=1e-4, atol=0):
            break
    return prices


def _sample(problem: Problem) -> Problem:
    """A smaller problem with about the same prices."""
    share = _PRICING_ROWS / len(problem.gains)
    if share >= 1:
        return problem
    rows = np.sort(np.random.default_rng(0).integers(len(problem.gains), size=_PRICING_ROWS))
    return replace(
        problem.take(rows), slots=np.ceil(problem.slots * share), money=problem.money * share
    )


def _largest_shortfall(
    problem: Problem, prices: Prices, given: np.ndarray, solved_rows: np.ndarray
) -> float:
    """The most that a row which the solver did not see would gain by a change, at these prices."""
    unseen = np.ones(len(given), bool)
    unseen[solved_rows] = False
    largest = 0.0
    for part in parts_of(problem):
        net = prices.net_gains(problem.take(part))
        shortfall = net.max(axis=1) - net[np.arange(len(net)), given[part]]
        largest = shortfall.max(where=unseen[part], initial=largest)
    return largest


def _solve(problem: Problem, largest_gain: float) -> Relaxation | None:
    """None if the rows cannot keep to the caps. Equal rows are solved as one kind of row."""
    from scipy import optimize, sparse

    kinds, kind_of_row, counts = np.unique(
        np.column_stack([problem.gains, problem.spend]),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    actions = len(problem.slots)
    choices = actions + problem.has_fallback
    gains = np.column_stack([kinds[:, :-1], np.zeros(len(kinds))])[:, :choices]
    largest_spend = kinds[:, -1].max() or 1.0
    # There is a variable for each kind and choice: the number of such rows that get that choice.
    picks_action = sparse.eye(actions, choices)
    usage = sparse.vstack(
        [
            sparse.kron(np.ones((1, len(kinds))), picks_action),
            sparse.kron(kinds[None, :, -1] / largest_spend, picks_action),
        ],
        format="csr",
    )
    caps = np.concatenate([problem.slots, problem.money / largest_spend])
    has_cap = np.isfinite(caps)
    result = optimize.linprog(
        -gains.ravel() / largest_gain,
        A_ub=usage[has_cap],
        b_ub=caps[has_cap],
        A_eq=sparse.kron(sparse.identity(len(kinds)), np.ones((1, choices))),
        b_eq=counts,
        method="highs-ipm",  # Its crossover ends on a vertex, where hardly a row is split.
        options={"dual_feasibility_tolerance": _TOLERANCE, "presolve": False},
    )
    if result.status == _INFEASIBLE:
        return None
    if not result.success:
        raise SettingsError(f"The limits and budgets could not be solved: {result.message}")
    duals = np.zeros(len(caps))
    duals[has_cap] = np.maximum(-result.ineqlin.marginals, 0) * largest_gain
    given, split_rows = _whole_rows(result.x.reshape(-1, choices), counts, kind_of_row.ravel())
    given[given >= actions] = FALLBACK
    return Relaxation(given, Prices(duals[:actions], duals[actions:] / largest_spend), split_rows)


def _whole_rows(
    amounts: np.ndarray, counts: np.ndarray, kind_of_row: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Deal each kind's choices to its rows in their order, and say which rows are left over."""
    kinds, choices = amounts.shape
    whole = np.floor(amounts + 1e-6).astype(int)
    whole = np.column_stack([whole, counts - whole.sum(axis=1)])
    given = np.empty(len(kind_of_row), np.int16)
    dealt = np.repeat(np.tile(np.arange(choices + 1), kinds), whole.ravel())
    given[np.argsort(kind_of_row, kind="stable")] = dealt
    return given, np.flatnonzero(given == choices)
