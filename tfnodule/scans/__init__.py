"""CT volumes: their geometry, readers, resampling, lung masks and phantoms."""
