"""The HTTP path that InfluxDB 1.x, 2.x and 3 share: /write, InfluxQL on /query, and Basic authentication."""

import gzip
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import urllib3

from wattlens.settings.influxdb import InfluxSettings
from wattlens.stores._base import StoreError
from wattlens.stores._rest_layer import ApiException, Configuration, RESTClientObject
from wattlens.tls import tls_context

_CREDENTIALS = "check influxdb.token, or influxdb.username and password"
_ADVICE = {
    401: _CREDENTIALS,
    403: f"{_CREDENTIALS}, and their rights on the database",
    404: "create the database or bucket, or check influxdb.url and influxdb.database",
}


class InfluxError(StoreError):
    """`status` is the HTTP status, or 0 where no answer came. `reason` is in the server's words."""

    def __init__(self, message: str, status: int = 0, reason: str = "", retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.status, self.reason, self.retry_after_s = status, reason, retry_after_s


class InfluxHttp:
    """Makes one attempt at each request, and follows no redirect."""

    def __init__(self, settings: InfluxSettings) -> None:
        self.url = settings.url
        secret = settings.token or settings.password
        self._secret = secret.get_secret_value() if secret else ""
        self._compress = urlsplit(self.url).hostname not in ("127.0.0.1", "::1", "localhost")
        self._headers = {"Accept": "application/json"}
        if secret:
            login = f"{settings.username}:{self._secret}"
            self._headers["Authorization"] = f"Basic {b64encode(login.encode(errors='replace')).decode()}"
        configuration: Any = Configuration()
        configuration.timeout = settings.timeout_s * 1000
        configuration.ssl_context = tls_context(settings, "influxdb") if settings.uses_tls else None
        self._client = RESTClientObject(configuration)

    def close(self) -> None:
        self._client.pool_manager.clear()

    def ping(self) -> str:
        """The server's version, where it tells."""
        with self._request("GET", "/ping", {}) as response:
            return str(response.headers.get("X-Influxdb-Version", ""))

    def write(self, database: str, lines: list[str]) -> None:
        body = "\n".join(lines).encode(errors="replace")
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if self._compress:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        with self._request("POST", "/write", {"db": database, "precision": "ms"}, headers, body) as response:
            if response.status != 204 and "html" in response.headers.get("Content-Type", ""):
                raise self._refusal(response.status, "a web page, as a proxy or a login portal sends")

    def select(self, database: str, influxql: str) -> Iterator[dict[str, Any]]:
        """Each series, or piece of one, as the server streams it."""
        return self._query("GET", {"db": database, "q": influxql, "epoch": "ms", "chunked": "true"})

    def execute(self, database: str, influxql: str) -> None:
        list(self._query("POST", {"db": database, "q": influxql}))

    def _query(self, method: str, parameters: dict[str, str]) -> Iterator[dict[str, Any]]:
        with self._request(method, "/query", parameters) as response:
            for line in filter(bytes.strip, response):
                try:
                    answer = msgspec.json.decode(line, type=dict[str, Any])
                except msgspec.DecodeError:
                    raise self._refusal(response.status, "something other than InfluxDB's JSON") from None
                for result in answer.get("results", [answer]):
                    if "error" in result:  # comes with status 200
                        raise self._refusal(response.status, str(result["error"]))
                    yield from result.get("series", [])

    @contextmanager
    def _request(
        self,
        method: str,
        path: str,
        parameters: dict[str, str],
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        try:
            response = self._client.request(
                method,
                self.url + path,
                parameters,
                self._headers | (headers or {}),
                body,
                _preload_content=False,
            )
            with closing(response):
                yield response
                response.drain_conn()
        except ApiException as error:
            if not error.status:
                raise InfluxError(
                    f"TLS with InfluxDB at {self.url} failed: {' '.join(str(error.reason).split())}; "
                    "check influxdb.url, and for a private authority set influxdb.ca_file"
                ) from None
            text = error.body.decode(errors="replace") if isinstance(error.body, bytes) else error.body
            retry_after = urllib3.HTTPHeaderDict(error.headers).get("Retry-After")
            raise self._refusal(error.status, text or "", retry_after) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise InfluxError(
                f"cannot reach InfluxDB at {self.url}: {cause}; check that it runs, and influxdb.url"
            ) from None

    def _refusal(self, status: int, text: str, retry_after: str | None = None) -> InfluxError:
        with suppress(msgspec.DecodeError):
            answer = msgspec.json.decode(text, type=dict[str, Any])
            text = str(answer.get("error") or answer.get("message") or text)
        reason = " ".join((text.replace(self._secret, "***") if len(self._secret) > 3 else text).split())
        if len(reason) > 300:  # the count of dropped points comes last
            reason = f"{reason[:220]} ... {reason[-70:]}"
        retry_after_s = 0.0
        with suppress(urllib3.exceptions.InvalidHeader):
            retry_after_s = urllib3.Retry().parse_retry_after(retry_after or "0")
        advice = _ADVICE.get(404 if "database not found" in reason else status)
        message = f"InfluxDB at {self.url} answered {status}: {reason or 'no reason given'}"
        return InfluxError(f"{message}; {advice}" if advice else message, status, reason, retry_after_s)
