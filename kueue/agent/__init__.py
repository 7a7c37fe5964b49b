"""One run of the check: it reads what has changed, and submits metrics, events and health to the Agent."""
