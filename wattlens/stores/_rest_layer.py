"""influxdb-client's REST layer alone.

The package's `__init__` files import hundreds of generated models, which cost a tenth of the agent's
memory and which the one shared HTTP path never uses. Empty packages stand in for them during this import.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

__all__ = ["ApiException", "Configuration", "RESTClientObject"]

_PACKAGE = "influxdb_client"


@contextmanager
def _without_the_models() -> Iterator[None]:
    if _PACKAGE in sys.modules:
        yield
        return
    try:
        for name in (_PACKAGE, f"{_PACKAGE}.client"):
            if spec := find_spec(name):
                sys.modules[name] = module_from_spec(spec)
        yield
    finally:  # an ordinary import, later, gets the whole package
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]


with _without_the_models():
    from influxdb_client._sync.rest import RESTClientObject
    from influxdb_client.configuration import Configuration
    from influxdb_client.rest import ApiException
