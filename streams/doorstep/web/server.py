"""Runs the app under uvicorn, in the foreground or beside other work."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from doorstep.enrich import Pipeline
from doorstep.errors import DoorstepError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.web.app import create_app
from doorstep.web.settings import WebSettings


def serve(
    pipeline: Pipeline,
    settings: WebSettings,
    connection: KafkaConnection | None = None,
    topics: Topics | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Announces its URL, and serves until it is interrupted."""
    if connection:
        asyncio.run(connection.verify())
    with _listening(settings) as listener:
        server = _server(pipeline, settings, connection, topics)
        announce(_url(listener))
        server.run([listener])


@contextmanager
def running(
    pipeline: Pipeline,
    settings: WebSettings,
    connection: KafkaConnection | None = None,
    topics: Topics | None = None,
) -> Iterator[str]:
    """Serves from another thread, and gives the URL."""
    with _listening(settings) as listener:
        server = _server(pipeline, settings, connection, topics)
        url = _url(listener)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listening(settings: WebSettings) -> socket.socket:
    """Bound here, so that a port in use is one clear line, and port 0 can be told to the caller."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise DoorstepError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None
    # asyncio leaves Nagle's algorithm on for such a socket, which adds 40 ms to every reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _server(
    pipeline: Pipeline,
    settings: WebSettings,
    connection: KafkaConnection | None,
    topics: Topics | None,
) -> uvicorn.Server:
    # Models load on first use. No request should wait for that, or be the one to miss torch.
    pipeline.embed(["1 Main St"])
    config = uvicorn.Config(
        create_app(pipeline, settings, connection, topics),
        # Each line of an access log would hold part of an address.
        access_log=False,
        log_config=None,
        server_header=False,
        ws="none",
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=list(settings.trusted_proxies),
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
