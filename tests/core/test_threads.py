"""Training keeps linear algebra to one thread, and leaves the caller's setting as it was."""

from support import dataset
from threadpoolctl import ThreadpoolController

import bmfi
from bmfi.learn.fitted import stages


def test_training_uses_one_blas_thread_and_puts_the_setting_back(monkeypatch):
    blas, during = ThreadpoolController().select(user_api="blas"), []

    def threads():
        return {one["num_threads"] for one in blas.info() if "scipy.libs" not in one["filepath"]}

    def watched(*arguments, fit=stages.fit_full_model):
        during.append(threads())
        return fit(*arguments)

    monkeypatch.setattr(stages, "fit_full_model", watched)
    with blas.limit(limits=2):
        before = threads()
        bmfi.train(dataset({"x": range(40)}, ["a", "a", "b", "a"] * 5 + ["b", "a", "b", "b"] * 5))
        assert threads() == before
    assert len(during) == 1
    assert during[0] <= {1}
