"""The BMFI paper's results beside ours: benefit per instance, 10-fold cross-validation."""

from common import find, parser, print_head, print_row

import bmfi

# Data set, important class, ratio, voting, and the figure that Ikizler and Guvenir report.
CELLS = [
    ("breast-w", "malignant", 10, "vm1", 3.9),
    ("diabetes", "tested_positive", 2, "vm1", 0.5),
    ("diabetes", "tested_positive", 5, "vm1", 1.2),
    ("diabetes", "tested_positive", 10, "vm1", 2.7),
    ("diabetes", "tested_positive", 20, "vm1", 6.3),
    ("diabetes", "tested_positive", 50, "vm1", 16.8),
    ("ionosphere", "g", 10, "vm2", 6.5),
    ("liver-disorders", "2", 10, "vm2", 5.4),
    ("sonar", "Mine", 10, "vm2", 4.9),
]


def main() -> None:
    folder = parser(__doc__).parse_args().data
    print_head("Data", "Important", "Ratio", "Voting", "Paper", "Ours", "Best constant", "Fitted")
    for name, important, ratio, voting, published in CELLS:
        data = bmfi.read_data(find(folder, name))
        matrix = bmfi.BenefitMatrix.ratio(data.classes, important, ratio)
        ours, fitted = (
            bmfi.evaluate(data, matrix, bmfi.Settings(voting=v)) for v in (voting, "fitted")
        )
        figures = (result.benefit_per_instance for result in (ours, ours.best_constant, fitted))
        print_row(name, important, ratio, voting, str(published), *(f"{x:.2f}" for x in figures))


if __name__ == "__main__":
    main()
