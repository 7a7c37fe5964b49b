"""Quota over cohort trees: what each queue holds, could get now, and could ever get. Start at `figures.py`."""
