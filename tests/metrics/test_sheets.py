import numpy as np
import pytest
from matplotlib.image import imread

from tfnodule.metrics.sheets import Tile, contact_sheet, three_views


def sheet(tiles, folder, **options):
    contact_sheet(tiles, folder / "sheet.png", title=r"$\nonsense{$", **options)
    return (imread(folder / "sheet.png")[..., :3] * 255).round().astype(int)


def outline(picture):
    return np.argwhere(picture[..., 0] > picture[..., 2])


def test_views_have_the_head_and_front_up_and_the_patients_left_on_the_right():
    volume = np.zeros((5, 7, 9), np.uint8)
    head, front, left = 1, 2, 3
    volume[-1, 3, 4], volume[2, 0, 4], volume[2, 3, -1] = head, front, left
    views = three_views(volume)
    assert (views.shape, views.dtype) == ((7, 9 + 2 + 9 + 2 + 7), np.uint8)
    assert np.argwhere(views == head).tolist() == [[1, 15], [1, 25]]
    assert np.argwhere(views == front).tolist() == [[0, 4], [3, 22]]
    assert np.argwhere(views == left).tolist() == [[3, 8], [3, 19]]
    assert three_views(volume > 0).dtype == bool


def test_tiles_fill_rows_in_order_with_their_grey_values(tmp_path):
    greys = [40, 90, 140]
    tiles = [Tile(image=np.full((20, 20), grey, np.uint8), caption=r"$\bad{$ " * 40) for grey in greys]
    picture = sheet(tiles, tmp_path, columns=2)
    first, second, third = (np.median(np.argwhere(picture[..., 0] == grey), axis=0) for grey in greys)
    assert second - first == pytest.approx([0, 256 + 8], abs=3)
    assert third[0] > first[0] + 256
    assert third[1] == pytest.approx(first[1], abs=3)


@pytest.mark.parametrize(("outside", "inside"), [(False, True), (np.uint8(127), np.uint8(128))])
def test_an_overlay_is_an_outline_around_its_region(outside, inside, tmp_path):
    overlay = np.full((256, 256), outside)
    overlay[20:30, 100:150] = inside
    picture = sheet([Tile(image=np.zeros((256, 256), np.uint8), overlay=overlay)], tmp_path)
    drawn, corner = outline(picture), np.argwhere((picture == 0).all(axis=-1)).max(axis=0) - 255
    assert (drawn.min(axis=0) - corner).tolist() == [19, 99]
    assert len(drawn) == 12 * 52 - 10 * 50


def test_one_voxel_still_shows_on_a_shrunken_slice(tmp_path):
    overlay = np.zeros((900, 2000), bool)
    overlay[451, 1001] = True
    assert len(outline(sheet([Tile(image=np.zeros(overlay.shape, np.uint8), overlay=overlay)], tmp_path)))


def test_no_tiles_give_a_page_with_its_title(tmp_path):
    assert sheet([], tmp_path).std() > 0


def test_arrays_that_would_be_drawn_wrongly_are_refused():
    with pytest.raises(ValueError, match="int16"):
        Tile(image=np.zeros((4, 4), np.int16))
    with pytest.raises(ValueError, match="float64"):
        Tile(image=np.zeros((4, 4), np.uint8), overlay=np.zeros((4, 4)))
