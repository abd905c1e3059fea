import sys

from fleetvet.cli import main

sys.exit(main())
