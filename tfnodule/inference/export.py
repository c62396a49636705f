"""A run as one numbered SavedModel, with a signature for each stage."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.files import atomic, write_text
from tfnodule.inference.networks import rest_name
from tfnodule.inference.serving import for_rest, write_config, write_warm_up
from tfnodule.jobs import exclusive
from tfnodule.records.examples import disk_errors, padded, parse
from tfnodule.records.schema import schema
from tfnodule.records.settings import RecordSettings
from tfnodule.runs.run import Run
from tfnodule.runs.signatures import Outputs, Signature, signature
from tfnodule.settings import TaskName

DESCRIPTION = "assets.extra/tfnodule.json"
logger = logging.getLogger(__name__)


def export(runs: Sequence[Run], base_path: Path) -> Path:
    """Saves a run, or an ensemble's runs, as the next version, which appears only when it is whole."""
    logger.info("Exporting to %s.", base_path)
    prefixes = [f"{run.path.name}_" for run in runs] if len(runs) > 1 else [""]
    stages = {
        prefix + task: stage
        for prefix, run in zip(prefixes, runs, strict=True)
        for task, stage in run.stages.items()
    }
    networks = {name: stage.load_network() for name, stage in stages.items()}
    signatures = {name: signature(network) for name, network in networks.items()}
    signatures |= {rest_name(stage.card.id): for_rest(signatures[name]) for name, stage in stages.items()}
    card = runs[0].card
    signatures["serving_default"] = _mean(
        [
            _whole(run, {task: signatures[prefix + task] for task in run.stages})
            for prefix, run in zip(prefixes, runs, strict=True)
        ]
    )
    if card.data.settings.records not in ("volumes", "cells", "patches"):
        own = _mean([signatures[prefix + card.task] for prefix in prefixes])
        signatures["records"] = _on_records(own, card.data.settings)

    if len({run.card.data.finder for run in runs}) > 1:
        logger.info(
            "Note: each run has its own finder. To score as `predict` does, call each run's own stages."
        )

    module = tf.Module()
    module.weights = [variable.value for network in networks.values() for variable in network.variables]
    name = base_path.resolve().name
    with exclusive(base_path):
        version = 1 + max(
            (int(path.name) for path in base_path.iterdir() if path.name.isdecimal()), default=0
        )
        with disk_errors(base_path), atomic(base_path / str(version)) as draft:
            tf.saved_model.save(module, str(draft), signatures)
            write_text(draft / DESCRIPTION, json.dumps(_description(stages), indent=2))
            write_warm_up(draft, name, {stage.card.id: signatures[key] for key, stage in stages.items()})
            write_config(base_path, name)
    return base_path / str(version)


def _whole(run: Run, signatures: dict[TaskName, Signature]) -> Signature:
    """A malignancy classifier knows only nodules, so `predict` multiplies it by the chance of being one."""
    own, before = signatures[run.card.task], run.stages.get("candidate")
    if run.card.task != "malignancy" or not before:
        return own
    ours, theirs = run.card.data.settings, before.card.data.settings
    if ours.differences(theirs, ours.geometry) or run.card.takes_features != before.card.takes_features:
        return own

    @tf.function(input_signature=own.input_signature, autograph=False)
    def product(*inputs: tf.Tensor) -> Outputs:
        each = own(*inputs)["candidate_scores"] * signatures["candidate"](*inputs)["candidate_scores"]
        return {"score": tf.maximum(tf.reduce_max(each, 1, keepdims=True), 0), "candidate_scores": each}

    return product


def _mean(members: list[Signature]) -> Signature:
    @tf.function(input_signature=members[0].input_signature, autograph=False)
    def mean(*inputs: tf.Tensor) -> Outputs:
        return tf.nest.map_structure(_average, *(member(*inputs) for member in members))

    return mean if len(members) > 1 else members[0]


def _average(*outputs: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reduce_mean(tf.cast(tf.stack(outputs), tf.float32), axis=0), outputs[0].dtype)


def _on_records(score: Signature, settings: RecordSettings) -> Signature:
    specs = score.input_signature
    names = [
        "cube" if spec.name == "cubes" and settings.records != "patients" else spec.name for spec in specs
    ]

    def inputs_of(serialized: tf.Tensor) -> list[tf.Tensor]:
        record = parse(serialized, {name: schema(settings)[name] for name in names})
        if settings.records == "patients":
            return [padded(record[name], settings.max_candidates) for name in names]
        return [record[name][0] if settings.records == "features" else record[name][None] for name in names]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "records")], autograph=False)
    def on_records(records: tf.Tensor) -> Outputs:
        return score(*tf.map_fn(inputs_of, records, fn_output_signature=[spec.dtype for spec in specs]))

    return on_records


def _description(stages: dict[str, Run]) -> dict[str, object]:
    """What a client needs to prepare inputs and read outputs. A card's hashes of patients stay out of it."""
    return {
        name: {
            "id": stage.card.id,
            "score": stage.card.score_name,
            **({"features": FEATURE_NAMES} if stage.card.takes_features else {}),
            **stage.card.data.settings.model_dump(
                include={*stage.card.data.settings.geometry, "max_candidates"}
            ),
        }
        for name, stage in stages.items()
    }
