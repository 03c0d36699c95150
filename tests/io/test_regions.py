"""Which lines of a text file or a sheet are the table's rows."""

import csv
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from helpers import read_table, rng

ORDERS = [["item", "kind", "price"], *([f"item {n}", "abc"[n % 3], 10.5 + n * 7 % 23] for n in range(40))]
STAFF = [["age", "team"], *([20 + n, ["red", "blue"][n % 2]] for n in range(12))]
TOWNS = [["town", "land"], *([f"town x{'x' * n}", ["UK", "IE"][n % 2]] for n in range(12))]
SUM = sum(row[2] for row in ORDERS[1:])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(lines, merged=()):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("in.xlsx")
    return "in.xlsx"


def text_file(lines):
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)
    return "in.csv"


@pytest.fixture(params=[text_file, workbook])
def read(request):
    return lambda lines: read_table(request.param(lines))


@pytest.mark.parametrize("labels", [("Total", "Partial"), ("Average", "Good"), ("Lump sum", "Monthly")])
@pytest.mark.parametrize("share", [0.03, 0.4])
def test_a_category_that_sounds_like_a_total_is_kept(read, labels, share, capsys):
    random = rng()
    kinds = [*np.where(random.random(200) < share, *labels).tolist(), labels[0]]
    rows = [
        [kind, 2024, int(random.integers(1, 4)), int(random.integers(10, 99)) * (10 if kind == labels[0] else 1), 7]
        for kind in kinds
    ]
    lines = [
        ["loss", "year", "cars", "claim", "repair"],
        *([*row[:4], None] if row[0] == labels[0] else row for row in rows),
    ]
    assert read(lines)["loss"].tolist() == kinds
    assert not capsys.readouterr().err
    assert read([*lines, ["Total", None, None, sum(row[3] for row in rows), None]])["loss"].tolist() == kinds


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ([*ORDERS[:9], ["Total", None, 12], *ORDERS[9:]], 41),  # a firm of that name
        ([*ORDERS, ["Total", "a", 12]], 41),
        ([*ORDERS, ["Total", "all", SUM]], 40),
        ([*ORDERS, ["Total", None, 3]], 40),  # of rows that a filter hid, perhaps
        ([*ORDERS, ["Total", None, SUM], ["Average", None, SUM / 40]], 40),
        ([*ORDERS, ["Average", "all", round(SUM / 40, 1)]], 40),
        ([ORDERS[0], ["Total", None, SUM], *ORDERS[1:]], 40),
        ([*ORDERS, [None, None, SUM]], 40),
        ([*ORDERS[:3], ["Subtotal", None, 1], *ORDERS[3:], ["Subtotal", None, 2], ["Grand total", None, 3]], 40),
        ([ORDERS[0], *[*ORDERS[1:3], ["Total", None, 28]] * 5, ["Total", None, 140]], 10),
        ([ORDERS[0], *[*ORDERS[1:3], ["Total", None, 28], ["Average", None, 14]] * 2, ["Total", None, 56]], 4),
        ([STAFF[0], *[*STAFF[1:4], ["Total", None]] * 3], 9),
        (
            [
                ["town", "n"],
                ["a", 1],
                ["b", 2],
                ["North Total", 3],
                ["c", 4],
                ["d", 5],
                ["South Total", 9],
                ["Total", 12],
            ],
            4,
        ),
        ([["land", "town", "n"], *[["UK", "a", 1], ["UK", "b", 2], ["UK", "Subtotal", 3]] * 2], 4),
        ([ORDERS[0], *[["Total", None, 28], *ORDERS[1:3]] * 5], 10),
        ([ORDERS[0], *ORDERS[1:3], ["North total", None, 28], ORDERS[1], ["South total", None, 10.5], *ORDERS[1:]], 43),
        ([ORDERS[0], *[["x", "a", "1.000,50 €"], ["y", "b", "(0,25 €)"], ["Summe", None, "1.000,25 €"]] * 3], 6),
    ],
)
def test_a_total_is_known_by_its_figures(read, lines, rows):
    assert len(read(lines)) == rows


