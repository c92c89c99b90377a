"""What selecting features before cross-validation would claim, beside the honest figure.

Leave-one-out errors of discrete naive Bayes on 30 features.
"""

from sklearn.model_selection import LeaveOneOut, cross_val_predict

from miltool.datasets.loading import load_dataset
from miltool.learners.discrete_nb import DiscreteNB
from miltool.selection.learner import SelectedLearner
from miltool.selection.mrmr import MRMR


def errors(model, X, y):
    return (cross_val_predict(model, X, y, cv=LeaveOneOut()) != y).sum()


def main():
    print("| data | criterion | selected on all samples | selected inside each fold |")
    print("|---|---|--:|--:|")
    for name in ("nci9", "lung"):
        dataset = load_dataset(name)
        X, y = dataset.bags.instances, dataset.codes
        for criterion in ("maxrel", "mid", "miq"):
            selector = MRMR(30, criterion)
            leaky = errors(DiscreteNB(), selector.fit_transform(X, y), y)
            honest = errors(SelectedLearner(selector, DiscreteNB()), X, y)
            print(f"| {name} ({len(y)} samples) | {criterion} | {leaky} | {honest} |", flush=True)


if __name__ == "__main__":
    main()
