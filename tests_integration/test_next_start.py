"""What the next start would do, with a real systemd as the oracle."""

import random
import sys

import pytest

from fixtures.sandbox import UNITS, Sandbox, until

PYTHON = "ExecStart=/usr/bin/python3"
WANTED = "[Install]\nWantedBy=default.target"


def generate(lab, seed):
    """Writes a graph of units that all start now, and gives their names and a script of later changes."""
    chance, setup, changes = random.Random(seed), [], []
    names = [f"g{seed}-u{n}" + "\\x2dz" * (chance.random() < 0.2) for n in range(12)]
    for n, name in enumerate(names):
        unit, path, own = f"{name}.service", f"'{UNITS}/{name}.service'", f"g{seed}-{n}"
        wants = [f"Wants={other}.service" for other in names[n + 1 :] if chance.random() < 0.12]
        body = [
            chance.choice(
                [
                    *[f"ExecStart=/bin/sh %h/{own}.sh"] * 2,
                    f"ExecStart=%h/{own}.sh",
                    f"ExecStart=/bin/sh %h/{own}.sh\nStandardOutput=append:%h/{own}-logs/out",
                ]
            ),
            f"EnvironmentFile=%h/{own}.env",
            f"WorkingDirectory=%h/{own}",
            "[Unit]",
            *wants,
        ]
        setup.append(f"printf '#!/home/lab/{own}-sh\\nexec sleep 999' >{own}.sh; chmod +x {own}.sh")
        setup.append(f"ln -s /bin/sh {own}-sh; touch {own}.env; mkdir -p {own} {own}-logs {path}.d")
        setup.append(f"cat >{path} <<'END'\n[Service]\n" + "\n".join(body) + f"\n{WANTED}\nEND")
        timer = "printf '[Timer]\\n%s\\nAccuracySec=1ms\\n[Install]\\nWantedBy=timers.target' %s"
        timer += f" >'{UNITS}/{name}.timer'"
        changes.append(
            chance.choice(
                [
                    *[f"systemctl --user -q enable '{unit}'"] * 4,
                    "",
                    f"systemctl --user -q enable --runtime '{unit}'",
                    timer % ("%s", "OnStartupSec=1ms") + f"; systemctl --user -q enable '{name}.timer'",
                    timer % ("%s", "OnCalendar=2099-01-01") + f"; systemctl --user -q enable '{name}.timer'",
                ]
            )
        )
        drop_in = f"printf '%b\\n' '{{}}' >{path}.d/{{}}.conf".format
        changes.append(
            chance.choice(
                [
                    *[""] * 5,
                    f"rm {own}.sh",
                    f"rm {own}.env",
                    f"rmdir {own}",
                    f"chmod -x {own}.sh",
                    f"rm {own}-sh",
                    f"rm -r {own}-logs",
                    drop_in("[Service]\\nExecStart=/bin/sleep 999", "a"),
                    drop_in("[Service]\\nExecStart=\\nExecStart=/bin/sleep 999", "a") + f"; rm {own}.sh",
                    drop_in("[Service]\\nExecStart=\\nExecStart=/gone", "a"),
                    drop_in("[Service]\\nExecStart=/gone", "a")
                    + "; "
                    + drop_in("[Service]\\nExecStart=\\nExecStart=/bin/sleep 9999", "b"),
                    drop_in("[Service]\\nEnvironmentFile=\\nEnvironmentFile=-/gone", "a") + f"; rm {own}.env",
                    drop_in("[Service]\\nExecStartPre=-/gone\\nExecStop=/gone", "a"),
                    drop_in("[Unit]\\nRequires=gone.service", "a"),
                    drop_in("[Unit]\\nWants=gone.service", "a"),
                    drop_in("[Unit]\\nConditionPathExists=/gone", "a"),
                    f"ln -sf /dev/null {path}",
                ]
            )
        )
    lab.sh("\n".join(setup))
    return names, "\n".join(changes)


