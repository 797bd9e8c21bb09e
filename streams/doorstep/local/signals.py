"""Turns a request to stop into an orderly exit from a `with` block."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all raise KeyboardInterrupt, and only once."""

    def interrupt(*_: object) -> None:
        # `make` passes on the terminal's Ctrl-C, and a second one would cut the clean-up short.
        for number in before:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    # `nohup` ignores the hang-up, and should go on doing so.
    hang_up_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    handled = SIGNALS[:-1] if hang_up_ignored else SIGNALS
    before = {number: signal.signal(number, interrupt) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def until_stopped() -> Iterator[None]:
    """For work that has no other end, so that being stopped is a success."""
    with suppress(KeyboardInterrupt), interruptible():
        yield
