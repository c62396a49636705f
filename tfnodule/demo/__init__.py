"""The whole road on generated phantoms."""
