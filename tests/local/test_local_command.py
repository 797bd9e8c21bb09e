import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from doorstep.bundle import Bundle
from doorstep.inference.triton import TritonAddress, TritonModels
from doorstep.kafka import Topics
from doorstep.local import free_port
from doorstep.local.process import wait_until
from tests.servers import all_gone


# The shared servers are asked for so that this test skips or fails wherever they do.
@pytest.mark.usefixtures("kafka", "triton")
def test_local_serves_on_loopback_until_sigterm_and_leaves_nothing_behind(bundle_dir, tmp_path):
    port, bundle, scratch = free_port(), Bundle.open(bundle_dir), tmp_path / "a földer"
    scratch.mkdir()
    command = [sys.executable, "-m", "doorstep", "local", "--bundle", bundle_dir, "--docker=never"]
    command += ["--broker-port", str(port), "--orders-topic", "shop-orders"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path, env=environment) as local:
        try:
            addresses = json.loads(local.stdout.readline())
            assert addresses.keys() == {"broker", "triton"}
            assert addresses["broker"] == f"127.0.0.1:{port}"
            TritonModels(TritonAddress(addresses["triton"]), bundle.id, bundle.roles)
            admin = AdminClient({"bootstrap.servers": addresses["broker"], "log_level": 0})
            wanted = {"shop-orders", "address-created", "deliveries", *Topics().outputs}
            assert wanted <= admin.list_topics(timeout=30).topics.keys()
            started = psutil.Process(local.pid).children(recursive=True)
            sockets = [socket for process in started for socket in process.net_connections()]
            hosts = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
            assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
        finally:
            local.send_signal(signal.SIGTERM)
        assert local.stdout.read() == b""
    assert local.returncode == 0
    wait_until(lambda: all_gone(started), "the servers to end", 30)
    assert not list(scratch.glob("doorstep-*"))


def test_a_missing_bundle_is_one_line(doorstep):
    result = doorstep("local", "--bundle", "nowhere", "--docker=never")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("doorstep: no bundle at nowhere")
    assert len(result.stderr.splitlines()) == 1
