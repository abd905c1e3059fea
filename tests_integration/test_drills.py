"""Drills on a real systemd: what they refuse to stop, and what they put back."""

import sys

import pytest

from fixtures import ROOT
from fixtures.sandbox import Sandbox

AGENT = f"{sys.executable} -m fixtures.replica.single"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("lab")) as lab:
        lab.service("agent", f"ExecStart={AGENT} 9010\nWorkingDirectory={ROOT}")
        lab.sh("systemctl --user -q enable --now agent")
        lab.await_ports(9010)
        yield lab


def drill(lab, **drills):
    registry = {"agents": [{"id": "a", "port": 9010, "unit": "agent"}], "host": {}, "drills": drills}
    return lab.run(registry, "--drills", "-m", "drill")


def test_an_outage_takes_no_other_unit_down_and_puts_back_what_changes(lab):
    relations = ["Requisite", "Requires", "BindsTo", "PartOf"]
    if int(lab.sh("systemctl --version").split()[1]) >= 249:
        relations.append("StopPropagatedFrom")
    for relation in relations:
        lab.service(f"under-{relation}", "ExecStart=/bin/sleep 999")
        lab.service(
            f"over-{relation}",
            f"ExecStart=/bin/sleep 999\n[Unit]\n{relation}=under-{relation}.service",
        )
    lab.service(
        "hidden",
        "ExecStart=/bin/sleep 999\nExecStopPost=/bin/systemctl --user --no-block stop victim\n"
        "[Unit]\nWants=idle.service",
    )
    for name in ("victim", "idle"):
        lab.service(name, "ExecStart=/bin/sleep 999")
    units = [f"{side}-{relation}" for side in ("under", "over") for relation in relations]
    lab.sh('for u; do systemctl --user -q enable --now "$u"; done', "victim", "hidden", *units)
    lab.sh("systemctl --user stop idle")
    before = lab.sh("systemctl --user list-units --state=active --type=service --no-legend")
    outages = [
        {"id": name, "stop": name, "agent": "a", "journal": "victim is down"}
        for name in (*units[: len(relations)], "hidden")
    ]
    outcome = drill(lab, outages=outages)
    assert outcome.red == {f"test_outage[{name}]": "not_observed" for name in units[: len(relations)]} | {
        "test_outage[hidden]": "units_disturbed"
    }
    assert "started again: victim.service; came up, and stopped again: idle.service" in outcome.xml
    assert lab.sh("systemctl --user list-units --state=active --type=service --no-legend") == before


def test_a_unit_that_would_not_come_back_is_not_stopped(lab):
    lab.sh("python3 -m venv --without-pip venv")
    lab.write("program", "#!/bin/sh\nexec sleep 999\n")
    for name in ("lost", "edited"):
        lab.write(f"{name}.py", "import time\ntime.sleep(999)\n")
        lab.service(name, f"ExecStart=/bin/sh -c 'exec venv/bin/python -m {name}'")
    lab.service("barred", "ExecStart=%h/program")
    lab.service("manual", "ExecStart=/bin/sleep 999")
    lab.service("limited", "ExecStart=/bin/sleep 999\n[Unit]\nStartLimitBurst=1\nStartLimitIntervalSec=1h")
    names = ["lost", "edited", "barred", "manual", "limited"]
    lab.sh('chmod +x program; sleep 0.1; systemctl --user -q enable --now "$@"; sleep 0.5', *names)
    lab.service("manual", "ExecStart=/bin/sleep 999\n[Unit]\nRefuseManualStart=yes")
    lab.sh("rm lost.py; echo 'import gone' >edited.py; chmod -x program; systemctl --user daemon-reload")

    outcome = drill(lab, outages=[{"id": name, "stop": name, "agent": "a", "journal": "x"} for name in names])
    assert list(outcome.red.values()) == ["not_observed"] * 4 + ["silent_outage"]
    assert all("was not stopped" in outcome.cases[f"test_outage[{name}]"].message for name in names[:4])
    assert lab.sh('systemctl --user is-active "$@"', *names).split() == ["active"] * 5
    services = [{"id": name, "unit": name} for name in names[:3]]
    assert lab.run({"host": {}, "services": services}).red == {
        f"test_unit_survives_reboot[{name}]": "would_not_start" for name in ("lost", "barred")
    }


