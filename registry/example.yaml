# yaml-language-server: $schema=registry.schema.json
#
# A small fleet. docs/registry.md has every key; `fleetvet init` writes such a file from a running fleet.
version: 1
address: ${FLEET_ADDRESS:-127.0.0.1}  # where `port:` is dialled
watch_ports: [9000-9009]              # nothing unregistered may listen here

defaults:
  timeout: 30s

agents:
  - id: planner
    port: 9000
    card_name: Planner
  - id: writer
    port: 9001
    card_name: Writer
    v03: accept                # it still serves clients of A2A 0.3
    extra_checks: [streaming]  # costs one more turn

services:
  - id: dashboard
    port: 9009
    requests:
      - {id: health, path: /health, within: 500ms, json: {status: ok}}
