"""Speed, memory and reliability, measured. docs/benchmarks.md has the commands and the figures."""

import re
import statistics
import sys
import tempfile

from fixtures.harness import FLEETVET, check

if sys.dont_write_bytecode:
    sys.exit("unset PYTHONDONTWRITEBYTECODE: without cached bytecode, start-up is all that is measured")

TURN = 2.0  # seconds
# Put before a command, it adds a line with what that command alone took.
METER = (
    *(sys.executable, "-IS", "-c"),
    """
import resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
started = time.monotonic()
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("metered", time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(code)
""",
)


def reading(output):
    """The seconds, seconds of CPU and peak megabytes that the meter printed."""
    return tuple(map(float, re.search(r"metered (\S+) (\S+) (\S+)", output).groups()))


def metered_run(registry, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        outcome = check(folder, registry, *arguments, command=(*METER, *FLEETVET, "run"))
    outcome.seconds, outcome.cpu, outcome.megabytes = reading(outcome.output)
    return outcome


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f}-{max(seconds):.2f})"
