# Add to .gitlab-ci.yml. Set the variable FLEETVET_GIT_URL to where you keep fleetvet, and any that the registry uses.
fleet:
  image: python:3.12
  tags: [fleet] # a runner that can reach the fleet
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - python3 -m venv .venv && .venv/bin/pip install "git+$FLEETVET_GIT_URL"
    - .venv/bin/fleetvet run --registry=fleet.yaml --recheck --junitxml=out/junit.xml --save=out/run.json
  after_script:
    - .venv/bin/fleetvet report out/run.json --html=out/pack.html
  artifacts:
    when: always
    paths: [out/]
    reports:
      junit: out/junit.xml
