rule_files: [../../../deploy/monitoring/alerts.yml]
evaluation_interval: 30s
tests:
  - name: a healthy fleet with a bad minute
    interval: 30s
    input_series:
      - {series: 'up{job="browserpool"}', values: '1+0x60'}
      - {series: 'browserpool_redis_errors_total{job="browserpool"}', values: '0+0x58 1 1'}
      - {series: 'browserpool_queue_oldest_wait_seconds{job="browserpool"}', values: '0+0x58 90 90'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="queue_full"}', values: '0+0x60'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="page_limit"}', values: '0+0x60'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="unauthorized"}', values: '0+5x60'}
      - {series: 'browserpool_browser_launch_failures_total{job="browserpool"}', values: '0+0x58 1 1'}
      - {series: 'browserpool_browser_crashes_total{job="browserpool"}', values: '0+0x58 1 1'}
      - {series: 'browserpool_memory_pressure{job="browserpool"}', values: '0+0x58 1 1'}
      - {series: 'browserpool_redis_repairs_total{job="browserpool"}', values: '0+0x60'}
      - {series: 'browserpool_records_dropped_total{job="browserpool", reason="no_room"}', values: '0+0x58 9 9'}
      - {series: 'browserpool_disk_full{job="browserpool"}', values: '0+0x60'}
      - {series: 'browserpool_disk_free_bytes{job="browserpool"}', values: '900+0x58 150 150'}
      - {series: 'browserpool_disk_reserve_bytes{job="browserpool"}', values: '100+0x60'}
      - {series: 'browserpool_relay_failures_total{job="browserpool"}', values: '0+0x58 9 9'}
      - {series: 'browserpool_session_endings_total{job="browserpool", reason="client_left"}', values: '0+100x60'}
      - {series: 'browserpool_session_endings_total{job="browserpool", reason="browser_gone"}', values: '0+1x60'}
      - {series: 'browserpool_certificate_expiry_timestamp_seconds{job="browserpool"}', values: '2592000+0x60'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: every fault for half an hour
    interval: 30s
    input_series:
      - {series: 'up{job="browserpool"}', values: '0+0x60'}
      - {series: 'browserpool_redis_errors_total{job="browserpool"}', values: '0+5x60'}
      - {series: 'browserpool_queue_oldest_wait_seconds{job="browserpool"}', values: '90+0x60'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="queue_full"}', values: '0+5x60'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="page_limit"}', values: '0+5x60'}
      - {series: 'browserpool_refusals_total{job="browserpool", reason="unauthorized"}', values: '0+5x60'}
      - {series: 'browserpool_browser_launch_failures_total{job="browserpool"}', values: '0+2x60'}
      - {series: 'browserpool_browser_crashes_total{job="browserpool"}', values: '0+1x60'}
      - {series: 'browserpool_memory_pressure{job="browserpool"}', values: '1+0x60'}
      - {series: 'browserpool_redis_repairs_total{job="browserpool"}', values: '0+1x60'}
      - {series: 'browserpool_records_dropped_total{job="browserpool", reason="no_room"}', values: '0+5x60'}
      - {series: 'browserpool_disk_full{job="browserpool"}', values: '1+0x60'}
      - {series: 'browserpool_disk_free_bytes{job="browserpool"}', values: '50+0x60'}
      - {series: 'browserpool_disk_reserve_bytes{job="browserpool"}', values: '100+0x60'}
      - {series: 'browserpool_relay_failures_total{job="browserpool"}', values: '0+5x60'}
      - {series: 'browserpool_session_endings_total{job="browserpool", reason="client_left"}', values: '0+100x60'}
      - {series: 'browserpool_session_endings_total{job="browserpool", reason="browser_gone"}', values: '0+10x60'}
      - {series: 'browserpool_certificate_expiry_timestamp_seconds{job="browserpool"}', values: '86400+0x60'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BrowserpoolNoNodes"}', value: 1}
          - {labels: '{alertname="BrowserpoolNodeDown"}', value: 1}
          - {labels: '{alertname="BrowserpoolRedisFailing"}', value: 1}
          - {labels: '{alertname="BrowserpoolLongWait"}', value: 1}
          - {labels: '{alertname="BrowserpoolTurningClientsAway"}', value: 1}
          - {labels: '{alertname="BrowserpoolOutOfPages"}', value: 1}
          - {labels: '{alertname="BrowserpoolLaunchesFailing"}', value: 1}
          - {labels: '{alertname="BrowserpoolBrowsersCrashing"}', value: 1}
          - {labels: '{alertname="BrowserpoolMemoryPressure"}', value: 1}
          - {labels: '{alertname="BrowserpoolRedisLosingKeys"}', value: 1}
          - {labels: '{alertname="BrowserpoolRecordsDropped"}', value: 1}
          - {labels: '{alertname="BrowserpoolDiskLow"}', value: 1}
          - {labels: '{alertname="BrowserpoolDiskFull"}', value: 1}
          - {labels: '{alertname="BrowserpoolRelaysFailing"}', value: 1}
          - {labels: '{alertname="BrowserpoolSessionsLost"}', value: 1}
          - {labels: '{alertname="BrowserpoolCertificateExpiring"}', value: 1}
