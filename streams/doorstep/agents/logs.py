"""One JSON object a line on standard error, with no address in it."""

import logging
import traceback
from pathlib import Path

import orjson

from doorstep.times import format_time

REPEAT_AFTER_S = 30
STANDARD_FIELDS = vars(logging.makeLogRecord({})).keys() | {"message", "asctime"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(round(record.created, 3)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in STANDARD_FIELDS}
        if record.exc_info and record.exc_info[1]:
            line["error"] = describe(record.exc_info[1])
        return orjson.dumps(line, default=str).decode()


class Repeats(logging.Filter):
    """Thins out warnings, which a Kafka client repeats ten times a second in an outage."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        place = (record.pathname, record.lineno)
        if record.created - self._last.get(place, 0) < REPEAT_AFTER_S:
            return False
        self._last[place] = record.created
        return True


def describe(error: BaseException) -> str:
    """An exception's type and where it arose. Its message is left out: it may quote an address."""
    frames = reversed(traceback.extract_tb(error.__traceback__)[-6:])
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}"


def log_as_json(level: str = "INFO") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(Repeats())
    # Libraries stay at WARNING: below it, aiokafka prints records and SASL exchanges.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("doorstep").setLevel(level)
    logging.captureWarnings(True)
