import asyncio

import pytest

from benchmarks.reliability.broker_faults import BrokerFaultRun
from doorstep.kafka import KafkaConnection
from doorstep.kafka.admin import prepare_topics
from doorstep.kafka.plan import TopicSettings, plan_worker
from tests import managed
from tests.servers import required
from tests.streaming import PATIENCE_S, Stream, unique_topics

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def brokers(certificates):
    with required(managed.start_managed(3, certificates)) as started:
        yield started


def test_totals_stay_exact_through_a_killed_a_frozen_and_restarted_brokers(
    brokers, certificates, bundle_dir, triton, tmp_path
):
    with Stream(managed.addresses(brokers), tmp_path) as stream:
        run = BrokerFaultRun(stream, brokers, certificates)
        faults = run.kill_the_ledgers_leader, run.freeze_the_ledgers_leader, run.restart_each_broker
        found = run.run(2000, faults, bundle_dir, "--triton", triton.address)
        events = {line["event"] for worker in stream.workers for line in worker.events()}
    assert min(found.values()) > 10
    assert "weak topics" not in events


def test_a_first_start_with_a_broker_down_gets_three_replicas_and_warns_of_fewer(brokers, caplog):
    topics = unique_topics()
    settings = TopicSettings(1, overrides=(f"{topics.dead_letters}:replication.factor=2",))
    plan = plan_worker(topics, {topics.address_created: "addresses"}, settings)
    brokers[2].stop()
    asyncio.run(prepare_topics(KafkaConnection(managed.addresses(brokers)), plan))
    listed = managed.admin_of(brokers[:2]).list_topics(timeout=PATIENCE_S).topics
    brokers[2].start()
    copies = {each.name: len(listed[each.name].partitions[0].replicas) for each in plan.topics}
    assert copies == dict.fromkeys(copies, 3) | {topics.dead_letters: 2}
    (warning,) = (each for each in caplog.records if each.message == "weak topics")
    assert warning.problems == [f"a replication factor of only 2 on {topics.dead_letters}"]
