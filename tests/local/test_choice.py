"""Which way of running each server is chosen. Docker is a mock: no test looks for an engine."""

import platform
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from docker.errors import DockerException

from doorstep.kafka import Topics
from doorstep.local import CannotRunHereError, choice, containers, kafka, start_kafka, start_triton

NATIVE = SimpleNamespace(address="127.0.0.1:1")


@pytest.fixture
def docker(monkeypatch):
    """An engine that answers, on a machine where both servers also run without it."""
    container = Mock(ports={}, status="running")
    container.get_logs.return_value = (b"Kafka Server started", b"Started GRPCInferenceService")
    docker = SimpleNamespace(
        client=Mock(), create=Mock(return_value=container), container=container
    )
    monkeypatch.setattr(containers, "DockerClient", docker.client)
    monkeypatch.setattr(containers, "DockerContainer", docker.create)
    monkeypatch.setattr(containers, "get_docker_host", lambda: None)
    monkeypatch.setattr(containers, "has_gpu", lambda: True)
    monkeypatch.setattr(choice, "create_topics", Mock())
    for name in ("start_kafka", "start_triton"):
        monkeypatch.setattr(choice, name, lambda *_, **__: nullcontext(NATIVE))
    return docker


def best_kafka(**choices):
    return choice.best_kafka(Topics(), [], **{"docker": True} | choices)


def test_kafka_runs_in_docker_on_loopback_and_is_removed_afterwards(docker):
    with best_kafka() as chosen:
        host, port = docker.container.ports["9092/tcp"]
        assert chosen.server.address == f"127.0.0.1:{port}" == f"{host}:{port}"
        (image,), settings = docker.create.call_args
        assert image == f"apache/kafka:{kafka.kafka_version()}"
        assert chosen.server.address in settings["env"]["KAFKA_ADVERTISED_LISTENERS"]
        docker.container.stop.assert_not_called()
    docker.container.stop.assert_called_once()


def test_nvidias_container_is_used_only_with_a_gpu(docker, monkeypatch, tmp_path):
    with choice.best_triton(tmp_path, docker=True):
        settings = docker.create.call_args.kwargs
        assert settings["volumes"] == [(str(tmp_path), "/models", "ro")]
        assert settings["device_requests"][0].capabilities == [["gpu"]]
    monkeypatch.setattr(containers, "has_gpu", lambda: False)
    with choice.best_triton(tmp_path, docker=True) as chosen:
        assert chosen.server is NATIVE


def test_docker_is_not_even_asked_when_it_is_turned_off(docker, tmp_path):
    with best_kafka(docker=False) as broker, choice.best_triton(tmp_path, docker=False) as triton:
        assert broker.server is triton.server is NATIVE
    docker.client.assert_not_called()


def test_an_engine_that_does_not_answer_is_passed_over(docker):
    docker.client.side_effect = DockerException("no engine")
    with best_kafka() as chosen:
        assert (chosen.server, chosen.obstacles) == (NATIVE, ())


def test_an_engine_on_another_machine_is_not_used(docker, monkeypatch):
    monkeypatch.setattr(containers, "get_docker_host", lambda: "ssh://builder.invalid")
    with best_kafka() as chosen:
        assert chosen.server is NATIVE
    docker.client.assert_not_called()


def test_a_container_that_fails_is_removed_and_reported_and_the_next_way_is_taken(docker):
    docker.container.status = "exited"
    docker.container.get_logs.return_value = (b"ERROR out of memory", b"")
    with best_kafka() as chosen:
        assert chosen.server is NATIVE
        assert "out of memory" in chosen.obstacles[0]
        docker.container.stop.assert_called_once()


def test_the_in_memory_cluster_is_never_used_unasked(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotRunHereError, match="Java 17"), best_kafka(docker=False):
        pass


@pytest.mark.parametrize(("version", "lacking"), [("1.8.0_412", "Java 17"), ("21.0.3", "Maven")])
def test_what_kafka_lacks_is_named(monkeypatch, tmp_path, version, lacking):
    java = tmp_path / "java"
    java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOORSTEP_CACHE", str(tmp_path))
    with pytest.raises(CannotRunHereError, match=lacking), start_kafka():
        pass


@pytest.mark.parametrize(
    ("system", "machine", "libc", "lacking"),
    [
        ("Darwin", "arm64", ("", ""), "x86-64 Linux"),
        ("Linux", "aarch64", ("glibc", "2.39"), "x86-64 Linux"),
        ("Linux", "x86_64", ("glibc", "2.31"), "glibc 2.35"),
        ("Linux", "x86_64", ("", ""), "glibc 2.35"),
    ],
)
def test_what_triton_lacks_is_named(monkeypatch, system, machine, libc, lacking):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: libc)
    with pytest.raises(CannotRunHereError, match=lacking), start_triton():
        pass
