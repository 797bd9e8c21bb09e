"""Quix Streams, reading JSON from one topic and writing it to another: BROKER SOURCE TARGET."""

import sys

from quixstreams import Application

if __name__ == "__main__":
    broker, source, target = sys.argv[1:]
    app = Application(broker, consumer_group=target, auto_offset_reset="earliest")
    app.dataframe(app.topic(source)).to_topic(app.topic(target))
    app.run()