def test_what_comes_up_after_a_restart_of_the_manager_is_what_was_foretold(tmp_path):
    with Sandbox(tmp_path) as lab:
        graphs = [generate(lab, seed) for seed in range(10)]
        names = [name for graph, _ in graphs for name in graph]
        lab.sh('systemctl --user start "$@"', *(f"{name}.service" for name in names))
        for n, (_, changes) in enumerate(graphs):
            lab.sh(changes.replace("-q enable", "-q --no-reload enable"))
            lab.sh(
                "systemctl --user daemon-reload" if n == 4 else ""
            )  # the later graphs' changes are on disk alone
        registry = {"host": {}, "services": [{"id": f"u{n}", "unit": name} for n, name in enumerate(names)]}
        cases = lab.run(registry, "-k", "reboot").cases.values()
        lab.reboot()
        until(lambda: not lab.sh("sleep 0.5; systemctl --user list-jobs --no-legend"))
        # At boot, systemd does start a wanted unit whose requirement is gone. Nothing can start it a second time.
        lab.sh(
            """for u; do systemctl --user -q is-active "$u" || continue
            systemctl --user start "$u" || systemctl --user stop "$u"; done""",
            *(f"{name}.service" for name in names),
        )
        states = lab.sh(
            'systemctl --user is-active "$@" || true', *(f"{name}.service" for name in names)
        ).split()
    wrong = {
        name: (case.message, state)
        for name, case, state in zip(names, cases, states, strict=True)
        if (case.outcome == "passed") != (state == "active")
    }
    assert wrong == {}
    assert 30 < states.count("active") < 90


# Each of these is added to a sound unit. `here` is a file with text, and /var/log/closed is root's.
EVALUATED = r"""
[Unit]\nConditionPathExists=!%h/here
[Unit]\nConditionPathExists=!%h/gone
[Unit]\nConditionPathExists=|%h/gone\nConditionPathExists=|%h/here
[Unit]\nConditionPathExists=|%h/gone\nConditionPathIsDirectory=|%h/here
[Unit]\nConditionPathExists=%h/gone\nConditionHost=
[Unit]\nAssertPathExists=%h/gone\nConditionHost=
[Unit]\nConditionPathExistsGlob=%h/her*
[Unit]\nConditionPathExistsGlob=%h/gon*
[Unit]\nConditionFileIsExecutable=%h/here
[Unit]\nAssertFileNotEmpty=%h/here
[Unit]\nAssertDirectoryNotEmpty=%h/gone
[Unit]\nConditionHost=another
[Unit]\nConditionUser=root
[Unit]\nConditionUser=lab
[Unit]\nConditionKernelVersion=<2
[Unit]\nConditionMemory=>900T
[Unit]\nRequires=broken.service\nAfter=broken.service
[Unit]\nRequires=broken.service
[Unit]\nRequisite=idle.service\nAfter=idle.service
[Unit]\nEnvironmentFile=%h/gone
ConditionPathExists=%h/gone
Requires=gone.service
User=nobody-at-all
User=root
Group=root
Group=lab
SupplementaryGroups=no-group-at-all
WorkingDirectory=%h/here
WorkingDirectory=/var/log/closed
WorkingDirectory=-%h/gone
WorkingDirectory=~
WorkingDirectory=relative
EnvironmentFile=%h
EnvironmentFile=%h/her*
EnvironmentFile=%h/gon*
EnvironmentFile=/var/log/closed/x
EnvironmentFile=/etc/shadow
EnvironmentFile=-/etc/shadow
EnvironmentFile=/dev/null
StandardInput=file:%h/gone
StandardInput=file:%h/here
StandardOutput=append:%h
StandardOutput=append:/etc/new
StandardError=append:/etc/passwd
StandardError=append:%h/new
RootDirectory=%h/gone
LoadCredential=key:%h/gone
ExecStartPre=/gone
ExecStart=/bin/true
"""
UNEVALUATED = r"""
ExecCondition=/bin/false
ExecStartPre=/bin/false
CPUSchedulingPolicy=fifo\nCPUSchedulingPriority=9
DynamicUser=yes
StateDirectory=here
ReadWritePaths=%h/gone
[Unit]\nConditionEnvironment=GONE
[Unit]\nConditionPathExists=/run/gone
"""


