"""Workbooks as people save them give the data of the same table as CSV, or a clear error."""

import csv
import datetime
import json
import zipfile

import numpy as np
import pytest
import xlsxwriter

from miltool import load_dataset
from miltool.analysis.table_csv import read_scores
from miltool.core.errors import DataError, MiltoolWarning
from tests.datasets.contents import INPUTS, contents, lenient, load_new, strict

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

HEADER = ["bag", "label", "u", "v"]
BODY = [
    ["a", "yes", 1.5, 2],
    ["a", "yes", 0.25, 7],
    ["b", "no", 3.125, 4],
    ["b", "no", -1.5, 1],
]
ROWS = [HEADER, *BODY]
EXPECTED = [("a", "yes", [[1.5, 2], [0.25, 7]]), ("b", "no", [[3.125, 4], [-1.5, 1]])]
SCORES = [["method", "x", "y"], ["A", 1.255, 980], ["B", 1.125, 990]]


def book(rows=ROWS, name="data.xlsx", at=(0, 0), merges=(), edit=None, **later_sheets):
    """Write a workbook. `edit` gets it and its first sheet, to add what rows cannot say."""
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yy"}) as workbook:
        for title, table in {"First": rows, **later_sheets}.items():
            sheet = workbook.add_worksheet(title)
            for cells in merges if title == "First" else ():
                sheet.merge_range(cells, "")
            for i, row in enumerate(table):
                sheet.write_row(at[0] + i, at[1], row)
        if edit:
            edit(workbook, workbook.worksheets()[0])
    return name


def rewrite(name, part, change):
    """Change one part of a workbook's archive."""
    with zipfile.ZipFile(name) as archive:
        parts = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in parts.items():
            archive.writestr(entry, change(content) if entry == part else content)
    return name


