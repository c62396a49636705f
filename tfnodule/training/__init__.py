"""Training one stage on stock `model.fit`: tasks, devices, callbacks and searches."""
