from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.code import EDITED_SINCE, ONE_UNIT, OTHER_TREE, ROUTE, app
from tests_unit.controls.plants import NO_SSH, claim, file, giving, table

test_controls = table(
    "code_uses",
    healthy("a subscript", app("if reply['flag']: stop()"), says="app.py:3"),
    healthy("get()", app("return reply.get('flag', False)")),
    healthy(
        "an attribute, in a module imported by a function",
        app("from . import cap\ncap.check()"),
        file("lib/core/cap.py", "def check():\n    return reply.flag"),
    ),
    healthy("a string in an f-string", claim("uses", name=None, string="/v1/route"), app(ROUTE)),
    healthy(
        "a string through a constant",
        claim("uses", name=None, string="/v1/route"),
        app("get(URL)", "URL = '/v1/route'"),
    ),
    NO_SSH,
    violated("not_used", "a comment and a docstring", app("'''reads flag'''\n# reply['flag']\n'flag'")),
    violated(
        "not_used",
        "writes",
        app("reply['flag'] = 1\nreply.flag = 1\nflag = f()\nreturn {'flag': flag}, g(flag=flag)"),
    ),
    healthy("a key in a constant", app("return reply.get(KEY)", "KEY = 'flag'")),
    healthy(
        "a method that a framework calls",
        app("serve(A)", "class A(Base):\n    def run(self): stop(reply.flag)"),
    ),
    violated(
        "not_used",
        "a class that nothing uses",
        app("pass", "class A(Base):\n    def run(self): stop(reply.flag)"),
    ),
    violated(
        "not_used",
        "a method that nothing calls",
        app("A()", "class A:\n    def run(self): stop(reply.flag)"),
    ),
    violated("not_used", "only exported", app("pass", "__all__ = ['cap']\ndef cap(): return reply.flag")),
    violated(
        "not_used",
        "read and dropped",
        app("seen = reply.get('flag')\nreturn {'flag': bool(reply['flag'])}"),
    ),
    violated("not_used", "a longer name", app("return reply['flags'], reply.flag_x")),
    giving(
        violated("not_used", "a log message", app("log.info('flag')"), says="read: /"),
        seen=lambda seen: seen.endswith(".py"),
    ),
    violated(
        "not_used",
        "a backup, and a displaced tree",
        *OTHER_TREE,
        file("lib/core/app_old.py", "print(reply.flag)"),
    ),
    violated(
        "not_used", "a function that nothing calls", app("pass", "def unused():\n    return reply.flag")
    ),
    violated(
        "not_used",
        "a branch that never runs",
        app("pass", "if __name__ == '__main__':\n    print(reply.flag)"),
    ),
    violated(
        "not_used",
        "a constant that nothing reads",
        claim("uses", name=None, string="/v1/route"),
        app("pass", "URL = '/v1/route'"),
    ),
    unknown(
        "code_unsure",
        "a live file that does not parse",
        app("from . import bad"),
        file("lib/core/bad.py", "def ("),
        says="bad.py",
    ),
    unknown(
        "code_unsure",
        "a live file that is binary",
        app("from . import bad"),
        file("lib/core/bad.py", b"\0\1"),
        says="bad.py",
    ),
    unknown(
        "code_unsure",
        "a reader that is imported conditionally",
        app("pass", "if on:\n    from . import cap"),
        file("lib/core/cap.py", "print(reply.flag)"),
    ),
    unknown("code_unsure", "a reader added after the start", app("print(reply.flag)"), EDITED_SINCE),
    common=[claim("uses", name="flag", **ONE_UNIT)],
)
