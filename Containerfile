# fleetvet, with Docker's client. Build it in a clone:
#   docker build -f Containerfile -t localhost/fleetvet .
FROM docker:28-cli AS docker

FROM python:3.12-slim
COPY --from=docker /usr/local/bin/docker /usr/local/bin/
COPY --from=docker /usr/local/libexec/docker/cli-plugins/docker-compose /usr/local/libexec/docker/cli-plugins/
COPY pyproject.toml README.md /tmp/fleetvet/
COPY src /tmp/fleetvet/src
COPY tests_live /tmp/fleetvet/tests_live
RUN pip install --no-cache-dir '/tmp/fleetvet[notify]' && rm -r /tmp/fleetvet
ENTRYPOINT ["fleetvet"]
