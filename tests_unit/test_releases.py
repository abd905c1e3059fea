"""The registries and saved runs of each release open whole. None of these files is ever regenerated."""

import json
import shutil

import msgspec
import pytest
import trustme
from joserfc.jwk import ECKey

from fixtures import ROOT
from fleetvet import cli, registry
from fleetvet.engine import catalog
from fleetvet.report import result

SAVED = ROOT / "fixtures/saved"
RUNS = {"9b7ca21": SAVED / "run-1.json"} | {
    name: SAVED / name / "run.json" for name in ("bcac794", "36689ab")
}


def write_key_files(folder):
    authority = trustme.CA()
    client = authority.issue_cert("client.example")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    (folder / "keys.json").write_text(json.dumps({"keys": [ECKey.generate_key().as_dict(private=False)]}))


def as_json(loaded, folder):
    def scalar(value):
        return float(value) if isinstance(value, float) else str(value)

    return json.loads(msgspec.json.encode(loaded, enc_hook=scalar).decode().replace(f"{folder}/", ""))


def without_new_keys(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_keys(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_keys, new, old))
    return new


@pytest.mark.parametrize("release", RUNS)
def test_a_registry_means_what_it_meant_to_its_release(release, tmp_path):
    """`loaded.json` holds the values and the cases that the release's own code made of the file."""
    then = json.loads((SAVED / release / "loaded.json").read_text())
    write_key_files(tmp_path)
    shutil.copy(SAVED / release / "fleet.yaml", path := tmp_path / "fleet.yaml")
    environment = {"FLEET_TOKEN": "not-a-real-token"}
    loaded = registry.parse(path.read_bytes(), str(path), environment, catalog.case_problems)
    assert without_new_keys(as_json(loaded, tmp_path), then["registry"]) == then["registry"]
    assert sorted(case.name for case in catalog.cases(loaded)) == then["cases"]


@pytest.mark.parametrize("path", RUNS.values(), ids=RUNS)
def test_a_saved_run_loses_nothing(path):
    then, now = json.loads(path.read_text()), json.loads(result.encode(result.load(path)))
    for old, new in zip(then["results"], now["results"], strict=True):
        for old_hop, new_hop in zip(old.get("hops", ()), new.get("hops", ()), strict=True):
            del new_hop[len(old_hop) :]  # a hop is a list, to which later releases add
    assert now == then


@pytest.mark.parametrize("path", RUNS.values(), ids=RUNS)
def test_every_report_shows_a_saved_run(path, capsys):
    cases = json.loads(path.read_text())["results"]
    for form in ("--markdown", "--html"):
        assert cli.main(["report", str(path), form, "-", "--since", str(RUNS["9b7ca21"])]) == 0
        pack = capsys.readouterr().out
        assert [case["case"] for case in cases if case["case"] not in pack] == []
    assert cli.main(["history", str(path)]) == 0
    history = capsys.readouterr().out
    assert all(case["case"] in history for case in cases if case["status"] == "violated")
