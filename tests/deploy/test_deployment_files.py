"""The deployment files agree with the code. `deploy/check` runs their validators."""

import json
import re
from pathlib import Path

import click
import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from doorstep.agents import metrics
from doorstep.cli.commands.stream import worker
from doorstep.kafka import Topics
from doorstep.kafka.plan import DEFAULT_PARTITIONS
from doorstep.local.containers import TRITON_IMAGE
from doorstep.local.kafka import kafka_version

DEPLOY = Path(__file__).parents[2] / "deploy"
SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_sum", "_count"], "info": ["_info"]}
# prometheus_client adds these on Linux, and Prometheus adds the labels.
PROCESS_METRICS = {"process_resident_memory_bytes", "process_cpu_seconds_total"}
SCRAPE_LABELS = {"job", "instance"}


def read(name):
    return (DEPLOY / name).read_text()


def queries():
    panels = json.loads(read("monitoring/dashboard.json"))["panels"]
    (group,) = yaml.safe_load(read("monitoring/alerts.yaml"))["groups"]
    for panel in panels:
        for target in panel["targets"]:
            yield pytest.param(target["expr"], target["legendFormat"], id=panel["title"])
    for rule in group["rules"]:
        yield pytest.param(rule["expr"], rule["annotations"]["summary"], id=rule["alert"])


def labels_by_metric():
    exposed = {name: set() for name in PROCESS_METRICS}
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            implied = {"histogram": {"le"}, "info": {"bundle"}}.get(family.type, set())
            for suffix in SUFFIXES.get(family.type, [""]):
                exposed[family.name + suffix] = {*metric._labelnames, *implied}
    return exposed


@pytest.mark.parametrize(("query", "caption"), list(queries()))
def test_monitoring_uses_only_metrics_and_labels_that_the_worker_exposes(query, caption):
    exposed = labels_by_metric()
    used = set(re.findall(r"\b(?:doorstep|process)_\w+", query))
    assert used
    assert used <= exposed.keys()
    labels = {*re.findall(r'(\w+)=~?"', query), *re.findall(r"(\w+) ?}}", caption)}
    for grouping in re.findall(r"by \((.+?)\)", query):
        labels.update(grouping.split(", "))
    assert labels <= SCRAPE_LABELS.union(*(exposed[name] for name in used))


@pytest.mark.parametrize(
    "name",
    [
        "Dockerfile",
        "compose.yaml",
        "compose.gpu.yaml",
        "kubernetes/base/kustomization.yaml",
        "kubernetes/gpu/kustomization.yaml",
    ],
)
def test_every_variable_is_a_setting_of_the_worker(name):
    known = {option.envvar for option in worker.command.params if isinstance(option, click.Option)}
    used = set(re.findall(r"DOORSTEP_\w+", read(name)))
    assert used
    assert used <= known


def test_scaling_watches_the_workers_group_and_stops_at_the_partitions():
    scaling = yaml.safe_load(read("kubernetes/base/scaling.yaml"))["spec"]
    lag = scaling["triggers"][0]["metadata"]
    assert (lag["consumerGroup"], lag["topic"]) == (Topics().group, Topics().orders)
    assert scaling["maxReplicaCount"] == DEFAULT_PARTITIONS


def test_the_same_servers_are_pinned_everywhere():
    services = yaml.safe_load(read("compose.yaml"))["services"]
    assert services["kafka"]["image"] == f"apache/kafka:{kafka_version()}"
    assert services["triton"]["image"] == TRITON_IMAGE
    assert f"image: {TRITON_IMAGE}\n" in read("kubernetes/base/triton.yaml")
