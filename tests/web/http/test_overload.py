"""Work is held at a gate, so that no test depends on how fast the machine is."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import orjson
import pytest

from doorstep.web.http import connections, queues
from tests.web.feed import eventually


@pytest.fixture
def gate(pipeline, monkeypatch):
    """Holds back every address that has the word Slow, and lists those that were enriched."""
    gate, enrich = SimpleNamespace(opened=threading.Event(), seen=[]), pipeline.enrich

    def gated(requests):
        gate.seen += [request.address for request in requests]
        if any("Slow" in request.address for request in requests):
            gate.opened.wait(60)
        return enrich(requests)

    monkeypatch.setattr(pipeline, "enrich", gated)
    yield gate
    gate.opened.set()


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)


def send_batch(client, addresses):
    body, connection = orjson.dumps({"addresses": addresses}), connect(client)
    head = f"POST /v1/enrich/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    connection.sendall(f"{head}\r\n".encode() + body)
    return connection


def test_checkout_goes_on_behind_batches_and_the_excess_is_refused(serve, gate):
    client, body = serve(max_queued=6), {"addresses": ["1 Slow St", "2 Slow St"]}
    with ThreadPoolExecutor(20) as threads:
        sent = [threads.submit(client.post, "/v1/enrich/batch", json=body) for _ in range(20)]
        replies = (each.result() for each in as_completed(sent))
        for _, refused in zip(range(17), replies, strict=False):
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert refused.json()["error"]["code"] == "overloaded"
        assert client.get("/v1/complete?q=25 m").json()["suggestions"]
        assert client.post("/v1/enrich", json={"address": "25 Main St"}).status_code == 200
        gate.opened.set()
        assert [reply.status_code for reply in replies] == [200] * 3
    assert client.post("/v1/enrich/batch", json=body).status_code == 200


def test_work_whose_client_has_gone_is_dropped(serve, gate, monkeypatch):
    monkeypatch.setattr(queues, "BATCH_PART", 1)
    client = serve()

    with closing(send_batch(client, ["1 Slow St", "2 Unwanted St"])):
        eventually(lambda: gate.seen, ["1 Slow St"])
        send_batch(client, ["3 Unwanted St"]).close()
    # Round trips, after which the server has seen both connections close.
    for _ in range(3):
        assert client.get("/healthz").status_code == 200
    gate.opened.set()
    assert client.post("/v1/enrich/batch", json={"addresses": ["4 Elm St"]}).status_code == 200
    assert gate.seen == ["1 Slow St", "4 Elm St"]


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHo"])
def test_a_connection_that_never_finishes_a_request_is_closed(serve, monkeypatch, sent):
    monkeypatch.setattr(connections, "REQUEST_HEAD_TIMEOUT_S", 0.5)
    with connect(serve()) as connection:
        connection.sendall(sent)
        assert connection.recv(100) == b""


def test_a_slow_request_outlives_the_limit_on_idle_connections(serve, gate, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_HEAD_TIMEOUT_S", 2)
    with closing(send_batch(serve(), ["1 Slow St"])) as connection:
        eventually(lambda: gate.seen, ["1 Slow St"])
        threading.Timer(2.5, gate.opened.set).start()
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.slow
def test_at_the_file_limit_it_still_answers_and_logs_nothing():
    # Not `preexec_fn`: that forks the tests' own process, whose gRPC then writes to this stderr.
    limited = ["sh", "-c", 'ulimit -n 200 && exec "$@"', "sh"]
    with subprocess.Popen(
        [*limited, sys.executable, "-m", "doorstep", "serve", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        try:
            with ExitStack() as stack:
                url = run.stdout.readline().strip()
                client = stack.enter_context(httpx.Client(base_url=url, trust_env=False))
                for _ in range(400):
                    stack.enter_context(connect(client))

                def status():
                    try:
                        return client.get("/", timeout=60).status_code
                    except httpx.TransportError:
                        return None

                eventually(status, 200)
        finally:
            run.terminate()
        assert run.communicate(timeout=60) == ("", "")
