"""The analysis behind `kueue-check fits`: what Kueue would do with new jobs, and with changed queues."""
