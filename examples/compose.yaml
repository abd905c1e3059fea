# fleetvet as a one-off service in the fleet's own network, for an engine whose containers the host cannot reach.
# Add this service to your project's file, build the image from the Containerfile, and run:
#
#   docker compose run --rm fleetvet audit --compose -o audit
#
services:
  fleetvet:
    image: localhost/fleetvet
    profiles: [tools] # so that `docker compose up` does not start it
    # networks: [default, backend]   # name each network that has an agent, if there are several
    working_dir: ${PWD}
    volumes:
      # The project's folder, at the same path, for its Compose file and for fleetvet's outputs.
      - ${PWD}:${PWD}
      # This gives control of the engine. A rootless engine's socket is under $XDG_RUNTIME_DIR.
      - ${ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
