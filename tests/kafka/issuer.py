"""An OAuth issuer on loopback, with unsigned tokens that Kafka's own validator takes."""

import base64
import json
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote_plus

from tests.http_stub import serving

CLIENT, SECRET = "shop:worker", "p+ss w%rd"


def _part(content):
    return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


@contextmanager
def start_issuer(lifetime):
    issuer = SimpleNamespace(expiries=[], forms=[], status=200, lifetime=lifetime)

    def answer(request, body):
        login = base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        if [*map(unquote_plus, login.split(":"))] != [CLIENT, SECRET]:
            return 401, {"error": "invalid_client"}
        if issuer.status != 200:
            return issuer.status, {}
        now = time.time()
        issuer.forms.append(parse_qs(body.decode()))
        issuer.expiries.append(now + issuer.lifetime)
        claims = {"sub": "doorstep", "iat": now - 99, "exp": now + issuer.lifetime}
        token = f"{_part({'alg': 'none'})}.{_part(claims)}."
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": str(lifetime)}

    with serving(answer) as url:
        issuer.url = f"{url}/token"
        yield issuer
