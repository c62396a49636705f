"""The recipe of the bundled model. docs/model-card.md explains it."""
