"""What TF Serving needs besides the networks: signatures for REST, warm-up requests and `models.config`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfnodule.files import write_text
from tfnodule.inference.networks import BYTES, rest_name
from tfnodule.runs.signatures import Outputs, Signature

WARM_UP = "assets.extra/tf_serving_warmup_requests"
WARM_UP_SIDE = 16
CONFIG = "models.config"
MOUNT = "/models"
"""Where TF Serving's Docker image expects models."""


def for_rest(signature: Signature) -> Signature:
    """The same with arrays as bytes. As JSON numbers, one scan would be hundreds of megabytes."""
    (spec,) = signature.input_signature
    inputs = [
        tf.TensorSpec([1], tf.string, f"content{BYTES}"),
        tf.TensorSpec([1, spec.shape.rank], tf.int32, "shape"),
    ]

    @tf.function(input_signature=inputs, autograph=False)
    def packed(content: tf.Tensor, shape: tf.Tensor) -> Outputs:
        outputs = signature(
            tf.ensure_shape(tf.reshape(tf.io.decode_raw(content[0], spec.dtype), shape[0]), spec.shape)
        )
        if (probability := outputs.get("probability")) is None:
            return outputs
        # PNG is the one way that a graph has of turning an array back into bytes.
        image = tf.reshape(probability, (-1, tf.shape(probability)[2], 1))
        return {
            f"probability{BYTES}": tf.io.encode_png(image, compression=1)[None],
            "shape": tf.shape(probability)[None],
        }

    return packed


def write_warm_up(version: Path, name: str, signatures: Mapping[str, Signature]) -> None:
    """One request for each stage, by its run's id."""
    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for run_id, signature in signatures.items():
            (spec,) = signature.input_signature
            shape = [size or (WARM_UP_SIDE if spec.name == "slices" else 1) for size in spec.shape]
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = name, rest_name(run_id)
            # Ones, since a cube of zeros is padding and would be skipped.
            request.inputs[f"content{BYTES}"].CopyFrom(
                tf.make_tensor_proto([np.ones(shape, spec.dtype.as_numpy_dtype).tobytes()])
            )
            request.inputs["shape"].CopyFrom(tf.make_tensor_proto([shape], tf.int32))
            writer.write(log.SerializeToString())


def write_config(base_path: Path, name: str) -> None:
    config = ModelServerConfig()
    config.model_config_list.config.add(name=name, base_path=f"{MOUNT}/{name}", model_platform="tensorflow")
    write_text(base_path / CONFIG, text_format.MessageToString(config))
