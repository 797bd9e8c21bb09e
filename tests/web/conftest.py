from contextlib import ExitStack

import httpx
import pytest

from doorstep.web import WebSettings, running


@pytest.fixture
def serve(pipeline):
    """Starts a real server on loopback with these settings, and gives a client for it."""
    with ExitStack() as stack:

        def start(connection=None, topics=None, **settings):
            url = stack.enter_context(
                running(pipeline, WebSettings(port=0, **settings), connection, topics)
            )
            return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield start
