"""The HTTP API, and the page with the map and the checkout box. Needs the `serve` extra."""

from doorstep.web.app import create_app
from doorstep.web.server import running, serve
from doorstep.web.settings import WebSettings

__all__ = ["WebSettings", "create_app", "running", "serve"]