def test_a_setting_that_refuses_the_start_is_foretold_or_listed_as_not_checked(tmp_path):
    evaluated, unevaluated = (text.strip().splitlines() for text in (EVALUATED, UNEVALUATED))
    units = {f"s{n}": line for n, line in enumerate(evaluated + unevaluated)}
    with Sandbox(tmp_path) as lab:
        script = f"echo A=1 >here; mkdir -p {UNITS}/default.target.wants; cd {UNITS}\n"
        for name, line in units.items():
            script += f"printf %b '[Service]\\nExecStart=/bin/sleep 999\\n{line}\\n' >{name}.service\n"
            script += f"ln -s ../{name}.service default.target.wants\n"
        lab.sh(script)
        lab.service("broken", "Type=oneshot\nExecStart=/gone", "")
        lab.service("idle", "ExecStart=/bin/sleep 999", "")
        lab.sh("mkdir -m 700 /var/log/closed", user="root")
        registry = {"host": {}, "services": [{"id": name, "unit": name} for name in units]}
        cases = dict(zip(units.values(), lab.run(registry, "-k", "reboot").cases.values(), strict=True))
        lab.sh('for u; do systemctl --user start "$u" || true; done; sleep 1', *units)
        states = lab.sh('systemctl --user is-active "$@" || true', *units).split()
    starts = {line: state == "active" for line, state in zip(cases, states, strict=True)}
    wrong = {
        line: cases[line].message for line in evaluated if (cases[line].outcome == "passed") != starts[line]
    }
    assert wrong == {}
    for line in unevaluated:
        assert (cases[line].outcome, "untried" in cases[line].body) == ("passed", True), line


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("lab")) as lab:
        lab.sh("python3 -m venv --without-pip venv")
        yield lab


def test_an_environment_file_is_read_as_systemd_reads_it(lab):
    lines = [
        "MODE=live",
        "MODE='live'",
        'MODE="live"  ',
        " MODE = live",
        "MODE=li\\\nve",
        "MODE=live\r",
        "MODE=test\nMODE=live",
    ]
    lines += [
        "MODE=live # on",
        "export MODE=live",
        "#MODE=live",
        "MODE=Live",
        "MODE=live\nMODE=",
        'X="a\nMODE=live\n"',
    ]
    names = [f"env{n}" for n in range(len(lines))]
    for name in names:
        lab.write(name, "MODE=live\n")
        lab.service(name, f"EnvironmentFile=%h/{name}\nExecStart=/bin/sleep 999")
    lab.sh('systemctl --user start "$@"; sleep 0.2', *names)
    for name, line in zip(names, lines, strict=True):
        lab.write(name, f"{line}\n")
    claims = [{"id": name, "name": "MODE", "value": "live", "units": [name]} for name in names]
    registry = {"services": [{"id": "s", "unit": names[0]}], "host": {"environment": claims}}
    foretold = lab.run(registry, "-k", "environment").red
    lab.sh('systemctl --user restart "$@"', *names)
    assert foretold == dict.fromkeys(lab.run(registry, "-k", "environment").red, "environment_would_change")
    assert len(foretold) == 6


