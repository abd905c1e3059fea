"""What Docker or Podman says of containers. Their environment and their secrets stay on the host."""
