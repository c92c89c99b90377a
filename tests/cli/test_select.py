import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from miltool.datasets.catalogue import is_available


def ranked(cli, *arguments):
    result = cli("select", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["features"]


@pytest.fixture
def untidy(tmp_path):
    """A plain table whose class follows from a town, one of 24, and roughly from a dose."""
    rng = np.random.default_rng(0)
    town = np.arange(240) % 24
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=240),
            "town": [f"t{code:02}" for code in town],
            "dose": np.where(rng.random(240) < 0.1, np.nan, rng.normal(size=240) + 3 * (town % 2)),
            "label": np.where(town % 2, "yes", "no"),
        }
    )
    frame.to_csv(tmp_path / "plain.csv", index=False)
    return tmp_path / "plain.csv", "--bag", "none", "--use", "town"


@pytest.mark.skipif(not is_available("colon"), reason="colon is not downloaded")
def test_colon_gives_the_features_of_pengs_program(cli):
    features = ranked(cli, "colon", "-k", 10, "--criterion", "miq")
    published = [765, 1123, 1772, 286, 467, 377, 513, 1325, 1972, 1412]
    assert [feature["index"] + 1 for feature in features] == published
    assert features[0]["score"] == pytest.approx(0.375, abs=5e-4)


def test_information_takes_a_nominal_feature_whole(cli, untidy):
    features = ranked(cli, *untidy, "--criterion", "maxrel")
    assert [(f["name"], f["index"]) for f in features] == [("town", 1), ("dose", 2), ("noise", 0)]
    assert features[0]["relevance"] == pytest.approx(1)


def test_correlation_takes_it_category_by_category(cli, untidy):
    dose, town = ranked(cli, *untidy, "-k", 2, "--criterion", "fcd")
    assert (dose["name"], dose["index"]) == ("dose", 2)
    assert (town["name"][:6], town["index"]) == ("town=t", 1)
    assert town["relevance"] == pytest.approx(
        stats.f_oneway([1] * 10 + [0] * 110, [0] * 120).statistic
    )


def test_a_large_bag_counts_as_much_as_a_small_one(cli, tmp_path):
    rows = ["bag,x,label", *["a,1,yes"] * 50, "b,1,yes", "c,0,no", "d,1,no"]
    (tmp_path / "bags.csv").write_text("\n".join(rows))
    (feature,) = ranked(cli, tmp_path / "bags.csv")
    assert feature["relevance"] == pytest.approx(1 - 3 / 4 * stats.entropy([2, 1], base=2))


def test_the_table_shows_the_same_figures(cli, untidy):
    header, first, *_ = cli("select", *untidy).stdout.splitlines()
    assert header.split() == ["rank", "feature", "index", "relevance", "redundancy", "score"]
    assert first.split() == ["1", "town", "1", "1.0000", "0.0000", "1.0000"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", 4], "4 features from only 3"),
        (["-k", 0], "k of MRMR cannot be 0"),
        (["--sigmas", "nan"], "--sigmas must be a number above 0"),
        (["--threshold", 2], "use --sigmas"),
        (["--bins", 3], "--discretisation quantile"),
    ],
)
def test_mistakes_get_a_message(cli, untidy, arguments, message):
    result = cli("select", *untidy, *arguments)
    assert result.exit_code == 1
    assert message in result.stderr


def test_threshold_splits_a_target_and_sigmas_cuts_the_features(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 3)), columns=["noise", "dose", "other"])
    frame["effect"] = frame["dose"] + rng.normal(size=40) / 3
    frame.assign(label=frame["effect"] >= 0.5).to_csv(tmp_path / "a.csv", index=False)

    def ranking(*options):
        return json.loads(cli("select", tmp_path / "a.csv", "--json", *options).stdout)

    numeric = ranking("--target", "effect")
    assert (numeric["criterion"], numeric["features"][0]["name"]) == ("fcq", "dose")
    split = ranking("--target", "effect", "--threshold", 0.5, "--sigmas", 0.2)
    assert split == ranking("--ignore", "effect", "--sigmas", 0.2)
    assert split != ranking("--ignore", "effect")
