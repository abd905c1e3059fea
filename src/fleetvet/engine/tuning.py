"""Settings of this process under which neither the garbage collector, another thread nor a limit holds probes up."""

import gc
import resource
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SOCKETS = 8192


@contextmanager
def tuned() -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        if not gc.get_freeze_count():
            undo.callback(gc.unfreeze)
            gc.freeze()
        gc.set_threshold(5000, 4, 10**6)  # a full collection of a large run takes half a second
        sys.setswitchinterval(0.001)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _SOCKETS:
            undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < _SOCKETS else _SOCKETS, hard))
        yield