def test_a_named_pipe_is_never_opened(lab):
    """Each has a writer that waits, as a secrets manager's does, and that notes when it was let in."""
    lab.write("secret", "API_KEY=swordfish\n")
    lab.service("fed", "EnvironmentFile=%h/secret\nExecStart=/bin/sleep 999")
    lab.service("unfed", "EnvironmentFile=%h/secret\nExecStart=/bin/false")
    pipes = ["secret", "piped.db", "sound.db-wal", "sound.db-journal", "piped.md"]
    lab.sh(
        """systemctl --user -q enable --now fed unfed; sleep 0.2; rm secret
        python3 -c 'import sqlite3; sqlite3.connect("sound.db").execute("CREATE TABLE t (x)")'
        for pipe; do mkfifo $pipe; systemd-run --user -q sh -c ": >$pipe; touch opened-$pipe"; done""",
        *pipes,
    )
    host = {
        "environment": [{"id": "e", "name": "API_KEY", "value": "swordfish", "units": ["fed"]}],
        "databases": [
            {"id": name, "path": f"~/{name}.db", "tables": {"t": 0}, "units": ["fed"]}
            for name in ("piped", "sound")
        ],
        "documents": [{"id": "d", "path": "~/piped.md", "stamp": "verified", "max_age": "7d"}],
        "retired": [{"id": "r", "terms": ["Kit2"], "files": ["~/piped.*"]}],
    }
    outcome = lab.run({"services": [{"id": name, "unit": name} for name in ("fed", "unfed")], "host": host})
    assert "secret is not a regular file" in outcome.cases["test_environment[e]"].message
    assert outcome.red["test_unit_running[unfed]"] == "unit_not_running"
    assert lab.sh("ls | grep ^opened- || true") == ""


def test_a_server_that_outlives_its_command_and_one_that_changes_its_title(lab):
    once = "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c"
    lab.service("left-server", f"{once} 'python3 -m http.server -b 127.0.0.1 9020 &'")
    lab.service("left-stranger", f"{once} 'sleep 999 &'")
    lab.service("left-nothing", f"{once} true")
    title = "import setproctitle, socket, sys; setproctitle.setproctitle('agent'); "
    title += "socket.create_server(('127.0.0.1', int(sys.argv[1]))).accept()"
    for name, port, setting in (("titled", 9021, ""), ("careful", 9022, "SPT_NOENV=1")):
        lab.service(name, f'Environment=MODE=live {setting}\nExecStart={sys.executable} -c "{title}" {port}')
    lab.sh("systemctl --user -q enable --now left-server left-stranger left-nothing titled careful")
    lab.await_ports(9020, 9021, 9022)
    services = [
        {"id": "server", "unit": "left-server", "port": 9020},
        {"id": "nothing", "unit": "left-nothing"},
    ]
    claims = [
        {"id": name, "name": "MODE", "value": "live", "units": [name]} for name in ("titled", "careful")
    ]
    outcome = lab.run({"services": services, "host": {"environment": claims, "unit_patterns": "left-*"}})
    assert outcome.red == {
        "test_unit_running[nothing]": "unit_not_running",
        "test_no_unregistered_units[host]": "unregistered_unit",
        "test_environment[titled]": "not_observed",
    }
    assert "SPT_NOENV" in outcome.cases["test_environment[titled]"].message


def test_timers_and_units_that_are_down(lab):
    for name, command in (("reset", "/bin/sh -c 'echo no disk >&2; exit 3'"), ("disabled", "/bin/true")):
        lab.service(name, f"Type=oneshot\nExecStart={command}", "")
        lab.write(
            f"{UNITS}/{name}.timer",
            f"[Timer]\nOnActiveSec=1ms\nOnUnitActiveSec=30min\nAccuracySec=1ms\n{WANTED}",
        )
    lab.service("bot-one", "ExecStart=/bin/sleep 999")
    lab.service("bot-two", "ExecStart=/bin/false")
    # journald cannot tell the unit of a process that has ended, so this one waits until its line is there.
    logged = "until journalctl --user -qu died | grep -q refused; do sleep 0.1; done"
    lab.service(
        "died",
        f"Environment=API_KEY=swordfish\nExecStart=/bin/sh -c 'echo refused $API_KEY >&2; {logged}; exit 7'",
    )
    lab.sh(
        "systemctl --user -q enable --now reset.timer bot-one bot-two died; systemctl --user start disabled.timer"
    )
    until(lambda: lab.sh("systemctl --user is-active reset bot-two died || true").split() == ["failed"] * 3)
    lab.sh("systemctl --user reset-failed reset")
    timers = [{"id": name, "unit": name, "within": "35m"} for name in ("reset", "disabled")]
    services = [{"id": name, "unit": name} for name in ("bot-one", "died")]
    outcome = lab.run({"services": services, "host": {"timers": timers, "unit_patterns": "bot-*"}})
    assert outcome.red == {
        "test_timer[reset]": "job_failed",
        "test_timer[disabled]": "timer_not_enabled",
        "test_no_unregistered_units[host]": "unregistered_unit",
        "test_unit_running[died]": "unit_not_running",
    }
    body = outcome.cases["test_unit_running[died]"].body
    assert ("status 7" in body, "journal: refused [redacted]" in body, "swordfish" in outcome.xml) == (
        True,
        True,
        False,
    )


