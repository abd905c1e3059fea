"""The same, for the ways in which agents are deployed."""

import json
import re
import shlex
import sys

import httpx
import trustme

from fixtures import ROOT, require_program
from fixtures.harness import accepts, check, process, serve
from fixtures.sandbox import until
from fleetvet.demo.fleet import reserve

DEFAULTS = {"stall_limit": "700ms", "extra_checks": ["streaming"]}
SLOW = {"seconds": 1.5}
CARD = "/.well-known/agent-card.json"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:%d ssl; ssl_certificate server.pem; ssl_certificate_key server.pem; %s }
}
"""


def test_two_uvicorn_workers(tmp_path):
    """Whether a blocked worker is seen depends on which one takes each connection: benchmarks/ has the rate."""
    workers = (sys.executable, "-m", "fixtures.interop.workers")
    with serve({"healthy": SLOW}, {"silent": SLOW | {"fault": "silent"}}, command=workers) as served:
        outcome = check(
            tmp_path, {"defaults": DEFAULTS, "agents": [agent.entry() for agent in served.values()]}
        )
    assert outcome.red == {
        "test_sentinel_echo[silent]": "token_only_in_user_message",
        "test_streaming[silent]": "stream_answer_wrong",
    }


def test_nginx_on_a_sub_path_with_tls(tmp_path):
    """nginx serves the cards of `rest` and `blocking` itself, so a card says nothing of their loops."""
    nginx, ca = require_program("nginx"), trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with reserve(1) as [held]:
        address = held.getsockname()
        urls = {
            id: f"https://127.0.0.1:{address[1]}/agents/{id}" for id in ("rpc", "rest", "inner", "blocking")
        }
        specs = {id: SLOW | {"url": url} for id, url in urls.items()}
        specs["rest"]["bindings"] = ["HTTP+JSON"]
        specs["inner"]["url"] = urls["inner"].replace("https", "http")  # the scheme behind the proxy
        blocking = {"blocking": specs.pop("blocking") | {"fault": "blocking"}}
        with serve(specs, blocking, spare=1) as served:
            served["down"], urls["down"] = served.pop("spare0"), urls["rpc"].replace("rpc", "down")
            routes = [
                f"location /agents/{id}/ {{ proxy_pass http://127.0.0.1:{a.port}/; }}"
                for id, a in served.items()
            ]
            for id in ("rest", "blocking"):
                card = httpx.get(f"http://127.0.0.1:{served[id].port}{CARD}", trust_env=False)
                (copy := tmp_path / f"{id}.json").write_text(card.text)
                routes.append(
                    f"location = /agents/{id}{CARD} {{ alias {copy}; default_type application/json; }}"
                )
            (tmp_path / "nginx.conf").write_text(NGINX % (address[1], " ".join(routes)))
            held.close()
            with process(nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"):
                until(lambda: accepts(address[1]))
                agents = [{"id": id, "url": url} for id, url in urls.items()]
                agents[3]["extra_checks"] = []  # a blocked loop holds a stream back too
                outcome = check(tmp_path, {"defaults": DEFAULTS | {"ca_file": "ca.pem"}, "agents": agents})
    healthy = [case.outcome for name, case in outcome.cases.items() if name.endswith(("[rpc]", "[rest]"))]
    assert healthy == ["passed"] * 16, outcome.output
    assert {name: reason for name, reason in outcome.red.items() if reason != "blocked"} == {
        "test_card_url[inner]": "wrong_scheme",
        "test_card_name[down]": "card_http_error",
        "test_event_loop[blocking]": "loop_blocked",
    }, outcome.output


def test_the_gate_of_a_deploy_is_green_on_a_cold_adk_agent(install, tmp_path):
    """The command of docs/deploy.md starts before the agent listens, and its echo is the agent's first turn."""
    recipe = re.search(
        r"^fleetvet run --registry=fleet.yaml (.*)", (ROOT / "docs/deploy.md").read_text(), re.M
    )
    command = install("google-adk[a2a]", "fixtures.interop.adk")
    with reserve(1) as [bound], process(*command, pass_fds=[bound.fileno()]) as agent:
        port = bound.getsockname()[1]
        spec = {"name": "inventory", "url": f"http://127.0.0.1:{port}", "seconds": 1, "gemini": True}
        print(json.dumps({bound.fileno(): spec}), file=agent.stdin, flush=True)
        registry = {"agents": [{"id": "inventory", "port": port, "v03": "any"}]}
        outcome = check(tmp_path, registry, *shlex.split(recipe[1]))
    assert (outcome.code, outcome.red) == (0, {}), outcome.output
    assert outcome.cases["test_event_loop[inventory]"].outcome == "passed"
