"""Figures and pictures that say how good a model is. Pure functions on arrays, without TensorFlow."""
