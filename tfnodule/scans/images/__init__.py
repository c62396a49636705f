"""Volumes in one file, or in a header and a data file: MetaImage, NRRD and NIfTI."""
