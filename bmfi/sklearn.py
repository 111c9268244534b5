"""bmfi as a scikit-learn classifier. Needs the [sklearn] extra."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from bmfi.api.inputs import MatrixOptions, without_derived_roles
from bmfi.core.dataset import Dataset
from bmfi.core.names import Names

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metadata_routing import MetadataRequest
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        'bmfi.sklearn needs the [sklearn] extra: pip install ".[sklearn]" in bmfi\'s folder, '
        "or pip install scikit-learn."
    ) from error

from bmfi.api.arrays import (
    Columns,
    array_columns,
    class_labels,
    class_values,
    input_columns,
    labels_of,
    named_columns,
    numbered_names,
    scoring_dataset,
    source_of,
    training_dataset,
)
from bmfi.api.inputs import matrix_for, settings_for
from bmfi.api.model import Model, load_model, save_model
from bmfi.api.predict import predict
from bmfi.audit.stakes import matrix_findings
from bmfi.card.settings import Settings, StakeSettings
from bmfi.card.voting import asks_for_probabilities
from bmfi.core.dataset import infer_weights_are
from bmfi.core.errors import DataError, SettingsError
from bmfi.core.findings import settled
from bmfi.core.messages import listed, warn
from bmfi.core.options import COLUMNS, check_names, signature_with
from bmfi.core.table import Column
from bmfi.feed.quick import decide_quickly
from bmfi.feed.reading import known_classes
from bmfi.learn.train import train
from bmfi.stakes.given_matrix import named_classes, with_class_names
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.stakes.rule import Decisions, of_chosen
from bmfi.tables.arrow_arrays import label_of
from bmfi.tables.few_rows import MOST_ROWS
from bmfi.tables.files.input import StrPath
from bmfi.tables.formats.frames import frame_columns
from bmfi.tables.open import TableLike
from bmfi.tables.roles import Roles

__all__ = ["BMFIClassifier", "benefit_scorer"]

# The other roles are those of columns that X does not have, such as the class and the weight.
_ROLES = [
    name
    for name, declared in Roles.declared().items()
    if (declared.form is COLUMNS and name != "keep") or name == "weights_are"
]
# scikit-learn wants defaults that cannot be changed, and None stands for any default.
_DEFAULTS = {"cost": None} | {
    name: None if declared.default == {} else declared.default
    for name, declared in (Settings.declared() | Roles.declared()).items()
    if name in _ROLES or name in Settings.declared()
}
_STAKES = [name for name in StakeSettings.declared() if name not in ("important", "priors")]
_KEYED_BY_LABEL = ("priors", "limits", "budgets")


class BMFIClassifier(ClassifierMixin, BaseEstimator):
    """Decides for the highest expected benefit, from a readable table of intervals and votes.

    `benefit`, or `cost`, is indexed [predicted, actual]: an array in the order of `classes_`, a
    pandas frame or a dict of dicts with names, a `BenefitMatrix`, or the path of a matrix file.
    `nominal` and `ignore` list columns; an array's are named x0, x1 and so on. `weights_are` says
    whether `sample_weight` holds "counts" or is "relative". `bins` may be the path of a bins file.
    The other parameters are those of `bmfi.Settings`. After `fit`, `model_` is the `bmfi.Model`.
    """

    def __init__(self, benefit: Any = None, **parameters: Any) -> None:
        check_names("BMFIClassifier", parameters, _DEFAULTS)
        self.benefit = benefit
        for name, default in _DEFAULTS.items():
            setattr(self, name, parameters.get(name, default))

    # scikit-learn finds an estimator's parameters in this signature.
    __init__.__signature__ = signature_with(__init__, _DEFAULTS)  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole weights count as that many rows, and others are relative, unless `weights_are`."""
        class_name = str(getattr(y, "name", None) or "class")
        columns, has_names = _columns_of(X)
        validate_data(self, "no_validation", y, skip_check_array=True)  # This refuses y=None.
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        weights = _checked_weights(sample_weight, len(y))
        first_column = next(iter(columns.values()))
        check_consistent_length(range(len(first_column)), y, weights)

        classes, codes = np.unique(y, return_inverse=True)
        labels = class_labels(classes, self._named_classes())
        target = Column(class_name, "nominal", codes, labels)
        options, trusted = without_derived_roles(self._options() | self._roles_in(X))
        roles = Roles.among(options)
        data = training_dataset(columns, target, weights, roles)
        data = replace(data, trusted=(*data.trusted, *trusted)).with_weights_as(
            roles.weights_are or infer_weights_are(weights, "sample_weight")
        )
        model = train(data, _matrix_for(data, options), settings_for(data, options))
        if list(model.schema) != list(data.column_names):
            model = model.with_training(input_columns=data.column_names)
        self._set_fitted(Model.of(model), classes, labels, list(columns), has_names)
        return self

    def _named_classes(self) -> Sequence[str]:
        matrix = self.cost if self.benefit is None else self.benefit
        return named_classes(matrix) or list(
            Settings.among({"priors": _by_label(self.priors)}).priors or ()
        )

    def _options(self) -> dict[str, Any]:
        """The parameters, with classes and actions spelled as the model spells them."""
        given = {name: getattr(self, name) for name in ("benefit", *_DEFAULTS)}
        given |= {name: _by_label(given[name]) for name in _KEYED_BY_LABEL}
        if self.important is not None:
            given["important"] = label_of(self.important)
        return given

    def _roles_in(self, X: Any) -> dict[str, list[Any]]:
        """The lists of columns. An integer that names a column of X means that column."""
        own = list(getattr(X, "columns", ())) if hasattr(X, "iloc") else []
        ours = own if all(isinstance(name, str) for name in own) else numbered_names(len(own))
        name_of = dict(zip(own, ours, strict=True))
        given = Roles.among(self._options()).given()
        given.pop("weights_are", None)
        return {role: [name_of.get(name, name) for name in named] for role, named in given.items()}

    def _set_fitted(
        self,
        model: Model,
        classes: np.ndarray,
        labels: Sequence[str],
        names: list[str],
        has_names: bool,
    ) -> None:
        """`labels` has the model's name for each of `classes`."""
        self.model_ = model
        self.classes_ = classes
        self.n_features_in_ = len(names)
        self._labels = labels
        self._names = names
        if has_names:
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def set_params(self, **params: Any) -> Self:
        """New caps and a new `cut_off` apply at once, as they change no votes."""
        super().set_params(**params)
        if hasattr(self, "model_") and params.keys() & set(_STAKES):
            if "budgets" in params and not self.budgets and "spend" not in params:
                self.spend = None
            if not (self.limits or self.budgets or "per" in params):
                self.per = None
            options = self._options()
            # To the model, None would mean that a stake stays as it is.
            options |= {name: "none" for name in ("per", "cut_off") if options[name] is None}
            self.model_ = self.model_.with_stakes(**{name: options[name] for name in _STAKES})
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's action: one of `classes_`, or the name of an action that is no class."""
        check_is_fitted(self)
        model = self.model_
        _warn_if_capped(model)
        class_of = dict(zip(self._labels, self.classes_, strict=True))
        dtype = object if model.matrix.has_extra_actions else self.classes_.dtype
        actions = np.array([class_of.get(action, action) for action in model.actions], dtype)
        return actions[self._decide(model, X).chosen]

    @available_if(lambda self: asks_for_probabilities(self.voting))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, in the order of `classes_`. Published votes have none."""
        check_is_fitted(self)
        model = self.model_.uncapped() if self.model_.rule.capped else self.model_
        probabilities = self._decide(model, X).probabilities
        assert probabilities is not None
        return probabilities[:, list(map(model.classes.index, self._labels))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean benefit per row. With no matrix that is the accuracy, as in scikit-learn."""
        check_is_fitted(self)
        _refuse_caps_on_a_whole_table(self)
        if self.benefit is None and self.cost is None:
            return float(super().score(X, y, sample_weight))
        model, columns = self.model_, _any_columns(X)
        _warn_if_capped(model)
        if list(columns) == numbered_names(self.n_features_in_):
            columns = dict(zip(self._names, columns.values(), strict=True))
        name_of = dict(zip(self.classes_, self._labels, strict=True))
        actual = labels_of("y", [name_of.get(value, value) for value in column_or_1d(y)])
        data = scoring_dataset(columns, actual, model.classes)
        return _mean_benefit(model.matrix, data, self._decide(model, X).chosen, sample_weight)

    def _decide(self, model: Model, X: Any) -> Decisions:
        trust = self._roles_in(X).get("trust", ()) if self.trust else ()
        if _holds_dicts(X):
            return predict(model, X, trust=trust)
        rows = self._by_name(X)
        may_be_quick = not self.model_.rule.capped and (not trust or type(rows) is dict)
        if may_be_quick and (quick := decide_quickly(model, rows, "X")) is not None:
            return quick
        return predict(model, self._new_rows(X), trust=trust)

    def _by_name(self, X: Any) -> Any:
        """X as `decide_quickly` takes it, if its columns are sure to be the training's."""
        if hasattr(self, "feature_names_in_"):
            return X
        if type(X) is not np.ndarray or X.dtype != float or X.shape[1:] != (self.n_features_in_,):
            return None
        if len(X) > MOST_ROWS:
            return None
        rows = [dict(zip(self._names, row, strict=True)) for row in X.tolist()]
        return rows[0] if len(rows) == 1 else rows

    def _new_rows(self, X: Any) -> TableLike:
        """Columns are matched by name if both sides have names, and otherwise by position."""
        columns, has_names = _columns_of(X)
        if has_names and (hasattr(self, "feature_names_in_") or columns.keys() >= {*self._names}):
            return source_of(columns)
        if len(columns) != self.n_features_in_:
            raise DataError(
                f"X has {len(columns)} features, but BMFIClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        if (
            self.ignore
            and hasattr(self, "feature_names_in_")
            and not self.model_.training.input_columns
        ):
            warn(
                f"X has no column names, so its columns are taken for {listed(self._names)} in "
                "that order. Give a data frame to match them by name."
            )
        return source_of(dict(zip(self._names, columns.values(), strict=True)))

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the JSON model that the commands read. `force` is as in `bmfi.save_model`."""
        check_is_fitted(self)
        save_model(self.model_, path, force=force)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """A fitted classifier from a JSON model. Classes such as 0 and 1 become numbers."""
        model = load_model(path)
        _warn_if_capped(model)
        names = input_columns(model)
        classifier = cls(
            model.matrix,
            nominal=[name for name, kind in model.schema.items() if kind == "nominal"],
            ignore=[name for name in names if name not in model.schema],
            **{name: getattr(model.settings, name) for name in Settings.declared()},
        )
        classes = np.unique(class_values(model.classes))
        has_names = names != numbered_names(len(names))
        classifier._set_fitted(model, classes, list(map(label_of, classes)), names, has_names)
        return classifier


def benefit_scorer(benefit: Any = None, *, cost: Any = None) -> "_BenefitScorer":
    """A `scoring=` for cross-validation and searches: the mean benefit per row.

    The matrix is given as to `BMFIClassifier`, and any classifier or pipeline can be scored.
    """
    return _BenefitScorer(benefit, cost)


class _BenefitScorer:
    """`make_scorer` will not do by itself, as a matrix of formulas needs the columns of X."""

    # TunedThresholdClassifierCV does not call a scorer. It takes one apart into these two,
    # `_score_func` and `get_metadata_routing`, which is what `make_scorer` would have given it.
    _sign = 1
    _kwargs: Mapping[str, Any] = {}

    def __init__(self, benefit: Any, cost: Any) -> None:
        self.benefit = benefit
        self.cost = cost
        self._weights_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        _refuse_caps_on_a_whole_table(estimator[-1] if hasattr(estimator, "steps") else estimator)
        matrix, data = self._stakes(y, estimator.classes_, _any_columns(X))
        answers = labels_of("prediction", estimator.predict(X))
        answers_are_actions = not answers.recoded(Names(matrix.actions)).missing.any()
        if answers_are_actions or not hasattr(estimator, "predict_proba"):
            chosen = known_classes(answers, matrix.actions, data.table).values
        else:
            # It predicts classes and the matrix has actions, so each row gets its best action.
            probabilities = estimator.predict_proba(X)
            expected = sum(
                probabilities[:, [k]] * matrix.earnings(np.full(len(data), k), data.table)
                for k in range(len(data.classes))
            )
            chosen = np.argmax(expected, axis=1)
        return _mean_benefit(matrix, data, chosen, sample_weight)

    def _score_func(self, y: Any, predictions: Any, sample_weight: Any = None) -> float:
        matrix, data = self._stakes(y, np.union1d(y, predictions), {})
        chosen = known_classes(labels_of("prediction", predictions), matrix.actions, data.table)
        return _mean_benefit(matrix, data, chosen.values, sample_weight)

    def _stakes(self, y: Any, classes: Any, columns: Columns) -> tuple[BenefitMatrix, Dataset]:
        data = scoring_dataset(columns, labels_of("y", y), tuple(map(label_of, classes)))
        matrix = _matrix_for(data, {"benefit": self.benefit, "cost": self.cost})
        matrix = matrix or BenefitMatrix.accuracy(data.classes)
        settled(matrix_findings(matrix, data))
        return matrix, data

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing gives it the weights, as for scikit-learn's own scorers."""
        self._weights_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="benefit_scorer")
        request.score.add_request(param="sample_weight", alias=self._weights_request)
        return request

    _get_metadata_request = get_metadata_routing  # scikit-learn 1.6 asks by this name.

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each of them this."""
        return True


def _matrix_for(data: Dataset, options: Mapping[str, Any]) -> BenefitMatrix | None:
    """An array is in the order of `classes_`, as everything in scikit-learn is."""
    MatrixOptions.among(options)  # This refuses what is no matrix, by the name of its parameter.
    named = {
        way: with_class_names(options[way], data.classes, costs=way == "cost")
        for way in ("benefit", "cost")
    }
    return matrix_for(data, {**options, **named})


def _mean_benefit(matrix: BenefitMatrix, data: Dataset, chosen: np.ndarray, weights: Any) -> float:
    earned = of_chosen(matrix.earnings(data.y, data.table), chosen)
    return float(np.average(earned, weights=weights))


def _any_columns(X: Any) -> Columns:
    """The columns that formulas could use. A pipeline may take text or sparse rows, with none."""
    if (frame := frame_columns(X)) is not None:
        return named_columns(frame)[0]
    if isinstance(X, list) and _holds_dicts(X):
        return {name: [row.get(name) for row in X] for name in {key for row in X for key in row}}
    return array_columns(X) if not hasattr(X, "nnz") and np.ndim(X) == 2 else {}


def _columns_of(X: Any) -> tuple[Columns, bool]:
    """The columns by name, and whether the names are X's own."""
    if (frame := frame_columns(X)) is not None:
        return named_columns(frame)
    if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # Otherwise the numbers among the text would become text.
    return array_columns(check_array(X, dtype=None, ensure_all_finite=False)), False


