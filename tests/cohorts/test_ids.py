from hypothesis import given, settings
from hypothesis import strategies as st

from tfnodule.cohorts.ids import unique_ids


def test_an_id_is_the_name_without_its_suffix():
    assert unique_ids(["x/007.nii.gz", "x/1.2.3.mhd", "x/ann/", "x/bob/ct/.."]) == [
        "007",
        "1.2.3",
        "ann",
        "bob",
    ]


def test_namesakes_gain_their_folders_wherever_the_cohort_lies():
    for root in ("/data", "/mnt/elsewhere/data"):
        paths = [f"{root}/{name}" for name in ("b/ct.nii", "a/CT.nii", "a/x.nii", "a/x.mha", "a-ct.nii")]
        assert unique_ids(paths) == ["b-ct", "a-CT-2", "x-2", "x", "a-ct"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["a", "A", "a-a", "a-2", "a.nii", " "]), min_size=1, max_size=3)))
def test_ids_differ_whatever_the_case_and_do_not_depend_on_order(parts):
    paths = ["/" + "/".join(path) for path in parts]
    ids = unique_ids(paths)
    assert len({name.lower() for name in ids}) == len(paths)
    assert all(name and "/" not in name for name in ids)
    assert set(zip(paths, ids, strict=True)) == set(zip(paths[::-1], unique_ids(paths[::-1]), strict=True))
