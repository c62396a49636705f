"""LIDC-IDRI as TCIA ships it: a folder for each DICOM series, and an XML file of its readers' outlines."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfnodule.cohorts.cohort import NO_FOLD, Case, Cohort, Nodule, counted, suspicion
from tfnodule.cohorts.folders import walk
from tfnodule.cohorts.lidc_xml import read_xml
from tfnodule.cohorts.outlines import FEWEST_READERS, agreed_nodules
from tfnodule.errors import InputError
from tfnodule.scans.dicom.headers import Header, Slice, number, read_header
from tfnodule.scans.grid import Grid
from tfnodule.scans.sources import Source


@dataclass(frozen=True, kw_only=True)
class _Series:
    uid: str
    folder: Path
    files: int
    patient: str
    pixels: Grid
    """Maps (z in millimetres, row, column), as the XML gives them, to the world."""
    thickness_mm: float


def looks_like_lidc(source: Path) -> bool:
    """Whether `source` holds LIDC's XML and more than one CT series; one alone is a scan."""
    series = _ct_series(source)
    if not (next(series, None) and next(series, None)):
        return False
    for path in _xml_files(source):
        with suppress(InputError):
            if read_xml(path):
                return True
    return False


def read_lidc(source: Path, annotations: Path | None) -> Cohort:
    found = sorted(_ct_series(source), key=lambda one: one.files)
    series = {one.uid: one for one in found}
    if not series:
        raise InputError(f"{source}: no DICOM CT series in this folder")
    copies = [str(one.folder.relative_to(source)) for one in found if series[one.uid] is not one]
    nodules, notes = _nodules(series, _xml_paths(source, annotations))
    cases = tuple(
        Case(uid, one.folder, one.patient or uid, NO_FOLD, suspicion(nodules[uid]), uid, nodules[uid])
        for uid, one in series.items()
        if uid in nodules
    )
    bare = [str(one.folder.relative_to(source)) for uid, one in series.items() if uid not in nodules]
    notes += counted("CT series without usable XML, left out", bare)
    notes += counted("further copies of a series, left out", copies)
    return Cohort("lidc", cases, "suspicion", tuple(notes))


def _xml_paths(source: Path, annotations: Path | None) -> list[Path]:
    """Those under `annotations` come last, so that they win a tie."""
    named = list(_xml_files(annotations)) if annotations else []
    if annotations and not named:
        raise InputError(f"{annotations}: not a folder of LIDC's XML files")
    return list(dict.fromkeys([*_xml_files(source), *(path.absolute() for path in named)]))


def _nodules(
    series: dict[str, _Series], paths: list[Path]
) -> tuple[dict[str, tuple[Nodule, ...]], list[str]]:
    """Each series' nodules by its last reading, and notes on the files that were not used."""
    versions = defaultdict(list)
    notes, scanless, few_readers = [], set(), []
    for path in paths:
        try:
            reading = read_xml(path)
        except InputError as error:
            notes.append(f"{error}; left out")
            continue
        if reading is None:
            continue
        if (one := series.get(reading.series_uid)) is None:
            scanless.add(reading.series_uid)
        elif reading.readers < FEWEST_READERS:
            few_readers.append(str(path))
        else:
            found = agreed_nodules(
                reading.outlines, one.pixels, thickness_mm=one.thickness_mm, source=str(path)
            )
            # TCIA ships 161-resubmitted-correction-3-9-12.xml beside the file that it replaces.
            versions[one.uid].append((("resubmitted" in path.name.lower(), reading.written), path, found))
    nodules, replaced = {}, []
    for uid, options in versions.items():
        *older, (_, _, nodules[uid]) = sorted(options, key=lambda option: option[0])
        replaced += [str(path) for _, path, found in older if found != nodules[uid]]
    notes += counted("series in the XML without a scan", scanless)
    notes += counted(f"XML files of fewer than {FEWEST_READERS} readers, left out", few_readers)
    notes += counted("XML files replaced by a later reading of their series", replaced)
    return nodules, notes


def _xml_files(root: Path) -> Iterator[Path]:
    return (folder / name for folder, names in walk(root) for name in names if name.lower().endswith(".xml"))


def _ct_series(source: Path) -> Iterator[_Series]:
    """The CT series of each folder that has one, from the first header that can tell."""
    for folder, names in walk(source):
        images = [folder / name for name in names if not name.lower().endswith(".xml")]
        for header in map(_header, filter(Path.is_file, images)):
            if header.slices:
                yield _series(header.slices[0], folder, len(images))
            if header.slices or header.tags.get("Modality", "CT") != "CT":
                break


def _header(path: Path) -> Header:
    return read_header(Source(path, lambda: path.open("rb")))


def _series(image: Slice, folder: Path, files: int) -> _Series:
    row_mm, column_mm = np.linalg.norm(image.steps_xyz, axis=1).tolist()
    # The table moves along z alone, even under a tilted gantry, so one slice places them all.
    pixels = Grid(
        shape=(1, *image.shape),
        spacing=(1.0, row_mm, column_mm),
        origin_xyz=image.origin_xyz * [1, 1, 0],
        direction=np.column_stack([image.steps_xyz[1] / column_mm, image.steps_xyz[0] / row_mm, [0, 0, 1]]),
    )
    return _Series(
        uid=image.header.series_uid,
        folder=folder,
        files=files,
        patient=image.header.patient_id,
        pixels=pixels,
        thickness_mm=abs(number(image.tags, "SliceThickness")) or row_mm,
    )
