# Save as .github/workflows/fleet.yml. Set the variable FLEETVET_GIT_URL to where you keep fleetvet.
name: Fleet
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

jobs:
  check:
    runs-on: self-hosted # a runner that can reach the fleet
    env:
      FLEETVET_GIT_URL: ${{ vars.FLEETVET_GIT_URL }}
    steps:
      - uses: actions/checkout@v4
      - run: python3 -m venv .venv && .venv/bin/pip install "git+$FLEETVET_GIT_URL"
      - run: .venv/bin/fleetvet run --registry=fleet.yaml --recheck --junitxml=out/junit.xml --save=out/run.json
        env:
          AGENT_TOKEN: ${{ secrets.AGENT_TOKEN }} # whichever variables the registry uses
      - if: ${{ !cancelled() }}
        run: .venv/bin/fleetvet report out/run.json --html=out/pack.html --markdown="$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: fleetvet
          path: out/
