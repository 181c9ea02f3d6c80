"""Reaching the MQTT broker: credentials, TLS, and errors that say what to mend."""

import secrets
import select
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from wattlens.errors import WattlensError
from wattlens.settings.mqtt import MqttSettings
from wattlens.tls import tls_context

_ANSWER_S = 10

C = TypeVar("C", bound=Client)


class BrokerError(WattlensError):
    """The broker cannot be reached, or would not have us."""


class ProtocolRefusedError(BrokerError):
    """The broker answered, but not in the version of MQTT that was asked for."""


def make_client(
    kind: type[C], settings: MqttSettings, client_id: str, *, version_5: bool, **options: Any
) -> C:
    """A paho client with the settings' credentials and TLS, not yet connected."""
    protocol = MQTTProtocolVersion.MQTTv5 if version_5 else MQTTProtocolVersion.MQTTv311
    client = kind(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, **options)
    if settings.username:
        password = settings.password.get_secret_value() if settings.password else None
        client.username_pw_set(settings.username, password)
    if settings.uses_tls:
        client.tls_set_context(tls_context(settings, "mqtt"))
    return client


def open_connection(client: Client, settings: MqttSettings, **options: Any) -> None:
    """Connect, and wait until the broker has accepted. Raises BrokerError."""
    host, port = settings.address
    where = f"the MQTT broker at {host}:{port}"
    answers: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    try:
        client.connect(host, port, settings.keepalive_s, **options)
    except ssl.SSLCertVerificationError as error:
        raise BrokerError(
            f"the certificate of {where} is not trusted: {error.verify_message}. "
            "Set mqtt.ca_file to its authority's certificate, and mqtt.host to a name on it"
        ) from error
    except (ssl.SSLError, ConnectionResetError) as error:
        raise BrokerError(f"{where} broke off ({error}); check mqtt.port and mqtt.tls") from error
    except (OSError, UnicodeError) as error:
        raise BrokerError(
            f"cannot reach {where}: {error}. Check that it is running, and mqtt.host and mqtt.port"
        ) from error
    if isinstance(link := client.socket(), socket.socket):
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    deadline_s = time.monotonic() + _ANSWER_S
    while not answers and client.socket() and time.monotonic() < deadline_s:
        exchange(client, 0.1)
    client.on_connect = None
    if answers and not answers[0].is_failure:
        return
    hung_up = not client.socket()
    client.disconnect()
    if not answers:
        kind = ProtocolRefusedError if hung_up else BrokerError
        raise kind(f"{where} gave no answer. It may need TLS (mqtt.tls) or a certificate (mqtt.cert_file)")
    if answers[0] == "Unsupported protocol version":
        raise ProtocolRefusedError(f"{where} refuses this version of MQTT; change mqtt.protocol")
    raise BrokerError(f"{where} refused the connection: {answers[0]}. Check mqtt.username and mqtt.password")


def exchange(client: Client, wait_s: float) -> bool:
    """Send what is waiting, and read at most one packet. False if nothing came within `wait_s`."""
    link = client.socket()
    if link is None:
        return False
    readable = isinstance(link, ssl.SSLSocket) and link.pending() > 0
    ready = select.select([link], [link] if client.want_write() else [], [], 0 if readable else wait_s)
    if ready[1]:
        client.loop_write()
    if readable := readable or bool(ready[0]):
        client.loop_read()
    return readable


@contextmanager
def connect(settings: MqttSettings) -> Iterator[Client]:
    """A connected client with a session of its own that ends with it, and its network thread running."""
    client = make_client(
        Client, settings, f"wattlens-{secrets.token_hex(6)}", version_5=settings.protocol == "5"
    )
    open_connection(client, settings)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
