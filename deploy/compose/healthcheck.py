"""Usage: healthcheck.py agent|refresh SETTINGS. Healthy means that its results are arriving in the store."""

import sys
import time

from wattlens.errors import WattlensError
from wattlens.settings import load_settings
from wattlens.stores import open_results

MAX_AGE_S = {"agent": 300, "refresh": 26 * 3600}


def fault_of(measurement: str, settings_file: str) -> str | None:
    try:
        with open_results(load_settings(settings_file)) as results:
            if results.read(measurement, round(time.time() - MAX_AGE_S[measurement]) * 1000):
                return None
            if measurement == "refresh" and not results.span("refresh"):
                return None  # a new fleet has nothing to refresh yet
    except WattlensError as error:
        return str(error)
    return f"no `{measurement}` point in the last {MAX_AGE_S[measurement]} s"


if __name__ == "__main__":
    sys.exit(fault_of(*sys.argv[1:]))
