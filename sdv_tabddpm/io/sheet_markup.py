"""What calamine does not tell of a sheet: formulas without values, an .ods file's merged cells, its size, and
its number formats.
"""

from __future__ import annotations

import posixpath
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol

STYLED_ROWS = 1_000  # that are looked at for formats
Position = tuple[int, int]  # a row and a column, from 0
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# calamine holds every cell between the first and the last, so a far one may ask for more memory than there is.
FREE_CELLS, CELLS_FOR_EACH_FILLED = 10_000_000, 100


@dataclass
class Markup:
    uncomputed: list[Position] = field(default_factory=list)
    merged: list[tuple[Position, Position]] | None = None  # first and last cells, where calamine has none
    formats: dict[int, str | int] = field(default_factory=dict)  # each column's commonest, or a built-in one's number


def _formats(archive: zipfile.ZipFile, styles: Counter[tuple[int, int]]) -> dict[int, str | int]:
    """`styles` counts the numbers of each column and style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    sheet = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in sheet.iterfind("{*}numFmts/*")}
    numbers = [each.get("numFmtId", "0") for each in sheet.iterfind("{*}cellXfs/*")]
    formats = dict(enumerate(codes.get(each) or int(each) for each in numbers))
    return {column: formats.get(style, 0) for (column, style), _ in reversed(styles.most_common())}


def _xlsx(archive: zipfile.ZipFile, name: str) -> Markup:
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    [sheet] = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == name)
    [link] = (value for key, value in sheet.items() if key.endswith("}id"))
    [target] = (each.attrib["Target"] for each in links if each.get("Id") == link)
    space = book.tag.removesuffix("workbook")
    values, count, number, height, width = dict[Position, str | None](), 0, -1, 0, 0
    styles = Counter[tuple[int, int]]()
    with archive.open(posixpath.normpath(posixpath.join("/xl", target))[1:]) as file:
        for row in (element for _, element in ElementTree.iterparse(file) if element.tag == f"{space}row"):
            number = int(row.get("r", number + 2)) - 1
            cells = [(place, cell) for place, cell in enumerate(row) if len(cell)]
            for place, cell in cells:
                is_styled = number < STYLED_ROWS and cell.get("t", "n") in ("n", "d")
                if (has_formula := cell[0].tag == f"{space}f") or cell is cells[-1][1] or is_styled:
                    column = xl_cell_to_rowcol(cell.attrib["r"])[1] if "r" in cell.attrib else place
                    count, height, width = count + 1, number + 1, max(width, column + 1)
                    styles[column, int(cell.get("s", 0))] += is_styled
                if has_formula:
                    is_text = cell.get("t") in ("str", "inlineStr") and len(cell) > 1
                    values[number, column] = "text" if is_text else cell.findtext(f"{space}v")
            count += len(cells)
            row.clear()
    if height * width > max(FREE_CELLS, CELLS_FOR_EACH_FILLED * count):
        raise ValueError(
            f"the sheet {name!r} spans {height:,} rows and {width:,} columns, and is nearly empty. Clear the cells "
            "that lie far from its table."
        )
    # Some libraries store 0 for every formula, and ask the spreadsheet to compute them all when it opens the file.
    is_deferred = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and set(values.values()) == {"0"}
    uncomputed = [position for position, value in values.items() if is_deferred or not value]
    return Markup(uncomputed, formats=_formats(archive, +styles))


def _ods(archive: zipfile.ZipFile, name: str) -> Markup:
    tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{TABLE}table")
    uncomputed, merged, number = [], [], 0
    for row in next(each for each in tables if each.get(f"{TABLE}name") == name).iter(f"{TABLE}table-row"):
        column = 0
        for cell in row:
            down, across = (int(cell.get(f"{TABLE}number-{each}-spanned", 1)) for each in ("rows", "columns"))
            if down * across > 1:
                merged.append(((number, column), (number + down - 1, column + across - 1)))
            if cell.get(f"{TABLE}formula") and not len(cell) and not any("value" in key for key in cell.attrib):
                uncomputed.append((number, column))
            column += int(cell.get(f"{TABLE}number-columns-repeated", 1))
        number += int(row.get(f"{TABLE}number-rows-repeated", 1))
    return Markup(uncomputed, merged)


def read_markup(path: str, name: str) -> Markup:
    """The binary formats have a value for every formula."""
    if not zipfile.is_zipfile(path):
        return Markup()
    with zipfile.ZipFile(path) as archive:
        parts = archive.namelist()
        return (
            _xlsx(archive, name)
            if "xl/workbook.xml" in parts
            else _ods(archive, name)
            if "content.xml" in parts
            else Markup()
        )
