"""From the files of a folder or zip to one series' voxels: what is chosen, left out and refused."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np

from tfnodule.errors import InputError
from tfnodule.scans.dicom.headers import Header
from tfnodule.scans.dicom.pixels import read_pixels
from tfnodule.scans.dicom.series import Series, choose, find_series
from tfnodule.scans.stack import Stack

_LISTED_SERIES = 8
_NEARLY_PARALLEL_COSINE = 0.9


def select(headers: Sequence[Header], name: str, *, series: str | None) -> tuple[Series, list[str]]:
    """The series to read, and notes. These hold no file's name or free text, which may name the patient."""
    wanted = [header for header in headers if header.is_in(series)]
    slices = [image for header in wanted for image in header.slices]
    if not slices:
        raise InputError(_why_none(headers, wanted, name, series))
    _check_one_patient([header for header in wanted if header.slices], name)
    found = find_series(slices)
    chosen = choose(found)
    _check_whole(chosen, headers, wanted)
    _check_one_plane(chosen, found, name)
    if len(chosen.slices) == 1:
        raise InputError(
            f"{name}: holds a single CT slice of its series; give the folder that holds them all"
        )
    return chosen, [*chosen.notes, *_notes(chosen, headers)]


def read_series(series: Series, name: str) -> tuple[np.ndarray, Stack]:
    hu = read_pixels(series.slices)
    origins_xyz = np.array([image.origin_xyz for image in series.slices])
    steps_xyz = np.array([image.steps_xyz for image in series.slices])
    return hu, Stack(name=name, shape=hu.shape, origins_xyz=origins_xyz, steps_xyz=steps_xyz)


def _why_none(headers: Sequence[Header], wanted: Sequence[Header], name: str, series: str | None) -> str:
    if fault := next((header.fault for header in wanted if header.is_dicom and header.fault), None):
        return fault
    if not wanted:
        return f"{name}: has no series {series!r}; its CT series are: {_listed(headers) or 'none'}"
    if any(header.is_ct for header in wanted):
        return f"{name}: holds no CT slices, only scouts, reports or screen captures"
    modalities = sorted({str(header.tags.get("Modality", "")) for header in wanted} - {""})
    return f"{name}: is not CT: its Modality is {', '.join(map(repr, modalities)) or 'missing'}"


def _listed(headers: Iterable[Header]) -> str:
    labels = list(
        dict.fromkeys(header.series_number or header.series_uid for header in headers if header.slices)
    )
    return ", ".join(labels[:_LISTED_SERIES]) + (" and more" if len(labels) > _LISTED_SERIES else "")


def _check_one_patient(headers: Sequence[Header], name: str) -> None:
    files = {
        header.patient_id or str(header.tags.get("PatientName", "")): header.source.name for header in headers
    }
    if len(files) > 1:
        first, second, *_ = files.values()
        raise InputError(
            f"{name}: holds {len(files)} patients where one scan is expected: see {first} and {second}"
        )


def _check_whole(chosen: Series, headers: Sequence[Header], wanted: Sequence[Header]) -> None:
    """Refuses a damaged file that may be one of the series' slices, which could be its first or last."""
    paths = {image.header.source.path for image in chosen.slices}
    folders, patterns = {path.parent for path in paths}, set(map(_pattern, paths))
    for header in (header for header in headers if header.fault):
        path = header.source.path
        # The UID itself may be cut short.
        is_named = header.series_uid and header.series_uid == chosen.header.series_uid
        may_be_cut = not header.series_number and chosen.header.series_uid.startswith(header.series_uid)
        is_alike = header.is_dicom or _pattern(path) in patterns
        if is_named or (may_be_cut and path.parent in folders and is_alike):
            raise InputError(header.fault)
    # A larger series that cannot be placed at all is the scan, and what was chosen a by-product.
    unusable = [header for header in wanted if header.fault and header.is_ct]
    if sum(header.frame_count for header in unusable) > len(chosen.slices):
        raise InputError(unusable[0].fault)
    is_bare = [not {"RescaleIntercept", "ModalityLUTSequence"} & image.tags.keys() for image in chosen.slices]
    if any(is_bare) and any(image.tags.get("RescaleIntercept") for image in chosen.slices):
        file = chosen.slices[is_bare.index(True)].header.source.name
        raise InputError(f"{file}: lacks the RescaleIntercept that the other slices have")


def _pattern(path: PurePath) -> str:
    """A file's name without its serial number, UID or hash."""
    stem, suffix = re.fullmatch(r"(?s)(.*?)(\.[a-z]+)?", path.name.lower()).groups("")  # type: ignore[union-attr]
    return re.sub(r"[\da-f.-]*\d[\da-f.-]*", "#", stem) + suffix


def _check_one_plane(chosen: Series, found: Sequence[Series], name: str) -> None:
    """A few images in another plane are extras. Many in nearly the same plane are the rest of the scan."""
    normal_xyz = chosen.slices[0].normal_xyz
    askew = sum(
        len(other.slices)
        for other in found
        if other is not chosen
        and other.header.series_uid == chosen.header.series_uid
        and abs(other.slices[0].normal_xyz @ normal_xyz) > _NEARLY_PARALLEL_COSINE
    )
    if askew > max(2, len(chosen.slices) / 10):
        raise InputError(
            f"{name}: its slices are not parallel: {askew} lie askew to {len(chosen.slices)} others"
        )


def _notes(chosen: Series, headers: Sequence[Header]) -> list[str]:
    own = [header for header in headers if header.series_uid == chosen.header.series_uid]
    notes = []
    if others := _listed(header for header in headers if header.series_uid != chosen.header.series_uid):
        notes.append(f"series {_listed([chosen.header])} was read; other CT series were left out: {others}")
    if extras := sum(header.frame_count for header in own) - chosen.image_count:
        notes.append(f"scouts or other extra images in the series were left out ({extras})")
    if damaged := sum(
        bool(header.fault)
        for header in headers
        if header.is_dicom or header.source.path.suffix.lower() == ".dcm"
    ):
        notes.append(
            f"unusable DICOM files that do not seem to belong to the series were left out ({damaged})"
        )
    if chosen.is_projection:
        notes.append("the images are projections through slabs (MIP), not slices")
    if not chosen.is_axial:
        notes.append("the series is not axial")
    if not {"RescaleIntercept", "ModalityLUTSequence"} & chosen.slices[0].tags.keys():
        notes.append("there are no rescale tags: the stored values were taken as Hounsfield units")
    return notes
