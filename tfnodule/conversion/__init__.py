"""A cohort to records."""