def test_ports_at_other_addresses_and_behind_proxies(lab):
    forward = "/usr/lib/systemd/systemd-socket-proxyd"
    for name, address, port in (
        ("own", "127.0.0.1", 9001),
        ("other", "127.0.0.2", 9001),
        ("back", "127.0.0.1", 9502),
        ("agent-docker-old", "127.0.0.1", 9003),
        ("unreached", "127.0.0.1", 9503),
    ):
        lab.service(name, f"{PYTHON} -m http.server -b {address} {port}")
    lab.sh(f"""systemctl --user start own other back agent-docker-old unreached
        systemd-run --user -q -u front --socket-property=ListenStream=127.0.0.1:9002 {forward} 127.0.0.1:9502""")
    lab.await_ports(9001, 9002, 9003, 9502, 9503)
    until(lambda: "127.0.0.2:9001" in lab.sh("ss -Hltn"))
    behind = {"unit": "back", "unit_port": 9502}
    services = [
        {"id": "own", "port": 9001, "unit": "own"},
        {"id": "proxied", "port": 9002, **behind},
        {"id": "hidden", "port": 9003, "unit": "unreached", "unit_port": 9503},
    ]
    assert lab.run({"services": services, "host": {}}, "-k", "owner").red == {
        "test_port_owner[hidden]": "wrong_owner"
    }
    caller = "import socket, time\nwhile True: socket.create_connection(('127.0.0.1', 9503)).close(); time.sleep(0.2)"
    lab.write("caller.py", caller)
    lab.sh("systemd-run --user -q -u caller /usr/bin/python3 /home/lab/caller.py")
    red = lab.run({"services": services, "host": {}}, "-k", "owner").red
    lab.sh("systemctl --user stop caller")
    assert list(red) == ["test_port_owner[hidden]"]  # a violation, or could-not-tell if the machine is slow


def test_a_unit_with_mounts_of_its_own(tmp_path):
    with Sandbox(tmp_path, "system") as machine:
        machine.sh(
            """/usr/bin/python3 -m venv --without-pip venv; mkdir shown other
            echo 'import time; time.sleep(999)' | tee shown/app.py other/app.py; sleep 0.1""",
            user="root",
        )
        for name, place in (("swapped", "/run/shown"), ("private", "/run/venv/include")):
            start = "ExecStart=/run/venv/bin/python -B -m app\nEnvironment=PYTHONPATH=/run/shown"
            start += f"\nBindPaths=/run/other:{place}"
            (tmp_path / f"system/{name}.service").write_text(
                f"[Unit]\nDefaultDependencies=no\n[Service]\nStandardOutput=null\n{start}"
            )
        machine.sh("systemctl start swapped private", user="root")
        until(lambda: len(machine.sh("pgrep -f 'python -B -m ap[p]' || true", user="root").split()) == 2, 10)
        code = [
            {"id": name, "module": "app", "path": "/run/shown/app.py", "units": [f"system/{name}"]}
            for name in ("swapped", "private")
        ]
        registry = {"services": [{"id": "s", "unit": "system/private"}], "host": {"code": code}}
        outcome = machine.run(registry, "-k", "live_code", user="root")
    assert outcome.red == {"test_live_code[swapped]": "wrong_tree"}
    assert "its own mount namespace" in outcome.xml
