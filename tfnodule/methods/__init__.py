"""Each method as a recipe: its stages, converted for and trained in order."""