def beside(left, right):
    return [[*one, None, *(right[at] if at < len(right) else [None] * len(right[0]))] for at, one in enumerate(left)]


@pytest.mark.parametrize(
    "lines",
    [
        [*ORDERS, [], *STAFF],
        [*STAFF, [], *ORDERS],
        [*ORDERS[:4], [], ["Staff"], [*STAFF[0], "site"], *([*line, "x"] for line in STAFF[1:])],
        [*ORDERS, ["Total", None, SUM], ["part", "maker", "cost"], *ORDERS[1:]],
        [*ORDERS, ["item", "kind", "cost"], *ORDERS[1:]],
        [*STAFF, *(line[::-1] for line in [["size", "colour"], *STAFF[1:]])],
        [*TOWNS, [], ["firm", "trade"], *([f"firm x{'x' * n}", "pq"[n % 2]] for n in range(12))],
        beside(ORDERS, STAFF),
        [line[::-1] for line in beside(ORDERS, STAFF)],
    ],
)
def test_a_second_table_is_refused(read, lines):
    with pytest.raises(ValueError, match="holds a second table"):
        read(lines)


@pytest.mark.filterwarnings("ignore:column 'price'")
@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ([*ORDERS[:20], [], *ORDERS[20:]], 40),
        ([*ORDERS[:20], [], ["other", "a", "unknown"], *ORDERS[20:]], 41),
        ([*ORDERS[:20], ["other", "z", "unknown"], *ORDERS[20:]], 41),
        ([*TOWNS[:6], [], *TOWNS[6:]], 12),
        ([*ORDERS, [], *ORDERS], 80),
        ([ORDERS[0], ["other", "z", "N/A"], *ORDERS[1:]], 41),
        ([["who", "Red", "Blue"], *([f"p{'x' * n}", "Red", "Blue" * (n % 2)] for n in range(12))], 12),
    ],
)
def test_gaps_and_odd_rows_make_no_second_table(read, lines, rows):
    assert len(read(lines)) == rows


ANSWERS = [[5000 + n, ["Often", "Never"][n % 2], "Red" * (n % 3 > 0), "Blue" * (n % 4 > 0)] for n in range(24)]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ([["id", "Cycle?", "Red?", "Blue?"], [None, "Response", "Response", "Response"]], None),
        (
            [["id", "Cycle?", "Colours?", None], [None, "Response", "Red", "Blue"]],
            ["id", "Cycle?", "Colours? Red", "Colours? Blue"],
        ),
        (
            [["id", "Q1", "Q2", "Q3"], ["Id", "Cycle?", "Red?", "Blue?"], [f'{{"ImportId":"{n}"}}' for n in "abcd"]],
            None,
        ),
    ],
)
def test_a_survey_has_several_header_lines(read, heading, names):
    table = read([*heading, *ANSWERS])
    assert (list(table), table.iloc[:, 0].tolist()) == (names or heading[0], list(range(5000, 5024)))


def test_a_survey_without_figures_has_them_too(read):
    assert len(read([["Cycle?", "Swim?"], ["Answer", "Answer"], *[["Often", "Never"], ["Never", "Often"]] * 6])) == 12


def test_a_merged_cell_is_the_value_of_all_that_it_covers(capsys):
    lines = [["Sales"], ["region", "Units", None], [None, "Q1", "Q2"], ["North", 1, 2], [None, 3, 4], ["Abroad"]]
    lines += [["South", 5, None], [None, 7, 8], [None, 9, 10]]
    table = read_table(workbook(lines, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "A6:C6", "A7:A8", "B7:C7"]))
    expected = {"region": ["North", "North", "South", "South", None], "Q1": [1, 3, 5, 7, 9], "Q2": [2, 4, 5, 8, 10]}
    assert table.to_dict("list") == expected
    assert "1 line(s) of headings" in capsys.readouterr().err


