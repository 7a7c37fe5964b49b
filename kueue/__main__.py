"""Lets `python -m datadog_checks.kueue` do what `kueue-check` does."""

import sys

from .cli.main import main

sys.exit(main())