def _holds_dicts(X: Any) -> bool:
    return isinstance(X[0] if isinstance(X, list) and X else X, Mapping)


def _checked_weights(sample_weight: Any, row_count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(row_count)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1 or (weights < 0).any():
        raise DataError("sample_weight needs one number of 0 or more for each row.")
    return weights


def _by_label(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return {} if values is None else values
    return {label_of(key): value for key, value in values.items()}


def _refuse_caps_on_a_whole_table(estimator: Any) -> None:
    """A scorer cannot tell a fold from a table, and a fold with all of a cap earns too much."""
    if not isinstance(estimator, BMFIClassifier):
        return
    settings = estimator.model_.settings
    counts = [action for action, limit in settings.limits.items() if isinstance(limit, int)]
    if capped := [*counts, *settings.budgets]:
        raise SettingsError(
            f"The cap on {listed(capped)} is for a whole table, and in cross-validation each fold "
            "would get all of it. Use bmfi.evaluate, which shares it among the folds, or "
            "bmfi.evaluate_model(classifier.model_, rows) for one table. A limit in percent, such "
            'as "10%", can be scored here.'
        )


def _warn_if_capped(model: Model) -> None:
    if model.rule.capped:
        warn(
            f"The model has a limit or budget on {listed(model.rule.capped)}. It applies to each "
            "call of predict by itself, so a row's answer depends on the rows beside it. "
            "set_params(limits=None, budgets=None) lifts it."
        )
