"""A model of how Kueue admits: flavors, preemption, and a verdict on one job. Start at `model.py`."""
