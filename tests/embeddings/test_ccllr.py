import tracemalloc

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.pipeline import make_pipeline

import miltool
from miltool.core import limits
from miltool.core.caching import cache_scope
from miltool.core.inputs import as_bags
from miltool.embeddings.densities import KernelDensity
from miltool.embeddings.normal_density import NormalDensity, cell_widths
from tests.oracle import needs_weka, weka_proba
from tests.synthetic import planted_bags


def normal_masses(train, weights, y, new):
    """Section by section as WEKA's estimator is defined, for one column."""
    distinct = np.unique(train)
    step = np.ptp(distinct) / (len(distinct) - 1) if len(distinct) > 1 else 0.01
    train, new = (step * np.round(values / step) for values in (train, new))
    masses = []
    for label in (0, 1):
        values, w = train[y == label], weights[y == label]
        mean = np.average(values, weights=w)
        sd = max(np.sqrt(np.average((values - mean) ** 2, weights=w)), step / 6)
        masses.append(ndtr((new - mean + step / 2) / sd) - ndtr((new - mean - step / 2) / sd))
    return np.maximum(masses, 1e-75)


def ratios_by_hand(bags, y, bag_weights, new):
    sizes = np.array([len(bag) for bag in bags])
    weights, labels = np.repeat(bag_weights / sizes, sizes), np.repeat(y, sizes)
    masses = [
        normal_masses(a, weights, labels, b) for a, b in zip(np.vstack(bags).T, new.T, strict=True)
    ]
    return np.array([positive / negative for negative, positive in masses]).T


def varied_bags(seed):
    """Fine, coarse and constant columns."""
    bags, y, _ = planted_bags(n_bags=80, shift=2, seed=seed)
    return [np.c_[bag[:, :3], bag[:, 3].round(), np.full(len(bag), 0.3)] for bag in bags], y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("aggregation", "formula"),
    [
        ("mean_log", lambda r: np.log(r).mean(axis=0)),
        ("printed", lambda r: np.log(r.sum(axis=0)) / len(r)),
        ("sum_log", lambda r: np.log(r).sum(axis=0)),
        ("bounded", lambda r: (r / (1 + r)).mean(axis=0)),
    ],
)
def test_equation_8(aggregation, formula, seed):
    (bags, y), (new, _) = varied_bags(seed), varied_bags(seed + 10)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    vectors = miltool.CCLLR(aggregation=aggregation).fit(bags, y, weights).transform(new[:9])
    expected = [formula(ratios_by_hand(bags, y, weights, bag)) for bag in new[:9]]
    np.testing.assert_allclose(vectors, expected, atol=1e-7)


def test_far_tails_underflow_as_in_weka():
    bags, y = varied_bags(0)
    far = np.r_[-45:5:0.37, 12:20][:, None] * np.ones(5)
    vectors = miltool.CCLLR().fit(bags, y).transform(far[:, None])
    expected = np.log(ratios_by_hand(bags, y, np.ones(len(y)), far))
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_minb_is_equation_6():
    bags, y = varied_bags(0)
    bags, y = bags[:-9], y[:-9]
    prior = np.log(y.sum() / (1 - y).sum())
    logs = [np.log(ratios_by_hand(bags, y, np.ones(len(y)), bag)).sum(axis=1) for bag in bags[:5]]
    product = miltool.MINB().fit(bags, y).decision_function(bags[:5])
    np.testing.assert_allclose(product, [prior + one.sum() for one in logs], atol=1e-6)
    posterior = miltool.MINB("posterior").fit(bags, y).predict_proba(bags[:5])[:, 1]
    expected = [np.mean(1 / (1 + np.exp(-prior - one))) for one in logs]
    np.testing.assert_allclose(posterior, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("density", "expected"),
    [("equal_width", [(2 / 4) / (3 / 4), (2 / 4) / (1 / 4)]), ("equal_frequency", [1 / 3, 3])],
)
def test_bins_worked_by_hand(density, expected):
    rows, y = np.array([0.0, 1, 5, 10])[:, None, None], [0, 0, 1, 1]
    vectors = miltool.CCLLR(density, bins=2).fit(rows, y).transform([[[-7.0]], [[99.0]]])
    np.testing.assert_allclose(np.exp(vectors[:, 0]), expected)


@pytest.mark.parametrize("learner", [miltool.C45(), miltool.Stump(), miltool.SVM()])
@pytest.mark.parametrize("aggregation", ["sum_log", "mean_log"])
def test_the_boosting_shortcuts_equal_a_plain_fit(aggregation, learner):
    (bags, y), (new, _), rng = varied_bags(0), varied_bags(1), np.random.default_rng(0)
    bags, new = as_bags(bags), as_bags(new)
    draws, weights = rng.integers(len(y), size=len(y)), rng.uniform(0.2, 2, len(y))
    quick, plain = (miltool.MICCLLR(learner, aggregation=aggregation) for _ in range(2))
    for boost, data in [
        (lambda: quick._fit_sample(bags, y, draws), (bags[draws], y[draws])),
        (lambda: quick._fit_weighted(bags, y, weights / weights.mean()), (bags, y, weights)),
    ]:
        np.testing.assert_allclose(boost(), plain.fit(*data).decision_function(bags), atol=1e-5)
        np.testing.assert_allclose(quick._scores(new), plain.decision_function(new), atol=1e-5)


