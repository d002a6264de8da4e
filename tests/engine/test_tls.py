import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Security

from annofdr import ClusterError
from annofdr.engine import tls
from annofdr.engine.cluster import Where


def join_a_scheduler():
    with pytest.raises(ClusterError), Where(scheduler="nonsense://127.0.0.1:1").connect():
        pass


@pytest.mark.parametrize("start", [tls.keep_failures_apart, join_a_scheduler])
def test_a_broken_pipe_on_one_connection_leaves_another_usable(monkeypatch, start):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    start()
    security = Security.temporary()
    server = security.get_listen_args("scheduler")["ssl_context"]
    client = security.get_connection_args("worker")["ssl_context"]

    def connected():
        near, far = socket.socketpair()
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(client.wrap_socket, far)
            return server.wrap_socket(near, server_side=True), other.result()

    (to_lost, lost), (to_living, living) = connected(), connected()
    with to_lost, to_living, living:
        lost.close()
        with pytest.raises((BrokenPipeError, ssl.SSLEOFError)):
            to_lost.send(b"task")
        to_living.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            to_living.recv(4)
        living.send(b"done")
        assert to_living.recv(4) == b"done"
