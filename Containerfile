# fleetvet, with the clients of Docker and Kubernetes. Build it in a clone:
#   docker build -f Containerfile -t localhost/fleetvet .
FROM docker:28-cli AS docker

FROM python:3.12-slim
COPY --from=docker /usr/local/bin/docker /usr/local/bin/
COPY --from=docker /usr/local/libexec/docker/cli-plugins/docker-compose /usr/local/libexec/docker/cli-plugins/
ARG TARGETARCH=amd64
ARG KUBECTL=v1.34.3
ADD --chmod=755 https://dl.k8s.io/release/${KUBECTL}/bin/linux/${TARGETARCH}/kubectl /usr/local/bin/
COPY pyproject.toml README.md /tmp/fleetvet/
COPY src /tmp/fleetvet/src
COPY tests_live /tmp/fleetvet/tests_live
RUN pip install --no-cache-dir '/tmp/fleetvet[notify]' && rm -r /tmp/fleetvet
ENTRYPOINT ["fleetvet"]
