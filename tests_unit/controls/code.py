"""Plants that the controls on code share."""

import textwrap
import time

from tests_unit.controls.plants import file, process

ONE_UNIT = {"units": ["a"]}


OTHER_TREE = [
    file("other/lib/core/__init__.py"),
    file("other/lib/core/app.py", "def build():\n    print(reply.flag)\n"),
]


EDITED_SINCE = process(started=time.time() - 3600)


ROUTE = 'get(f"{base}/v1/route")'


def app(body, before=""):
    return file("lib/core/app.py", f"{before}\ndef build():\n{textwrap.indent(body, '    ')}\n")
