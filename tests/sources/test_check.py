import asyncio
import json

from doorstep.kafka import KafkaConnection
from doorstep.kafka.reader import open_reader
from doorstep.local.process import free_port
from tests.shop_records import Sent, create, plain, produce, settings_of, shopify
from tests.streaming import unique_topics


def groups_on(broker):
    async def run():
        async with open_reader(KafkaConnection(broker)) as reader:
            return {name for name, _ in await reader.admin.list_consumer_groups()}

    return asyncio.run(run())


def test_check_shows_how_the_newest_records_are_understood_and_commits_nothing(
    doorstep, kafka, triton, bundle_dir, tmp_path
):
    topics = unique_topics()
    source = f'[[sources.orders]]\ntopic = "{topics.orders}"\npreset = "shopify"'
    (tmp_path / "doorstep.toml").write_text(settings_of(topics, kafka.address) + source)
    create(kafka.address, topics.orders, topics.deliveries)
    hostile = shopify(id=2, shipping_address={"address1": "1 Elm St\x1b[2J\x9b"})
    orders = [shopify(id=1), hostile, shopify(shipping_address=None), Sent(b"k", b"{")]
    produce(kafka.address, topics.orders, [*orders, shopify("orders/delete", id=1)])
    produce(kafka.address, topics.deliveries, [plain(1, order_id=1, defects=["LOST"], time=20661)])

    result = doorstep("check", "--bundle", bundle_dir, "--triton", triton.address, "--records", 4)

    assert result.returncode == 0, result.stderr
    for subject in ("settings", "bundle", "triton", "kafka"):
        assert f"ok    {subject}: " in result.stdout
    shown = [line.strip().split("  ") for line in result.stdout.splitlines() if line[0] == " "]
    assert [line[1] for line in shown] == [
        "order",
        "filtered",
        "dead letter",
        "erasure",
        "delivery",
    ]
    assert json.loads(shown[0][2])["address"] == "1 Elm St\x1b[2J\x9b"
    assert all(line.isprintable() for line in result.stdout.splitlines())
    assert f"{topics.address_created}: source of addresses, but the topic does not" in result.stdout
    assert "see time_format; the bundle has no label LOST" in result.stdout
    assert topics.group not in groups_on(kafka.address)


def test_check_reports_every_failure_and_not_just_the_first(doorstep):
    result = doorstep("check", "--bundle", "nowhere", "--broker", f"127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert "FAIL  bundle: no bundle at nowhere" in result.stdout
    assert "connection refused" in result.stdout
    assert result.stderr == "doorstep: the check failed for bundle, kafka\n"


def test_check_fails_on_a_source_that_cannot_be_read_at_all(doorstep, kafka):
    topic = unique_topics().orders
    produce(kafka.address, topic, [shopify()])
    result = doorstep("check", "--broker", kafka.address, "--orders-topic", topic)
    assert result.returncode == 1
    assert f"FAIL  {topic}" in result.stdout
    assert "order_id is missing" in result.stdout
