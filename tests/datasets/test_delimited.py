import numpy as np
import pytest

from miltool import MiltoolError, MiltoolWarning
from tests.datasets.contents import contents, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

BODY = "007,yes,1.5,2000\n007,yes,-3,4\nNA,no,5.25,6\n7,no,7,8\n"
PLAIN = "bag,label,x,y\n" + BODY
BAGS = [("007", "yes", [[1.5, 2000], [-3, 4]]), ("NA", "no", [[5.25, 6]]), ("7", "no", [[7, 8]])]


def each_line(change, text=PLAIN):
    return "".join(change(line) + "\n" for line in text.splitlines())


SPELLINGS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r").rstrip(),
    "windows in ascii": PLAIN.replace("\n", "\r\n"),
    "mixed line ends": PLAIN.replace("\n", "\r", 1),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "blanks": "% made by hand\n" + PLAIN.replace(",", "   "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": PLAIN.replace("1.5", '"1,5"').replace("5.25", '"5,25"'),
    "padded": PLAIN.replace(",", " , "),
    "padded and quoted": PLAIN.replace("yes", ' "yes"'),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing separators": each_line(lambda line: line + ",,"),
    "empty rows": PLAIN.replace("\nNA", "\n\n  \n,,,\nNA") + ",,,\n\n",
    "reversed": each_line(lambda line: ",".join(line.split(",")[1::-1] + line.split(",")[2:])),
    "other names": "Bag ID,Class,x,y\n" + BODY,
    "numbers as names": "bag,label,400,410\n" + BODY,
    "numpy's header": "# " + PLAIN,
    "excel's hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "fenced": f"```csv\n{PLAIN}```\n",
    "joined files": PLAIN.replace("NA,", "bag,label,x,y\nNA,"),
    "label on the first row only": PLAIN.replace("yes,-3", ",-3"),
    "other numerals": PLAIN.replace("-3", "−3").replace("2000", "2E+03"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_of_one_file(read, text):
    assert contents(read(text)) == BAGS


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            "bag label x y\n"
            + "".join(f'"{n}" {r}\n' for n, r in enumerate(BODY.split())).replace(",", " "),
            "unnamed",
        ),
        ("My bags\n\n" + PLAIN, "starts on line 3"),
        ("My bags,,,\nExported,2024,,\n" + PLAIN, "starts on line 3"),
        ("About,,Measures,\n" + PLAIN, "starts on line 2"),
        (",bag,label,x,y\n" + "".join(f"{n},{r}\n" for n, r in enumerate(BODY.split())), "unnamed"),
        ("fold,instance_id,bag,label,x,y\n" + each_line("1,2,{}".format, BODY), "'fold', 'inst"),
    ],
)
def test_what_is_left_out_is_mentioned(read, text, warning):
    with pytest.warns(MiltoolWarning, match=warning):
        assert contents(read(text)) == BAGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("bag,label,x\n", "no rows"),
        (PLAIN[:-3], "line 5 has 3 values, expected 4"),
        (PLAIN.replace("1.5", "1,5"), "line 2 has 5 values, expected 4"),
        (PLAIN.replace("NA", '"NA'), "line 4 cannot be split"),
        (PLAIN.replace("NA", ""), "line 4, column 'bag' is empty"),
        (PLAIN.replace("2000", '"2,000"'), "'2,000' is not a number. Write no thousands"),
        (PLAIN.replace("-3", "(3)"), "bag '007', line 3, column 'x': '(3)' is not a number"),
        (PLAIN.replace("-3", "#DIV/0!"), "'#DIV/0!' is not a number"),
        (PLAIN.replace("-3", "1_0"), "'1_0' is not a number"),
        (PLAIN.replace("-3", "inf"), "line 3, column 'x': the value is infinite"),
        ("bag,label,x\na,1,5%\nb,0,7%\n", "'5%' is not a number"),
        ("bag;label;x\na;1;1.234\nb;0;7\n", "--decimal"),
        ("bag;label;x\na;1;1,5\nb;0;1.234\n", "'1.234' is not a number"),
        (PLAIN + "Total,,10.75,2018\n", "row of totals"),
        (PLAIN.replace("label", "outcome"), "--label"),
        (PLAIN.replace(",x,", ",class,"), "choose with --label"),
        (PLAIN.replace("bag", "image"), "column 'image' may or may not hold bag ids"),
        (PLAIN.replace("NA", "é").encode("cp1252"), "line 4 is not UTF-8 text"),
        (PLAIN.encode("utf-16-le"), "--encoding"),
        (PLAIN.replace("5.25", '"5"25'), "line 4 cannot be split"),
        (PLAIN.replace("NA,no,5.25", "\nNA,no,inf"), "line 5, column 'x': the value is infinite"),
        (b"PK\3\4\x14\0", "save the data as CSV"),
    ],
)
def test_faults_name_the_place_or_the_option(read, text, message):
    with pytest.raises(MiltoolError) as error:
        read(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "lable"}, "Did you mean 'label'"),
        ({"bag": 9}, "from 1 to 4"),
        ({"bag": 1, "label": "bag"}, "both name 'bag'"),
        ({"positive": "maybe"}, "no label is 'maybe'"),
        ({"encoding": "klingon"}, "not a known text encoding"),
        ({"separator": "::"}, "one character"),
        ({"lable": 1}, "Did you mean 'label'"),
        ({"ignore": ["x", "y"]}, "no feature is left"),
        ({"group": "x"}, r"bag '007' has the 'x' values 1.5 \(line 2\) and -3 \(line 3\)"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(MiltoolError, match=message):
        read(PLAIN, **options)


def test_options_settle_what_is_ambiguous(read):
    assert contents(read(PLAIN.encode("utf-16"), encoding="utf-16")) == BAGS
    assert contents(read(PLAIN.replace(",", ":"), separator=":")) == BAGS
    assert contents(read("a,b,c,d\n" + BODY, bag="a", label="2")) == BAGS
    assert contents(read("a,b,400,410\n" + BODY, bag=1, label=2, header=True)) == BAGS
    assert read("bag;label;x\na;1;1,234\nb;0;7\n", decimal=",").bags[0] == 1.234


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize("above", ["", "# a comment\n", "A title\n"])
@pytest.mark.parametrize("first", ["a,yes,1,2", "a,yes,,", "a,yes,NA,?", "a,target,1,2"])
def test_a_first_row_of_data_is_never_a_header(read, above, first):
    data = read(f"{above}{first}\nb,no,3,4\nc,no,5,6\n", bag=1, label=2, positive="no")
    assert (data.ids, data.bags.feature_names) == (("a", "b", "c"), ["f1", "f2"])


def test_a_doubtful_first_row_names_the_option(read):
    with pytest.raises(MiltoolError, match="--header or --no-header"):
        read("1,1,1O,2\n0,2,3,4\n", label=1, bag=2)


@pytest.mark.usefixtures("recwarn")
def test_the_uci_musk_layout(read):
    data = read("MUSK-1,1_1+1,42,-1,1.\nMUSK-1,1_1+2,43,-2,1.\nNON-MUSK-j9,j9_1+1,44,-3,0.\n")
    assert contents(data) == [
        ("MUSK-1", "1", [[42, -1], [43, -2]]),
        ("NON-MUSK-j9", "0", [[44, -3]]),
    ]


def test_missing_values_and_categories(read):
    text = "bag,label,x,colour,code\na,1,1,red,2\na,1,,blue,10\nb,?,n/a,,2\nc,0,?,?,\n"
    data = read(text, nominal="code")
    assert [f.categories for f in data.bags.features] == [None, ("blue", "red"), ("2", "10")]
    assert contents(data) == [
        ("a", "1", [[1, "red", "2"], [None, "blue", "10"]]),
        ("b", "?", [[None, None, "2"]]),
        ("c", "0", [[None, None, None]]),
    ]


def test_every_digit_survives_in_a_long_file_with_a_late_gap(read):
    values = np.random.default_rng(0).normal(size=(600, 100))
    lines = [
        f"{n // 3},{n // 3 % 2}," + ",".join(map(repr, row))
        for n, row in enumerate(values.tolist())
    ]
    lines[-1], values[-1, -1] = lines[-1].rpartition(",")[0] + ",NA", np.nan
    np.testing.assert_array_equal(read("\n".join(lines), bag=1, label=2).bags.instances, values)


def test_groups_and_folds_are_no_features(read):
    data = read(
        "bag,label,x,site,cv\na,1,1,01,2\nb,0,2,1,1\na,1,3,01,2\n",
        group="site",
        fold=5,
        nominal="site",
    )
    assert (data.bags.groups.tolist(), data.folds) == (["01", "1"], ("2", "1"))
    assert data.bags.feature_names == ["x"]


def test_text_that_names_every_row_is_no_feature(read):
    text = "bag,label,pose,x\n" + "".join(
        f"{n // 2},{n // 2 % 2},pose{n},{n % 5}\n" for n in range(12)
    )
    with pytest.warns(MiltoolWarning, match="left out 'pose'"):
        assert read(text).bags.feature_names == ["x"]
    assert read(text, nominal=["pose"]).bags.feature_names == ["pose", "x"]


def test_equal_feature_names_are_told_apart(read):
    with pytest.warns(MiltoolWarning, match="several features"):
        assert read(PLAIN.replace(",y\n", ",x\n")).bags.feature_names == ["x", "x.2"]


def test_a_plain_table_is_never_read_in_silence(read):
    text = "g1,g2,class\n0.5,1,0\n0.25,2,1\n0.75,2,0\n"
    with pytest.warns(MiltoolWarning, match="each row is read as a bag"):
        assert contents(read(text)) == contents(read(text, bag="none"))
    assert contents(read(text, bag="none"))[1] == ("2", "1", [[0.25, 2]])


@pytest.mark.usefixtures("recwarn")
def test_a_plain_table_keeps_its_names(read):
    assert read("sample,g1,class\n007,1,0\n008,2,1\n").ids == ("007", "008")


def test_ids_of_rows_do_not_hide_the_bags(read):
    with pytest.raises(MiltoolError, match="'scan' may or may not"):
        read("id,scan,label,x\n1,5,0,1\n2,5,0,2\n3,6,1,3\n4,6,1,4\n5,7,1,5\n6,7,1,6\n")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('c,no,"5"25,6', "line 102 cannot be split"),
        ("c,no,5", "line 102 has 3 values"),
        ("c,no,5,6,7", "line 102 has 5 values"),
        ("c,no,True,6", "line 102, column 'x': 'True' is not a number"),
    ],
)
def test_a_fault_far_down_is_found_too(read, row, message):
    with pytest.raises(MiltoolError, match=message):
        read("bag,label,x,y\n" + BODY * 25 + row + "\n" + BODY)
