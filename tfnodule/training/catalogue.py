"""Every task's settings, by its name. Nothing here needs TensorFlow."""

from typing import TYPE_CHECKING

from tfnodule.settings import TaskName
from tfnodule.training import grid_settings, settings

if TYPE_CHECKING:
    from tfnodule.runs.card import Card

TASK_SETTINGS: dict[TaskName, type[settings.FitSettings]] = {
    each.task: each
    for each in (
        settings.FinderSettings,
        settings.CandidateSettings,
        settings.MalignancySettings,
        settings.PatientSettings,
        settings.DenoiserSettings,
        grid_settings.DetectorSettings,
        grid_settings.MalignancyDetectorSettings,
        grid_settings.NoduleSettings,
        grid_settings.GridPatientSettings,
    )
}


def settings_of(card: "Card") -> settings.FitSettings:
    return TASK_SETTINGS[card.task](**card.settings)
