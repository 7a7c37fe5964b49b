"""Follows the file that tls_ca_cert names, which the base class reads only once."""

import os
import ssl
from contextlib import suppress
from typing import Any

from .errors import ScrapeProblem, ScrapeStep


class CaFile:
    """The CA file of an HTTP session, loaded again whenever it changes.

    The CA of Red Hat's build changes with each renewal, and a mounted ConfigMap may be filled in late.
    """

    def __init__(self, http: Any) -> None:
        self._http = http
        verify = http.options['verify']
        self._path = os.path.expanduser(verify) if isinstance(verify, str) else ''
        self._loaded: tuple[int, int] | None = None

    def refresh(self) -> None:
        """Loads the file if it is new. Earlier CAs stay trusted, as a replica may still serve an old certificate."""
        with suppress(OSError):  # The file may be absent, or a directory.
            file = os.stat(self._path)
            if self._loaded != (file.st_ino, file.st_mtime_ns):
                if not self._loaded:
                    self._require_certificate()  # Otherwise the base class keeps a session that is half set up.
                self._http.session.get_adapter('https://').ssl_context.load_verify_locations(self._path)
                self._loaded = file.st_ino, file.st_mtime_ns

    def raise_if_at_fault(self, problem: ScrapeProblem) -> None:
        """Raises a more exact problem if this file may be behind a failed handshake.

        The handshake alone cannot tell a missing or outdated file from Kueue's default certificate.
        """
        if self._path and problem.link == ScrapeStep.TLS:
            self._require_certificate()
            if 'cannot be verified' in problem.cause:
                remedy = f'If the certificate was renewed, copy its CA to {self._path} again. {problem.remedy}'
                raise ScrapeProblem(ScrapeStep.TLS, problem.cause, remedy) from None

    def _require_certificate(self) -> None:
        try:
            if not os.path.isdir(self._path):
                ssl.create_default_context(cafile=self._path)
        except OSError as error:
            why = 'it holds no certificate' if isinstance(error, ssl.SSLError) else error.strerror
            raise ScrapeProblem(
                ScrapeStep.TLS,
                f'Cannot use the CA file {self._path}: {why}',
                'Put the certificate there, as PEM. With the shipped Helm values, create the ConfigMap kueue-check-ca.',
            ) from None
