# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a dead majority fires while every caller is still waiting, and a blip does not
    interval: 15s
    input_series:
      - {series: 'redlock_quorum_margin{instance="dead"}', values: 1 1 -1 -1 -1 -1 -1 0}
      - {series: 'redlock_quorum_margin{instance="blip"}', values: 1 1 -1 1 1 1 1 1}
      - {series: 'redlock_quorum_margin{instance="bare"}', values: 0x7}
    alert_rule_test:
      - {eval_time: 60s, alertname: RedfenceNoMajority}
      - eval_time: 75s
        alertname: RedfenceNoMajority
        exp_alerts:
          - exp_labels: {instance: dead, severity: critical}
            exp_annotations:
              summary: dead has no majority of masters, so it gets and renews no locks.
              runbook: docs/runbook.md#no-locks-are-granted
      - {eval_time: 105s, alertname: RedfenceNoMajority}

  - name: half a minute of restart and a minute of pause do not fire, and a master that never catches up does
    interval: 15s
    input_series:
      - {series: 'redlock_quorum_margin{instance="restarted"}', values: 0 -1x6 0x7}
      - {series: 'redlock_master_state{instance="restarted", redlock_state="catching_up"}', values: 0 0 0 1x4 0x7}
      - {series: 'redlock_quorum_margin{instance="stuck"}', values: 0 -1x14}
      - {series: 'redlock_master_state{instance="stuck", redlock_state="catching_up"}', values: 0 1x14}
    alert_rule_test:
      - {eval_time: 60s, alertname: RedfenceNoMajority}
      - {eval_time: 105s, alertname: RedfenceNoMajority}
      - eval_time: 195s
        alertname: RedfenceNoMajority
        exp_alerts:
          - exp_labels: {instance: stuck, severity: critical}
            exp_annotations:
              summary: stuck has no majority of masters, so it gets and renews no locks.
              runbook: docs/runbook.md#no-locks-are-granted

  - name: the first caller to give up fires, and so does a later one
    interval: 1m
    input_series:
      - {series: 'redlock_acquire_duration_seconds_count{instance="a", redlock_outcome="no_quorum"}', values: _ _ 1x9 2x3}
      - {series: 'redlock_acquire_duration_seconds_count{instance="a", redlock_outcome="held"}', values: 0+5x15}
    alert_rule_test:
      - eval_time: 2m
        alertname: RedfenceCallersGaveUp
        exp_alerts: &gave-up
          - exp_labels: {instance: a, redlock_outcome: no_quorum, severity: warning}
            exp_annotations: {summary: Callers on a gave up for want of a majority., runbook: "docs/runbook.md#no-locks-are-granted"}
      - {eval_time: 10m, alertname: RedfenceCallersGaveUp}
      - {eval_time: 13m, alertname: RedfenceCallersGaveUp, exp_alerts: *gave-up}

  - name: one lost lock fires for five minutes
    interval: 1m
    input_series:
      - {series: 'redlock_losses_total{instance="a", redlock_reason="forced"}', values: 0 0 1x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: RedfenceLockLost
        exp_alerts:
          - exp_labels: {instance: a, redlock_reason: forced, severity: warning}
            exp_annotations:
              summary: A holder on a lost its lock (forced), so its work may have overlapped with another's.
              runbook: docs/runbook.md#a-lock-was-lost
      - {eval_time: 8m, alertname: RedfenceLockLost}

  - name: a master that stays out fires once, and a restart, a spare or an unused group does not
    interval: 1m
    input_series:
      - {series: 'redlock_quorum_margin{job="shop", instance="a"}', values: 0x5}
      - {series: 'redlock_quorum_margin{job="shop", instance="b"}', values: 0x5}
      - {series: 'redlock_master_state{job="shop", instance="a", redlock_master="out", redlock_state="failing"}', values: 0 1x4}
      - {series: 'redlock_master_state{job="shop", instance="b", redlock_master="out", redlock_state="catching_up"}', values: 0 1x4}
      - {series: 'redlock_master_state{job="shop", instance="a", redlock_master="restarted", redlock_state="catching_up"}', values: 0 0 0 1 0 0}
      - {series: 'redlock_master_state{job="shop", instance="a", redlock_master="spare", redlock_state="member"}', values: 0x5}
      - {series: 'redlock_master_state{job="shop", instance="a", redlock_master="spare", redlock_state="spare"}', values: 1x5}
      - {series: 'redlock_master_state{job="new", instance="c", redlock_master="unused", redlock_state="catching_up"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: RedfenceMasterNotVoting
        exp_alerts:
          - exp_labels: {job: shop, redlock_master: out, severity: warning}
            exp_annotations: {summary: "out does not vote, as seen from 2 instance(s).", runbook: "docs/runbook.md#a-master-does-not-vote"}

  - name: a master that cannot show a restart fires once, until it can
    interval: 1m
    input_series:
      - {series: 'redlock_master_restarts_unseen{job="shop", instance="a", redlock_master="blind"}', values: 1 1 1 0}
      - {series: 'redlock_master_restarts_unseen{job="shop", instance="b", redlock_master="blind"}', values: 1 1 1 0}
      - {series: 'redlock_master_restarts_unseen{job="shop", instance="a", redlock_master="sound"}', values: 0x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: RedfenceRestartsUnseen
        exp_alerts:
          - exp_labels: {job: shop, redlock_master: blind, severity: warning}
            exp_annotations:
              summary: A restart or failover of blind can go unseen and give a lock two holders.
              runbook: docs/runbook.md#restarts-can-go-unseen
      - {eval_time: 3m, alertname: RedfenceRestartsUnseen}

  - name: two slow waits in a hundred fire, and neither one in a thousand nor a standby does
    interval: 1m
    input_series:
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="slow", le="1"}', values: 0+980x15}
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="slow", le="2.5"}', values: 0+1000x15}
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="slow", le="+Inf"}', values: 0+1000x15}
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="fast", le="1"}', values: 0+999x15}
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="fast", le="2.5"}', values: 0+1000x15}
      - {series: 'redlock_acquire_free_duration_seconds_bucket{job="fast", le="+Inf"}', values: 0+1000x15}
      - {series: 'redlock_acquire_duration_seconds_bucket{job="standby", redlock_outcome="ok", le="1"}', values: 0x15}
      - {series: 'redlock_acquire_duration_seconds_bucket{job="standby", redlock_outcome="ok", le="2.5"}', values: 0+1x15}
      - {series: 'redlock_acquire_duration_seconds_bucket{job="standby", redlock_outcome="ok", le="+Inf"}', values: 0+1x15}
    alert_rule_test:
      - eval_time: 12m
        alertname: RedfenceSlowAcquires
        exp_alerts:
          - exp_labels: {job: slow, severity: info}
            exp_annotations:
              summary: One acquire of a free lock in a hundred of slow takes over a second.
              runbook: docs/runbook.md#acquires-are-slow

  - name: a failure fires, even the first run of a new process, and successes do not
    interval: 1m
    input_series:
      - {series: 'redlock_job_runs_total{job="shop", instance="a", redlock_job="digest", redlock_outcome="failed"}', values: _ _ 1x27 2x5}
      - {series: 'redlock_job_runs_total{job="shop", instance="a", redlock_job="sound", redlock_outcome="failed"}', values: 0x35}
      - {series: 'redlock_job_runs_total{job="shop", instance="a", redlock_job="sound", redlock_outcome="ok"}', values: 0+1x35}
    alert_rule_test:
      - eval_time: 2m
        alertname: RedfenceJobFailing
        exp_alerts: &failing
          - exp_labels: {job: shop, redlock_job: digest, severity: warning}
            exp_annotations:
              summary: The job digest has failed, or has had a due time given up.
              runbook: docs/runbook.md#a-job-failed-or-did-not-run
      - {eval_time: 25m, alertname: RedfenceJobFailing}
      - {eval_time: 32m, alertname: RedfenceJobFailing, exp_alerts: *failing}

  - name: a job whose instances have all gone is overdue, and one that moves on is not
    interval: 1m
    input_series:
      - {series: 'redlock_job_due_seconds{job="shop", instance="a", redlock_job="digest"}', values: 600x3}
      - {series: 'redlock_job_due_seconds{job="shop", instance="a", redlock_job="sound"}', values: 60+60x40}
      - {series: 'redlock_job_due_seconds{job="shop", instance="gone", redlock_job="sound"}', values: 60}
    alert_rule_test:
      - {eval_time: 24m, alertname: RedfenceJobOverdue}
      - eval_time: 26m
        alertname: RedfenceJobOverdue
        exp_alerts: &overdue
          - exp_labels: {job: shop, redlock_job: digest, severity: warning}
            exp_annotations:
              summary: The job digest was due over 15 minutes ago, and has not succeeded.
              runbook: docs/runbook.md#a-job-failed-or-did-not-run

  - name: a job stays overdue for as long as no instance reports it, and until one has caught up
    interval: 1m
    input_series:
      - {series: 'redlock_job_due_seconds{job="shop", instance="a", redlock_job="digest"}', values: 90000x5 stale}
      - {series: 'redlock_job_due_seconds{job="shop", instance="b", redlock_job="digest"}', values: _x1620 180000x5}
    alert_rule_test:
      - {eval_time: 25h10m, alertname: RedfenceJobOverdue}
      - {eval_time: 26h50m, alertname: RedfenceJobOverdue, exp_alerts: *overdue}
      - {eval_time: 27h2m, alertname: RedfenceJobOverdue}

  - name: a due time of a former schedule does not hide one that is overdue
    interval: 1m
    input_series:
      - {series: 'redlock_job_due_seconds{job="shop", instance="a", redlock_job="digest"}', values: 2000000x3 600x30}
    alert_rule_test:
      - {eval_time: 26m, alertname: RedfenceJobOverdue, exp_alerts: *overdue}

  - name: failed scrapes do not bring an old failure back
    interval: 1m
    input_series:
      - series: 'redlock_acquire_duration_seconds_count{instance="a", redlock_outcome="no_quorum"}'
        values: &hole 3x19 stale _ _ 3x20
      - series: 'redlock_job_runs_total{job="shop", instance="a", redlock_job="digest", redlock_outcome="failed"}'
        values: *hole
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[24m])', eval_time: 42m, exp_samples: []}

  - name: a failure during a long run of failed scrapes fires afterwards
    interval: 1m
    input_series:
      - series: 'redlock_acquire_duration_seconds_count{instance="a", redlock_outcome="no_quorum"}'
        values: &grown 3x19 stale _x6 4x5
      - series: 'redlock_job_runs_total{job="shop", instance="a", redlock_job="digest", redlock_outcome="failed"}'
        values: *grown
    alert_rule_test:
      - {eval_time: 28m, alertname: RedfenceCallersGaveUp, exp_alerts: *gave-up}
      - {eval_time: 28m, alertname: RedfenceJobFailing, exp_alerts: *failing}

  - name: a failed scrape, a hand-over, a lower n and finished work have their owners
    interval: 15s
    input_series:
      - {series: 'redlock_work_parts{instance="a", redlock_work="scraped"}', values: 1x4 stale 1x20}
      - {series: 'redlock_work_owned{instance="a", redlock_work="scraped"}', values: 1x4 stale 1x20}
      - {series: 'redlock_work_parts{instance="a", redlock_work="handed"}', values: 16x4 stale}
      - {series: 'redlock_work_owned{instance="a", redlock_work="handed"}', values: 16x4 stale}
      - {series: 'redlock_work_parts{instance="b", redlock_work="handed"}', values: 8x25}
      - {series: 'redlock_work_owned{instance="b", redlock_work="handed"}', values: 0x6 8x18}
      - {series: 'redlock_work_parts{instance="a", redlock_work="finished"}', values: 1x4 0 stale}
      - {series: 'redlock_work_owned{instance="a", redlock_work="finished"}', values: 1x4 0 stale}
    promql_expr_test:
      - {eval_time: 6m, expr: 'count_over_time(ALERTS{alertname="RedfenceNoOwner"}[6m])', exp_samples: []}

  - name: partitions without an owner fire through a failed scrape, and so does an election whose instances are gone
    interval: 15s
    input_series:
      - {series: 'redlock_work_parts{instance="a", redlock_work="outbox"}', values: 16x12 stale 16x30}
      - {series: 'redlock_work_owned{instance="a", redlock_work="outbox"}', values: 8x12 stale 8x30}
      - {series: 'redlock_work_parts{instance="b", redlock_work="outbox"}', values: 16x44}
      - {series: 'redlock_work_owned{instance="b", redlock_work="outbox"}', values: 8x4 6x15 8x23}
      - {series: 'redlock_work_parts{instance="a", redlock_work="relay"}', values: 1x4 stale}
      - {series: 'redlock_work_owned{instance="a", redlock_work="relay"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 165s, alertname: RedfenceNoOwner}
      - eval_time: 195s
        alertname: RedfenceNoOwner
        exp_alerts:
          - exp_labels: {redlock_work: outbox, severity: critical}
            exp_annotations: {summary: 2 part(s) of outbox have no owner., runbook: "docs/runbook.md#work-has-no-owner"}
          - &no-leader
            exp_labels: {redlock_work: relay, severity: critical}
            exp_annotations: {summary: 1 part(s) of relay have no owner., runbook: "docs/runbook.md#work-has-no-owner"}
      - {eval_time: 10m, alertname: RedfenceNoOwner, exp_alerts: [*no-leader]}
