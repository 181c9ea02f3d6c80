"""Usage: healthcheck.py agent|refresh SETTINGS. Healthy means that its results are arriving in the store."""

import sys
import time

from wattlens.errors import WattlensError
from wattlens.settings import load_settings
from wattlens.stores import open_results


def fault_of(measurement: str, settings_file: str) -> str | None:
    try:
        settings = load_settings(settings_file)
        # The agent sends its point to InfluxDB each minute, and to its own store each quarter of an hour.
        max_age_s = 26 * 3600 if measurement == "refresh" else 300 if settings.influxdb else 1200
        with open_results(settings) as results:
            recent = results.read(measurement, round(time.time() - max_age_s) * 1000)
            if measurement == "agent":
                is_healthy = settings.agent.gateway in recent.texts("gateway")
            else:  # a new fleet has nothing to refresh yet
                is_healthy = bool(recent) or not results.span("refresh")
    except WattlensError as error:
        return str(error)
    return None if is_healthy else f"no `{measurement}` point in the last {max_age_s} s"


if __name__ == "__main__":
    sys.exit(fault_of(*sys.argv[1:]))
