"""The published algorithm, step by step in exact fractions. It shares no code with bmfi."""

from fractions import Fraction


def first_best(scores):
    """Ties go to the first name in sorted order."""
    return max(sorted(scores), key=scores.get)


class Oracle:
    """`rows` are (class, weight, matrix), with matrix[action][class]; rows may differ in it."""

    def __init__(self, rows, method, rules):
        self.rows, self.method, self.rules = rows, method, rules
        self.actions = list(rows[0][2])
        self.classes = list(rows[0][2][self.actions[0]])
        self.total = self.counts(range(len(rows)))
        weight = sum(self.total.values())
        self.mean = {
            a: {k: Fraction(sum(w * b[a][k] for _, w, b in rows), weight) for k in self.classes}
            for a in self.actions
        }

    def counts(self, members):
        rows = [self.rows[i] for i in members]
        return {k: sum(w for y, w, _ in rows if y == k) for k in self.classes}

    def earnings(self, members):
        rows = [self.rows[i] for i in members]
        return {a: sum(w * b[a][y] for y, w, b in rows) for a in self.actions}

    def votes(self, members, scaled=False):
        counts = self.counts(members)
        r = {k: Fraction(counts[k], self.total[k] or 1) for k in self.classes}
        if scaled:
            r = {k: share / sum(r.values()) for k, share in r.items()}
        if self.method == "vm1":
            return r
        return {a: sum(self.mean[a][k] * r[k] for k in self.classes) for a in self.actions}

    def confidence(self, members):
        *_, second, top = sorted(self.votes(members).values())
        return top - second

    def joins(self, rules, one, two, three=None):
        """How many of the intervals after `one` it takes in."""
        for rule, measure in (("sf", self.counts), ("sb", self.earnings)):
            if rule in rules and first_best(measure(one)) == first_best(measure(two)):
                return 1
        if "hc" in rules and three:
            same_top = first_best(self.votes(one)) == first_best(self.votes(three))
            if same_top and self.confidence(two) < min(map(self.confidence, (one, three))):
                return 2
        return 0

    def intervals(self, values):
        """The row numbers in each merged interval, from the lowest values up."""
        points = sorted(set(values) - {None})
        found = [[i for i, value in enumerate(values) if value == point] for point in points]
        for rules in ({"sb"} & set(self.rules), self.rules):
            before = None
            while len(found) != before:
                before, i = len(found), 0
                while i < len(found) - 1:
                    if taken := self.joins(rules, *found[i : i + 3]):
                        found[i : i + taken + 1] = [sum(found[i : i + taken + 1], [])]
                    else:
                        i += 1
        return found

    def decision(self, sums):
        constant = self.earnings(range(len(self.rows)))
        return first_best({a: (sums[a], constant[a]) for a in self.actions})
