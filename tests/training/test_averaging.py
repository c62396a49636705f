import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfnodule.records.manifest import Shard
from tfnodule.training.averaging import averaged, share_out
from tfnodule.training.callbacks import save_state


def test_the_average_is_by_examples_seen(tmp_path):
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for path, value in zip(paths, (1, 5), strict=True):
        save_state(path, [np.full(2, value, np.float32)])
    (mean,) = averaged(paths, [30, 10])
    assert (mean.tolist(), mean.dtype) == ([2, 2], np.float32)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["benign", "malignant"]), st.integers(1, 50))), st.integers(1, 6))
def test_parts_cover_the_shards_and_each_can_balance_its_batches(described, slots):
    shards = [
        Shard(name=str(number), fold=0, group=group, records=records, bytes=1, sha256="")
        for number, (group, records) in enumerate(described)
    ]
    once = share_out(shards, slots, whole_classes=False)
    assert sorted(shard.name for part in once for shard in part) == sorted(shard.name for shard in shards)
    assert all(once)
    parts = share_out(shards, slots, whole_classes=True)
    assert len(parts) <= slots
    assert {shard for part in parts for shard in part} == set(shards)
    assert all({shard.group for shard in part} == {shard.group for shard in shards} for part in parts)
