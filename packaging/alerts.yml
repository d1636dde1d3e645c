# Example Prometheus rules. They assume that one scrape job named carillon covers /metrics on every
# node of one cluster.
groups:
  - name: carillon
    rules:
      - alert: CarillonNoLeader
        expr: max by (job) (carillon_raft_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The cluster has no leader, so no job fires. Bring a majority of the nodes back.

      - alert: CarillonGone
        expr: absent(up{job="carillon"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers.

      - alert: CarillonFiringsLost
        # Not increase() of the counter: after an outage, a new process has counted before it is first scraped.
        expr: time() - max by (job, outcome) (max_over_time(carillon_firings_last_lost_timestamp_seconds[30m]) > 0) < 1800
        labels: {severity: critical}
        annotations:
          summary: 'Firings were put on record as {{ $labels.outcome }} in the last 30 minutes. History lists them.'

      - alert: CarillonMemberDown
        expr: max by (job) (carillon_members_down) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} members are down. See: carillon cluster status'

      - alert: CarillonNodeNotReady
        expr: carillon_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} runs, but is not caught up or cannot take writes.'

      - alert: CarillonLate
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(carillon_lateness_seconds_bucket[10m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} starts more than 1% of its firings over 2 s late.'

      - alert: CarillonTimersOverdue
        expr: min by (job) (carillon_timers_overdue_seconds) > 300 unless max by (job) (carillon_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Timers fall due faster than they are sent. Look for a slow target, or a destination's limits.

      - alert: CarillonTimerMemory
        # One user is refused at seven eighths.
        expr: carillon_timers_bytes / carillon_timers_limit_bytes > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Timers take over three quarters of timer-memory on {{ $labels.instance }}. New ones will soon get 429.'

      - alert: CarillonElections
        expr: max by (job) (increase(carillon_raft_elections_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing. Look at the network, the disks and the clocks.

      - alert: CarillonPaused
        expr: max by (job) (carillon_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'The cluster has been paused for an hour. See: carillon cluster resume'

      - alert: CarillonOutOfSockets
        expr: carillon_fetcher_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Requests on {{ $labels.instance }} wait for a socket. Raise its descriptor limit, or add a node.'

      - alert: CarillonHistoryUnwritable
        expr: carillon_history_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot write history. Jobs still fire. Look at its disk.'

      - alert: CarillonHistoryIncomplete
        expr: carillon_history_missing_records > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has not managed to copy the history that it lacks.'

      - alert: CarillonAlertsUndelivered
        # It lasts until a message or a test gets through, or the channel is deleted.
        expr: max by (job, kind) (carillon_alert_channels_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Sending alerts by {{ $labels.kind }} keeps failing. See: carillon alert list'
