"""What TF Serving needs besides the networks: signatures for REST, warm-up requests and `models.config`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfnodule.files import write_text
from tfnodule.inference.networks import BYTES, IMAGES, rest_name
from tfnodule.runs.signatures import Outputs, Signature

WARM_UP = "assets.extra/tf_serving_warmup_requests"
WARM_UP_SIDE = 16
CONFIG = "models.config"
MOUNT = "/models"
"""Where TF Serving's Docker image expects models."""


def for_rest(signature: Signature) -> Signature:
    """The same with arrays as bytes. As JSON numbers, one scan would be hundreds of megabytes."""
    first, *further = signature.input_signature
    inputs = [
        tf.TensorSpec([1], tf.string, f"content{BYTES}"),
        tf.TensorSpec([1, first.shape.rank], tf.int32, "shape"),
        *(tf.TensorSpec([1], tf.string, spec.name + BYTES) for spec in further),
    ]

    def unpacked(content: tf.Tensor, shape: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
        return tf.ensure_shape(tf.reshape(tf.io.decode_raw(content[0], spec.dtype), shape), spec.shape)

    @tf.function(input_signature=inputs, autograph=False)
    def packed(content: tf.Tensor, shape: tf.Tensor, *more: tf.Tensor) -> Outputs:
        outputs = signature(
            unpacked(content, shape[0], first),
            *(
                unpacked(each, tf.concat([shape[0, :2], spec.shape[2:]], 0), spec)
                for each, spec in zip(more, further, strict=True)
            ),
        )
        for name in IMAGES.keys() & outputs.keys():
            # PNG is the one way that a graph has of turning an array back into bytes.
            slices = outputs[name]
            image = tf.reshape(slices, (-1, tf.shape(slices)[2], 1))
            unsigned = tf.bitcast(image, tf.uint16 if image.dtype.size == 2 else tf.uint8)
            png = tf.io.encode_png(unsigned, compression=1)
            return {name + BYTES: png[None], "shape": tf.shape(slices)[None]}
        return outputs

    return packed


def write_warm_up(version: Path, name: str, signatures: Mapping[str, Signature]) -> None:
    """One request for each stage, by its run's id."""
    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for run_id, signature in signatures.items():
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = name, rest_name(run_id)
            content, *further = signature.input_signature
            inputs = {f"content{BYTES}": [_ones(content).tobytes()], "shape": [_ones(content).shape]}
            inputs |= {spec.name + BYTES: [_ones(spec).tobytes()] for spec in further}
            for key, values in inputs.items():
                request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
            writer.write(log.SerializeToString())


def _ones(spec: tf.TensorSpec) -> np.ndarray:
    """Not zeros, since a cube of those is padding and would be skipped."""
    shape = [size or (WARM_UP_SIDE if spec.name == "slices" else 1) for size in spec.shape]
    return np.ones(shape, spec.dtype.as_numpy_dtype)


def write_config(base_path: Path, name: str) -> None:
    config = ModelServerConfig()
    config.model_config_list.config.add(name=name, base_path=f"{MOUNT}/{name}", model_platform="tensorflow")
    write_text(base_path / CONFIG, text_format.MessageToString(config))
