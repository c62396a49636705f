"""Contact sheets: many small CT pictures on one page, to check masks, candidates and errors by eye."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfnodule.files import atomic

_FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf")
# Small cubes are enlarged until a caption fits, and whole slices shrunk to keep the file small.
_SMALLEST_CELL_PX, _LARGEST_CELL_PX = 256, 640
_SMALLEST_PAGE_PX, _GAP_PX = 640, 8
_TITLE_FONT_PX, _CAPTION_FONT_PX, _LEADING_PX = 16, 11, 4
_MOST_LINES = 5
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


def _wrap(text: str, font: ImageFont.FreeTypeFont, width_px: int) -> list[str]:
    characters = int(width_px / font.getlength(" "))
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, characters)]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]


def cube_tile(cube: np.ndarray, caption: str) -> Tile:
    """Three views of a cube's CT, with the outline of its second channel."""
    if cube.dtype == np.uint16:  # The grid method's has one, in which lung and tissue are both dark.
        ct = cube[..., 0] / max(1, cube.max())
        return Tile(image=three_views(np.rint(255 * ct).astype(np.uint8)), caption=caption)
    return Tile(image=three_views(cube[..., 0]), overlay=three_views(cube[..., 1]), caption=caption)


def contact_sheet(tiles: Sequence[Tile], path: Path, *, title: str, columns: int = 4) -> None:
    """Saves a PNG of the tiles in rows, all at one scale, each with its caption below."""
    longest = max((max(tile.image.shape) for tile in tiles), default=1)
    scale = float(np.clip(longest, _SMALLEST_CELL_PX, _LARGEST_CELL_PX) / longest)
    pictures = [Image.fromarray(_picture(tile, scale)) for tile in tiles]
    width = max([_SMALLEST_CELL_PX, *(picture.width for picture in pictures)])
    column_px = width + _GAP_PX
    page_width = max(min(columns, len(tiles)) * column_px + _GAP_PX, _SMALLEST_PAGE_PX)

    title_font, font = (ImageFont.truetype(_FONT, size) for size in (_TITLE_FONT_PX, _CAPTION_FONT_PX))
    heading = _wrap(title, title_font, page_width - 2 * _GAP_PX)
    cells = [
        (picture, _wrap(tile.caption, font, width)) for picture, tile in zip(pictures, tiles, strict=True)
    ]
    heading_px = len(heading) * (_TITLE_FONT_PX + _LEADING_PX) + 2 * _GAP_PX
    heights = (picture.height + len(lines) * (_CAPTION_FONT_PX + _LEADING_PX) for picture, lines in cells)
    row_px = max(heights, default=0) + 2 * _GAP_PX

    # Pillow, since Matplotlib takes many seconds and gigabytes for a page of this size.
    page = Image.new("RGB", (page_width, heading_px + ceil(len(tiles) / columns) * row_px), "white")
    draw = ImageDraw.Draw(page)
    draw.text((_GAP_PX, _GAP_PX), "\n".join(heading), "black", title_font, spacing=_LEADING_PX)
    for number, (picture, lines) in enumerate(cells):
        left, top = _GAP_PX + number % columns * column_px, heading_px + number // columns * row_px
        page.paste(picture, (left, top))
        below = (left, top + picture.height + _LEADING_PX)
        draw.text(below, "\n".join(lines), "black", font, spacing=_LEADING_PX)
    with atomic(path) as draft:
        page.save(draft, format="png", compress_level=1)
