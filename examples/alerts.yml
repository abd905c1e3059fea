# Prometheus alert rules for the textfile of `fleetvet run --prometheus`. They assume an hourly run.
#
# A run removes the last textfile when it starts, so that no old verdict stands for it. Each rule therefore
# looks back over some minutes, and does not resolve just because a run is under way.
groups:
  - name: fleetvet
    rules:
      - alert: FleetvetCaseRed
        # A case that another blocks is left out, so that a dead agent is one alert.
        expr: >
          last_over_time(fleetvet_case_red[20m]) == 1
          unless ignoring (status, reason) last_over_time(fleetvet_case_verdict{reason="blocked"}[20m])
        labels: {severity: critical}
        annotations:
          summary: "test_{{ $labels.invariant }}[{{ $labels.target }}] is red"

      - alert: FleetvetRunStale
        expr: >
          time() - last_over_time(fleetvet_run_timestamp_seconds[7d]) > 2.5 * 3600
          or absent_over_time(fleetvet_run_timestamp_seconds[7d])
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No run has finished for more than two hours, so nothing is known of the fleet

      - alert: FleetvetRunPartial
        expr: last_over_time(fleetvet_run_cases_left_out[20m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The last run left {{ $value }} cases out"
