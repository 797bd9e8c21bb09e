"""Apache Kafka in KRaft mode, a Java process to a broker, from the jars that `pom.xml` pins."""

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from doorstep.local.folders import ASSETS, cached
from doorstep.local.process import LOOPBACK, CannotRunHereError, Process, free_ports, run_to_end

POM = ASSETS / "pom.xml"
OLDEST_JAVA = 17
READY_TEXT = "Kafka Server started"
# The optimising compiler and the parallel collectors cost a small broker more than they save.
JVM_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms256m")
HEAP_MB = 1200  # for all the brokers together
CONTROLLER = "CONTROLLER"
SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": CONTROLLER,
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    # It shares a few cores with its clients, and more threads would only be more to wake.
    "num.network.threads": "1",
    "num.io.threads": "2",
}
LOGGING = {
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %m%n",
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.out.ref": "out",
    "logger.started.name": "kafka.server.KafkaRaftServer",
    "logger.started.level": "INFO",
}


class Kafka(Process):
    """A broker that keeps its ports and its data across `stop()` or `kill()`, and `start()`."""

    def __init__(
        self, node: int, java: Sequence[str], config: Path, addresses: Mapping[str, str]
    ) -> None:
        log = config.with_name("kafka.log")
        super().__init__("Kafka", [*java, "kafka.Kafka", config], log, READY_TEXT)
        self.node = node
        self.addresses = addresses
        self.address = addresses["PLAINTEXT"]


@contextmanager
def start_kafka(
    *,
    port: int = 0,
    listeners: Sequence[str] = (),
    properties: Mapping[str, str] | None = None,
    scram_users: Mapping[str, str] | None = None,
) -> Iterator[Kafka]:
    """Runs a broker on loopback. Its data is deleted afterwards.

    `listeners` adds a port for each of "SSL", "SASL_SSL" and "SASL_PLAINTEXT" that it names.
    They appear in `Kafka.addresses`, and take their keys and mechanisms from `properties`.
    """
    with start_cluster(
        1, port=port, listeners=listeners, properties=properties, scram_users=scram_users
    ) as (kafka,):
        yield kafka


@contextmanager
def start_cluster(
    size: int = 3,
    *,
    port: int = 0,
    listeners: Sequence[str] = (),
    properties: Mapping[str, str] | None = None,
    scram_users: Mapping[str, str] | None = None,
) -> Iterator[list[Kafka]]:
    """The same with several brokers, each a controller too. `port` is for the first."""
    program = _java()
    jars = cached(f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}", _download)
    ports = iter(free_ports(size * (len(listeners) + 2), first=port))
    nodes = {
        node: {name: f"{LOOPBACK}:{next(ports)}" for name in ("PLAINTEXT", *listeners, CONTROLLER)}
        for node in range(1, size + 1)
    }
    voters = ",".join(f"{node}@{addresses[CONTROLLER]}" for node, addresses in nodes.items())
    shared = SETTINGS | replication(size) | {"controller.quorum.voters": voters}
    cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    with TemporaryDirectory(prefix="doorstep-kafka-") as home, ExitStack() as stack:
        logging = Path(home, "log4j2.properties")
        _write_properties(logging, LOGGING)
        java = [program, *JVM_FLAGS, f"-Xmx{max(256, HEAP_MB // size)}m", "-cp", str(jars / "*")]
        java.append(f"-Dlog4j2.configurationFile={logging.as_uri()}")
        brokers = []
        for node, addresses in nodes.items():
            config = Path(home, str(node), "server.properties")
            config.parent.mkdir()
            own = {"node.id": str(node), "log.dirs": str(config.with_name("data"))}
            _write_properties(
                config, {**shared, **_network(addresses), **own, **(properties or {})}
            )
            _format(java, config, cluster, scram_users or {})
            brokers.append(Kafka(node, java, config, addresses))
            stack.callback(brokers[-1].kill)
        # None is ready until most of them are up.
        for broker in brokers:
            broker.launch()
        for broker in brokers:
            broker.wait_until_ready()
        yield brokers


def kafka_version() -> str:
    return str(re.findall(r"<kafka.version>(.+)</kafka.version>", POM.read_text("utf-8"))[0])


def _java() -> str:
    if java := shutil.which("java"):
        answer = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', answer)
        if version and int(version[1]) >= OLDEST_JAVA:
            return java
    raise CannotRunHereError(f"Kafka needs Docker, or Java {OLDEST_JAVA} or later")


def _download(jars: Path) -> None:
    maven = shutil.which("mvn")
    if maven is None:
        raise CannotRunHereError("Kafka needs Docker, or Maven (mvn) to download it once")
    print(f"Downloading Apache Kafka {kafka_version()} from Maven Central, once", file=sys.stderr)
    pom = shutil.copy(POM, jars.parent)  # Maven writes beside the file that it reads.
    goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
    run_to_end("download Kafka", [maven, "--quiet", "--batch-mode", "--file", pom, *goal])


def replication(size: int) -> dict[str, str]:
    copies = min(size, 3)
    return {
        "offsets.topic.replication.factor": str(copies),
        "transaction.state.log.replication.factor": str(copies),
        "transaction.state.log.min.isr": str(copies // 2 + 1),
    }


def _network(addresses: Mapping[str, str]) -> dict[str, str]:
    listeners = ",".join(f"{name}://{address}" for name, address in addresses.items())
    protocols = (f"{name}:{'PLAINTEXT' if name == CONTROLLER else name}" for name in addresses)
    return {
        "listeners": listeners,
        "advertised.listeners": listeners,
        "listener.security.protocol.map": ",".join(protocols),
    }


def _write_properties(path: Path, properties: Mapping[str, str]) -> None:
    # Java reads these files as Latin-1, with \uXXXX for UTF-16 code units.
    def escape(match: re.Match[str]) -> str:
        return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    unsafe = re.compile(r"[^ -~]|\\")
    lines = (f"{key}={unsafe.sub(escape, value)}\n" for key, value in properties.items())
    path.write_text("".join(lines), "ascii")


def _format(
    java: Sequence[str], config: Path, cluster: str, scram_users: Mapping[str, str]
) -> None:
    users = [
        f"--add-scram=SCRAM-SHA-{bits}=[name={name},password={password}]"
        for name, password in scram_users.items()
        for bits in (256, 512)
    ]
    arguments = ["format", f"--cluster-id={cluster}", f"--config={config}", *users]
    run_to_end("format Kafka's storage", [*java, "kafka.tools.StorageTool", *arguments])
