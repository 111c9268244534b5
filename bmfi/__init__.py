"""Learn the decisions that earn most, as a readable table of feature intervals and votes.

The names in `__all__`, and `bmfi.sklearn`, are the public API; docs/python.md describes them.
They are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bmfi.dataset import Dataset
    from bmfi.decision import Decisions
    from bmfi.errors import BmfiError, DataError, MatrixError, ModelError, SettingsError
    from bmfi.evaluation.compare import Comparison, compare
    from bmfi.evaluation.evaluate import Evaluation, evaluate, evaluate_model
    from bmfi.explanation import Explanation
    from bmfi.formats.deciding import explain, predict
    from bmfi.formats.feature_costs import read_feature_costs
    from bmfi.formats.matrix_file import read_matrix
    from bmfi.formats.model_file import load_model, save_model
    from bmfi.formats.new_data import read_test_data
    from bmfi.formats.source import Spelling
    from bmfi.formats.sql import to_sql
    from bmfi.formats.training_data import read_data
    from bmfi.learn.training import train
    from bmfi.matrix import BenefitMatrix
    from bmfi.model import Model
    from bmfi.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "BenefitMatrix", "BmfiError", "Comparison", "DataError", "Dataset", "Decisions", "Evaluation",
    "Explanation", "MatrixError", "Model", "ModelError", "Settings", "SettingsError", "Spelling",
    "compare", "evaluate", "evaluate_model", "explain", "load_model", "predict", "read_data",
    "read_feature_costs", "read_matrix", "read_test_data", "save_model", "to_sql", "train",
]  # fmt: skip
_HOMES = {
    "dataset": "Dataset",
    "decision": "Decisions",
    "errors": "BmfiError DataError MatrixError ModelError SettingsError",
    "evaluation.compare": "Comparison compare",
    "evaluation.evaluate": "Evaluation evaluate evaluate_model",
    "explanation": "Explanation",
    "formats.deciding": "explain predict",
    "formats.feature_costs": "read_feature_costs",
    "formats.matrix_file": "read_matrix",
    "formats.model_file": "load_model save_model",
    "formats.new_data": "read_test_data",
    "formats.source": "Spelling",
    "formats.sql": "to_sql",
    "formats.training_data": "read_data",
    "learn.training": "train",
    "matrix": "BenefitMatrix",
    "model": "Model",
    "settings": "Settings",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"bmfi.{module}"), name)
    raise AttributeError(f"module 'bmfi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
