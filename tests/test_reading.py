"""Files as people save them."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sdv_tabddpm.cli.inputs import detect_metadata
from sdv_tabddpm.cli.reading import read_table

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


def test_decimal_commas_and_encodings_are_named_and_then_read(read):
    for text, expected in [
        (SEMICOLONS.replace(".", ","), CLEAN),
        ("a;b\n1,5;2,5\n3,5;4,5\n", "a,b\n1.5,2.5\n3.5,4.5\n"),
    ]:
        with pytest.raises(ValueError, match="--decimal"):
            read(text)
        assert_frame_equal(read(text, decimal=","), read(expected))
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(ValueError, match="--encoding"):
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
        (CLEAN + "Total,6,1.75,,\n", "looks like a total"),
        (CLEAN + CLEAN, "header appears again"),
        ("a,a\n1,2\n", "'a' appears twice"),
        ("1.5,2.5\n3.5,4.5\n", "no header"),
        ("a,b\n1,x,2\n3,y,4\n5,z,6\n", "fewer cells"),
        ('a,b\n"1,200.50",x\n3,y\n', "thousands"),
    ],
)
def test_an_unclear_file_is_refused_by_name_and_cause(read, text, cause):
    with pytest.raises(ValueError, match=rf"table \[1\]\.csv.*{cause}"):
        read(text)


def test_two_spellings_of_a_category_get_a_warning(read, capsys):
    read(CLEAN.replace("0.25,Yes", "0.25,yes"))
    assert "'member' spells values in several ways" in capsys.readouterr().err


def test_whole_numbers_with_gaps_stay_whole_and_long_codes_stay_text(read):
    frame = read("a,b\n9007199254740993,12345678901234567890123\n,1\n")
    assert frame["a"].tolist() == [9007199254740993, pd.NA]
    assert frame["b"].tolist() == ["12345678901234567890123", "1"]


def test_a_dates_format_rests_on_all_its_values():
    def entry(*dates):
        return detect_metadata(pd.DataFrame({"day": dates})).tables["table"].columns["day"]

    assert entry("01/02/2020", "25/02/2020")["datetime_format"] == "%d/%m/%Y"
    assert entry("01/02/2020", "02/25/2020")["datetime_format"] == "%m/%d/%Y"
    for unclear in [("01/02/2020", "03/04/2020"), ("2020-02-25", "25/02/2020")]:
        with pytest.raises(ValueError, match=r"'day'.*--metadata"):
            entry(*unclear)