def test_nor_is_one_whose_settings_would_refuse_the_start(lab):
    refused = {
        "flag": "[Unit]\nConditionPathExists=!%h/flag",
        "asserted": "[Unit]\nAssertFileNotEmpty=%h/licence",
        "asks": "ExecCondition=/bin/test ! -e %h/flag",
        "requisite": "[Unit]\nRequisite=brief.service\nAfter=brief.service",
        "prepared": "[Unit]\nRequires=prepare.service\nAfter=prepare.service",
        "piped": "EnvironmentFile=%h/pipe",
        "runtime": "",
        "newer": "",
    }
    lab.service("prepare", "Type=oneshot\nExecStart=/bin/sh %h/prepare.sh", "")
    lab.service("brief", "ExecStart=/bin/sh -c 'until [ -e flag ]; do sleep 0.1; done'", "")
    for name, lines in (refused | {"sound": "PrivateTmp=no\n[Unit]\nConditionPathExists=%h"}).items():
        lab.service(name, f"ExecStart=/bin/sleep 999\n{lines}", "")
    lab.sh(
        """echo x >licence; touch prepare.sh; mkfifo pipe; timeout 60 sh -c 'echo A=1 >pipe' &
        systemctl --user start brief; systemctl --user start "$@"; touch flag; rm licence prepare.sh""",
        *refused,
        "sound",
    )
    lab.write("/run/user/1500/systemd/user/runtime.service.d/a.conf", "[Service]\nWorkingDirectory=/gone\n")
    lab.service("newer", "ExecStart=/bin/sleep 999\nCPUSchedulingPolicy=fifo\nCPUSchedulingPriority=9", "")
    lab.sh("systemctl --user daemon-reload")

    outages = [{"id": name, "stop": name, "agent": "a", "journal": "x"} for name in (*refused, "sound")]
    outcome = drill(lab, outages=outages)
    untouched = [
        name for name in refused if "was not stopped" in outcome.cases[f"test_outage[{name}]"].message
    ]
    assert (untouched, outcome.red["test_outage[sound]"]) == ([*refused], "silent_outage")
    # None of the refusals was needless.
    lab.sh('systemctl --user stop "$@"', *refused)
    lab.sh("rm pipe")  # systemd would wait for a writer
    lab.sh('for u; do systemctl --user start "$u" || true; done; sleep 0.5', *refused)
    assert "active" not in lab.sh('systemctl --user is-active "$@" || true', *refused).split()


@pytest.mark.parametrize(
    ("port", "setting", "says"),
    [(9012, "", "would run on"), (9013, "ExecStop=/bin/true", "kept port 9013")],
    ids=["foreseen", "seen"],
)
def test_a_restart_that_leaves_the_same_process_on_the_port_is_no_pass(lab, port, setting, says):
    wrapper = f"ExecStart=/bin/sh -c 'python3 {ROOT}/fixtures/interruptions/agent.py {port}; sleep 999'"
    lab.service(f"wrapped{port}", f"{wrapper}\nKillMode=process\n{setting}", "")
    lab.sh(f"systemctl --user start wrapped{port}")
    lab.await_ports(port)
    registry = {
        "agents": [{"id": "a", "port": port, "unit": f"wrapped{port}"}],
        "host": {},
        "drills": {"restarts": [{"id": "a", "agent": "a", "keeps_tasks": False}]},
    }
    outcome = lab.run(registry, "--drills", "-m", "drill")
    assert (outcome.red, says in outcome.xml) == ({"test_restart[a]": "not_observed"}, True), outcome.output
    assert lab.sh(f"systemctl --user is-active wrapped{port}") == "active"


def test_a_restart_may_take_a_second_attempt_and_a_redirected_journal_proves_nothing(lab):
    lab.write("flaky", f"if rm ~/fail; then exit 1; fi; exec {AGENT} 9011 >>~/out.log 2>&1\n")
    lab.service("flaky", f"ExecStart=/bin/sh %h/flaky\nWorkingDirectory={ROOT}\nRestart=always")
    lab.sh("systemctl --user -q enable --now flaky")
    lab.await_ports(9011)
    lab.sh("touch fail")
    effects = [{"id": "quiet", "journal": "victim is down", "appears": False}]
    registry = {
        "agents": [{"id": "a", "port": 9011, "unit": "flaky", "effects": effects}],
        "host": {},
        "drills": {"restarts": [{"id": "a", "agent": "a", "keeps_tasks": False, "within": "60s"}]},
    }
    outcome = lab.run(registry, "--drills", "-k", "restart or effect")
    assert (outcome.red, len(outcome.cases)) == ({"test_effect[a.quiet]": "not_observed"}, 2)


def test_a_sign_that_comes_a_second_after_the_answer_is_seen(lab):
    lab.service("gateway", "ExecStart=/bin/sleep 999", "")
    lab.service(
        "lagging", f"ExecStart={sys.executable} -m fixtures.replica.lagging 9014\nWorkingDirectory={ROOT}", ""
    )
    lab.sh("systemctl --user start gateway lagging")
    lab.await_ports(9014)
    effects = [
        {"id": "forbidden", "journal": "one more of the turns", "appears": False},
        {"id": "counted", "grows": "turns_total"},
        {"id": "reads", "grows": "reads", "path": "/reads"},
    ]
    signs = {f"{name}-line": {"journal": f"one more of the {name}"} for name in ("turns", "fallbacks")}
    signs |= {f"{name}-metric": {"metric": {"name": f"{name}_total"}} for name in ("turns", "fallbacks")}
    registry = {
        "agents": [{"id": "a", "port": 9014, "unit": "lagging", "effects": effects}],
        "host": {},
        "drills": {
            "outages": [{"id": id, "stop": "gateway", "agent": "a", **sign} for id, sign in signs.items()]
        },
    }
    outcome = lab.run(registry, "--drills", "-k", "outage or effect")
    assert len(outcome.cases) == 7, outcome.output
    assert outcome.red == {
        "test_effect[a.forbidden]": "effect_appeared",
        "test_effect[a.reads]": "not_observed",
        "test_outage[turns-line]": "sign_without_outage",
        "test_outage[turns-metric]": "sign_without_outage",
    }, outcome.output
