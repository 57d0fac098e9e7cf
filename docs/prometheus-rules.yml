# Alert rules for Millpond's metrics. List this file under `rule_files`, and tune the thresholds.
# The ranges assume a scrape at least every 30 seconds.
groups:
  - name: millpond
    rules:
      # A pool whose tasks run for minutes needs a longer `for`.
      - alert: MillpondStalled
        expr: |
          millpond_pool_oldest_wait_seconds > 30
          and millpond_pool_busy_threads > 0
          and rate(millpond_pool_started_total[1m]) == 0
          unless millpond_pool_paused == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} starts nothing, and a task has waited {{ $value | humanizeDuration }}."
          description: "`millpond diagnose` lists the stuck tasks and their call sites."

      # With no queue, the waste is deliberate, as when tasks race for one result.
      - alert: MillpondWastedWork
        expr: |
          rate(millpond_pool_wasted_seconds_total[1m]) / rate(millpond_pool_busy_seconds_total[1m]) > 0.25
          and min_over_time(millpond_pool_queued_tasks[1m]) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "In pool {{ $labels.pool }}, {{ $value | humanizePercentage }} of the work is for callers who have left."
          description: "`millpond diagnose` gives the `deadline` that restores its goodput."

      # Callers who leave without saying so waste no time that a pool can see.
      - alert: MillpondCallersWaiting
        expr: |
          min_over_time(millpond_pool_oldest_wait_seconds[1m]) > 2
          and rate(millpond_pool_awaited_total[1m]) > 0.8 * rate(millpond_pool_started_total[1m])
          and rate(millpond_pool_started_total[1m]) < 0.96 * rate(millpond_pool_submitted_total[1m])
          and millpond_pool_deadline_seconds == +Inf
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} is overloaded, and its callers wait {{ $value | humanizeDuration }} or more."
          description: "They may have left by then. `millpond diagnose` suggests a `deadline`."

      # The queue was never seen fresh in five minutes, and has shrunk by less than a tenth.
      - alert: MillpondBacklogNotDraining
        expr: |
          millpond_pool_queued_tasks >= 0.9 * (millpond_pool_queued_tasks offset 5m)
          and min_over_time(millpond_pool_oldest_wait_seconds[5m]) > 1
          unless millpond_pool_paused == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has {{ $value }} tasks queued, and is not catching up."
          description: "`millpond diagnose` says why, and whether more threads would help."

      - alert: MillpondRejecting
        expr: |
          sum without (outcome) (rate(millpond_pool_outcomes_total{outcome=~"rejected|discarded|expired"}[5m]))
          / rate(millpond_pool_submitted_total[5m]) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} turns away {{ $value | humanizePercentage }} of its tasks."
          description: "They are rejected, discarded, or expire in the queue. `millpond diagnose` says why."

      - alert: MillpondCriticalPoolRejected
        expr: |
          sum without (outcome) (increase(millpond_pool_outcomes_total{outcome=~"rejected|discarded|expired"}[5m])) > 0
          and millpond_pool_critical == 1
        labels: { severity: critical }
        annotations:
          summary: "Critical pool {{ $labels.pool }} has turned tasks away."
          description: "`millpond status` shows which kinds."

      - alert: MillpondTasksFailing
        expr: |
          sum without (outcome) (rate(millpond_pool_outcomes_total{outcome=~"failed|panicked|timed_out"}[5m]))
          / sum without (outcome) (rate(millpond_pool_outcomes_total{outcome=~"succeeded|failed|panicked|timed_out"}[5m]))
          > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "In pool {{ $labels.pool }}, {{ $value | humanizePercentage }} of tasks fail, panic or time out."
          description: "`millpond status` shows which kinds."

      # The buckets double, which is too coarse to compare with a timeout; the peak is exact.
      # With no queue_timeout, the ratio is 0.
      - alert: MillpondWaitNearTimeout
        expr: |
          millpond_pool_peak_oldest_wait_seconds / millpond_pool_queue_timeout_seconds > 0.8
          unless millpond_pool_paused == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Tasks in pool {{ $labels.pool }} wait up to {{ $value | humanizePercentage }} of queue_timeout."
          description: "At 100% they expire without running. `millpond diagnose` says why they wait."

      - alert: MillpondConfigFailing
        expr: millpond_config_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The config of {{ $labels.instance }} is missing, broken or refused."
          description: "The last good settings hold, but a restart may fail. `millpond status` shows the error."

      - alert: MillpondChangeReverted
        expr: increase(millpond_pool_reverts_total[10m]) > 0 or increase(millpond_limiter_reverts_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A guard undid a change to {{ $labels.pool }}{{ $labels.limiter }}."
          description: "`millpond history` shows the change, and the harm that it did."

      # Instances that share a store all report the same jobs, so these give one alert for them all.
      - alert: MillpondJobsLate
        expr: max without (instance) (millpond_job_queue_oldest_wait_seconds) > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "A job in queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."
          description: "`millpond jobs stats` shows which kind. Check that a worker handles it, and has room."

      - alert: MillpondJobsBacklog
        expr: max without (instance, state) (millpond_job_queue_jobs{state="waiting"}) >= 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} has {{ $value }} jobs waiting."
          description: "Run `millpond diagnose` on the workers' pool, or start more workers."

      - alert: MillpondJobsDead
        expr: max without (instance, state) (millpond_job_queue_jobs{state="dead"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} has jobs that failed for good: {{ $value }}."
          description: "`millpond jobs list --state dead` shows why. Mend the cause, then `millpond jobs retry`."

      - alert: MillpondJobsUnreadable
        expr: millpond_job_queue_readable == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot read job queue {{ $labels.queue }}."
          description: "Its jobs may be stuck, and no other alert would tell. `millpond status` shows the error."
