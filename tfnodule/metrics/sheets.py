"""Contact sheets: many small CT pictures on one page, to check masks, candidates and errors by eye."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from tfnodule.metrics.plots import save_png

_DPI = 100
# Small cubes are enlarged until a caption fits, and whole slices shrunk to keep the file small.
_SMALLEST_CELL_PX, _LARGEST_CELL_PX = 200, 640
_GAP_PX, _TITLE_PX = 8, 32
_CAPTION_POINTS, _CHARACTER_PX, _LINE_PX = 8, 7, 14
_CAPTION_LINES = 4
_OUTLINE_RGB = (255, 170, 0)
_VIEW_GAP_VOXELS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Tile:
    image: np.ndarray
    """uint8, (rows, columns)."""
    overlay: np.ndarray | None = None
    """Of the image's shape: a bool mask, or a uint8 probability, which is outlined at one half."""
    caption: str = ""

    def __post_init__(self) -> None:
        shape, overlay = self.image.shape, self.overlay
        if self.image.dtype != np.uint8 or len(shape) != 2:
            raise ValueError(f"a tile's image must be 2D uint8, not {self.image.dtype} {shape}")
        if overlay is not None and (overlay.dtype not in (bool, np.uint8) or overlay.shape != shape):
            raise ValueError(f"an overlay must be bool or uint8 {shape}, not {overlay.dtype} {overlay.shape}")


def three_views(volume: np.ndarray) -> np.ndarray:
    """The middle axial, coronal and sagittal slices of an isotropic (z, y, x) LPS volume, side by side.

    As radiologists view them: the head or the front is up, and the patient's left is on the right.
    """
    z, y, x = (size // 2 for size in volume.shape)
    views = (volume[z], volume[::-1, y], volume[::-1, :, x])
    height = max(map(len, views))
    spare = [height - len(view) for view in views]
    padded = [
        np.pad(view, ((rows // 2, rows - rows // 2), (_VIEW_GAP_VOXELS, 0)))
        for view, rows in zip(views, spare, strict=True)
    ]
    return np.hstack(padded)[:, _VIEW_GAP_VOXELS:]


def _picture(tile: Tile, scale: float) -> np.ndarray:
    """RGB. The outline is drawn after scaling, just outside the region, so that it hides none of it."""
    size = [ceil(side * scale) for side in tile.image.shape[::-1]]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    picture = cv2.cvtColor(cv2.resize(tile.image, size, interpolation=interpolation), cv2.COLOR_GRAY2RGB)
    if tile.overlay is not None:
        inside = tile.overlay if tile.overlay.dtype == bool else tile.overlay > 127
        coverage = cv2.resize(inside.astype(np.float32), size, interpolation=interpolation)
        # When shrinking, any coverage counts, or a region of a few voxels would vanish.
        region = (coverage > (0 if scale < 1 else 0.5)).astype(np.uint8)
        picture[cv2.dilate(region, np.ones((3, 3))) > region] = _OUTLINE_RGB
    return picture


def _caption_lines(caption: str, width_px: int) -> list[str]:
    lines = [part for line in caption.splitlines() for part in textwrap.wrap(line, width_px // _CHARACTER_PX)]
    return lines if len(lines) <= _CAPTION_LINES else [*lines[: _CAPTION_LINES - 1], "…"]


def contact_sheet(tiles: Sequence[Tile], path: Path, *, title: str, columns: int = 4) -> None:
    """Saves the tiles in rows, all at one scale, each with its caption below."""
    columns = min(columns, len(tiles)) or 1
    longest = max((max(tile.image.shape) for tile in tiles), default=1)
    scale = float(np.clip(longest, _SMALLEST_CELL_PX, _LARGEST_CELL_PX) / longest)
    pictures = [_picture(tile, scale) for tile in tiles]
    width = max([_SMALLEST_CELL_PX, *(picture.shape[1] for picture in pictures)])
    captions = [_caption_lines(tile.caption, width) for tile in tiles]
    heights = (
        len(picture) + len(lines) * _LINE_PX for picture, lines in zip(pictures, captions, strict=True)
    )
    row_px, column_px = max(heights, default=0) + 2 * _GAP_PX, width + _GAP_PX

    # One array for the whole page: Matplotlib axes for each tile would take many seconds.
    page_height, page_width = _TITLE_PX + ceil(len(tiles) / columns) * row_px, columns * column_px - _GAP_PX
    page = np.full((page_height, page_width, 3), 255, np.uint8)
    figure = Figure(figsize=(page_width / _DPI, page_height / _DPI), dpi=_DPI)
    figure.text(0, 1, title, verticalalignment="top", fontsize="large", parse_math=False)
    for number, (picture, lines) in enumerate(zip(pictures, captions, strict=True)):
        top, left = _TITLE_PX + number // columns * row_px, number % columns * column_px
        bottom = top + len(picture)
        page[top:bottom, left : left + picture.shape[1]] = picture
        x, y = left / page_width, 1 - (bottom + _GAP_PX / 2) / page_height
        figure.text(
            x, y, "\n".join(lines), va="top", family="monospace", size=_CAPTION_POINTS, parse_math=False
        )
    figure.figimage(page, origin="upper")
    save_png(figure, path)
