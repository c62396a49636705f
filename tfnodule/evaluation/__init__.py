"""Judging runs and submissions on patients that no stage has seen."""
