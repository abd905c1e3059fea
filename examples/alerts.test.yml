# promtool test rules examples/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a dead agent is one alert, which outlasts the next run and ends with a green one
    interval: 1m
    input_series:
      - {series: 'fleetvet_case_red{invariant="listening",target="a"}', values: "1x59 stale _x8 0x30"}
      - {series: 'fleetvet_case_red{invariant="card_name",target="a"}', values: "1x59 stale _x8 0x30"}
      - {series: 'fleetvet_case_red{invariant="listening",target="b"}', values: "0x59 stale _x8 0x30"}
      - series: 'fleetvet_case_verdict{invariant="card_name",target="a",status="could_not_tell",reason="blocked"}'
        values: 1x59 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: FleetvetCaseRed
        exp_alerts: &red
          - exp_labels: {severity: critical, invariant: listening, target: a}
            exp_annotations: {summary: "test_listening[a] is red"}
      - {eval_time: 68m, alertname: FleetvetCaseRed, exp_alerts: *red}
      - {eval_time: 71m, alertname: FleetvetCaseRed, exp_alerts: []}

  - name: four misses make an agent unreliable until eight runs have none, and two are no alert
    interval: 1m
    input_series:
      - {series: fleetvet_run_timestamp_seconds, values: 0x59 3600x59 7200x59 10800x59 14400x480}
      - series: 'fleetvet_case_red{invariant="sentinel_echo",target="a"}'
        values: 1x119 0x599
      - series: 'fleetvet_case_misses{invariant="sentinel_echo",target="a"}'
        values: 2x119 0x599
      - series: 'fleetvet_case_tries{invariant="sentinel_echo",target="a"}'
        values: 3x119 1x599
      - series: 'fleetvet_case_red{invariant="sentinel_echo",target="b"}'
        values: 1x59 0x659
      - series: 'fleetvet_case_misses{invariant="sentinel_echo",target="b"}'
        values: 2x59 0x659
      - series: 'fleetvet_case_tries{invariant="sentinel_echo",target="b"}'
        values: 2x59 1x659
    alert_rule_test:
      - eval_time: 30m
        alertname: FleetvetCaseRed
        exp_alerts: # since it missed every try
          - exp_labels: {severity: critical, invariant: sentinel_echo, target: b}
            exp_annotations: {summary: "test_sentinel_echo[b] is red"}
      - {eval_time: 50m, alertname: FleetvetUnreliable, exp_alerts: []}
      - eval_time: 70m
        alertname: FleetvetUnreliable
        exp_alerts: &unreliable
          - exp_labels: {severity: warning, target: a}
            exp_annotations: {summary: a misses too many of its turns}
      - {eval_time: 530m, alertname: FleetvetUnreliable, exp_alerts: *unreliable}
      - {eval_time: 550m, alertname: FleetvetUnreliable, exp_alerts: []}

  - name: the textfile is gone, because no run can start
    interval: 1m
    input_series:
      - {series: fleetvet_run_timestamp_seconds, values: 0x59 stale}
    alert_rule_test:
      - {eval_time: 140m, alertname: FleetvetRunStale, exp_alerts: []}
      - eval_time: 170m
        alertname: FleetvetRunStale
        exp_alerts: &stale
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No run has finished for more than two hours, so nothing is known of the fleet

  - name: there never was a run
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetvetRunStale, exp_alerts: *stale}

  - name: a run with -k
    interval: 1m
    input_series:
      - {series: fleetvet_run_cases_left_out, values: 0x9 7x9}
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetvetRunPartial, exp_alerts: []}
      - eval_time: 15m
        alertname: FleetvetRunPartial
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The last run left 7 cases out}
