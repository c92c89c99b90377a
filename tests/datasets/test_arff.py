import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pytest
from scipy.io import arff as scipy_arff

from miltool import MiltoolError, MiltoolWarning, load_dataset
from miltool.core.resources import shipped_folder
from tests.datasets.contents import contents, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

HEADER = """@relation r
@attribute id {a,b}
@attribute bag relational
@attribute x numeric
@attribute y numeric
@end bag
@attribute class {0,1}
@data
"""
PLAIN = HEADER + 'a,"1,2\\n0,4",1\nb,"5,0",0\n'
BAGS = [("a", "1", [[1, 2], [0, 4]]), ("b", "0", [[5, 0]])]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", " \n\n").rstrip(),
        PLAIN.replace("{0,1}", "{1,0}"),
        PLAIN.replace("id {", "id{").replace("@end bag", "@END 'BAG'"),
        HEADER + 'a,"{0 1,1 2}\\n{1 4}",1\nb,"{0 5}",0\n',
        HEADER + '{1 "1,2\\n0,4",2 1}\n{0 b,1 "5,0"}\n',
        HEADER + 'a "1 2 % note\\n\\n% more\\r\\n0,,4\\n" 1\nb , \'5e0, -0\' , "0"\n',
        HEADER + "a,'1\\0542\\n0,4',1\nb,'\\'5\\',0',0\n",
    ],
)
def test_other_spellings_of_one_file(read, text):
    data = read(text)
    assert contents(data) == BAGS
    assert data.classes == (0, 1)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed(save, suffix, module):
    packed = module.compress(PLAIN.encode())
    data = load_dataset(save(packed, f"toy.arff.{suffix}"))
    assert (data.name, contents(data)) == ("toy", BAGS)
    with pytest.raises(MiltoolError, match="cut short"):
        load_dataset(save(packed[:-12], f"toy.arff.{suffix}"))


def test_zipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "toy.zip", "w") as archive:
        archive.writestr("toy.arff", PLAIN)
    assert contents(load_dataset(tmp_path / "toy.zip")) == BAGS


def test_musk1_is_as_scipy_reads_it():
    text = gzip.decompress((shipped_folder("data") / "musk1.arff.gz").read_bytes()).decode()
    rows, _ = scipy_arff.loadarff(io.StringIO(text))
    theirs = [(i.decode(), y.decode(), [list(row) for row in bag.tolist()]) for i, bag, y in rows]
    assert contents(load_dataset("musk1")) == theirs


def test_nominal_attributes_inside_a_bag(read):
    header = HEADER.replace("y numeric", "y {red,'dark blue','?',unused}")
    data = read(header + "a,\"1,'dark blue'\\n{0 2}\",1\nb,\"?,?\\n3,'?'\",0\n")
    assert data.bags.features[1].categories == ("red", "dark blue", "?", "unused")
    assert contents(data) == [
        ("a", "1", [[1, "dark blue"], [2, "red"]]),
        ("b", "0", [[None, None], [3, "?"]]),
    ]


def test_numeric_ids_stay_as_written(read):
    text = PLAIN.replace("{a,b}", "numeric").replace("\na,", "\n007,").replace("\nb,", "\n7,")
    assert read(text).ids == ("007", "7")


def test_without_ids_the_bags_are_numbered(read):
    text = PLAIN.replace("@attribute id {a,b}\n", "").replace("\na,", "\n").replace("\nb,", "\n")
    assert contents(read(text)) == [("1", *BAGS[0][1:]), ("2", *BAGS[1][1:])]


def test_two_bags_with_one_id_stay_apart(read):
    with pytest.warns(MiltoolWarning, match="several bags are called 'a'"):
        assert read(PLAIN.replace("\nb,", "\na,")).ids == ("a", "a.2")


def test_attributes_in_the_bag_are_features_whatever_their_names(read):
    data = read(PLAIN.replace("x numeric", "id numeric").replace("y numeric", "class numeric"))
    assert (data.bags.feature_names, contents(data)) == (["id", "class"], BAGS)


def test_attributes_beside_the_bag(read):
    header = HEADER.replace("@attribute class", "@attribute site string\n@attribute class")
    text = header + 'a,"1,2\\n0,4",north,1\nb,"5,0",south,0\n'
    assert contents(read(text))[0] == ("a", "1", [[1, 2, "north"], [0, 4, "north"]])
    data = read(text, group="site")
    assert (contents(data), data.bags.groups.tolist()) == (BAGS, ["north", "south"])


def test_the_header_orders_classes_whose_names_do_not_tell(read):
    text = HEADER.replace("class {0,1}", "kind {pear,apple}") + 'a,"1,2",apple\nb,"3,4",pear\n'
    assert read(text).classes == ("pear", "apple")


def test_a_declared_class_without_bags_is_not_trained_on(read):
    assert read(PLAIN.replace("{0,1}", "{1,2,0}")).labelled().classes == (0, 1)


def test_a_plain_table_has_its_class_last(read):
    text = "@relation r\n@attribute x real\n@attribute play {yes,no}\n@data\n1.5,no\n{0 2}\n"
    assert contents(read(text, bag="none")) == [("1", "no", [[1.5]]), ("2", "yes", [[2]])]


def test_weights_of_instances_are_not_taken_for_values(read):
    with pytest.warns(MiltoolWarning, match="instances are ignored"):
        assert contents(read(PLAIN.replace("5,0", "5,0,{3}"))) == BAGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN[:-5], "line 10: a quote is never closed"),
        (PLAIN[:-3], "line 10 has 2 values, expected 3"),
        (PLAIN[:60], "line 4: expected"),
        (HEADER[:-6], "no @data line"),
        (HEADER, "no rows"),
        (PLAIN.replace("@end bag\n", ""), "no @end"),
        (PLAIN.replace("0,4", "0,4,9"), "line 9: bag 'a', instance 2 has 3 values, expected 2"),
        (
            PLAIN.replace("0,4", "0,x"),
            "bag 'a', instance 2, line 9, column 'y': 'x' is not a number",
        ),
        (PLAIN.replace("0,4", "0,1_0"), "'1_0' is not a number"),
        (PLAIN.replace("0,4", "0,Infinity"), "column 'y': the value is infinite"),
        (PLAIN.replace("0,4", "{2 1}"), "indices from 0 to 1"),
        (PLAIN.replace("\nb,", "\nc,"), "line 10: id value 'c' is not in {a,b}"),
        (PLAIN.replace('",0', '",0,{-1}'), "is not a weight"),
    ],
)
def test_faults_are_located(read, text, message):
    with pytest.raises(MiltoolError) as error:
        read(text)
    assert message in str(error.value)


def test_a_file_cut_between_bags_is_noticed(read):
    with pytest.raises(MiltoolError, match=r"'b'.*cut short.*drop"):
        read(text := HEADER + 'a,"1,2",1\n')
    with pytest.warns(MiltoolWarning, match="absent: 'b'"):
        assert np.array_equal(read(text, drop_empty=True).bags[0], [[1, 2]])
    subset = re.sub("@relation .*", "@relation 'r-weka.filters.unsupervised.RemoveRange'", text)
    assert len(read(subset).bags) == 1
