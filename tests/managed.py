"""Kafka as a company runs it: TLS, logins, ACLs, and nothing allowed that was not granted."""

import json
import subprocess
import sys

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)

from doorstep.local import start_cluster
from tests.servers import PASSWORD, SECURITY, USER
from tests.streaming import PATIENCE_S, eventually


def start_managed(size, certificates, **more):
    """The PLAINTEXT listener is the admins'. SASL_SSL takes SCRAM, and unsigned bearer tokens."""
    login = "listener.name.sasl_ssl.{}.sasl.jaas.config"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(certificates.key_and_cert),
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
        login.format("scram-sha-512"): f"{SECURITY}.scram.ScramLoginModule required;",
        login.format("oauthbearer"): f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";',
        # Without it, a broker keeps a connection whose token has expired.
        "connections.max.reauth.ms": "3600000",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "auto.create.topics.enable": "false",
        "message.max.bytes": str(2**20),
    }
    return start_cluster(
        size, listeners=["SASL_SSL"], properties=properties | more, scram_users={USER: PASSWORD}
    )


def addresses(brokers, listener="PLAINTEXT"):
    return ",".join(broker.addresses[listener] for broker in brokers)


def scram_flags(brokers, certificates):
    return [
        *("--broker", addresses(brokers, "SASL_SSL"), "--kafka-ca", certificates.ca),
        *(
            "--sasl-mechanism",
            "SCRAM-SHA-512",
            "--sasl-username",
            USER,
            "--sasl-password",
            PASSWORD,
        ),
    ]


def admin_of(brokers):
    return AdminClient({"bootstrap.servers": addresses(brokers), "log_level": 0})


def topic_flags(stream):
    """A worker's flags, for a command that keeps no state."""
    flags = stream.flags()
    at = flags.index("--state-dir")
    return flags[:at] + flags[at + 2 :]


def printed_needs(stream, *flags):
    """What `doorstep topics` asks for."""
    ours = topic_flags(stream)
    command = [sys.executable, "-m", "doorstep", "topics", "--json", *ours, *map(str, flags)]
    return json.loads(
        subprocess.run(command, capture_output=True, check=True, cwd=stream.folder).stdout
    )


def provide(brokers, needs):
    """Does as an admin would with that output, through librdkafka."""
    admin = admin_of(brokers)
    topics = [
        NewTopic(
            each["name"], each["partitions"], each["replication_factor"], config=each["config"]
        )
        for each in needs["topics"]
    ]
    operations = {name.replace("_", ""): each for name, each in AclOperation.__members__.items()}
    acls = [
        AclBinding(
            ResourceType[acl["resource"].upper().replace("-", "_")],
            acl["name"],
            ResourcePatternType.LITERAL,
            acl["principal"],
            "*",
            operations[operation.upper()],
            AclPermissionType.ALLOW,
        )
        for acl in needs["acls"]
        for operation in acl["operations"]
    ]
    # Topics last: a broker that knows of them has then heard of the ACLs too.
    for create, items in ((admin.create_acls, acls), (admin.create_topics, topics)):
        for future in create(items).values() if items else ():
            future.result(PATIENCE_S)

    def known():
        assert admin.list_topics(timeout=PATIENCE_S).topics.keys() >= {t.topic for t in topics}

    eventually(known)
