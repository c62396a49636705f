"""Finding the header and the rows in a CSV file, however a person or a spreadsheet saved it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from tfnodule.cohorts.columns import Column
from tfnodule.errors import InputError

DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 50
"""Far more than any title takes, and few enough to refuse another kind of file at once."""

Names = str | tuple[str, ...]
"""A column's name, or its possible names in order of preference. The first is its key in the result."""


def read_columns(
    path: Path, required: Sequence[Names], optional: Sequence[Names] = (), *, headerless: bool = False
) -> dict[str, Column]:
    """The named columns of a table; an optional one that the file lacks is not in the result.

    With `headerless`, a file without the header is read as the one required column.
    """
    wanted = [(names,) if isinstance(names, str) else names for names in (*required, *optional)]
    with _opened(path) as file:
        top = list(islice(file, HEADER_SEARCH_ROWS))
        title_rows, delimiter, header = _likeliest_header(top, wanted[: len(required)])
        places = {names[0]: place for names in wanted if (place := _place(names, header)) is not None}
        missing = [" or ".join(names) for names in wanted[: len(required)] if names[0] not in places]
        if missing and headerless:
            title_rows, header, places = 0, [wanted[0][0]], {wanted[0][0]: 0}
        elif missing:
            found = f"row {title_rows + 1} is {top[title_rows].strip()[:100]!r}" if header else "it is empty"
            raise InputError(f"{path}: no column named {', '.join(missing)}; {found}")
        for place in places.values():
            if sum(_key(name) == _key(header[place]) for name in header) > 1:
                raise InputError(f"{path}, row {title_rows + 1}: two columns are named {header[place]!r}")
        file.seek(0)
        cells, rows = _body(path, islice(file, title_rows, None), delimiter, header, title_rows)
    return {
        key: Column(path=path, name=header[place].strip(), cells=cells[place :: len(header)], rows=rows)
        for key, place in places.items()
    }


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
    return re.sub(r"[\W_]", "", name).casefold()


def _place(names: tuple[str, ...], header: list[str]) -> int | None:
    keys = [_key(name) for name in header]
    return next((keys.index(_key(name)) for name in names if _key(name) in keys), None)


def _likeliest_header(lines: list[str], required: list[tuple[str, ...]]) -> tuple[int, str, list[str]]:
    """The first line, and the delimiter, that give the most required columns: (index, delimiter, cells)."""
    readings = [
        (index, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for index, line in enumerate(lines)
        if line.strip()
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True)
    ]
    return max(
        readings,
        key=lambda reading: sum(_place(names, reading[2]) is not None for names in required),
        default=(0, ",", []),
    )


def _body(
    path: Path, lines: Iterator[str], delimiter: str, header: list[str], title_rows: int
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
