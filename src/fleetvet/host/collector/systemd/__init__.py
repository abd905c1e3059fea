"""What systemd says of units, their files and their journals."""
