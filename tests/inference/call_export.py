"""Calls an export without tfnodule: `python call_export.py {python,c} EXPORT CUBES.npy OUT.npz`.

`c` goes through TensorFlow's C API, as TF Serving does, and never imports the Python package.
"""

import ctypes as c
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

TF_UINT8 = 4


class Port(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


def through_python(export, cubes):
    import tensorflow as tf

    return tf.saved_model.load(export).signatures["serving_default"](cubes=tf.constant(cubes))


def through_c(export, cubes):
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

    wheel = Path(find_spec("tensorflow").origin).parent
    c.CDLL(next(wheel.glob("libtensorflow_framework.*2*")), c.RTLD_GLOBAL)
    library = c.CDLL(next(wheel.glob("libtensorflow_cc.*2*")), c.RTLD_GLOBAL)

    def call(name, *arguments, returns=c.c_void_p):
        function = getattr(library, f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c.c_void_p(result) if returns is c.c_void_p else result

    def port(name):
        operation, index = name.split(":")
        return Port(call("GraphOperationByName", graph, operation.encode()), int(index))

    def check():
        assert call("GetCode", status, returns=c.c_int) == 0, call("Message", status, returns=c.c_char_p)

    graph, status, buffer, tags = (
        call("NewGraph"),
        call("NewStatus"),
        call("NewBuffer"),
        (c.c_char_p * 1)(b"serve"),
    )
    options = call("NewSessionOptions")
    session = call(
        "LoadSessionFromSavedModel", options, None, export.encode(), tags, 1, graph, buffer, status
    )
    check()
    address, length = c.cast(buffer, c.POINTER(c.c_size_t * 2)).contents
    signature = MetaGraphDef.FromString(c.string_at(address, length)).signature_def["serving_default"]

    tensor = call("AllocateTensor", TF_UINT8, (c.c_int64 * 6)(*cubes.shape), 6, c.c_size_t(cubes.nbytes))
    c.memmove(call("TensorData", tensor), cubes.ctypes.data, cubes.nbytes)
    names = list(signature.outputs)
    wanted, results = (Port * 2)(*(port(signature.outputs[name].name) for name in names)), (c.c_void_p * 2)()
    given = c.byref(port(signature.inputs["cubes"].name))
    call("SessionRun", session, None, given, c.byref(tensor), 1, wanted, results, 2, None, 0, None, status)
    check()
    outputs = {}
    for name, result in zip(names, map(c.c_void_p, results), strict=True):
        content = c.string_at(call("TensorData", result), call("TensorByteSize", result, returns=c.c_size_t))
        outputs[name] = np.frombuffer(content, np.float32).reshape(len(cubes), -1)
    assert "tensorflow" not in sys.modules
    return outputs


if __name__ == "__main__":
    way, export, cubes, out = sys.argv[1:]
    np.savez(out, **{"python": through_python, "c": through_c}[way](export, np.load(cubes)))
    assert "tfnodule" not in sys.modules
