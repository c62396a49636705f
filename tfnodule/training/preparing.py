"""From settings and records to a task that is known to be able to train."""

from tfnodule.errors import InputError
from tfnodule.records.record_set import RecordSet
from tfnodule.runs.run import Run, stages_in
from tfnodule.training.catalogue import settings_of
from tfnodule.training.settings import CubeSettings, FitSettings
from tfnodule.training.task import Task
from tfnodule.training.tasks import task_for


def job_of(task: Task) -> dict[str, object]:
    """All that decides a run."""
    return {
        "task": task.settings.task,
        "settings": task.settings.model_dump(exclude={"start_from"}),
        "record set": task.records.id,
        "run to start from": task.start and task.start.card.id,
    }


def prepare(settings: FitSettings, records: RecordSet) -> Task:
    """The task, once its records and starting weights are known to fit it."""
    start = None
    if settings.start_from:
        start, settings = _starting_point(settings, Run.open(settings.start_from), records)
    task = task_for(settings, records, start, *stages_in(records))
    task.check()
    records.require_whole(records.shards([*task.split.train, *task.split.validation]))
    return task


def _starting_point(settings: FitSettings, run: Run, records: RecordSet) -> tuple[Run, FitSettings]:
    is_scorer = isinstance(settings, CubeSettings)
    start = run if is_scorer else run.stages.get(settings.task)
    if start and start.card.is_adopted:
        raise InputError(f"{run.path}: was trained by your own code, and only that can go on from it")
    if start is None or not start.card.settings.keys() >= set(settings.layout):
        raise InputError(f"{run.path}: has no {'scorer' if is_scorer else settings.task} to start from")
    layout = {field: getattr(settings_of(start.card), field) for field in settings.layout}
    for field, theirs in layout.items():
        if field in settings.model_fields_set and theirs != (ours := getattr(settings, field)):
            raise InputError(f"{run.path}: its {field} is {theirs}, so it cannot start {ours}")
    start.require_fit(records, *(name for name in records.manifest.settings.geometry if name != "cube_size"))
    if start.card.data.finder and not records.manifest.finder:
        raise InputError(f"{run.path}: learnt with a finder's channel, which {records.path} lacks")
    return start, settings.model_copy(update=layout | {"start_from": run.path.resolve()})
