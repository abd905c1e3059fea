import textwrap

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.code import ONE_UNIT, ROUTE, app
from tests_unit.controls.plants import NO_SSH, claim, file, table


def handler(body, before="", catch="Exception"):
    return app(f"try:\n    return {ROUTE}\nexcept {catch}:\n{textwrap.indent(body, '    ')}", before)


def swallow(call, indent=0):
    return textwrap.indent(f"try: return {call}\nexcept OSError: return None", " " * indent)


# name: (the body of the entry function, the code before it)
INDIRECT = {
    "in a helper that is given the path": (
        "fetch('/v1/route')",
        f"def fetch(path):\n{swallow('get(BASE + path)', 4)}",
    ),
    "in a method, under a loud caller": (
        "try: Gov().route()\nexcept Exception: raise",
        "class Gov:\n    def route(self): self._get(path='/v1/route')\n"
        f"    def _get(self, path):\n{swallow('get(path)', 8)}",
    ),
    "in a client that is given the URL": (
        "Client('/v1/route').ask()",
        "class Client:\n    def __init__(self, url): self.url = url\n"
        f"    def ask(self):\n{swallow('get(self.url)', 8)}",
    ),
    "a URL that a function returns": (
        f"url = where()\n{swallow('get(url)')}",
        "def where(): return '/v1/route'",
    ),
    "a default argument": ("route()", f"def route(path='/v1/route'):\n{swallow('get(path)', 4)}"),
    "a request built beforehand": (f"request = Request('/v1/route')\n{swallow('urlopen(request)')}",),
    "a client's base URL": (f"with Client(base_url='/v1/route') as client:\n{swallow('client.get()', 4)}",),
    "in a constructor": (swallow("Route()"), f"class Route:\n    def __init__(self): {ROUTE}"),
}


BARE = f"def route(): return {ROUTE}"


LOST = {
    "gathered as a value": ("gather(route(), return_exceptions=True)", BARE),
    "in a task": (f"task = create_task(route())\n{swallow('task.result()')}", BARE),
    "through a wrapper": ("safely(route)", f"{BARE}\ndef safely(function):\n{swallow('function()', 4)}"),
    "under a decorator": ("route()", f"def fallback(default): pass\n@fallback('static')\n{BARE}"),
    "in a property": (swallow("A().tier"), f"class A:\n    @property\n    def tier(self): return {ROUTE}"),
    "in another process": ("subprocess.run(['curl', '/v1/route'])",),
}


