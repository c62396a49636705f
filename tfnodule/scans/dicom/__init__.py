"""DICOM: headers, the choice of series and acquisition, and pixels."""
