# Alert rules for nodes that are scraped as the job "browserpool". docs/metrics.md explains each metric.
groups:
  - name: browserpool
    rules:
      - alert: BrowserpoolNoNodes
        expr: absent(up{job="browserpool"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node answers Prometheus.
          description: Check that the nodes run, and that the scraper has an admin's access token.

      - alert: BrowserpoolNodeDown
        expr: up{job="browserpool"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          description: Read its log. The fleet has lost its capacity.

      - alert: BrowserpoolRedisFailing
        expr: rate(browserpool_redis_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis."
          description: Sessions carry on, but nobody new is admitted. /health has the error.

      - alert: BrowserpoolLongWait
        expr: max by (job) (browserpool_queue_oldest_wait_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients wait over a minute for a browser.
          description: Add a node, or look in /sessions for sessions that do not end.

      - alert: BrowserpoolTurningClientsAway
        expr: sum by (job, reason) (rate(browserpool_refusals_total{reason=~"queue_full|queue_timeout"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Clients are refused with {{ $labels.reason }}.
          description: Add a node, or raise --max-queue or --queue-timeout.

      - alert: BrowserpoolOutOfPages
        expr: sum by (job) (rate(browserpool_refusals_total{reason=~"page_limit|popup_limit"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sessions cannot open pages.
          description: Raise --max-pages, or look in /sessions for a client that leaks them.

      - alert: BrowserpoolLaunchesFailing
        expr: increase(browserpool_browser_launch_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Chrome does not start on {{ $labels.instance }}.
          description: /readyz has Chrome's last words.

      - alert: BrowserpoolBrowsersCrashing
        expr: increase(browserpool_browser_crashes_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Chromes keep crashing on {{ $labels.instance }}.
          description: The log's "browser crashed" records name the sessions and their last commands.

      - alert: BrowserpoolMemoryPressure
        expr: avg_over_time(browserpool_memory_pressure[10m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is too short of memory to admit sessions."
          description: Give it more, or lower --capacity or --retire-memory.

      - alert: BrowserpoolRedisLosingKeys
        expr: >-
          increase(browserpool_redis_repairs_total[15m]) > 0 or increase(browserpool_job_store_losses_total[15m]) > 0
          or increase(browserpool_record_store_losses_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found keys gone from Redis."
          description: Its log says whether jobs, watches or records were lost. Find what deletes or evicts the fleet's keys.

      - alert: BrowserpoolRecordsDropped
        expr: rate(browserpool_records_dropped_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sessions on {{ $labels.instance }} are leaving no record.
          description: With no_room, free some of the disk or of Redis's memory. With queue_full, its log says why the store is away.

      - alert: BrowserpoolDiskLow
        expr: browserpool_disk_free_bytes < 2 * browserpool_disk_reserve_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The data folder's disk on {{ $labels.instance }} is nearly full.
          description: Uploads, downloads and results are refused, or soon will be. Free some space there, or enlarge it.

      - alert: BrowserpoolDiskFull
        expr: browserpool_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: The data folder's disk on {{ $labels.instance }} is full.
          description: Its profiles are closed and refused. Free some space there, or enlarge it.

      - alert: BrowserpoolRelaysFailing
        expr: rate(browserpool_relay_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach another node."
          description: Its log names the address. Check that node's --advertise.

      - alert: BrowserpoolSessionsLost
        expr: >-
          sum by (job) (rate(browserpool_session_endings_total{reason=~"browser_gone|node_lost|lease_lost"}[10m]))
          / sum by (job) (rate(browserpool_session_endings_total[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of sessions end by a fault.
          description: See which reason rises in browserpool_session_endings_total.

      - alert: BrowserpoolCertificateExpiring
        expr: browserpool_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no TLS certificate, or one that ends within a week."
          description: With --domain, its log says why the order fails. With --tls-cert, renew the file.
