"""The rival methods beside WEKA's, on classes that overlap, so that different methods disagree."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from miltool import C45, DD, EMDD, MILR, BagStatistics, CitationKNN, InstanceSVM, SetKernelEmbedding
from tests.oracle import needs_weka, weka_proba
from tests.synthetic import planted_bags

pytestmark = needs_weka

# The same model with one optimum: the probabilities agree.
SAME = {
    "mi.MIDD -N 2": DD(n_starts=5),
    "mi.MILR -A 0 -R 1": MILR("noisy_or", calibrate=False),
    "mi.MILR -A 1 -R 1": MILR("arithmetic", calibrate=False),
    "mi.MILR -A 2 -R 1": MILR("geometric", calibrate=False),
    "mi.SimpleMI -M 1 -W weka.classifiers.trees.J48": BagStatistics(C45(), ("mean",)),
    "mi.CitationKNN -R 2 -C 4 -H 1": CitationKNN(),
}
# WEKA starts or cuts in its own way: most labels agree, and more than with any other method.
SIMILAR = {
    "mi.MIEMDD -N 2": EMDD(),
    "mi.MISVM -N 2 -I 1": InstanceSVM("linear", max_iter=2),
}
MODELS = SAME | SIMILAR
MISMO = 'mi.MISMO -N 2 -K "weka.classifiers.mi.supportVector.MIRBFKernel -G 0.3"'


def evenly_scaled(train, test):
    """Every training column gets the same standardised values, so that all scalings agree."""
    columns = np.sort(np.vstack(train), axis=0).T
    values = (columns[-1] - columns[-1].mean()) / columns[-1].std()
    return (
        [
            np.array([np.interp(*pair, values) for pair in zip(bag.T, columns, strict=True)]).T
            for bag in bags
        ]
        for bags in (train, test)
    )


RAW, Y, _ = planted_bags(40, n_features=3, shift=1.5)
TRAIN, TEST = evenly_scaled(RAW, planted_bags(150, n_features=3, shift=1.5, seed=1)[0])
ROW_Y = np.arange(300) % 2
ROWS = np.random.default_rng(0).normal(size=(300, 1, 3)) + ROW_Y[:, None, None] * [1, 0.7, 0]
ROWS = (ROWS - ROWS[:60].mean(axis=0)) / ROWS[:60].std(axis=0)


@pytest.fixture(scope="module")
def theirs():
    """WEKA's probabilities of the positive class."""
    jobs = {command: (command, TRAIN, Y, None, TEST) for command in MODELS}
    # Its kernel leaves out the third feature, so it gets a blank one there.
    train, test = ([np.insert(bag, 2, 0, axis=1) for bag in bags] for bags in (TRAIN, TEST))
    jobs[MISMO] = (MISMO, train, Y, None, test)
    jobs["single instances"] = ("mi.MISVM -N 2", ROWS[:60], ROW_Y[:60], None, ROWS[60:])
    return {name: proba[:, 1] for name, proba in zip(jobs, weka_proba(jobs.values()), strict=True)}


@pytest.fixture(scope="module")
def ours():
    return {name: model.fit(TRAIN, Y).predict_proba(TEST)[:, 1] for name, model in MODELS.items()}


@pytest.mark.parametrize("command", SAME)
def test_this_method_and_no_other_has_the_same_probabilities(theirs, ours, command):
    assert [name for name in ours if abs(ours[name] - theirs[command]).mean() < 0.005] == [command]


@pytest.mark.parametrize("command", SIMILAR)
def test_this_method_has_the_most_similar_labels(theirs, ours, command):
    shares = {name: np.mean((ours[name] > 0.5) == (theirs[command] > 0.5)) for name in ours}
    assert shares.pop(command) > max(0.9, *shares.values())


def test_wekas_set_kernel_is_ours_unnormalised_with_c_times_the_mean_size(theirs):
    embedding = SetKernelEmbedding(gamma=0.3).fit(TRAIN)

    def agreement(vectors):
        svm = SVC(kernel="linear", C=np.mean([len(bag) for bag in TRAIN])).fit(vectors(TRAIN), Y)
        return np.mean(svm.predict(vectors(TEST)) == theirs[MISMO])

    def unnormalised(bags):
        masses = [np.exp(-0.3 * cdist(bag, bag, "sqeuclidean")).sum() for bag in bags]
        return embedding.transform(bags) * np.sqrt(masses)[:, None]

    assert agreement(unnormalised) > 0.98
    assert agreement(embedding.transform) < 0.9


def test_on_single_instances_ours_is_the_plain_svm_and_wekas_cuts_its_scores_higher(theirs):
    scores = InstanceSVM("linear").fit(ROWS[:60], ROW_Y[:60]).decision_function(ROWS[60:])
    plain = SVC(kernel="linear").fit(ROWS[:60, 0], ROW_Y[:60])
    np.testing.assert_allclose(scores, plain.decision_function(ROWS[60:, 0]), atol=0.01)
    assert roc_auc_score(theirs["single instances"], scores) > 0.99
    assert scores[theirs["single instances"] == 1].min() > 0.4