test_controls = table(
    "failure_reported",
    healthy("a log line", handler("log.warning('down')\nreturn None")),
    healthy("a metric", handler("FALLBACKS.labels('x').inc()")),
    healthy("a raise", handler("raise Down from None")),
    healthy("a helper that logs", handler("note()", "def note():\n    log.error('down')")),
    healthy("a declared reporter", handler("alerts.page()"), claim("fallbacks", reporters=["alerts.page"])),
    healthy("both branches report", handler("if a:\n    log.error('x')\nelse:\n    raise")),
    unknown("code_unsure", "no handler at all", app(ROUTE), says="no handler was found", shows="`reporters`"),
    healthy(
        "a silent handler of something else",
        app(f"try: other()\nexcept Exception: pass\ntry: {ROUTE}\nexcept OSError: raise"),
        says="raises",
    ),
    unknown(
        "code_unsure",
        "a client that is only built",
        app("serve(Model(base='/v1/route'))"),
        says="not known to send",
    ),
    unknown(
        "code_unsure",
        "a fallback on the status",
        app(f"try: reply = {ROUTE}\nexcept OSError: raise\nif reply.status != 200: return None"),
        says="reply's status",
    ),
    unknown(
        "code_unsure",
        "a file that cannot be parsed",
        handler("raise", "from . import other"),
        file("lib/core/other.py", "def"),
    ),
    NO_SSH,
    violated(
        "silent_fallback",
        "a reason that nobody logs",
        handler("return 'static', 'governor down'"),
        says="app.py:5",
    ),
    violated("silent_fallback", "only a debug line", handler("log.debug('down')  # log.error('down')")),
    violated("silent_fallback", "only a buffered print", handler("print('down')")),
    violated("silent_fallback", "a helper that does nothing", handler("note()", "def note():\n    pass")),
    violated(
        "silent_fallback",
        "one of two handlers",
        handler("log.error('x')", catch="TimeoutError:\n    pass\nexcept OSError"),
    ),
    violated("silent_fallback", "suppress()", app(f"with contextlib.suppress(OSError):\n    {ROUTE}")),
    violated(
        "silent_fallback",
        "in the caller",
        app(
            "try:\n    await asyncio.to_thread(route)\nexcept OSError:\n    pass",
            f"def route():\n    {ROUTE}",
        ),
    ),
    violated(
        "silent_fallback",
        "raised, then swallowed",
        app(
            "try:\n    route()\nexcept Down:\n    pass",
            f"def route():\n    try: {ROUTE}\n    except Exception: raise Down",
        ),
    ),
    violated(
        "silent_fallback",
        "the URL is built outside the try",
        app("url = BASE + '?a'\ntry:\n    get(url)\nexcept OSError:\n    pass", "BASE = '/v1/route'"),
    ),
    violated(
        "silent_fallback",
        "by the call's name",
        claim("fallbacks", string=None, call="get"),
        handler("pass"),
    ),
    violated("call_not_found", "a near name", claim("fallbacks", string=None, call="gets"), handler("pass")),
    unknown("code_unsure", "a log line on one path", handler("if verbose:\n    log.error('down')")),
    unknown(
        "code_unsure",
        "a reason that may be logged later",
        app(f"try:\n    {ROUTE}\nexcept OSError:\n    why = 'down'\nif why:\n    log.error(why)"),
    ),
    healthy(
        "a warning after the last retry",
        app(
            f"for _ in range(3):\n    try: return {ROUTE}\n    except OSError: continue\nlog.warning('down')"
        ),
    ),
    healthy(
        "a silent handler of the reply's data",
        app(
            f"try: reply = {ROUTE}\nexcept OSError: raise\n"
            "try: float(reply.headers.get('x'))\nexcept ValueError: pass"
        ),
    ),
    healthy(
        "a shared helper, whose other caller is silent",
        app(
            "try: fetch('/v1/route')\nexcept OSError: raise\ntry: fetch('/other')\nexcept OSError: pass",
            "def fetch(path): return get(path)",
        ),
    ),
    healthy(
        "a library function of the same name",
        app(
            "try: Client().get()\nexcept OSError: raise\ntry: requests.get('/other')\nexcept OSError: pass",
            "import requests\nclass Client:\n    def get(self): urlopen('/v1/route')",
        ),
    ),
    healthy(
        "a handled call in a task",
        app("create_task(route())", f"def route():\n    try: {ROUTE}\n    except OSError: log.error('x')"),
    ),
    violated("silent_fallback", "a local count", handler("retry_count += 1")),
    violated(
        "silent_fallback",
        "retries, and a line that is logged either way",
        app(f"for _ in range(3):\n    try: {ROUTE}; break\n    except OSError: continue\nlog.info('routed')"),
    ),
    *(
        unknown("code_unsure", call, handler(f"return {call}"))
        for call in ("result.error()", "catalog.info()")
    ),
    violated("silent_fallback", "a logarithm", handler("return log(2)", "from math import log")),
    healthy("a logger under any name", handler("out.warning('down')", "out = logging.getLogger()")),
    *(violated("silent_fallback", name, app(*code)) for name, code in INDIRECT.items()),
    violated(
        "silent_fallback",
        "under another name",
        file("lib/core/gov.py", f"def route(): {ROUTE}"),
        app(swallow("pick()"), "from .gov import route as pick"),
    ),
    *(unknown("code_unsure", name, app(*code), says="cannot be followed") for name, code in LOST.items()),
    unknown(
        "code_unsure",
        "a returned value that may be logged",
        app(
            "tier = route()\nif not tier: log.error('down')",
            f"def route():\n    try: return {ROUTE}\n    except OSError: return None",
        ),
    ),
    common=[claim("fallbacks", string="/v1/route", **ONE_UNIT)],
)