def test_two_spellings_of_an_accent_are_one(read):
    assert set(read([["town", "n"], ["K\xf6ln", 1], ["Ko\u0308ln", 2]])["town"]) == {"K\xf6ln"}


def test_a_gap_between_columns_of_one_length_is_named(read, capsys):
    assert read(beside(ORDERS[:13], STAFF)).shape == (12, 5)
    assert "gap before the column 'age'" in capsys.readouterr().err


def test_rows_and_columns_that_are_merged_throughout_count_once():
    lines = [["a", None, "b"], ["x", None, 1], [], ["y", None, 2], []]
    table = read_table(workbook(lines, ["A1:B1", "A2:B3", "C2:C3", "A4:B5", "C4:C5"]))
    assert table.to_dict("list") == {"a": ["x", "y"], "b": [1, 2]}


def test_an_ods_file_has_merged_cells_and_formulas_too():
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    def read(last):
        rows = [cell("a") + cell("b"), cell("x", 'table:number-rows-spanned="2"') + cell("p")]
        rows.append("<table:covered-table-cell/>" + cell("q") + last)
        table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        with (
            zipfile.ZipFile(Path(__file__).parent / "workbooks/orders.ods") as old,
            zipfile.ZipFile("in.ods", "w") as new,
        ):
            for name in old.namelist():
                content = old.read(name)
                if name == "content.xml":
                    start, end = content.index(b"<table:table "), content.rindex(b"</table:table>")
                    content = content[:start] + f'<table:table table:name="s">{table}'.encode() + content[end:]
                new.writestr(name, content)
        return read_table("in.ods")

    assert read("").to_dict("list") == {"a": ["x", "x"], "b": ["p", "q"]}
    with pytest.raises(ValueError, match="never computed, as in C3"):
        read('<table:table-cell table:formula="of:=1+1"/>')


def test_formulas_need_their_values_unless_they_are_totals():
    def written(lines, value=0):
        with xlsxwriter.Workbook("in.xlsx") as book:
            sheet = book.add_worksheet()
            for row, line in enumerate(lines):
                for column, cell in enumerate(line):
                    sheet.write(row, column, cell, None, *[value][: str(cell).startswith("=")])
        return "in.xlsx"

    doubled = [[*ORDERS[0], "twice"], *([*line, f"=C{row}*2"] for row, line in enumerate(ORDERS[1:], 2))]
    for save in workbook, written:
        with pytest.raises(ValueError, match="column 'twice' has formulas that were never computed, as in D2"):
            read_table(save(doubled))
        for label in "Total", None:
            assert len(read_table(save([*ORDERS, [label, None, "=SUM(C2:C41)"]]))) == 40
    assert read_table(written(doubled, 5))["twice"].tolist() == [5] * 40


def test_too_many_columns_are_refused_in_every_format():
    wide = pd.DataFrame(np.arange(2 * 2001).reshape(2, -1)).add_prefix("c")
    wide.to_parquet("in.parquet")
    lines = [list(wide), *wide.to_numpy().tolist()]
    for source in text_file(lines), workbook(lines), "in.parquet", wide:
        with pytest.raises(ValueError, match="2,001 columns; the limit is 2,000"):
            read_table(source)


def test_one_long_line_pads_no_other():
    text_file([ORDERS[0], *ORDERS[1:] * 100, [1] * 1500])
    tracemalloc.start()
    with pytest.raises(ValueError, match="has 1500 cells, not 3"):
        read_table("in.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 1500  # a pointer for each cell would be eight times that
    with pytest.raises(ValueError, match="fewer cells than its rows"):
        read_table(workbook([*ORDERS, [1] * 700]))


def test_one_far_cell_is_refused_before_the_sheet_is_laid_out():
    with xlsxwriter.Workbook("in.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["a", "b"])
        sheet.write("ZZ20000", 1)
    with pytest.raises(ValueError, match="spans 20,000 rows and 702 columns"):
        read_table("in.xlsx")
