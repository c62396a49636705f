"""A table's cells as text, numbers or labels, with errors that give the file and row."""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfnodule.errors import InputError

NEEDS_APOSTROPHE = re.compile(r"'*[\s=+\-@]")
"""Text that a spreadsheet could run as a formula. Counting apostrophes lets a reader undo the escape."""

_LABEL_WORDS = {"false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9],\d{3}")
"""A bed position can pass 1,000 mm, but nothing in these tables reaches 10,000."""


def _text(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and NEEDS_APOSTROPHE.match(text, 1) else text


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class Column:
    """One column's cells as they were written."""

    path: Path
    name: str
    cells: list[str]
    rows: np.ndarray
    """Each cell's row in the file, from 1, as a spreadsheet numbers them."""
    comma_is_decimal: bool
    """True under semicolons, which spreadsheets use only where a comma is the decimal mark."""

    def at(self, indices: list[int]) -> "Column":
        return replace(self, cells=[self.cells[index] for index in indices], rows=self.rows[indices])

    def where(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]}"

    def refusal(self, index: int, expected: str) -> InputError:
        cell = self.cells[index].strip()
        found = repr(cell) if cell else "empty"
        return InputError(f"{self.where(index)}: {self.name} is {found}; expected {expected}")

    def texts(self, *, allow_empty: bool = False) -> list[str]:
        text_of = {cell: sys.intern(_text(cell)) for cell in set(self.cells)}
        texts = [text_of[cell] for cell in self.cells]
        if not allow_empty and "" in text_of.values():
            raise self.refusal(texts.index(""), "a value")
        for damaged in (text for text in text_of.values() if "\0" in text):
            raise self.refusal(texts.index(damaged), "text without a NUL character")
        return texts

    def numbers(self) -> np.ndarray:
        """Finite floats, written with a decimal point or a decimal comma."""
        try:
            numbers = np.fromiter(map(float, self.cells), float, len(self.cells))
        except ValueError:
            numbers = np.array([_number(cell) for cell in self._with_decimal_points()])
        if not np.isfinite(numbers).all():
            raise self.refusal(int(np.argmin(np.isfinite(numbers))), "a number")
        return numbers

    def labels(self) -> list[int]:
        """0 or 1, which a spreadsheet may have turned into 1.0, TRUE or yes."""
        words = [cell.strip().lower() for cell in self.cells]
        labels = [_LABEL_WORDS.get(word, _number(word.replace(",", "."))) for word in words]
        for index, label in enumerate(labels):
            if label not in (0, 1):
                raise self.refusal(index, "0 or 1")
        return [int(label) for label in labels]

    def _with_decimal_points(self) -> list[str]:
        with_comma = [index for index, cell in enumerate(self.cells) if "," in cell]
        grouped = all(_COULD_BE_THOUSANDS.fullmatch(self.cells[index].strip()) for index in with_comma)
        if with_comma and (
            any("." in cell for cell in self.cells) or (grouped and not self.comma_is_decimal)
        ):
            raise self.refusal(with_comma[0], "a decimal point and no comma, which could mark thousands")
        return [cell.replace(",", ".") for cell in self.cells]
