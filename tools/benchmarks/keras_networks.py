"""Our networks on NumPy arrays, on whichever backend Keras has. On a GPU they use bfloat16 and XLA."""

import tfnodule  # isort: skip  It comes before Keras, as in a user's program.

import time
from itertools import count
from typing import Any

import keras
import numpy as np

from tfnodule.inference.planes import mean_of_planes
from tfnodule.inference.surveys import SHORTLIST
from tfnodule.models import layers
from tfnodule.models.classifiers import scorer_of
from tfnodule.runs.run import BUNDLED, Run
from tfnodule.settings import NEIGHBOURS, ScorerName
from tools.benchmarks.turn import GPU_LAPS, Inputs, Turn, cubes_and_labels, laps

LIBRARIES = ["keras", keras.backend.backend()]
LUNG_BOX = (304, 256, 320)
ON_GPU = any("gpu" in device.lower() for device in keras.distribution.list_devices())


def prepare(inputs: Inputs) -> None:
    """The weights that the peers start from."""
    networks = {name: scorer_of(_seeded(name)) for name in ("resnet3d", "luna-net")}
    for name, network in (networks | {"finder": Run.open(BUNDLED).stages["finder"].load_network()}).items():
        weights = {f"{layer.name}_{w.name}": w.numpy() for layer in network.layers for w in layer.weights}
        np.savez(inputs.work / f"{name}.npz", **weights)


def _seeded(scorer: Any) -> keras.Model:
    keras.utils.set_random_seed(0)
    if scorer == "luna-net":
        model = tfnodule.models.candidate_classifier(scorer, size=32)
        head = scorer_of(model).get_layer("logit").kernel
        head.assign(head / 10)  # On JAX the loss comes from the probability, which must not saturate.
        return model
    return tfnodule.models.patient_classifier(scorer, "max")


def _steps(scorer: ScorerName, shape: tuple[int, ...], cpu_laps: int, *, from_host: bool = False) -> Turn:
    keras.config.set_dtype_policy("mixed_bfloat16" if ON_GPU else "float32")
    model, batch = _seeded(scorer), cubes_and_labels(shape)
    model.compile(keras.optimizers.SGD(0.001, momentum=0.9), "binary_crossentropy")

    def step() -> float:
        model.reset_metrics()
        return float(model.train_on_batch(*batch))

    losses = [step(), step()]  # The second depends on the first one's gradient.
    if ON_GPU:
        seconds = _laps_of_fit(model, batch if from_host else (*map(keras.ops.convert_to_tensor, batch),))
    else:
        seconds = laps(step, cpu_laps)
    return Turn(seconds, None if scorer == "compact" else losses, LIBRARIES, ON_GPU)


def _laps_of_fit(model: keras.Model, batch: tuple) -> list[float]:
    """`train_on_batch` writes every variable back, which takes longer than a GPU's step."""
    ends = []

    def note(_: int, logs: dict) -> None:
        float(logs["loss"])  # It waits for the step, as the peer does.
        ends.append(time.perf_counter())

    clock = keras.callbacks.LambdaCallback(on_train_batch_end=note)
    model.fit(
        (batch for _ in count()), steps_per_epoch=GPU_LAPS + 1, shuffle=False, callbacks=[clock], verbose=0
    )
    return np.diff(ends).tolist()


def patient_step(
    inputs: Inputs,
    *,
    scorer: ScorerName = "resnet3d",
    patients: int = 1,
    folded: bool = True,
    from_host: bool = False,
) -> Turn:
    layers.TENSOR_CORE_CHANNELS *= folded
    return _steps(scorer, (patients, 20, 64, 64, 64, 2), max(2, 5 // patients), from_host=from_host)


def luna_step(inputs: Inputs) -> Turn:
    return _steps("luna-net", (32, 32, 32, 32, 2), 10)


def matmul(inputs: Inputs) -> Turn:
    matrix = keras.ops.convert_to_tensor(np.random.default_rng(0).random((4096, 4096), np.float32) / 64)

    def product() -> float:
        return float(keras.ops.matmul(matrix, matrix)[0, 0])

    answer = product()
    return Turn(laps(product, 5), answer, LIBRARIES, ON_GPU)


def whole_scan(inputs: Inputs) -> Turn:
    stages = Run.open(BUNDLED).stages
    finder, *scorers = (stage.load_network() for stage in stages.values())
    for network in (finder, *scorers):
        network.compile(jit_compile=ON_GPU or LIBRARIES[1] == "jax")
    volume = np.random.default_rng(0).integers(0, 256, LUNG_BOX, np.uint8)
    cubes, _ = cubes_and_labels((SHORTLIST, *stages["candidate"].card.data.settings.cube_shape))

    def mark(slices: np.ndarray) -> np.ndarray:
        stacks = np.lib.stride_tricks.sliding_window_view(slices, 2 * NEIGHBOURS + 1, axis=0)[::2]
        return (255 * finder.predict_on_batch(stacks)[..., 0]).astype(np.uint8)

    def search() -> None:
        mean_of_planes(mark, volume)
        for scorer in scorers:
            scorer.predict_on_batch(cubes)

    return Turn(laps(search, 3)[1:], None, LIBRARIES, ON_GPU)