def test_in_a_pipeline_it_equals_miccllr():
    bags, y = varied_bags(0)
    pipeline = make_pipeline(miltool.CCLLR(), miltool.SVM()).fit(bags, y)
    expected = miltool.MICCLLR(miltool.SVM()).fit(bags, y).decision_function(bags)
    np.testing.assert_array_equal(pipeline.decision_function(bags), expected)


@needs_weka
def test_the_densities_are_those_of_wekas_naive_bayes():
    bags, y = varied_bags(0)
    bags, new = as_bags(bags), np.vstack(varied_bags(1)[0])[:, :4]
    X, y, weights = bags.instances[:, :4].copy(), bags.spread(y), bags.instance_weights(np.ones(80))
    answers = weka_proba([(f"bayes.NaiveBayes {flag}", X, y, weights, new) for flag in ("", "-K")])
    rows = miltool.Bags(X, np.ones(len(X)))
    densities = NormalDensity(rows, y, weights, cell_widths(X)), KernelDensity(X, y, weights)
    for density, proba in zip(densities, answers, strict=True):
        odds = np.exp(density.log_ratios(new, 1e-75).sum(axis=1))  # the classes weigh the same
        np.testing.assert_allclose(odds / (1 + odds), proba[:, 1], atol=1e-7)


def test_under_the_sum_a_constant_feature_can_hold_the_bags_size_as_in_weka():
    bags, y = varied_bags(0)
    constants = np.arange(1, 40) * 0.01
    padded = [np.hstack([bag, np.tile(constants, (len(bag), 1))]) for bag in bags]
    vectors = miltool.CCLLR(aggregation="sum_log").fit_transform(padded, y)[:, -len(constants) :]
    assert 0 < np.abs(vectors).max() < 1e-13
    each = vectors / np.array([[len(bag)] for bag in bags])
    np.testing.assert_allclose(each, np.tile(each[0], (len(bags), 1)))


def test_the_ratios_favour_the_chosen_positive_class():
    bags, y = varied_bags(0)
    names = np.array(["a", "b"])[y]
    for_b, for_a = (miltool.CCLLR().fit(bags, names, positive=one).transform(bags) for one in "ba")
    assert for_b[y == 1].sum() > 0 > for_b[y == 0].sum()
    np.testing.assert_allclose(for_a, -for_b, atol=1e-12)


@pytest.mark.parametrize("aggregation", ["mean_log", "sum_log", "bounded"])
def test_removing_each_instance_in_one_pass(aggregation):
    bags, y = varied_bags(0)
    embedding, bag = miltool.CCLLR(aggregation=aggregation).fit(bags, y), max(bags, key=len)
    expected = embedding.transform([np.delete(bag, row, axis=0) for row in range(len(bag))])
    np.testing.assert_allclose(
        embedding._leave_one_out_vectors(as_bags([bag])), expected, atol=1e-9
    )


def test_the_methods_of_a_fold_share_their_densities():
    bags, y = varied_bags(0)
    bags, methods = as_bags(bags), [miltool.MINB(), miltool.MICCLLR(aggregation="sum_log")]
    with cache_scope():
        first, second = (method.fit(bags, y).embedding_.densities_ for method in methods)
        assert first is second
        assert miltool.MINB().fit(bags, 1 - y).embedding_.densities_ is not first


@pytest.mark.parametrize(
    "method",
    [
        miltool.MINB(),
        miltool.MINB("posterior"),
        miltool.MICCLLR(aggregation="sum_log"),
        miltool.MICCLLR(miltool.C45(), aggregation="bounded"),
        miltool.MICCLLR(miltool.Stump()),
        miltool.MICCLLR(miltool.SVM(), density="kernel"),
        miltool.MICCLLR(miltool.SVM(), density="equal_frequency"),
    ],
)
def test_large_bags_are_read_in_chunks(method, tmp_path, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    rows = rng.normal(size=(30, 2400, 8)) + 0.2 * y[:, None, None]
    np.save(tmp_path / "rows.npy", rows.reshape(-1, 8).astype(np.float32))
    bags = miltool.Bags(np.load(tmp_path / "rows.npy", mmap_mode="r"), np.full(30, 2400))
    train, test = bags[np.arange(30) % 3 > 0], bags[np.arange(30) % 3 == 0]
    few = miltool.Bags(np.load(tmp_path / "rows.npy", mmap_mode="r")[:400], np.full(4, 100))
    method.fit(few, y[:4]).predict(few[:1])  # compiling would count as memory
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100_000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 2**14)
    tracemalloc.start()
    predicted = method.fit(train, y[np.arange(30) % 3 > 0]).predict(test)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
    assert np.mean(predicted == y[::3]) >= 0.9


def test_streamed_moments_are_those_of_all_the_instances(monkeypatch):
    bags, y = varied_bags(0)
    bags = as_bags(bags)
    single = miltool.Bags(bags.instances.astype(np.float32), bags.sizes)
    weights, widths = np.linspace(1, 2, len(y)), cell_widths(bags.instances)
    whole = NormalDensity(single.loaded(), y, weights, widths)
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 10)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 100)
    streamed = NormalDensity(single, y, weights, widths)
    np.testing.assert_array_equal(streamed.means, whole.means)
    np.testing.assert_array_equal(streamed.deviations, whole.deviations)
