# Cases for `promtool test rules`. Each rule needs one in which it fires, and one in which it does not.
# The clock starts at 0.
rule_files: [alerts.yml]
tests:
  - name: one node without a leader is no outage, but all are
    interval: 1m
    input_series:
      - {series: 'carillon_raft_has_leader{job="carillon",instance="a"}', values: 0x10}
      - {series: 'carillon_raft_has_leader{job="carillon",instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: CarillonNoLeader, eval_time: 4m}
      - alertname: CarillonNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: carillon, severity: critical}
            exp_annotations: {summary: 'The cluster has no leader, so no job fires. Bring a majority of the nodes back.'}

  - name: the last node stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="carillon",instance="a"}', values: 0x10}
      - {series: 'up{job="carillon",instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: CarillonGone, eval_time: 4m}
      - alertname: CarillonGone
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No node answers.}

  - name: after an outage of an hour, the first scrape already holds the loss
    interval: 1m
    input_series:
      - {series: 'carillon_firings_last_lost_timestamp_seconds{job="carillon",instance="a",outcome="missed"}', values: 0x9 _x60 4190x60}
      - {series: 'carillon_firings_last_lost_timestamp_seconds{job="carillon",instance="a",outcome="unknown"}', values: 0x9 _x60 0x60}
    alert_rule_test:
      - {alertname: CarillonFiringsLost, eval_time: 9m}
      - alertname: CarillonFiringsLost
        eval_time: 70m
        exp_alerts: &missed
          - exp_labels: {job: carillon, outcome: missed, severity: critical}
            exp_annotations: {summary: Firings were put on record as missed in the last 30 minutes. History lists them.}
      - {alertname: CarillonFiringsLost, eval_time: 101m}

  - name: a restart does not clear a loss
    interval: 1m
    input_series:
      - {series: 'carillon_firings_last_lost_timestamp_seconds{job="carillon",instance="a",outcome="missed"}', values: 0x4 290 0x30}
    alert_rule_test:
      - {alertname: CarillonFiringsLost, eval_time: 20m, exp_alerts: *missed}

  - name: a member restarts, and later stays down
    interval: 1m
    input_series:
      - {series: 'carillon_members_down{job="carillon",instance="a"}', values: 1x2 0x6 1x10}
    alert_rule_test:
      - {alertname: CarillonMemberDown, eval_time: 2m}
      - alertname: CarillonMemberDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: carillon, severity: warning}
            exp_annotations: {summary: '1 members are down. See: carillon cluster status'}

  - name: one node is in every kind of trouble, and the other in none
    interval: 1m
    input_series:
      - {series: 'carillon_ready{job="carillon",instance="a"}', values: 0x40}
      - {series: 'carillon_ready{job="carillon",instance="b"}', values: 1x40}
      - {series: 'carillon_fetcher_waiting{job="carillon",instance="a"}', values: 9x40}
      - {series: 'carillon_fetcher_waiting{job="carillon",instance="b"}', values: 0x40}
      - {series: 'carillon_history_problem{job="carillon",instance="a"}', values: 1x40}
      - {series: 'carillon_history_problem{job="carillon",instance="b"}', values: 0x40}
      - {series: 'carillon_history_missing_records{job="carillon",instance="a"}', values: 7x40}
      - {series: 'carillon_history_missing_records{job="carillon",instance="b"}', values: 0x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="a",le="2"}', values: 0+95x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="a",le="5"}', values: 0+100x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="a",le="+Inf"}', values: 0+100x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="b",le="2"}', values: 0+995x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="b",le="5"}', values: 0+1000x40}
      - {series: 'carillon_lateness_seconds_bucket{job="carillon",instance="b",le="+Inf"}', values: 0+1000x40}
    alert_rule_test:
      - {alertname: CarillonNodeNotReady, eval_time: 4m}
      - alertname: CarillonNodeNotReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: &a {job: carillon, instance: a, severity: warning}
            exp_annotations: {summary: 'a runs, but is not caught up or cannot take writes.'}
      - {alertname: CarillonOutOfSockets, eval_time: 4m}
      - alertname: CarillonOutOfSockets
        eval_time: 5m
        exp_alerts:
          - exp_labels: *a
            exp_annotations: {summary: 'Requests on a wait for a socket. Raise its descriptor limit, or add a node.'}
      - {alertname: CarillonHistoryUnwritable, eval_time: 4m}
      - alertname: CarillonHistoryUnwritable
        eval_time: 5m
        exp_alerts:
          - exp_labels: *a
            exp_annotations: {summary: a cannot write history. Jobs still fire. Look at its disk.}
      - {alertname: CarillonHistoryIncomplete, eval_time: 29m}
      - alertname: CarillonHistoryIncomplete
        eval_time: 30m
        exp_alerts:
          - exp_labels: *a
            exp_annotations: {summary: a has not managed to copy the history that it lacks.}
      - {alertname: CarillonLate, eval_time: 9m}
      - alertname: CarillonLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a starts more than 1% of its firings over 2 s late.}

  - name: a rolling restart is a few elections, and a bad network many
    interval: 1m
    input_series:
      - {series: 'carillon_raft_elections_total{job="carillon",instance="a"}', values: 1 2 3 4x17 5+1x10}
    alert_rule_test:
      - {alertname: CarillonElections, eval_time: 14m}
      - alertname: CarillonElections
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: carillon, severity: warning}
            exp_annotations: {summary: 'The leader keeps changing. Look at the network, the disks and the clocks.'}

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'carillon_paused{job="carillon",instance="a"}', values: 1x70}
    alert_rule_test:
      - {alertname: CarillonPaused, eval_time: 59m}
      - alertname: CarillonPaused
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: carillon, severity: warning}
            exp_annotations: {summary: 'The cluster has been paused for an hour. See: carillon cluster resume'}

  - name: a channel fails for hours, through the loss of a node, and is then mended
    interval: 1m
    input_series:
      - {series: 'carillon_alert_channels_failing{job="carillon",instance="a",kind="mail"}', values: 1x30}
      - {series: 'carillon_alert_channels_failing{job="carillon",instance="b",kind="mail"}', values: 1x240 0x10}
      - {series: 'carillon_alert_channels_failing{job="carillon",instance="b",kind="slack"}', values: 0x250}
    alert_rule_test:
      - {alertname: CarillonAlertsUndelivered, eval_time: 14m}
      - alertname: CarillonAlertsUndelivered
        eval_time: 15m
        exp_alerts: &undelivered
          - exp_labels: {job: carillon, kind: mail, severity: warning}
            exp_annotations: {summary: 'Sending alerts by mail keeps failing. See: carillon alert list'}
      - {alertname: CarillonAlertsUndelivered, eval_time: 40m, exp_alerts: *undelivered}
      - {alertname: CarillonAlertsUndelivered, eval_time: 240m, exp_alerts: *undelivered}
      - {alertname: CarillonAlertsUndelivered, eval_time: 241m}

  - name: timers that are overdue in a pause are no backlog, but those after it are
    interval: 1m
    input_series:
      - {series: 'carillon_timers_overdue_seconds{job="carillon",instance="a"}', values: 0+60x40}
      - {series: 'carillon_paused{job="carillon",instance="a"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: CarillonTimersOverdue, eval_time: 20m}
      - alertname: CarillonTimersOverdue
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: carillon, severity: warning}
            exp_annotations: {summary: "Timers fall due faster than they are sent. Look for a slow target, or a destination's limits."}

  - name: timers fill their memory
    interval: 1m
    input_series:
      - {series: 'carillon_timers_bytes{job="carillon",instance="a"}', values: 70x10 80x10}
      - {series: 'carillon_timers_limit_bytes{job="carillon",instance="a"}', values: 100x21}
    alert_rule_test:
      - {alertname: CarillonTimerMemory, eval_time: 10m}
      - alertname: CarillonTimerMemory
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: carillon, instance: a, severity: warning}
            exp_annotations: {summary: Timers take over three quarters of timer-memory on a. New ones will soon get 429.}
