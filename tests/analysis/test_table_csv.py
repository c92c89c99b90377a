import contextlib
import re

import numpy as np
import pandas as pd
import pytest

from miltool.analysis.table_csv import read_scores
from miltool.core.errors import DataError
from miltool.core.limits import MAX_TABLE_BYTES
from tests.made_up_results import frame

pytestmark = pytest.mark.usefixtures("with_flags")

CLEAN = "method,a,b\nx,77.5,80\nmean,70.25,90\n"
LONG = "x,a,77.5\nx,b,80\nmean,a,70.25\nmean,b,90\n"
EXPECTED = frame({"x": [77.5, 80], "mean": [70.25, 90]}, ["a", "b"])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "scores.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scores(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\nmethod;a;b\nx;77,5;80\nmean;70,25;90\n",
        'method,a,b\nx,"77,5",80\nmean,"70,25",90\n',
        "My results,,\n,,\n# by me, today\n" + CLEAN + ",,\nSource: a paper\n",
        ",,,,\n,method,a,b,\n,x,77.5,80,\n,mean,70.25,90,\n",
        ",a,b\nx,77.5,80\nmean,70.25,90\n",
        '"a","b"\n"x",77.5,80\n"mean",70.25,90\n',
        ",name,a,b\n0,x,77.5,80\n1,mean,70.25,90\n",
        "a,b,Method,remarks\n77.5,80,x,checked\n70.25,90,mean,\n",
        "method,a,b,avg.\nx,77.5(1),80 (2),78.75(1.5)\nmean,70.25 ± 1.2,90*,80.13(1.5)\n",
        "method,a,b\nx,77.5%,80 %\nmean,70.25%,90%\nAverage,73.88%,85%\n",
        "Data set,x,mean\na,77.5,70.25\nb,80,90\n",
        "method,a,b\nx,77.5,80\nmethod,a,b\nmean,7.025e1,90",
        "data set\\method,x,mean\na,77.5,70.25\nb,80,90\n",
        "Problem,x,x ±,mean,mean ±\na,77.5,1,70.25,2\nb,80,1,90,2\n",
        "method,a,b,a_std,b_std\nx,77.5,80,3,3\nmean,70.25,90,1,1\n",
        "method,a,SD,b,SD\nx,77.5,3,80,3\nmean,70.25,1,90,1\n",
        "method,std_a,a,b_se,b\nx,3,77.5,3,80\nmean,1,70.25,1,90\n",
        "method,fold,a,b\nx,1,77,79\nx,2,78,81\nmean,1,70,90\nmean,2,70.5,90\n",
        "classifier_name,dataset_name,accuracy\n" + LONG,
        "who,where,what\n" + LONG,
        "Model,Data,mean,std\n" + LONG.replace("\n", ",1.5\n"),
        "method,dataset,fit_time,accuracy,auc\n" + re.sub(r"([\d.]+)\n", r"9,\1,0.5\n", LONG),
        "metric,method,dataset,value\n" + re.sub(r"(.+)\n", r"acc,\1\nauc,\1e-2\n", LONG),
        "run,method,dataset,score\n" + re.sub(r"(.+)\n", r"1,\1\n2,\1\n", LONG),
        ",dataset,acc,algorithm\n0,a,77.5,x\n1,a,70.25,mean\n2,b,80,x\n3,b,90,mean\n",
        '"method","a","b"\n"1","x",77.5,80\n"2","mean",70.25,90\n',
    ],
)
def test_a_table_as_people_save_it(read, content):
    pd.testing.assert_frame_equal(read(content).values, EXPECTED)


def test_whatever_is_passed_over_is_named(read):
    notes = " ".join(read("method,a,mean,why\nx,1,1,new\ny,,\nz,3,3,\nTotal,4,4,\n").notes)
    assert all(f"'{name}'" in notes for name in ("mean", "why", "y", "Total"))


def test_transpose_says_that_rows_are_data_sets(read):
    for corner in ("", "name", "dataset"):
        content = f"{corner},x,mean\na,77.5,70.25\nb,80,90\n"
        assert read(content, transpose=True).values.equals(EXPECTED)
    assert "--transpose" in read(",x,y\na,1,2\n").notes[0]
    assert list(read("who,where,what\n" + LONG, transpose=True).values.index) == ["a", "b"]
    with pytest.raises(DataError, match="names both methods and data sets; drop --transpose"):
        read("method,dataset,auc\n" + LONG, transpose=True)


