"""The part of the Schema Registry's REST API that serializers use. It checks no compatibility."""

import json
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.http_stub import serving


@contextmanager
def start_registry():
    """Set `outage` to a status, and every request gets it."""
    registry = SimpleNamespace(outage=None, refused=0)
    schemas, subjects = [], defaultdict(list)

    def found(subject, schema_id):
        version = subjects[subject].index(schema_id) + 1
        return 200, {
            "subject": subject,
            "id": schema_id,
            "version": version,
            **schemas[schema_id - 1],
        }

    def answer(request, body):
        if registry.outage:
            registry.refused += 1
            return registry.outage, {}
        given = {name: value for name, value in json.loads(body or "{}").items() if value}
        match [*map(unquote, urlsplit(request.path).path.split("/")[1:])]:
            case ["schemas", "ids", number] if 0 < int(number) <= len(schemas):
                return 200, schemas[int(number) - 1]
            case ["subjects", subject, "versions"]:
                schemas.extend([] if given in schemas else [given])
                subjects[subject].append(schemas.index(given) + 1)
                return found(subject, subjects[subject][-1])
            case ["subjects", subject, "versions", version] if subjects[subject]:
                return found(subject, subjects[subject][int(version) - 1])
            case ["subjects", subject] if (
                given in schemas and schemas.index(given) + 1 in subjects[subject]
            ):
                return found(subject, schemas.index(given) + 1)
        return 404, {"error_code": 40403, "message": "Schema not found"}

    with serving(answer) as registry.url, SchemaRegistryClient({"url": registry.url}) as client:
        registry.client = client
        yield registry
