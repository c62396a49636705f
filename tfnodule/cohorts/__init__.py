"""Sets of labelled scans: LUNA16, LIDC-IDRI, KDSB or a plain table, and their folds."""
