"""How a worker process, or a Spark executor's, keeps to its share of the machine."""

import os
from functools import cache


@cache
def share_machine(threads: int) -> None:
    """Call it before TensorFlow does any work."""
    import cv2
    import threadpoolctl

    for name in ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "TF_NUM_INTRAOP_THREADS"):
        os.environ[name] = str(threads)
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    cv2.setNumThreads(threads)
    threadpoolctl.threadpool_limits(threads)


def take_gpu(index: int) -> None:
    """Workers take the GPUs in turn."""
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(gpus[index % len(gpus)], "GPU")
