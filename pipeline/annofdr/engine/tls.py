"""Keeps the failure of one TLS connection from ending the others.

With OpenSSL 3.4 or later, Python leaves a broken pipe in the thread's queue of errors, and every socket of that
thread then reports it as its own (CPython's gh-148594). Dask has all its connections in one thread, so the loss of
one worker would end a run.
"""

import contextlib
import ssl
from collections.abc import Callable
from typing import Any


def _tidy(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except ssl.SSLError:
            raise
        except OSError:
            # Python empties the queue only when it raises an SSLError.
            with contextlib.suppress(ssl.SSLError):
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _tidy(ssl.SSLSocket.do_handshake)
    read = _tidy(ssl.SSLSocket.read)
    send = _tidy(ssl.SSLSocket.send)


def keep_failures_apart() -> None:
    """For the sockets that this process opens from now on."""
    ssl.SSLContext.sslsocket_class = _Socket


def dask_setup(_server: object) -> None:
    keep_failures_apart()
