# Prometheus alert rules for the textfile of `fleetvet run --prometheus`. They assume an hourly run.
#
# A run removes the last textfile when it starts, so that no old verdict stands for it. Each rule therefore
# looks back over some minutes, and does not resolve just because a run is under way.
groups:
  - name: fleetvet
    interval: 1m
    rules:
      # Each run is scraped many times. These have a sample only in the minute in which a run is new.
      - record: run:fleetvet_new
        expr: >
          fleetvet_run_timestamp_seconds
          unless fleetvet_run_timestamp_seconds == last_over_time(run:fleetvet_new[7d])
      - record: target:fleetvet_misses:new
        expr: sum without (invariant) (fleetvet_case_misses) and ignoring (target) run:fleetvet_new
      - record: target:fleetvet_tries:new
        expr: sum without (invariant) (fleetvet_case_tries) and ignoring (target) run:fleetvet_new

      - alert: FleetvetCaseRed
        # A case that another blocks is left out, so that a dead agent is one alert. So is one that missed
        # twice but also answered, which may be chance: the next rule weighs that.
        expr: >
          last_over_time(fleetvet_case_red[20m]) == 1
          unless ignoring (status, reason) last_over_time(fleetvet_case_verdict{reason="blocked"}[20m])
          unless (
            last_over_time(fleetvet_case_misses[20m]) >= 2
            and last_over_time(fleetvet_case_misses[20m]) < last_over_time(fleetvet_case_tries[20m])
          )
        labels: {severity: critical}
        annotations:
          summary: "test_{{ $labels.invariant }}[{{ $labels.target }}] is red"

      - alert: FleetvetUnreliable
        # As in `fleetvet notify`: four misses in twelve runs, and more than one turn in five. It ends after
        # eight runs without a miss.
        expr: >
          sum_over_time(target:fleetvet_misses:new[8h]) > 0
          and (
            (
              sum_over_time(target:fleetvet_misses:new[12h]) >= 4
              and sum_over_time(target:fleetvet_misses:new[12h]) > sum_over_time(target:fleetvet_tries:new[12h]) / 5
            )
            or sum without (alertname, alertstate, severity) (
              ALERTS{alertname="FleetvetUnreliable"}
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} misses too many of its turns"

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
