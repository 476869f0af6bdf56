# Prometheus rules for processes that are scraped as the job `writgate`. Each has a runbook in docs/alerts.md.
groups:
  - name: writgate-service
    rules:
      - alert: WritgateDown
        expr: max by (namespace, job) (up{job="writgate"}) == 0 or absent(up{job="writgate"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Writgate process answers.
          runbook: docs/alerts.md#writgatedown

      - alert: WritgateProcessDown
        expr: up{job="writgate"} == 0 and on (namespace, job) up{job="writgate"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The process at {{ $labels.instance }} does not answer.
          runbook: docs/alerts.md#writgateprocessdown

      - alert: WritgateDatabaseDown
        expr: count by (namespace, job) (writgate_database_up{job="writgate"} == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of the processes cannot reach Postgres."
          runbook: docs/alerts.md#writgatedatabasedown

      - alert: WritgateRedisDown
        expr: count by (namespace, job) (writgate_redis_up{job="writgate"} == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the processes cannot reach Redis."
          runbook: docs/alerts.md#writgateredisdown

      # `for` is longer than the window, so that the one burst of a failover or a restart does not fire it.
      - alert: WritgateUnavailable
        expr: sum by (namespace, job) (rate(writgate_faults_total{job="writgate", kind="unavailable"}[2m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanize }} requests a second are answered 503."
          runbook: docs/alerts.md#writgateunavailable

      - alert: WritgateInternalErrors
        expr: sum by (namespace, job) (increase(writgate_faults_total{job="writgate", kind="internal"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A request was answered 500 in the last 15 minutes.
          runbook: docs/alerts.md#writgateinternalerrors

      - alert: WritgateCommitsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, le) (rate(writgate_commit_seconds_bucket{job="writgate"}[5m])))
          > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes {{ $value | humanizeDuration }} or more.
          runbook: docs/alerts.md#writgatecommitsslow

      - alert: WritgateCallsLimited
        expr: >-
          sum by (namespace, job) (rate(writgate_calls_total{job="writgate", result="limited"}[5m]))
          / sum by (namespace, job) (rate(writgate_calls_total{job="writgate"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls are over a limit."
          runbook: docs/alerts.md#writgatecallslimited

  # Every process reports the same queues, so these take the maximum and not the sum.
  - name: writgate-work
    rules:
      - alert: WritgateBacklogOverdue
        expr: max by (namespace, job) (writgate_oldest_waiting_seconds{job="writgate", queue="backlog"}) > 5 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A send or a look-up is {{ $value | humanizeDuration }} overdue.
          runbook: docs/alerts.md#writgatebacklogoverdue

      - alert: WritgateNotificationsOverdue
        expr: max by (namespace, job) (writgate_oldest_waiting_seconds{job="writgate", queue="notifications"}) > 10 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A notification is {{ $value | humanizeDuration }} overdue.
          runbook: docs/alerts.md#writgatenotificationsoverdue

      - alert: WritgateSendsUnanswered
        expr: >-
          sum by (namespace, job) (rate(writgate_sends_total{job="writgate", ending=~"in_doubt|unreached"}[5m]))
          / sum by (namespace, job) (rate(writgate_sends_total{job="writgate"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of sends get no answer from their upstream."
          runbook: docs/alerts.md#writgatesendsunanswered

      # An age runs from the call, so a write that waited for its approval is old as soon as it is in doubt. `for` gives
      # Writgate, and then a person, time to settle it.
      - alert: WritgateUnknownOutcomeOld
        expr: max by (namespace, job) (writgate_oldest_waiting_seconds{job="writgate", queue="unknown"}) > 30 * 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A write that was called {{ $value | humanizeDuration }} ago is still unknown.
          runbook: docs/alerts.md#writgateunknownoutcomeold

      - alert: WritgateEscalationOld
        expr: max by (namespace, job) (writgate_oldest_waiting_seconds{job="writgate", queue="escalated"}) > 3 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A write that was called {{ $value | humanizeDuration }} ago waits for a person to resolve it.
          runbook: docs/alerts.md#writgateescalationold

      - alert: WritgateApprovalOld
        expr: max by (namespace, job) (writgate_oldest_waiting_seconds{job="writgate", queue="approval"}) > 18 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A write has waited {{ $value | humanizeDuration }} for its approval.
          runbook: docs/alerts.md#writgateapprovalold
