"""LIDC-IDRI's XML: what each reader outlined, in pixels on the slices of one CT series."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from tfnodule.errors import InputError

MAX_PIXELS_ACROSS = 4096
"""Above any CT's matrix. It bounds the memory that a damaged file can ask for."""


@dataclass(frozen=True, eq=False)
class Contour:
    """A closed line on one slice, drawn just outside the nodule."""

    z_mm: float
    pixels_xy: np.ndarray
    """(n, 2) columns and rows."""
    is_hole: bool


@dataclass(frozen=True, eq=False)
class Outline:
    """One reader's account of one nodule of 3 mm or more."""

    reader: int
    contours: tuple[Contour, ...]
    rating: int | None


@dataclass(frozen=True, eq=False)
class Reading:
    """One XML file."""

    path: Path
    series_uid: str
    written: str
    """Date and time, as text that sorts."""
    readers: int
    outlines: tuple[Outline, ...]


def read_xml(path: Path) -> Reading | None:
    """`None` if the file is XML of another kind, such as the reading of a radiograph."""
    try:
        root = ElementTree.parse(path).getroot()
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
        series_uid = root.findtext("responseheader/seriesinstanceuid", "").strip()
        if root.tag != "lidcreadmessage" or not series_uid:
            return None
        sessions = root.findall("readingsession")
        outlines = [
            _outline(reader, nodule)
            for reader, session in enumerate(sessions)
            for nodule in session.findall("unblindedreadnodule")
        ]
    except (ElementTree.ParseError, OSError, ValueError, OverflowError, LookupError) as error:
        raise InputError(f"{path}: not readable as LIDC's XML ({error})") from None
    written = " ".join(root.findtext(f"responseheader/{tag}", "") for tag in ("dateservice", "timeservice"))
    return Reading(path, series_uid, written, len(sessions), tuple(filter(None, outlines)))


def _outline(reader: int, nodule: ElementTree.Element) -> Outline | None:
    contours = tuple(_contour(roi) for roi in nodule.findall("roi") if roi.find("edgemap") is not None)
    # A nodule under 3 mm is marked with one point.
    if not any(len(contour.pixels_xy) > 1 and not contour.is_hole for contour in contours):
        return None
    rating = int(nodule.findtext("characteristics/malignancy", "").strip() or 0)
    return Outline(reader, contours, rating if 1 <= rating <= 5 else None)


def _contour(roi: ElementTree.Element) -> Contour:
    z_mm = float(roi.findtext("imagezposition", ""))
    points = [(edge.findtext("xcoord", ""), edge.findtext("ycoord", "")) for edge in roi.findall("edgemap")]
    pixels_xy = np.array([(int(x), int(y)) for x, y in points], np.int32)
    if not math.isfinite(z_mm) or np.abs(pixels_xy).max() > MAX_PIXELS_ACROSS:
        raise ValueError(f"the contour at z = {z_mm} is not on any CT slice")
    # Readers' programs print one position with different numbers of digits.
    return Contour(round(z_mm, 2), pixels_xy, roi.findtext("inclusion", "").strip().lower() == "false")
