"""What is timed beside what. In each row the first contender is the one that the others are set against."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    title: str
    contenders: dict[str, tuple[str, dict[str, Any]]]
    """Each is a function in this package, with its options."""
    prepare: str | None = None
    tolerance: float = 0
    """Between answers."""
    rounds: int = 3
    networks_only: bool = False
    """It needs no TensorFlow and no scans, so it also runs on Keras's JAX backend."""
    needs_gpu: bool = False


def _call(function: str, **options: Any) -> tuple[str, dict[str, Any]]:
    return function, options


def _fits(scorer: str, patients: int) -> Row:
    sizes = {"scorer": scorer, "patients": patients}
    return Row(
        f"A step of {scorer} in `fit`, for each patient",
        {
            "bare step": _call("feeding:bare_step", **sizes),
            "records, mirrors and turns": _call("feeding:fit_step", warps=False, **sizes),
            "and rotation, scale and noise": _call("feeding:fit_step", warps=True, **sizes),
        },
        prepare="feeding:prepare",
        rounds=1,
    )


def _reads(compressed: bool) -> Row:
    names = {"tfnodule": "ours", "SimpleITK": "simpleitk", "MONAI": "monai", "TorchIO": "torchio"}
    return Row(
        f"A {'compressed' if compressed else 'raw'} DICOM series to a 1 mm grid",
        {name: _call(f"reading:{function}", compressed=compressed) for name, function in names.items()},
        tolerance=10,
        rounds=2,
    )


ROWS = {
    "matmul": Row(
        "A product of two 4096² matrices: 137 GFLOP",
        {"Keras": _call("keras_networks:matmul"), "PyTorch": _call("torch_networks:matmul")},
        tolerance=1e-2,
        rounds=1,
        networks_only=True,
    ),
    "step": Row(
        "A training step on one patient's 20 cubes",
        {
            "tfnodule": _call("keras_networks:patient_step"),
            "PyTorch": _call("torch_networks:patient_step"),
            "PyTorch, batch norm": _call("torch_networks:patient_step", batch_norm=True),
            "PyTorch, winner only": _call("torch_networks:patient_step", winner_only=True),
            "tfnodule, compact": _call("keras_networks:patient_step", scorer="compact"),
        },
        prepare="keras_networks:prepare",
        tolerance=2e-3,
        networks_only=True,
    ),
    "step-8": Row(
        "A training step on eight patients",
        {
            "tfnodule": _call("keras_networks:patient_step", patients=8),
            "PyTorch": _call("torch_networks:patient_step", patients=8),
            "PyTorch, batch norm": _call("torch_networks:patient_step", patients=8, batch_norm=True),
            "PyTorch, winner only": _call("torch_networks:patient_step", patients=8, winner_only=True),
        },
        prepare="keras_networks:prepare",
        tolerance=2e-3,
        rounds=1,
        networks_only=True,
    ),
    "levers": Row(
        "What decides a GPU's step on eight patients",
        {
            "tfnodule": _call("keras_networks:patient_step", patients=8),
            "with the stem unfolded": _call("keras_networks:patient_step", patients=8, folded=False),
            "with the batch on the host": _call("keras_networks:patient_step", patients=8, from_host=True),
            "compact": _call("keras_networks:patient_step", patients=8, scorer="compact"),
        },
        prepare="keras_networks:prepare",
        tolerance=2e-3,
        networks_only=True,
        needs_gpu=True,
    ),
    "luna-net": Row(
        "A training step of luna-net on 32 cubes",
        {"tfnodule": _call("keras_networks:luna_step"), "PyTorch": _call("torch_networks:luna_step")},
        prepare="keras_networks:prepare",
        tolerance=2e-3,
        networks_only=True,
    ),
    "networks": Row(
        "The bundled networks on a lung box of 300 × 250 × 320 mm and 100 candidates",
        {"tfnodule": _call("keras_networks:whole_scan")},
        rounds=1,
        networks_only=True,
    ),
    "fit": _fits("resnet3d", 2),
    "fit-compact": _fits("compact", 8),
    "feed": Row(
        "Reading and augmenting a patient",
        {
            "tfnodule": _call("feeding:stream"),
            "MONAI": _call("torch_feeding:monai", lazy=False),
            "MONAI, lazy": _call("torch_feeding:monai", lazy=True),
            "TorchIO": _call("torch_feeding:torchio"),
            "tfnodule, one core": _call("feeding:stream", cores=1),
        },
        prepare="feeding:prepare",
        rounds=1,
    ),
    "dicom": _reads(compressed=False),
    "compressed": _reads(compressed=True),
    "map": Row(
        "A scan's probability map",
        {"tfnodule": _call("searching:our_map"), "PyTorch": _call("torch_searching:whole_map")},
        prepare="keras_networks:prepare",
        tolerance=1.01,
        rounds=2,
    ),
    "findings": Row(
        "From the middle 240 mm of a scan to its findings",
        {"tfnodule": _call("searching:our_findings"), "MONAI RetinaNet": _call("torch_searching:retinanet")},
        rounds=1,
    ),
    "convert": Row(
        "`convert` to patients, for each scan",
        {
            "two workers": _call("commands:convert", cores=2),
            "one worker on one core": _call("commands:convert", cores=1),
        },
        rounds=1,
    ),
}
