"""A stand-in for the answers of InfluxDB 2 and 3, which have no Debian package."""

import gzip
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def stub_server(tls=None):
    """`server.answer(request)` gives a status, or (status, body) or (status, body, headers).

    With `tls`, from `make_certificates`, it demands a client certificate.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Content-Encoding") == "gzip":
                body = gzip.decompress(body)
            address = urlsplit(self.path)
            request = SimpleNamespace(
                path=address.path,
                query=dict(parse_qsl(address.query)),
                headers=self.headers,
                lines=body.decode().splitlines(),
            )
            server.requests.append(request)
            self.reply(*(answer if isinstance(answer := server.answer(request), tuple) else [answer]))

        do_POST = do_GET

        def reply(self, status, body="", headers=None):
            self.send_response(status)
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.ca)
            context.load_cert_chain(tls.server_cert, tls.server_key)
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.requests = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", []
        server.answer = lambda _: 204
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
