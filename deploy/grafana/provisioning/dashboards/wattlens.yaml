apiVersion: 1
providers:
  - name: wattlens
    type: file
    folder: wattlens
    folderUid: wattlens
    options: {path: /etc/grafana/dashboards/wattlens}

  # compose/grafana_access.py closes this folder to viewers.
  - name: wattlens operators
    type: file
    folder: Operators
    folderUid: wattlens-operators
    options: {path: /etc/grafana/dashboards/operators}