def with_cell(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = value
    return rows


def feature_names(data):
    return [feature.name for feature in data.bags.features]


@strict
@pytest.mark.parametrize("name", ["data.xlsx", "DATA.XLSM", "misnamed.csv"])
def test_a_plain_table_is_read_without_a_word(name):
    assert contents(load_dataset(book(name=name))) == EXPECTED


@lenient
@pytest.mark.parametrize("seed", range(25))
def test_any_table_gives_what_its_csv_does(seed):
    rng = np.random.default_rng(seed)
    n_rows = 2 * rng.integers(4, 30)
    columns = {
        "bag": [[f"p{i}", f"{i:03}", i + 7][seed % 3] for i in range(n_rows // 2) for _ in "ab"],
        "label": [
            [i % 2, ["no", "yes"][i % 2]][seed % 2] for i in range(n_rows // 2) for _ in "ab"
        ],
        "size": [float(f"{v:.12g}") for v in rng.normal(size=n_rows) * 10.0 ** rng.integers(-3, 9)],
        "count": rng.choice(np.array([1, 20, "30", "NA", None], object), n_rows).tolist(),
        "colour": rng.choice(["red", "dark, blue", 'a "b"', "é"], n_rows).tolist(),
        "seen": [datetime.date(2020, 1, day) for day in rng.integers(1, 29, n_rows)],
        "flag": (rng.random(n_rows) < 0.5).tolist(),
    }
    names = rng.permutation(list(columns)).tolist()
    rows = [names, *zip(*(columns[name] for name in names), strict=True)]
    with open("data.csv", "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        csv.writer(file).writerows(rows)
    gap = rng.integers(1, len(names))
    rows = [[*row[:gap], None, *row[gap:]] for row in rows]
    rows.insert(rng.integers(1, n_rows), [])
    rows = [["Study 12"], []][: rng.integers(3)] + rows + [[], ["Source: the registry"]][: seed % 3]
    data, expected = load_dataset(book(rows, at=rng.integers(3, size=2))), load_dataset("data.csv")
    assert (contents(data), data.bags.features) == (contents(expected), expected.bags.features)


def test_a_title_beside_the_table_is_no_column_and_rows_keep_their_numbers():
    rows = [["Study 12"], [], *([None, *row] for row in ROWS)]
    with pytest.warns(MiltoolWarning, match="starts on row 5;"):
        assert contents(load_dataset(book(rows, at=(2, 1)), bag=1, label=2)) == EXPECTED


@lenient
def test_messages_name_the_sheets_own_row():
    rows = [["A title on\ntwo lines"], HEADER, BODY[0], [], *BODY[1:], ["b", "no", "1O", 2]]
    with pytest.raises(DataError, match="row 10, column 'u': '1O' is not a number"):
        load_dataset(book(rows, at=(2, 0)))


@strict
def test_a_line_break_in_a_name_is_a_blank():
    assert feature_names(load_dataset(book(with_cell(0, 2, "Size\n(mm)")))) == ["Size (mm)", "v"]


@lenient
@pytest.mark.parametrize("text", ["0.25", "0,25", " 0,25 "])
def test_numbers_as_text_stand_beside_true_numbers(text):
    assert contents(load_dataset(book(with_cell(2, 2, text)))) == EXPECTED


@pytest.mark.parametrize("text", ["1,250", "1.250"])
def test_text_that_may_have_thousands_is_asked_about(text):
    name = book(with_cell(2, 2, text))
    with pytest.raises(DataError, match=f"row 3: '{text}' may have decimals or thousands"):
        load_dataset(name)
    values = load_dataset(name, decimal=text[1]).bags.instances[:, 0]
    assert values.tolist() == [1.5, 1.25, 3.125, -1.5]


@pytest.mark.parametrize(
    ("shown", "ids"), [("0", ("7", "12")), ("000", ("007", "012")), ('"P"00', ("P07", "P12"))]
)
def test_ids_that_are_numbers_are_as_the_sheet_shows_them(shown, ids):
    def edit(workbook, sheet):
        sheet.write_column(1, 27, [7, 7, 12, 12], workbook.add_format({"num_format": shown}))

    assert load_dataset(book(at=(0, 27), edit=edit)).ids == ids


def test_percentages_are_fractions_and_booleans_are_classes():
    def edit(workbook, sheet):
        sheet.write_column("B2", [True, True, False, False])
        sheet.write("C3", 0.25, workbook.add_format({"num_format": "0%"}))

    data = load_dataset(book(edit=edit))
    assert (data.labels.tolist(), data.bags.instances[1, 0]) == ([True, False], 0.25)


@lenient
def test_dates_choose_bags_whatever_their_format():
    days = ["seen", *(datetime.datetime(2021, month, 2, 9) for month in (1, 1, 3, 3))]
    name = book([[*row, day] for row, day in zip(ROWS, days, strict=True)])
    assert load_dataset(name, where="seen<2021-01-15", label="none", ignore="label").ids == ("a",)


def test_a_number_that_became_a_date_is_an_error():
    with pytest.raises(DataError, match="row 2, column 'u': '2024-05-01' is not a number"):
        load_dataset(book(with_cell(1, 2, datetime.date(2024, 5, 1))))


@lenient
def test_error_values_are_missing_and_never_a_class():
    def edit(workbook, sheet):
        sheet.write_formula("B3", "=#REF!", None, "#REF!")
        sheet.write_formula("C3", "=1/0", None, "#DIV/0!")
        sheet.write_formula("D3", "=NA()", None, "#N/A")

    with pytest.warns(MiltoolWarning, match="missing: #REF! in B3 and 1 more"):
        data = load_dataset(book(edit=edit))
    assert contents(data) == [("a", "yes", [[1.5, 2], [None, None]]), EXPECTED[1]]


@strict
def test_a_formula_gives_its_stored_result():
    name = book(edit=lambda _, sheet: sheet.write_formula("D2", "=1+1", None, 2))
    assert contents(load_dataset(name)) == EXPECTED


@strict
def test_a_formula_that_excel_computed_may_be_zero():
    name = book(edit=lambda _, sheet: sheet.write_formula("D2", "=1-1"))
    rewrite(name, "xl/workbook.xml", lambda xml: xml.replace(b'fullCalcOnLoad="1"', b""))
    assert load_dataset(name).bags.instances[0, 1] == 0


@pytest.mark.parametrize("stored", [0, ""], ids=["as XlsxWriter does", "as openpyxl does"])
def test_a_formula_without_a_result_is_refused(stored):
    name = book(edit=lambda _, sheet: sheet.write_formula("D2", "=1+1", None, stored))
    with pytest.raises(DataError, match="formula in D2 of the sheet 'First' has never been"):
        load_dataset(name)


@strict
def test_a_value_merged_down_holds_for_all_its_rows():
    rows = [HEADER, BODY[0], [None, None, *BODY[1][2:]], BODY[2], [], [None, None, *BODY[3][2:]]]
    name = book(rows, merges=["A2:A3", "B2:B3", "A4:A6", "B4:B9"])
    assert contents(load_dataset(name)) == EXPECTED


@lenient
@pytest.mark.parametrize(
    ("head", "merges", "names"),
    [
        ([["A title"], HEADER], ["A1:D1"], ["u", "v"]),
        ([["A title"], [], HEADER], ["A1:D2"], ["u", "v"]),
        ([["bag", "label", "Markers"], [None, None, "u", "v"]], ["C1:D1"], ["u", "v"]),
        ([[None, None, "Markers"], HEADER], ["C1:D1"], ["u", "v"]),
        ([["Who", None, "Markers"], HEADER], ["A1:B1", "C1:D1"], ["u", "v"]),
        ([HEADER, []], ["A1:A2", "B1:B2", "C1:C2", "D1:D2"], ["u", "v"]),
        ([HEADER, [None, None, "(mm)", "(g)"]], ["A1:A2", "B1:B2"], ["u (mm)", "v (g)"]),
        (
            [["A title"], ["bag", "label", "day"], [None, None, 1, 8]],
            ["A1:D1", "A2:A3", "B2:B3", "C2:D2"],
            ["day 1", "day 8"],
        ),
    ],
)
def test_a_header_may_have_merged_cells(head, merges, names):
    data = load_dataset(book([*head, *BODY], merges=merges))
    assert (contents(data), feature_names(data)) == (EXPECTED, names)


@strict
def test_names_that_two_bands_share_get_their_bands():
    head = [["bag", "label", "Before", None, "After"], [None, None, "u", "v", "u", "w"]]
    rows = [*head, *(row + row[2:] for row in BODY)]
    data = load_dataset(book(rows, merges=["A1:A2", "B1:B2", "C1:D1", "E1:F1"]))
    assert feature_names(data) == ["Before u", "v", "After u", "w"]


@lenient
@pytest.mark.parametrize(
    ("rows", "merges"),
    [
        ([["bag", "label", "name"], ["a", "yes", "Jo", "Ng"], ["b", "no", "Al", "Li"]], ["C1:D1"]),
        ([["site", "bag", "label"], ["X", "a", "yes"], [None, "b", "no"]], ["A2:A3"]),
    ],
)
def test_rows_of_words_are_not_taken_for_a_second_header(rows, merges):
    instances = book([[row[0], *row[2:]] for row in ROWS])
    labels = book(rows, "labels.xlsx", merges=merges)
    assert contents(load_dataset(instances, labels=labels)) == EXPECTED


@pytest.mark.parametrize(
    "notes",
    [
        [[], ["Measured twice by hand"]],
        [[], ["Note:", "u is in mm"], ["Smith"]],
        [[], ["* estimated"], [], [None, "NA = not available"]],
    ],
)
def test_notes_under_the_table_are_left_out(notes):
    with pytest.warns(MiltoolWarning, match="notes under the table, from row 7 on"):
        assert contents(load_dataset(book([*ROWS, *notes]))) == EXPECTED


@lenient
@pytest.mark.parametrize(
    "rows", [[["bag", "label"], ["a", 1], [], ["b 2"]], [["bag"], ["a"], ["b 2"], ["c of d"]]]
)
def test_a_last_bag_without_a_label_is_no_note(rows):
    ids = tuple(row[0] for row in rows[1:] if row)
    for bag in ids:
        np.save(f"{bag}.npy", np.ones((2, 2)))
    assert load_dataset(book(rows), files="{bag}.npy", label="none").ids == ids


@lenient
@pytest.mark.parametrize("below", [[], [["SD", None, 2.1, 3]], [[], ["Source: our own count"]]])
def test_a_row_of_totals_is_an_error(below):
    with pytest.raises(DataError, match=r"row 7 \('Mean'\) looks like a row of totals"):
        load_dataset(book([*ROWS, [], ["Mean", None, 0.8, 3.5], *below]))


@strict
def test_empty_and_hidden_sheets_are_passed_over():
    def hide(workbook, sheet):
        workbook.worksheets()[1].activate()
        sheet.hide()

    assert contents(load_dataset(book([], Data=ROWS, Empty=[]))) == EXPECTED
    assert contents(load_dataset(book(SCORES, edit=hide, Data=ROWS))) == EXPECTED
    with pytest.raises(DataError, match="only hidden sheets have data: 'First'"):
        load_dataset(book(edit=hide, Empty=[]))
    with pytest.raises(DataError, match="no rows of data"):
        load_dataset(book([]))


def test_a_cover_sheet_is_passed_over():
    with pytest.warns(MiltoolWarning, match="sheet 'Data', and not 'First'"):
        data = load_dataset(book([["Read me"], [], ["Exported on 3 May"]], Data=ROWS))
    assert contents(data) == EXPECTED


def test_of_several_sheets_a_line_names_the_one_that_was_read():
    name = book(Later=with_cell(1, 2, 9.5))
    with pytest.warns(MiltoolWarning, match="sheet 'First', and not 'Later'.*array='Later'"):
        assert contents(load_dataset(name)) == EXPECTED
    assert load_dataset(name, array="Later").bags.instances[0, 0] == 9.5
    with pytest.raises(DataError, match=r"no sheet 'Latter'.*Did you mean 'Later'"):
        load_dataset(name, array="Latter")


@lenient
def test_the_array_of_the_bags_files_is_no_sheet_of_their_list():
    for bag, _, rows in EXPECTED:
        np.savez(bag, mine=rows, other=np.ones((2, 3)))
    name = book([HEADER[:2], ["a", "yes"], ["b", "no"]], Later=SCORES)
    assert contents(load_dataset(name, files="{bag}.npz", array="mine")) == EXPECTED


@strict
def test_each_bag_may_be_a_workbook(tmp_path):
    (tmp_path / "bags").mkdir()
    book([["u", "v"], [1.5, 2], ["0,25", 7]], "bags/a.xlsx")
    book([["A title"], ["V", "u"], [4, 3.125], [1, -1.5]], "bags/b.xlsx")
    labels = book([HEADER[:2], ["a", "yes"], ["b", "no"]], "labels.xlsx")
    data = load_dataset(labels, files="bags/{bag}.xlsx")
    assert contents(data) == contents(load_dataset("bags", labels=labels)) == EXPECTED
    assert load_new("bags", data.bags.features, files="{bag}.xlsx").ids == ("a", "b")


def test_a_bags_workbook_of_several_sheets_needs_a_choice():
    for bag, _, rows in EXPECTED:
        book([["u", "v"], [0, 0]], f"{bag}.xlsx", Cells=[["u", "v"], *rows])
    labels = book([HEADER[:2], ["a", "yes"], ["b", "no"]], "labels.xlsx")
    with pytest.raises(DataError, match="sheets 'First', 'Cells'; choose"):
        load_dataset(labels, files="{bag}.xlsx")
    assert contents(load_dataset(labels, files="{bag}.xlsx", array="Cells")) == EXPECTED


def test_a_models_new_data_may_be_a_workbook():
    features = load_dataset(book()).bags.features
    new = load_new(book([["v", "bag", "u"], [5, "c", 0.5]], "new.xlsx"), features)
    assert new.bags.instances.tolist() == [[0.5, 5]]


def test_scores_are_ranked_from_a_workbook(cli, tmp_path):
    name = book([["Table 2"], *SCORES], "auc.xlsx", at=(1, 1), Other=ROWS)
    (tmp_path / "~$auc.xlsx").write_bytes(b"\5Jo Ng")
    for source in (name, "."):
        result = cli("rank", source, "--format", "json")
        assert json.loads(result.stdout)["average_rank"] == {"A": 1.5, "B": 1.5}
        assert "read the sheet 'First'" in result.stderr


@lenient
@pytest.mark.parametrize("cell", [77.1, "77,1", "77.1 ± 2.3"])
def test_scores_may_be_text_beside_true_numbers(cell, tmp_path):
    table = read_scores(tmp_path / book([*SCORES, ["C", cell, 5]]))
    assert table.values.to_numpy().tolist() == [[1.255, 980], [1.125, 990], [77.1, 5]]


def ods(rows, spanned=""):
    """Write the least that makes an OpenDocument spreadsheet."""

    def cell(value):
        kind = "string" if isinstance(value, str) else f'float" office:value="{value}'
        tag = f'table:table-cell office:value-type="{kind}" {spanned * (value == "a")}'
        return f"<{tag}><text:p>{value}</text:p></table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile("data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{body}</table:table>')
    return "data.ods"


def test_opendocument_is_read_unless_it_has_cells_merged_down():
    assert contents(load_dataset(ods(ROWS))) == EXPECTED
    with pytest.raises(DataError, match=r"merged cells .* Save it as \.xlsx"):
        load_dataset(ods(ROWS, 'table:number-rows-spanned="2"'))


def test_the_old_format_of_excel_is_read():
    assert contents(load_dataset(INPUTS.with_name("workbooks") / "merged.xls")) == EXPECTED


def test_a_password_is_named():
    with pytest.raises(DataError, match="Save a copy without a password"):
        load_dataset(INPUTS.with_name("workbooks") / "password.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [("~$a.xlsx", b"\5Jo Ng", "the lock"), ("a.xls", b"bag\tu\na\t1\n", r"end its name in \.csv")],
)
def test_what_is_only_named_like_a_workbook(save, name, content, hint):
    with pytest.raises(DataError, match=hint):
        load_dataset(save(content, name))


@lenient
@pytest.mark.parametrize("old", [False, True])
def test_a_file_that_is_cut_short_gets_an_error(save, tmp_path, old):
    path = INPUTS.with_name("workbooks") / "merged.xls" if old else tmp_path / book()
    content = path.read_bytes()
    for size in range(10, len(content) - 600, 211):
        with pytest.raises(DataError, match="damaged or cut short"):
            load_dataset(save(content[:size], f"short{path.suffix}"))


def test_a_record_that_makes_the_parser_panic_gets_an_error(save):
    content = bytearray((INPUTS.with_name("workbooks") / "merged.xls").read_bytes())
    content[2135] = 0  # the length of a record
    with pytest.raises(DataError, match="damaged or cut short"):
        load_dataset(save(bytes(content), "data.xls"))


def test_a_sheet_that_ends_early_is_not_read_in_part():
    name = rewrite(book(), "xl/worksheets/sheet1.xml", lambda xml: xml.split(b'<row r="5"')[0])
    with pytest.raises(DataError, match="damaged or cut short"):
        load_dataset(name)


@pytest.mark.parametrize("address", ["XFD1048576", "XFD600"])
def test_a_stray_cell_far_away_is_refused(address):
    with pytest.raises(DataError, match="Delete the stray cells"):
        load_dataset(book(edit=lambda _, sheet: sheet.write(address, "x")))


def test_an_archive_that_unpacks_to_too_much_is_refused():
    name = rewrite(book(), "xl/worksheets/sheet1.xml", lambda xml: xml + b" " * 2**26)
    with pytest.raises(DataError, match="500 times its size"):
        load_dataset(name)


def test_a_summary_beside_the_table_is_refused_but_a_column_past_a_spacer_is_not():
    rows = [list(row) for row in (*ROWS, *BODY)]
    rows[0] += ["", "Mean"]
    rows[1] += ["", 0.5]
    with pytest.raises(DataError, match="beside the table, from F1"):
        load_dataset(book(rows))
    assert contents(load_dataset(book([[*row[:3], "", row[3]] for row in ROWS]))) == EXPECTED


def test_a_column_of_ids_that_is_filled_only_at_the_top_is_not_dropped():
    rows = [["bag", "label", "u"], *([f"b{i}", i % 2, i + 0.5] for i in range(8))]
    for row, patient in zip(rows, ["patient", "p1", "p1"], strict=False):
        row += ["", patient]
    with pytest.raises(DataError, match=r"from E1 .* delete the blank column"):
        load_dataset(book(rows))


def test_booleans_among_ones_and_zeros_are_those():
    labels = [True, 1, 0, False]
    rows = [
        [name, label, 1.5 * i, 2]
        for i, (name, label) in enumerate(zip("abcd", labels, strict=True))
    ]
    assert load_dataset(book([HEADER, *rows])).labels.tolist() == [1, 1, 0, 0]


def test_a_title_as_wide_as_the_table_is_no_header():
    labels = book(
        [["Exported", "today"], [], ["bag", "label"], ["a", "yes"], ["b", "no"]], "l.xlsx"
    )
    data = book([[row[0], *row[2:]] for row in ROWS])
    with pytest.warns(MiltoolWarning, match="starts on row 3"):
        assert contents(load_dataset(data, labels=labels, label="label")) == EXPECTED


def test_a_row_of_totals_in_a_bags_file_is_refused():
    for name in "ab":
        book([["cell", "u"], ["c1", 1.5], ["c2", 2.5], ["Total", 4]], f"{name}.xlsx")
    with pytest.raises(DataError, match="row of totals"):
        load_dataset(book([["bag", "label"], ["a", 0], ["b", 1]]), files="{bag}.xlsx")
