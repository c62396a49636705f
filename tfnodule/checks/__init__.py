"""What a scan, cohort, record set or run holds, and what is wrong with it."""
