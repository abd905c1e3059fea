"""The fleet's hosts, to plain observations. A run with no host loads neither `runtimes` nor `collector`."""
