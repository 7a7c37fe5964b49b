"""HTTP connections that another thread can end, so that cancelling the check leaves no call waiting."""

import contextlib
import http.client
import io
import socket
import threading
import weakref
from typing import Any

import urllib3

_READ_BUFFER_BYTES = 256 << 10


class Connections:
    """The open connections of one client. Safe to share between threads."""

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._open: weakref.WeakSet[Any] = weakref.WeakSet()
        self._lock = threading.Lock()

    def track(self, manager: urllib3.PoolManager) -> None:
        """Makes `manager` register each connection that it opens."""
        classes = manager.pool_classes_by_scheme
        manager.pool_classes_by_scheme = {scheme: self._tracking(pool) for scheme, pool in classes.items()}

    def close(self) -> None:
        """Ends every call in progress, also one that waits for its first byte, and refuses new ones."""
        with self._lock:
            self.closed.set()
            connections = list(self._open)
        for connection in connections:
            cut(connection)

    def _tracking(self, pool_class: Any) -> Any:
        registry, lock, closed = self._open, self._lock, self.closed

        class Connection(pool_class.ConnectionCls):
            response_class = _BufferedResponse

            def connect(self) -> None:
                if not closed.is_set():
                    super().connect()
                with lock:
                    registry.add(self)
                    if closed.is_set():
                        raise ConnectionAbortedError

        return type(pool_class.__name__, (pool_class,), {'ConnectionCls': Connection})


def cut(connection: Any) -> None:
    """Ends a urllib3 connection, on which another thread may be waiting."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # It may be closed already.
        # A TLS socket's own shutdown() would drop its state under the thread that is reading.
        socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)


class _BufferedResponse(http.client.HTTPResponse):
    """A response with a large buffer. With the default one, a burst on a watch costs a system call for each event."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(self.fp.detach(), _READ_BUFFER_BYTES)