def test_a_long_table_gives_the_metric_that_is_asked_for(read):
    content = "method,dataset,fold,acc,Run Time\nx,7,1,1,10\nx,7,2,2,20\ny,7,1,3,\ny,7,2,4,40\n"
    assert read(content).values["7"].tolist() == [1.5, 3.5]
    assert "'Run Time'" in read(content).notes[0]
    assert read(content, metric="run_time").values["7"].dropna().to_dict() == {"x": 15}


@pytest.mark.parametrize(
    "header", ["method,data,seed,run,model", "method,SE-ResNet,b,c,d", "method,a,b,c,d ± sd"]
)
def test_a_data_set_may_have_a_name_that_could_mean_more(read, header):
    assert read(f"{header}\nx,1,2,3,4 ± 1\ny,5,6,7,8 ± 1\n").values.shape == (2, 4)


def test_names_stay_text(read):
    table = read("method,1,2\n007,1.5,2\nNA,3,4\nNone,3,4\n'=1+1,5,6\n")
    assert list(table.values.index) == ["007", "NA", "None", "=1+1"]
    assert list(table.values.columns) == ["1", "2"]


def test_fractions_keep_the_digits_that_tell_them_apart(read):
    table = read("method,a\nx,0.851\ny,0.854\nz,0.8540000000000001\n")
    assert (table.decimals, table.average_ranks.tolist()) == (3, [3, 1.5, 1.5])


def test_cells_without_a_figure(read):
    table = read("method,a,b,c\nx,1,NA,failed\ny,2,,–\nz,3,4\n")
    assert table.values.count(axis=1).tolist() == [1, 1, 2]
    assert table.empty_reasons == {("x", "c"): "failed"}


def test_options_settle_what_is_ambiguous(read):
    content = "method;a\nx;1.250\ny;980\n"
    assert read(content, decimal=",").values["a"].tolist() == [1250, 980]
    assert read(content, decimal=".").values["a"].tolist() == [1.25, 980]
    assert read('method,a\nx,"1,250.5"\ny,980\n').values["a"].tolist() == [1250.5, 980]
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").values.equals(EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no figures"),
        ("x,77.5,80\ny,1,2\n", "first row has figures where the header belongs"),
        ("method,a\nx,1\ny,about 2\n", "line 3, column 'a': 'about 2' is not a number"),
        ("method,a\nx,1\ny,inf\n", "'inf' is not a number"),
        ("method,a\nx,1\ny,1e999\n", "is not a score"),
        ("method,a\nx,1\nx,2\n", "line 3: 'x' on 'a' is there twice"),
        ("method,dataset,auc\nx,a,1\nx,a,2\n", "line 3: .* a column called 'fold'"),
        ("method,dataset,ours,theirs\nx,a,1,2\n", "Choose with --metric"),
        ("method,a,a\nx,1,2\n", "'a' is there twice"),
        ("method,a\n,1\n", "has no name"),
        ("method,a,b\nx,77,5,80\ny,1,2\n", "line 2 has 4 values, expected 3"),
        ("method,a\nx,85%\ny,0.9\n", "write % in all"),
        ("method;a\nx;1.250\ny;980\n", "--decimal"),
        ("method;a\nx;1.5\ny;2,5\n", "'2,5' is not a score with '.'"),
        ("method,a\nZürich,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        pytest.param(b" " * (MAX_TABLE_BYTES + 1), "larger than 16 MiB", id="too large"),
        pytest.param("method,a\n" + "x,1\n" * 300_000, "200,000 cells", id="too many cells"),
    ],
)
def test_a_bad_table_gets_a_message(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_mutated_files_raise_only_our_own_error(read):
    random = np.random.default_rng(0)
    for _ in range(100):
        letters = list(random.choice([CLEAN, "model,data,auc\n" + LONG]))
        for place in random.integers(len(letters), size=random.integers(1, 8)):
            letters[place] = random.choice(["", *',;."\n\r#%-e1 ²'])
        with contextlib.suppress(DataError):
            assert read("".join(letters)).values.notna().any(axis=None)
