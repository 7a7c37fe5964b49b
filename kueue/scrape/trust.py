"""Follows renewals of the file in tls_ca_cert, which the base class reads only once."""

import os
from contextlib import suppress
from typing import Any


class CaFile:
    """The anchor of Red Hat's build changes with each renewal, and a mounted ConfigMap may be filled in late."""

    def __init__(self, http: Any) -> None:
        self._http = http
        self._loaded: tuple[int, int] | None = None

    def refresh(self) -> None:
        """Earlier anchors stay trusted until the check restarts: a replica may still serve the old certificate."""
        path = self._http.options['verify']
        if not isinstance(path, str):
            return
        path = os.path.expanduser(path)
        with suppress(OSError):  # absent, a directory, or no certificate: the scrape says so if it matters
            file = os.stat(path)
            if self._loaded != (file.st_ino, file.st_mtime_ns):
                self._http.session.get_adapter('https://').ssl_context.load_verify_locations(path)
                self._loaded = file.st_ino, file.st_mtime_ns
