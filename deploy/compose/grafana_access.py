"""Usage: grafana_access.py URL PASSWORD_FILE. Closes the Operators folder to Grafana's Viewer role.

Grafana's provisioning files cannot set a folder's permissions.
"""

import sys
from pathlib import Path

import urllib3

if __name__ == "__main__":
    url, password_file = sys.argv[1:]
    response = urllib3.request(
        "POST",
        f"{url}/api/folders/wattlens-operators/permissions",
        json={"items": [{"role": "Editor", "permission": 1}]},  # replaces the list; 1 is View
        headers=urllib3.make_headers(basic_auth=f"admin:{Path(password_file).read_text().strip()}"),
        # The folder appears a moment after Grafana is healthy.
        retries=urllib3.Retry(
            8, allowed_methods=None, status_forcelist=[403, 404, 500, 503], backoff_factor=0.5
        ),
        timeout=30,
    )
    sys.exit(None if response.status == 200 else f"Grafana answered {response.status}: {response.data!r}")
