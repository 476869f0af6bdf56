# For `promtool test rules`. Each check lists all that fires at that time, so it also shows what stays quiet.
rule_files: [../../charts/writgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one process goes, and then the other
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1 0x60
      - series: 'up{job="writgate", instance="b"}'
        values: 1x20 0x40
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WritgateProcessDown"}', value: 1}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WritgateDown"}', value: 1}

  - name: every target disappears
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x5 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="WritgateDown"}', value: 1}

  - name: an idle gateway is quiet
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_calls_total{job="writgate", instance="a", result="limited"}'
        values: 0x60
      - series: 'writgate_calls_total{job="writgate", instance="a", result="taken"}'
        values: 0x60
      - series: 'writgate_sends_total{job="writgate", instance="a", ending="in_doubt"}'
        values: 0x60
      - series: 'writgate_sends_total{job="writgate", instance="a", ending="answered"}'
        values: 0x60
      - series: 'writgate_commit_seconds_bucket{job="writgate", instance="a", le="0.1"}'
        values: 0x60
      - series: 'writgate_commit_seconds_bucket{job="writgate", instance="a", le="+Inf"}'
        values: 0x60
    promql_expr_test:
      - {expr: *firing, eval_time: 45m, exp_samples: []}

  - name: a failover is quiet, and an outage is not
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_database_up{job="writgate", instance="a"}'
        values: 1 1 0 1x16 0x20
      - series: 'writgate_faults_total{job="writgate", instance="a", kind="unavailable"}'
        values: 0 0 900x17 900+60x20
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WritgateDatabaseDown"}', value: 1}
          - {labels: '{alertname="WritgateUnavailable"}', value: 1}

  - name: Redis goes
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_redis_up{job="writgate", instance="a"}'
        values: 1 0x20
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="WritgateRedisDown"}', value: 1}

  - name: one internal error is told, and then clears
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_faults_total{job="writgate", instance="a", kind="internal"}'
        values: 0x4 1x40
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WritgateInternalErrors"}', value: 1}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: commits slow down
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_commit_seconds_bucket{job="writgate", instance="a", le="0.1"}'
        values: 0+1000x20 20900+900x20
      - series: 'writgate_commit_seconds_bucket{job="writgate", instance="a", le="1"}'
        values: 0+1000x41
      - series: 'writgate_commit_seconds_bucket{job="writgate", instance="a", le="+Inf"}'
        values: 0+1000x41
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WritgateCommitsSlow"}', value: 1}

  - name: a few limited calls and lost answers are quiet, and many are not
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_calls_total{job="writgate", instance="a", result="taken"}'
        values: 0+100x60
      - series: 'writgate_calls_total{job="writgate", instance="a", result="limited"}'
        values: 0+5x30 200+50x30
      - series: 'writgate_sends_total{job="writgate", instance="a", ending="answered"}'
        values: 0+100x60
      - series: 'writgate_sends_total{job="writgate", instance="a", ending="in_doubt"}'
        values: 0+1x30 34+4x30
      - series: 'writgate_sends_total{job="writgate", instance="a", ending="unreached"}'
        values: 0x30 4+4x30
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="WritgateCallsLimited"}', value: 1}
          - {labels: '{alertname="WritgateSendsUnanswered"}', value: 1}

  - name: no worker runs
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="backlog"}'
        values: 0+60x30
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="notifications"}'
        values: 0+60x30
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="WritgateBacklogOverdue"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WritgateBacklogOverdue"}', value: 1}
          - {labels: '{alertname="WritgateNotificationsOverdue"}', value: 1}

  - name: ages from two processes are not added
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="backlog"}'
        values: 200x30
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="b", queue="backlog"}'
        values: 200x30
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: a write that was approved late is in doubt for a moment
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="unknown"}'
        values: 0 20000+60x10 0x40
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: nobody resolves an unknown outcome
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="unknown"}'
        values: 0+60x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="escalated"}'
        values: 0x14 900+60x285
    promql_expr_test:
      - {expr: *firing, eval_time: 55m, exp_samples: []}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="WritgateUnknownOutcomeOld"}', value: 1}
      - expr: *firing
        eval_time: 245m
        exp_samples:
          - {labels: '{alertname="WritgateUnknownOutcomeOld"}', value: 1}
          - {labels: '{alertname="WritgateEscalationOld"}', value: 1}

  - name: nobody reviews a write
    interval: 1m
    input_series:
      - series: 'up{job="writgate", instance="a"}'
        values: 1x300
      - series: 'writgate_oldest_waiting_seconds{job="writgate", instance="a", queue="approval"}'
        values: 64200+60x30
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WritgateApprovalOld"}', value: 1}
