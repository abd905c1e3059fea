"""What a running Python process imports, and what that code does. It is read, and never run."""
