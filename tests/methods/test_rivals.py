"""The rival methods on data whose truth is known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from miltool import (
    CCE,
    CHFD,
    DD,
    DDSVM,
    EMDD,
    MICA,
    MILES,
    MILR,
    TLC,
    Bags,
    BagStatistics,
    CitationKNN,
    InstanceSVM,
    MiltoolError,
    MInD,
    SetKernel,
    Stacking,
    WitnessSVM,
)
from miltool.core.inputs import as_bags
from miltool.methods.instance.margin.chfd import _tightest_points
from tests.synthetic import planted_bags

RIVALS = [
    *(BagStatistics, MInD, SetKernel, MILES, InstanceSVM, WitnessSVM, DD, EMDD, MICA, CHFD),
    *(TLC, DDSVM, CCE, CitationKNN, MILR, Stacking),
]
BAGS, Y, KEYS = planted_bags(seed=4)
NEW, NEW_Y, NEW_KEYS = planted_bags(100, seed=5)
standardised = StandardScaler().fit(np.vstack(BAGS)).transform


@pytest.mark.parametrize("kind", RIVALS)
def test_finds_the_planted_instance(kind):
    model = (kind(hausdorff="maximal") if kind is CitationKNN else kind()).fit(BAGS, Y)
    assert model.score(NEW, NEW_Y) >= 0.9
    firsts = np.array([scores.argmax() for scores in model.instance_scores(NEW)])
    assert (firsts == NEW_KEYS)[NEW_Y == 1].mean() >= 0.9


AWKWARD = {
    "four bags": (BAGS[:4], Y[:4]),
    "single instances": ([bag[:1] for bag in BAGS[:8]], Y[:8]),
    "all constant": ([np.full_like(bag, 0.1) for bag in BAGS[:8]], Y[:8]),
    "same bags in both classes": ([BAGS[0], BAGS[0], BAGS[1], BAGS[1]] * 2, Y[:8]),
    "rare positives": (BAGS[1:4:2] + NEW[:76:2], [1] * 2 + [0] * 38),
}


@pytest.mark.filterwarnings("error", "ignore:.*dwarf all others")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("kind", RIVALS)
def test_awkward_data_gives_finite_scores(kind, case):
    model = kind().fit(*AWKWARD[case])
    far_away = [*NEW[:3], NEW[3] * 1e6]
    assert np.isfinite(model.decision_function(far_away)).all()
    assert np.isfinite(np.concatenate(model.instance_scores(far_away))).all()


@pytest.mark.parametrize(
    "model",
    [
        MInD(max_prototypes=20, max_instances=80),
        SetKernel(max_prototypes=40, max_instances=150),
        MILES(max_prototypes=100),
        WitnessSVM(max_negatives=60),
        CCE(max_instances=200),
    ],
    ids=repr,
)
def test_a_sample_of_the_training_instances_is_enough(model):
    assert model.fit(BAGS, Y).score(NEW, NEW_Y) >= 0.85


@pytest.mark.parametrize("kind", [InstanceSVM, WitnessSVM, CitationKNN])
def test_a_quadratic_method_refuses_large_data_and_names_another(kind):
    bags = Bags(np.arange(20_000.0)[:, None], np.ones(20_000))
    with pytest.raises(MiltoolError, match=r"mind.*scale"):
        kind().fit(bags, np.arange(20_000) % 2)


@pytest.mark.parametrize("kind", [MICA, CHFD])
def test_a_linear_model_refuses_too_many_features(kind):
    with pytest.raises(MiltoolError, match="too large"):
        kind(kernel="linear").fit(np.random.default_rng(0).random((4, 1, 9000)), Y[:4])


def test_mi_svm_ends_as_the_svm_of_its_own_labels():
    model = InstanceSVM(gamma=0.1).fit(BAGS, Y)
    scores = model.instance_scores(BAGS)
    labels = np.concatenate(
        [((s > 0) | (s == s.max())) * y for s, y in zip(scores, Y, strict=True)]
    )
    rows = standardised(np.vstack(BAGS))
    expected = SVC(gamma=0.1).fit(rows, labels).decision_function(rows)
    np.testing.assert_allclose(np.concatenate(scores), expected, atol=0.01)
    assert labels.sum() < 1.2 * Y.sum()


def test_witness_svm_ends_as_the_svm_of_the_key_instances():
    rows = [bag[[key]] if key >= 0 else bag for bag, key in zip(BAGS, KEYS, strict=True)]
    svm = SVC(C=10, gamma=0.1).fit(standardised(np.vstack(rows)), as_bags(rows).spread(Y))
    expected = [svm.decision_function(standardised(bag)).max() for bag in NEW]
    scores = WitnessSVM(gamma=0.1).fit(BAGS, Y).decision_function(NEW)
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_mica_gives_the_witnesses_a_margin_with_few_features():
    model = MICA(kernel="linear").fit(BAGS, Y)
    assert ((2 * Y - 1) * model.decision_function(BAGS) > 0.999).mean() >= 0.95
    strengths = np.abs(model.coefficients_ @ model.map_.points)
    assert strengths[:2].sum() > 0.8 * strengths.sum()


def test_chfd_on_single_instances_is_fishers_discriminant():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(60, 4)) + Y[:, None]) @ rng.normal(size=(4, 4))
    scores = (
        CHFD(kernel="linear", ridge=1e-9).fit(rows[:, None], Y).decision_function(rows[:, None])
    )
    expected = LinearDiscriminantAnalysis().fit(rows, Y).decision_function(rows)
    assert np.corrcoef(scores, expected)[0, 1] == pytest.approx(1)


def test_chfds_points_solve_the_quadratic_programme_over_the_hulls():
    hulls = as_bags([bag + shift for shift, bag in enumerate(BAGS[:6])])
    direction, means = np.ones(5), hulls.mean(hulls.instances)
    scores, level = hulls.instances @ direction, (means @ direction).mean()
    best = minimize(
        lambda shares: hulls.pool(np.add, shares * scores).var(),
        hulls.spread(1 / hulls.sizes),
        bounds=[(0, 1)] * len(scores),
        constraints=[
            {"type": "eq", "fun": lambda shares: hulls.pool(np.add, shares) - 1},
            {"type": "eq", "fun": lambda shares: shares @ scores / 6 - level},
        ],
    )
    points = _tightest_points(hulls, means, direction, level, np.ones(6))
    np.testing.assert_allclose(points @ direction, hulls.pool(np.add, best.x * scores), atol=0.01)


@pytest.mark.parametrize("kind", [DD, EMDD])
def test_diverse_density_recovers_the_concept_and_ignores_noise(kind):
    point, scales = kind().fit(BAGS, Y).concept_.reshape(2, -1)
    np.testing.assert_allclose(point[:2], standardised(np.full((1, 5), 4.0))[0, :2], atol=0.7)
    assert np.abs(scales[2:]).max() < 0.3 * np.abs(scales[:2]).max()


def bags_of_concepts(contents, seed):
    """Each bag has background noise, and an instance near (5, 0) or (0, 5) for each 0 or 1."""
    rng = np.random.default_rng(seed)
    return [
        np.vstack([rng.normal(size=(3, 2)), *(rng.normal(5 * np.eye(2)[c], 0.3) for c in concepts)])
        for concepts in contents
    ]


@pytest.mark.parametrize("kind", [MILES, DDSVM, CCE, TLC, MInD])
def test_embeddings_learn_that_two_concepts_must_both_be_present(kind):
    contents, y = [(0, 1), (0,), (0, 1), (1,)] * 15, [1, 0] * 30
    model = kind().fit(bags_of_concepts(contents, seed=0), y)
    assert model.score(bags_of_concepts(contents, seed=1), y) >= 0.9


def test_tlc_counts():
    contents, y = [(0, 0, 0), (0,)] * 30, [1, 0] * 30
    train, test = ([bag[-4:] for bag in bags_of_concepts(contents, seed)] for seed in (0, 1))
    assert TLC().fit(train, y).score(test, y) >= 0.95


def test_miles_scores_by_the_nearest_instance_to_a_few_prototypes():
    model = MILES(gamma=0.1).fit(BAGS, Y)
    distances = [cdist(standardised(bag), model.map_.points, "sqeuclidean") for bag in NEW]
    similarities = np.array([np.exp(-0.1 * each).max(axis=0) for each in distances])
    expected = similarities @ model.coefficients_ + model.intercept_
    np.testing.assert_allclose(model.decision_function(NEW), expected)
    assert 0 < len(model.coefficients_) < 15


@pytest.mark.parametrize("hausdorff", ["minimal", "maximal"])
def test_citation_knn_counts_references_and_citers(hausdorff):
    def distance(a, b):
        pairs = cdist(a, b)
        if hausdorff == "minimal":
            return pairs.min()
        return max(pairs.min(axis=0).max(), pairs.min(axis=1).max())

    train, y = [standardised(bag) for bag in BAGS], Y
    among = np.array([[np.inf if a is b else distance(a, b) for b in train] for a in train])
    expected = []
    for bag in map(standardised, NEW[:10]):
        to_bag = np.array([distance(bag, other) for other in train])
        citers = (among < to_bag[:, None]).sum(axis=1) < 4
        expected.append(np.append(y[np.argsort(to_bag)[:2]], y[citers]).mean())
    model = CitationKNN(hausdorff=hausdorff).fit(BAGS, y)
    np.testing.assert_allclose(model.predict_proba(NEW[:10])[:, 1], expected)


POOLINGS = {
    "softmax": lambda p: softmax(3 * p) @ p,
    "noisy_or": lambda p: 1 - np.prod(1 - p),
    "arithmetic": np.mean,
    "geometric": lambda p: expit(logit(p).mean()),
}


@pytest.mark.parametrize("pooling", POOLINGS)
def test_milr_maximises_the_penalised_likelihood(pooling):
    bags, weights = [standardised(bag) for bag in BAGS], np.linspace(0.5, 1.5, len(Y))

    def proba(w):
        return np.array([POOLINGS[pooling](expit(bag @ w[:-1] + w[-1])) for bag in bags])

    def loss(w):
        return -weights @ np.log(np.abs(1 - Y - proba(w))) + 2 * w[:-1] @ w[:-1]

    model = MILR(pooling, ridge=2.0, calibrate=False).fit(BAGS, Y, weights)
    found = np.append(model.coefficients_, model.intercept_)
    np.testing.assert_allclose(model.predict_proba(BAGS)[:, 1], proba(found))
    np.testing.assert_allclose(approx_fprime(found, loss), 0, atol=0.01)


def test_stacking_is_not_fooled_by_a_member_that_memorises():
    memoriser = BagStatistics(KNeighborsClassifier(1), ("min",))
    model = Stacking([memoriser, MILR()]).fit(BAGS, Y)
    for_memoriser, for_milr = model.final_.coef_[0]
    assert for_milr > 3 * abs(for_memoriser)


def test_micas_balance_keeps_many_negative_instances_from_hiding_the_positive_bags():
    rng = np.random.default_rng(0)
    bags = [rng.normal(2.5 * label, size=(1 if label else 30, 1)) for label in Y]
    plain, balanced = (
        MICA("linear", balance=power).fit(bags, Y).predict(bags)[Y == 1].mean()
        for power in (0.0, 0.5)
    )
    assert balanced > plain + 0.15
