"""TLS for the broker and for InfluxDB."""

import ssl

from wattlens.errors import WattlensError
from wattlens.settings.influxdb import InfluxSettings
from wattlens.settings.mqtt import MqttSettings


def tls_context(settings: MqttSettings | InfluxSettings, table: str) -> ssl.SSLContext:
    """A context that verifies the server. `table` names the settings in an error."""
    key, path = "ca_file", settings.ca_file
    try:
        context = ssl.create_default_context(cafile=path)
        if settings.cert_file:
            key, path = "cert_file or its key", settings.cert_file
            # An empty passphrase makes an encrypted key fail, where OpenSSL would wait at a prompt.
            context.load_cert_chain(path, settings.key_file, password="")
    except OSError as error:
        raise WattlensError(f"cannot load {table}.{key} ({path}): {error.strerror}") from None
    return context
