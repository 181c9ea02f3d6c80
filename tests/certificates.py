"""A throwaway certificate authority, with a certificate for 127.0.0.1 and one for a client."""

import subprocess
from pathlib import Path
from types import SimpleNamespace


def make_certificates(folder, client_name="client"):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)

    def issue(stem, name, options):
        command = (
            "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
            f"-subj /CN={name} -keyout {stem}.key -out {stem}.crt {options}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        return folder / f"{stem}.crt", folder / f"{stem}.key"

    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    ca, _ = issue("ca", "test-authority", "-addext keyUsage=keyCertSign")
    server = issue("server", "localhost", f"{signed} -addext subjectAltName=IP:127.0.0.1,DNS:localhost")
    client = issue("client", client_name, signed)
    return SimpleNamespace(
        ca=ca, server_cert=server[0], server_key=server[1], client_cert=client[0], client_key=client[1]
    )
