"""Finding the header and the rows in a CSV file, however a person or a spreadsheet saved it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from tfnodule.cohorts.columns import Column
from tfnodule.errors import InputError

DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 50
"""Far more than any title takes, and few enough to refuse another kind of file at once."""

Names = str | tuple[str, ...]
"""A column's name, or its possible names in order of preference. The first is its key in the result."""

_UID = re.compile(r"\d+(\.\d+){3,}")
_WORD = re.compile(r"[\w.-]+")


class _Header(NamedTuple):
    title_rows: int
    delimiter: str
    cells: list[str]


def read_columns(path: Path, required: Sequence[Names], optional: Sequence[Names] = ()) -> dict[str, Column]:
    """The named columns of a table, in the order asked. An optional one that the file lacks is left out."""
    wanted = [(names,) if isinstance(names, str) else names for names in (*required, *optional)]
    needed = wanted[: len(required)]
    with _opened(path) as file:
        top = list(islice(file, HEADER_SEARCH_ROWS))
        header = max(
            _splits(path, top), key=lambda split: sum(_place(names, split) is not None for names in needed)
        )
        if missing := [names[0] for names in needed if _place(names, header) is None]:
            raise InputError(
                f"{path}: no column named {', '.join(missing)}; "
                f"row {header.title_rows + 1} is {top[header.title_rows].strip()[:100]!r}"
            )
        places = {names[0]: place for names in wanted if (place := _place(names, header)) is not None}
        for name in (header.cells[place] for place in places.values()):
            if [*map(_key, header.cells)].count(_key(name)) > 1:
                raise InputError(f"{path}, row {header.title_rows + 1}: two columns are named {name!r}")
        return _columns(path, chain(top, file), header, places)


def read_ids(path: Path, names: tuple[str, ...]) -> list[str]:
    """A column of ids that need not have a header. Without one, only a row's look tells it from a title."""
    with _opened(path) as file:
        top = list(islice(file, HEADER_SEARCH_ROWS))
        splits = _splits(path, top)
        if any(_place(names, split) is not None for split in splits):
            return read_columns(path, [names])[names[0]].texts()
        header, place = _Header(0, splits[0].delimiter, [names[0]]), 0
        for split in takewhile(lambda split: _look(top[split.title_rows]) != "word", splits):
            if "uid" in (looks := [*map(_look, split.cells)]):
                header, place = split._replace(cells=[names[0]] * len(looks)), looks.index("uid")
                break
        (column,) = _columns(path, chain(top, file), header, {names[0]: place}).values()
    ids = column.texts()
    for index, text in enumerate(ids):
        if _look(text) != _look(ids[-1]):
            raise InputError(
                f"{column.where(index)}: {text!r} is unlike {ids[-1]!r} in the last row, so one may not be "
                f"an id; remove it, or put the header {names[0]} above the ids"
            )
    return ids


def _look(cell: str) -> str:
    return "uid" if _UID.fullmatch(cell.strip()) else "word" if _WORD.fullmatch(cell.strip()) else "phrase"


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table ({error})") from None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold().removesuffix("mm")


def _place(names: tuple[str, ...], header: _Header) -> int | None:
    keys = [_key(name) for name in header.cells]
    return next((keys.index(_key(name)) for name in names if _key(name) in keys), None)


def _splits(path: Path, lines: list[str]) -> list[_Header]:
    """Each line as a header, split at each delimiter, the commonest first."""
    splits = [
        _Header(index, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for index, line in enumerate(lines)
        if line.strip()
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True)
    ]
    if not splits:
        raise InputError(f"{path}: the file is empty")
    return splits


def _columns(path: Path, lines: Iterator[str], header: _Header, places: dict[str, int]) -> dict[str, Column]:
    cells, rows = _body(path, islice(lines, header.title_rows, None), *header)
    return {
        key: Column(
            path=path,
            name=header.cells[place].strip(),
            cells=cells[place :: len(header.cells)],
            rows=rows,
            comma_is_decimal=header.delimiter == ";",
        )
        for key, place in places.items()
    }


def _body(
    path: Path, lines: Iterator[str], title_rows: int, delimiter: str, header: list[str]
) -> tuple[list[str], np.ndarray]:
    """All cells, row after row in one list (a list a row takes twice the time), and the rows' numbers."""
    cells: list[str] = []
    rows: list[int] = []
    width, number = len(header), title_rows
    # Strict, or a quote that is never closed would swallow the rows after it without a word.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, row in enumerate(reader, start=title_rows + 1):
            # The header comes again wherever two files were joined.
            if row == header or not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{path}, row {number}: {len(row)} cells where {width} are expected, "
                        f"in {delimiter.join(row)[:200]!r}"
                    )
                row = (row + [""] * width)[:width]
            cells += row
            rows.append(number)
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: a quotation mark is out of place ({error})") from None
    return cells, np.array(rows, int)
