# Prometheus rules for the metrics of redlockotel (docs/telemetry.md).
groups:
  - name: redfence
    rules:
      # The gauge turns negative while callers are still waiting. The delay lets
      # the repair after a restart finish.
      - alert: RedfenceNoMajority
        expr: redlock_quorum_margin < 0
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no majority of masters, so it gets and renews no locks."
          description: Run `redfence status` from that host.

      # A series that begins with the first failure has no increase, hence the second half.
      - alert: RedfenceCallersGaveUp
        expr: |
          increase(redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}[5m]) > 0
          or redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"}
          unless redlock_acquire_duration_seconds_count{redlock_outcome="no_quorum"} offset 5m
        labels:
          severity: warning
        annotations:
          summary: "Callers on {{ $labels.instance }} gave up for want of a majority."

      - alert: RedfenceLockLost
        expr: increase(redlock_losses_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A holder on {{ $labels.instance }} lost its lock, so its work may have overlapped with another's."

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

      - alert: RedfenceRestartsUnseen
        expr: max by (job, redlock_master) (redlock_master_restarts_unseen) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A restart or failover of {{ $labels.redlock_master }} can go unseen and give a lock two holders."
          description: Allow the clients' user the INFO command there. `redfence doctor` says more.

      - alert: RedfenceSlowAcquires
        expr: histogram_quantile(0.99, sum by (job, le) (rate(redlock_acquire_duration_seconds_bucket{redlock_outcome="ok"}[5m]))) > 1
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "One wait in a hundred of {{ $labels.job }} takes over a second."
