"""Lung nodule detection and cancer risk from chest CT. Research software, not a medical device."""

__version__ = "0.1.0"
