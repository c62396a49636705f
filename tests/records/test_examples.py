import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tfnodule.records.examples import parse, serialize
from tfnodule.records.schema import ArraySpec

ARRAYS = arrays.arrays(
    st.sampled_from(["uint8", "int16", "int32", "float32"]),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(ARRAYS, st.booleans())
def test_any_array_comes_back_whole(array, free):
    shape = (None,) * array.ndim if free else array.shape
    schema = {"values": ArraySpec(dtype=array.dtype.name, shape=shape)}
    parsed = parse(serialize({"values": array}, schema), schema)["values"].numpy()
    np.testing.assert_array_equal(parsed, array, strict=True)


def test_an_array_of_another_shape_is_not_written():
    with pytest.raises(ValueError, match="incompatible"):
        serialize({"values": np.zeros((2, 3))}, {"values": ArraySpec(dtype="uint8", shape=(None, 4))})
