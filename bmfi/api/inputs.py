"""Datasets, matrices and settings from whatever a function or a command was given.

`options` is always a dict of keywords, which may hold those of several `Options` classes.
What only some runs need is imported on use, so that `predict` starts quickly.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bmfi.api.arguments import MATRIX
from bmfi.card.derived import checked_derive, with_derived_features
from bmfi.card.model import Model
from bmfi.card.settings import Settings, StakeSettings
from bmfi.core.dataset import Dataset
from bmfi.core.errors import MatrixError, SettingsError
from bmfi.core.findings import log_findings, settled
from bmfi.core.messages import option, quoted
from bmfi.core.names import Names
from bmfi.core.options import NAME, Form, Options, declare, number_or_percent
from bmfi.core.text.spelling import Spelling
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.tables.open import TableLike
from bmfi.tables.roles import Roles

Keywords = Mapping[str, Any]
# The roles that columns can have in new rows, and in new rows whose classes count.
NEW_ROW_ROLES = ("target", "ignore", "nominal", "trust")
OUTCOME_ROLES = ("target", "weight", "weights_are", "trust")


def _ratio(value: object) -> float:
    if isinstance(value, str) and "," in value:
        raise SettingsError("give one number, with a decimal point; only compare takes a list.")
    if (ratio := number_or_percent(value)) <= 0:
        raise SettingsError("it must be above 0.")
    return ratio


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(Options):
    """The three ways to say what each outcome is worth."""

    topic = "Stakes"

    benefit: Any = declare(
        MATRIX, "A matrix of what each action earns for each class.", family="matrix"
    )
    cost: Any = declare(
        MATRIX,
        'A matrix of what each action costs. It may also be a Weka .cost file or "[0 1; 5 0]".',
        family="matrix",
    )
    ratio: float | None = declare(
        Form(_ratio, "B"),
        "In place of a matrix: a row of the important (or rarest) class earns or loses B, and "
        "any other row 1.",
        family="matrix",
    )
    matrix_encoding: str = declare(
        NAME,
        "The text encoding of matrix, feature cost and bins files.",
        default="utf-8",
        topic=Spelling.topic,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(way is not None for way in (self.benefit, self.cost, self.ratio)) > 1:
            raise MatrixError(
                f"Give only one of {option('benefit')}, {option('cost')} and {option('ratio')}."
            )


def side_spelling(options: Keywords) -> Spelling:
    """How the small files beside the data are written: matrices, feature costs and bins."""
    of_data, encoding = Spelling.among(options), MatrixOptions.among(options).matrix_encoding
    return replace(of_data, encoding=encoding, sheet=None, missing=())


def index_of(data: Any) -> Any:
    """The labels that the rows have in pandas, or None if they are not from there."""
    if isinstance(data, Dataset):
        return None if data.frame_index is None else data.frame_index.take(data.table.lines - 1)
    if not hasattr(data, "iloc"):
        return None
    return data.index if data.ndim == 2 else data.to_frame().columns  # A series is one row.


def _refuse_roles(options: Keywords) -> None:
    if given := Roles.among(options).given():
        raise SettingsError(
            f"A Dataset has been read already. Give {option(min(given))} to read_data."
        )


def training_rows(data: Dataset | TableLike, options: Keywords) -> Dataset:
    from bmfi.tables.training_data import read_training_data

    options, trusted = without_derived_roles(options)
    if isinstance(data, Dataset):
        _refuse_roles(options)
        return replace(data, trusted=(*data.trusted, *trusted)) if trusted else data
    roles = Roles.among(with_kept(data, {**options, "by": None}))
    rows = read_training_data(data, roles, Spelling.among(options))
    return replace(rows, trusted=(*rows.trusted, *trusted), frame_index=index_of(data))


def without_derived_roles(options: Keywords) -> tuple[Keywords, list[str]]:
    """The options as a reader can take them, and the derived features that they trust.

    A reader knows only the table's own columns.
    """
    roles = Roles.among(options)
    derived = Names([*Settings(derive=options.get("derive", {})).derive])

    def split(specs: Sequence[str | int]) -> tuple[list[str | int], list[str]]:
        own: list[str | int] = []
        ours = []
        for spec in specs:
            parts = spec.split(",") if isinstance(spec, str) else []
            found = {part: derived.find(part.strip()) for part in parts}
            ours += [derived.names[place] for place in found.values() if place is not None]
            rest = [part for part in parts if found[part] is None]
            own += [spec] if len(rest) == len(parts) else rest
        return own, ours

    if ignored := split(roles.ignore)[1]:
        raise SettingsError(
            f"{option('ignore')}: {quoted(ignored[0])} is derived. To do without it, take it out "
            f"of {option('derive')}."
        )
    own, trusted = split(roles.trust)
    return ({**options, "trust": own} if trusted else options), trusted


def rows_to_score(data: Dataset | TableLike, like: Dataset | Model, options: Keywords) -> Dataset:
    """Rows with classes, with the columns of the training rows or of a model."""
    from bmfi.feed.reading import read_test_data

    if isinstance(data, Dataset):
        _refuse_roles(options)
        return data
    rows = read_test_data(data, like, Roles.among(options), Spelling.among(options))
    return replace(rows, frame_index=index_of(data))


def with_kept(data: Dataset | TableLike, options: Keywords) -> Keywords:
    """`options` with the columns `by` and `per` among those to keep: they need be no features."""
    named = [options[name] for name in ("by", "per") if options.get(name) is not None]
    if not named or isinstance(data, Dataset):
        return options
    return {**options, "keep": (*Roles.among(options).keep, *named)}


def training_and_test_rows(
    data: Dataset | TableLike, options: Keywords
) -> tuple[Dataset, Dataset | None]:
    """The rows of `data`, and those of the option `test` if it is given."""
    if (test := options.get("test")) is None:
        return training_rows(data, with_kept(data, options)), None
    training = training_rows(data, {**options, "keep": None})
    if isinstance(test, Dataset):
        return training, test
    # `target` has named a column of the training rows, and the test's has that column's name.
    return training, rows_to_score(test, training, {**with_kept(test, options), "target": None})


def without_roles(options: Keywords) -> dict[str, Any]:
    """The options that still apply once the rows are read."""
    roles = Roles.declared()
    return {name: value for name, value in options.items() if name not in roles}


def with_matrix(options: Keywords, matrix: Any) -> Keywords:
    """A matrix that is given by position holds benefits."""
    if matrix is None:
        return options
    if rivals := options.keys() & {"benefit", "cost", "ratio"}:
        raise MatrixError(f"Give only one of `matrix` and {option(min(rivals))}.")
    return {**options, "benefit": matrix}


def matrix_for(like: Dataset | Model, options: Keywords) -> BenefitMatrix | None:
    """The matrix that was asked for, if any."""
    asked = MatrixOptions.among(options)
    if asked.ratio is not None:
        from bmfi.audit.stakes import ratio_class

        important = ratio_class(StakeSettings.among(options).important, like)
        return BenefitMatrix.ratio(like.classes, important, asked.ratio)
    if asked.benefit is None and asked.cost is None:
        return None
    from bmfi.stakes.given_matrix import given_matrix

    costs = asked.benefit is None
    given = asked.cost if costs else asked.benefit
    return given_matrix(given, like, costs, side_spelling(options))


def settings_for(data: Dataset, options: Keywords) -> Settings:
    """The settings among `options`. Any files that they name are read."""
    from bmfi.card.bins_file import read_bins
    from bmfi.stakes.feature_costs import read_feature_costs

    given = Settings.keywords_in(options)
    for name, read in (("bins", read_bins), ("feature_costs", read_feature_costs)):
        if isinstance(given.get(name), str | os.PathLike):
            derive = Settings(derive=given.get("derive", {})).derive
            features = with_derived_features(data, Settings(derive=checked_derive(derive, data)))
            given[name] = read(given[name], features, spelling=side_spelling(options))
    return Settings(**given)


def new_matrix_for(model: Model, options: Keywords) -> BenefitMatrix | None:
    """A matrix in the place of a model's own gets the checks that training gave that one."""
    if (matrix := matrix_for(model, options)) is not None:
        from bmfi.audit.stakes import matrix_findings

        log_findings(settled(matrix_findings(matrix, model)))
    return matrix


def under_stakes(model: Model, options: Keywords) -> Model:
    """The model with the stakes among `options` in the place of its own."""
    ignored = {n.strip() for names in Roles.among(options).ignore for n in str(names).split(",")}
    if needed := ignored.intersection(model.card.columns):
        raise SettingsError(
            f"{option('ignore')}: the model uses {quoted(min(needed))}. To ignore it, train again."
        )
    stakes = StakeSettings.keywords_in(options)
    stakes.pop("important", None)  # The card's own is set in training.
    return model.with_stakes(new_matrix_for(model, options), **stakes)
