import weakref

import pytest
from aiokafka import ConsumerRecord

from doorstep.agents.enrich.follower import decode
from doorstep.kafka import Topics
from doorstep.records.events import BadEvent
from doorstep.sources import Decoder
from tests.shop import UNREADABLE


class Batch(list):
    """A list that can be watched."""


@pytest.mark.parametrize("value", UNREADABLE)
def test_a_bad_record_does_not_keep_its_batch_in_memory(value):
    record = ConsumerRecord(Topics().orders, 0, 0, 0, 0, b"1", value, None, 1, len(value), ())

    def work():
        batch = Batch([decode(Decoder.from_settings(settings={}), record)])
        return batch[0], weakref.ref(batch)

    event, batch = work()
    assert isinstance(event, BadEvent)
    assert batch() is None
