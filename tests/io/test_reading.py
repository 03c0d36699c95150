"""Files as people save them."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers import read_table
from sdv_tabddpm import detect_metadata

CLEAN = 'zip,count,price,member,town\n01234,1,1.5,Yes,Köln\n99999,2,,No,"Lyon, FR"\n00501,3,0.25,Yes,NA\n'
SEMICOLONS = CLEAN.replace(",", ";").replace("; FR", ", FR")


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "table [1].csv").write_bytes(text.encode(saved_as))
        return read_table(str(tmp_path / "table [1].csv"), **options)

    return read


def test_the_clean_file(read):
    expected = {
        "zip": ["01234", "99999", "00501"],
        "count": [1, 2, 3],
        "price": [1.5, None, 0.25],
        "member": ["Yes", "No", "Yes"],
        "town": ["Köln", "Lyon, FR", "NA"],
    }
    assert_frame_equal(read(CLEAN), pd.DataFrame(expected), check_exact=True)


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
        CLEAN.replace("Köln\n", "Köln\n,,,,\n") + ",,,,\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",,", ",NA,").replace(",1,", ", 1 ,"),
        CLEAN.replace(",,", ", ,"),
        CLEAN.replace(',"', ', "'),
        CLEAN.replace("ö", "o\u0308"),
        SEMICOLONS.replace(".", ","),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    ],
)
def test_other_ways_of_saving_give_the_same_table(read, text):
    assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    "text", ["Members\n\n" + CLEAN, "Members,,,,\n,,,,\n" + CLEAN, "Members, by town\n" + SEMICOLONS]
)
def test_a_title_is_skipped_and_reported(read, text, capsys):
    assert_frame_equal(read(text), read(CLEAN))
    assert "Skipped 1 line(s) above the header" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (CLEAN + "Total,6,1.75,,\n", "1 line(s) of totals"),
        (CLEAN.replace("Köln\n", "Köln\n,Subtotal,1.5,,\n"), "1 line(s) of totals"),
        (CLEAN.replace("Köln\n", "Köln\nzip,count,price,member,town\n"), "1 line(s) repeating the header"),
        (CLEAN + "\nSource: the club,,,,\n", "1 line(s) of notes below"),
        (CLEAN.replace("town\n", "town\n,pcs,EUR,,\n"), "1 line(s) of units"),
        ("Where,Order,,Who,\n" + CLEAN, "1 line(s) above"),
        ("Exported by,Ann\nRows,3\n\n" + CLEAN, "2 line(s) above"),
        ("sep=;\n" + SEMICOLONS, "1 line(s) above"),
    ],
)
def test_lines_that_are_not_rows_are_skipped_and_reported(read, text, notice, capsys):
    assert_frame_equal(read(text), read(CLEAN))
    assert f"Skipped {notice}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("sex,n\nMale,1\nTotal,3\nMale,2\nTotal,5\n", ["sex", "n"], 4),
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"], 2),
        (",a\n0,x\n1,y\n", ["column 1", "a"], 2),
        ("kind,n\na,unknown\na,2\nb,3\nb,4\n", ["kind", "n"], 4),
        (
            ",Sales,,Costs,\nid,Q1,Q2,Q1,Q2\n1,2,3,4,5\n2,3,4,5,6\n",
            ["id", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"],
            2,
        ),
        ("By,Ann\nRows,2\n\nkind,n\na,1\nb,2\n", ["kind", "n"], 2),
        ("kind,n\n" + "a,1\nb,2\n" * 3 + ",9\n", ["kind", "n"], 6),
        ("price\n1,5\n2,25\n", ["price"], 2),
    ],
)
def test_headers_and_rows_are_told_apart(read, text, names, rows):
    frame = read(text)
    assert (list(frame), len(frame)) == (names, rows)


def test_the_decimal_mark_comes_from_the_column_then_the_flag_then_the_file(read):
    assert read("a;b\n1,5;1,234\n3,5;2,345\n")["b"].tolist() == [1.234, 2.345]
    assert read("a;b\n1,5;1.234\n3,5;2.345\n")["b"].tolist() == ["1.234", "2.345"]  # thousands keep their spelling
    assert read("a;b\nx;1,234\ny;2,345\n", decimal=",")["b"].tolist() == [1.234, 2.345]
    assert read("a;b\nx;1.234\ny;2.345\n")["b"].tolist() == ["1.234", "2.345"]  # for detection to refuse
    assert read("a,b\nx,1.234\ny,2.345\n")["b"].tolist() == [1.234, 2.345]


def test_an_error_cell_does_not_make_numbers_text(read):
    text = "kind,n\n" + "".join(f"a,{n}.5\n" for n in range(30)) + "a,#DIV/0!\n"
    with pytest.warns(UserWarning, match="'n' holds numbers, so 1 cell.*#DIV/0!"):
        numbers = read(text)["n"]
    assert (numbers.dtype, numbers.count()) == (float, 30)


@pytest.mark.parametrize("stray", ["pending", "about 5"])
def test_a_stray_cell_is_left_to_the_columns_form(read, stray):
    rows = read("kind,n\n" + "".join(f"a,{n}.5\n" for n in range(30)) + f"a,{stray}\n")
    assert rows["n"].iloc[-1] == stray
    assert detect_metadata(rows).tables["table"].columns["n"] == {"sdtype": "numerical"}


def test_the_users_sdtype_keeps_cells_as_they_are(read):
    assert read("a,b\n1.1,x\n1.10,y\n", sdtypes={"a": "categorical"})["a"].tolist() == ["1.1", "1.10"]
    assert read("a,b\n" + "1,x\n" * 30 + "many,y\n", sdtypes={"a": "categorical"})["a"].iloc[-1] == "many"


def test_an_encoding_is_named_and_then_read(read):
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(ValueError, match="`encoding"):
            read(CLEAN, encoding)
        assert_frame_equal(read(CLEAN, encoding, encoding=encoding), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "at least one row"),
        (CLEAN + "1,2\n", "'1, 2' has 2 cells, not 5"),
        (CLEAN + "1,2,3,4,5,6\n", "6 cells, not 5"),
        (CLEAN + '1,2,3,4,"open\n', "quote"),
        ("a,a\n1,2\n", "'a' appears twice"),
        ("1.5,2.5\n3.5,4.5\n", "no header"),
        ("a,b\n1,x,2\n3,y,4\n5,z,6\n", "fewer cells"),
        ("Ann,31,York\nBob,45,York\nEve,27,Hull\n", "no header"),
    ],
)
def test_an_unclear_file_is_refused_by_name_and_cause(read, text, cause):
    with pytest.raises(ValueError, match=rf"table \[1\]\.csv.*{cause}"):
        read(text)


def test_two_spellings_of_a_category_get_a_warning(read):
    with pytest.warns(UserWarning, match="'member' spells values in several ways"):
        read(CLEAN.replace("0.25,Yes", "0.25,yes") + CLEAN.split("\n", 1)[1])


def test_whole_numbers_with_gaps_stay_whole_and_long_codes_stay_text(read):
    frame = read("a,b\n9007199254740993,12345678901234567890123\n,1\n")
    assert frame["a"].tolist() == [9007199254740993, pd.NA]
    assert frame["b"].tolist() == ["12345678901234567890123", "1"]
