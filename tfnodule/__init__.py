"""Lung nodule detection and cancer risk from chest CT. Research software, not a medical device."""

import importlib
import os
import sys

import lazy_loader

__version__ = "0.1.0"

# TensorFlow reads this as it loads, and would leave oneDNN's much faster convolutions off on many CPUs.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

# The names in __init__.pyi load on first use, so that reading a scan never waits for TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "keras" in sys.modules:  # Registering the layers is then free, and keras.saving.load_model needs them.
    importlib.import_module("tfnodule.models")
