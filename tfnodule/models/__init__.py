"""Networks, layers, losses and augmentation, in plain Keras 3 on any backend."""

from tfnodule.models.augmentation import CubeAugmentation
from tfnodule.models.classifiers import candidate_classifier, candidate_scores, patient_classifier
from tfnodule.models.denoising import correntropy_metric, denoiser
from tfnodule.models.grid import cell_loss, detector, feature_classifier, nodule_classifier
from tfnodule.models.layers import Convolution, GroupNorm
from tfnodule.models.scorers import cube_scorer
from tfnodule.models.unet import finder_loss, unet

__all__ = [
    "Convolution",
    "CubeAugmentation",
    "GroupNorm",
    "candidate_classifier",
    "candidate_scores",
    "cell_loss",
    "correntropy_metric",
    "cube_scorer",
    "denoiser",
    "detector",
    "feature_classifier",
    "finder_loss",
    "nodule_classifier",
    "patient_classifier",
    "unet",
]
