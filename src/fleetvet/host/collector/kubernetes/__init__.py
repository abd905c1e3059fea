"""What `kubectl` says of one namespace. It reads no Secret, and changes nothing."""
