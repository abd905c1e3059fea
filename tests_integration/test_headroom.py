"""`headroom` on real certificates, processes and disks."""

import datetime
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from fixtures.harness import check
from fixtures.sandbox import Sandbox, until
from fleetvet.host.collector import resources
from fleetvet.host.collector.facts import Gauge


def in_days(days):
    return datetime.datetime.now(datetime.UTC) + datetime.timedelta(days)


def ending(authority, days):
    """The authority's own certificate, signed again with another end."""
    old = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    new = x509.CertificateBuilder(
        old.issuer, old.subject, key.public_key(), 1, in_days(-365), in_days(days), list(old.extensions)
    )
    return new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_certificates(tmp_path):
    authority, services = trustme.CA(), []
    lives = {
        "sound": (-1, 89),
        "tomorrow": (-89, 1),
        "brief": (-0.2, 0.3),
        "expired": (-9, -1),
        "root": (-1, 89),
    }
    with ExitStack() as stack:
        for name, (begins, ends) in lives.items():
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            issued = authority.issue_cert("127.0.0.1", not_before=in_days(begins), not_after=in_days(ends))
            issued.configure_cert(context)
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Quiet))
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            stack.callback(server.shutdown)
            (tmp_path / name).write_bytes(ending(authority, 3 if name == "root" else 999))
            url = f"https://127.0.0.1:{server.server_port}"
            services.append({"id": name, "url": url, "ca_file": name, "headroom": True})
        outcome = check(tmp_path, {"services": services}, "-k", "headroom", "--prometheus=out.prom")
    assert outcome.red == {
        f"test_headroom[{name}]": "certificate_ending" for name in ("tomorrow", "expired", "root")
    }
    assert (
        'fleetvet_certificate_seconds{invariant="headroom",target="sound"} 7.68'
        in (tmp_path / "out.prom").read_text()
    )


def test_descriptors_and_disks(tmp_path):
    holding = "import os, time; held = [open('{}', 'a') for _ in range({})]\n"
    holding += "print(file=open('{}.up', 'w')); time.sleep(999)"
    programs = {
        "sound": ("log", 3),
        "leaking": ("log", 945),
        "logging": ("/var/log/full/log", 1),
        "storing": ("log", 1),
    }
    with Sandbox(tmp_path) as lab:
        lab.sh(
            """mkdir /var/log/full; mount -t tmpfs -o size=20m,mode=777 none /var/log/full
            head -c 19M /dev/zero >/var/log/full/x.db""",
            user="root",
        )
        for name, (path, count) in programs.items():
            command = holding.format(path, count, name)
            lab.service(
                name,
                f'LimitNOFILE=1024\nExecStart=/bin/sh -c "cd /run/user/1500; python3 %h/{name}.py; true"',
            )
            lab.write(f"{name}.py", command)
        lab.sh('systemctl --user start "$@"', *programs)
        until(lambda: lab.sh("ls /run/user/1500").count(".up") == len(programs))
        registry = {
            "services": [{"id": name, "unit": name, "headroom": True} for name in programs],
            "host": {"databases": [{"id": "x", "path": "/var/log/full/x.db", "units": ["storing"]}]},
        }
        outcome = lab.run(registry, "-k", "headroom", "--prometheus=/run/out/out.prom")
    assert outcome.red == {
        f"test_headroom[{name}]": "near_limit" for name in ("leaking", "logging", "storing")
    }
    assert "descriptors: 948 of 1,024" in outcome.cases["test_headroom[leaking]"].message
    assert "disk: 19 of 20 MiB (/var/log/full/log)" in outcome.cases["test_headroom[logging]"].message
    metrics = (tmp_path / "out/out.prom").read_text()
    assert 'fleetvet_headroom_used{resource="descriptors",target="leaking"} 948.0' in metrics
    assert 'fleetvet_headroom_limit{resource="descriptors",target="leaking"} 1024.0' in metrics


def test_the_limits_of_a_cgroup_and_of_those_above_it(tmp_path, monkeypatch):
    """The files are written here, since the sandbox's cgroup need not have these controllers."""
    # Of the files, 50 are shared memory and 200 are locked.
    stat = "anon 300\nfile 650\nshmem 50\ninactive_file 300\nactive_file 100\nunevictable 200\nslab_reclaimable 20\n"
    written = {
        "a.slice/b.service": {
            "pids.max": "max",
            "memory.max": 2000,
            "memory.high": 1000,
            "memory.current": 990,
        },
        "a.slice": {"pids.max": 100, "pids.current": 95, "memory.max": "max", "memory.high": "max"},
    }
    for cgroup, values in written.items():
        (tmp_path / cgroup).mkdir(parents=True, exist_ok=True)
        for name, value in (values | {"memory.stat": stat}).items():
            (tmp_path / cgroup / name).write_text(f"{value}\n")
    monkeypatch.setattr(resources, "CGROUPS", str(tmp_path))

    def measure(cgroup):
        return resources.measure([], resources._tasks(cgroup), resources._memory(cgroup), [])

    assert measure("/a.slice/b.service").found[:2] == [
        Gauge("tasks", 95, 100, "a.slice"),
        Gauge("memory", 570, 1000, "b.service"),
    ]
    assert len(measure("/elsewhere").unread) == 2
