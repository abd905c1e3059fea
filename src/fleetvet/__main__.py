import sys

from fleetvet.cli import console

sys.exit(console())
