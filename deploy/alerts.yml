# Prometheus rules for the metrics of redlockotel (docs/telemetry.md).
groups:
  - name: redfence
    rules:
      # The gauge turns negative while callers are still waiting. A restart of the only
      # Redis is followed by a pause of up to a minute, in which the master is catching
      # up. That ends by itself, so it counts only if the outage has lasted two minutes.
      - alert: RedfenceNoMajority
        expr: |
          (redlock_quorum_margin < 0 unless on (job, instance) redlock_master_state{redlock_state="catching_up"} == 1)
          or (redlock_quorum_margin < 0 and max_over_time(redlock_quorum_margin[2m]) < 0 and redlock_quorum_margin offset 2m)
        for: 45s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no majority of masters, so it gets and renews no locks."
          runbook: docs/runbook.md#no-locks-are-granted

      # A series that begins with the first failure has no increase, hence the second half.
      # That compares with the last sample of ten minutes, because a failed scrape leaves a
      # hole, after which an old series would look new.
      - alert: RedfenceCallersGaveUp
        expr: |
          increase(redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}[5m]) > 0
          or redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}
          unless redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}
            == last_over_time(redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}[10m] offset 5m)
        labels:
          severity: warning
        annotations:
          summary: "Callers on {{ $labels.instance }} gave up for want of a majority."
          runbook: docs/runbook.md#no-locks-are-granted

      - alert: RedfenceLockLost
        expr: increase(redlock_losses_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A holder on {{ $labels.instance }} lost its lock ({{ $labels.redlock_reason }}), so its work may have overlapped with another's."
          runbook: docs/runbook.md#a-lock-was-lost

      # A group that has never granted a lock has no members, and no margin either.
      - alert: RedfenceMasterNotVoting
        expr: |
          count by (job, redlock_master) (
            redlock_master_state{redlock_state=~"failing|catching_up"} == 1 and on (job, instance) redlock_quorum_margin
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.redlock_master }} does not vote, as seen from {{ $value }} instance(s)."
          runbook: docs/runbook.md#a-master-does-not-vote

      - alert: RedfenceRestartsUnseen
        expr: max by (job, redlock_master) (redlock_master_restarts_unseen) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A restart or failover of {{ $labels.redlock_master }} can go unseen and give a lock two holders."
          runbook: docs/runbook.md#restarts-can-go-unseen

      # A wait for another holder is left out, since standbys and queued workers wait by design.
      - alert: RedfenceSlowAcquires
        expr: histogram_quantile(0.99, sum by (job, le) (rate(redlock_acquire_free_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "One acquire of a free lock in a hundred of {{ $labels.job }} takes over a second."
          runbook: docs/runbook.md#acquires-are-slow

      # The second half is there for the same reason as in RedfenceCallersGaveUp.
      - alert: RedfenceJobFailing
        expr: |
          sum by (job, redlock_job) (
            increase(redlock_job_runs_total{redlock_outcome!="ok"}[15m]) > 0
            or redlock_job_runs_total{redlock_outcome!="ok"} > 0
            unless redlock_job_runs_total == last_over_time(redlock_job_runs_total[10m] offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: "The job {{ $labels.redlock_job }} has failed, or has had a due time given up."
          runbook: docs/runbook.md#a-job-failed-or-did-not-run

      # While no instance reports a job, this repeats its own last value, however long that lasts.
      # The day lets it outlive an outage of Prometheus. A retired job looks like one whose
      # instances are all down, so put its name between the quotes, as in "digest|report".
      - record: job_redlock_job:redlock_job_due_seconds:last
        expr: |
          max by (job, redlock_job) (redlock_job_due_seconds)
          or on (job, redlock_job) last_over_time(job_redlock_job:redlock_job_due_seconds:last{redlock_job!~""}[1d])

      # Raise the 15 minutes for a job whose runs take longer.
      - alert: RedfenceJobOverdue
        expr: time() - job_redlock_job:redlock_job_due_seconds:last > 15 * 60
        labels:
          severity: warning
        annotations:
          summary: "The job {{ $labels.redlock_job }} was due over 15 minutes ago, and has not succeeded."
          runbook: docs/runbook.md#a-job-failed-or-did-not-run

      # Each instance counts with the most that it had in the last minute, so a failed scrape or a
      # hand-over leaves no gap. Work that no instance reports any more is remembered for a day.
      - alert: RedfenceNoOwner
        expr: |
          (
            max by (job, redlock_work) (redlock_work_parts)
            or max by (job, redlock_work) (last_over_time(redlock_work_parts[1d]))
          ) - (
            sum by (job, redlock_work) (max_over_time(redlock_work_owned[1m]))
            or 0 * max by (job, redlock_work) (last_over_time(redlock_work_parts[1d]))
          ) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} part(s) of {{ $labels.redlock_work }} have no owner."
          runbook: docs/runbook.md#work-has-no-owner
