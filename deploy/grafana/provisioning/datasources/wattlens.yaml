apiVersion: 1
datasources:
  - name: wattlens
    uid: wattlens
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    isDefault: true
    basicAuth: true
    basicAuthUser: grafana
    jsonData: {dbName: wattlens, httpMode: GET}
    secureJsonData:
      basicAuthPassword: $__file{/run/secrets/influxdb_grafana_password}

  # Holds `power` and `power_live`. Without influxdb.detail_database, give it the dbName above.
  - name: wattlens detail
    uid: wattlens-detail
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    basicAuth: true
    basicAuthUser: grafana
    jsonData: {dbName: wattlens_detail, httpMode: GET, timeInterval: 6s}
    secureJsonData:
      basicAuthPassword: $__file{/run/secrets/influxdb_grafana_password}
