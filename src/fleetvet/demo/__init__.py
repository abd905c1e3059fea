"""A local fleet on the official A2A SDK. It needs the `demo` extra."""
