"""`submit` against stand-ins for the head. tests/rehearsals/test_cluster.py has a real one."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from moto.server import ThreadedMotoServer
from support import SMALL, caretune, patients, write_study

from caretune.tuning.cluster import remote, submit
from caretune.tuning.study.study import make_study


@contextmanager
def answering(status):
    """A server's address, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.fixture
def jobs(monkeypatch, capsys, tmp_path):
    """The head's short jobs run in this process, and its runs are kept under `tmp_path`."""

    def do(self, command, *words):
        capsys.readouterr()
        if command != "erase":
            getattr(remote, command)(*words)
        return capsys.readouterr().out

    monkeypatch.setattr(remote, "JOB_HOME", str(tmp_path / "head"))
    monkeypatch.setattr(submit._Jobs, "__init__", lambda self, address: setattr(self, "name", "one"))
    monkeypatch.setattr(submit._Jobs, "do", do)
    monkeypatch.setattr(submit.logging, "disable", lambda level: None)
    return submit._Jobs("")


def test_the_tunnel_bypasses_the_users_proxy_and_a_refused_token_is_named(tmp_path):
    study = write_study(tmp_path, patients(), SMALL)
    with answering(502) as (proxy, through_the_proxy), answering(401) as (head, at_the_head):
        variables = {"http_proxy": proxy, "no_proxy": "intranet", "RAY_AUTH_TOKEN": "0" * 64, "HOME": str(tmp_path)}
        assert "~/.ray/auth_token" in caretune("submit", study, "--address", head, status=1, env=variables).stderr
    assert at_the_head
    assert not through_the_proxy


def test_a_changed_table_in_s3_is_another_run(jobs, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    keys = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "EC2_METADATA_DISABLED": "true"}
    keys |= {"ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()), "DEFAULT_REGION": "us-east-1"}
    for name, value in keys.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    names = []
    monkeypatch.setattr(submit, "_run_and_fetch", lambda jobs, *rest: names.append(jobs.name))
    monkeypatch.setattr(submit.Run, "open", lambda out: None)
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="cohorts")
    for seed in (0, 0, 1):
        s3.put_object(Bucket="cohorts", Key="t.csv", Body=patients(seed=seed).to_csv())
        submit.submit_run(make_study("s3://cohorts/t.csv", SMALL), "http://127.0.0.1:1", None, None, None)
    server.stop()
    assert names[0] == names[1] != names[2]


def test_a_search_that_was_cut_short_never_replaces_a_complete_one(jobs, run, tmp_path):
    complete = run(patients(), models={"logistic": {"c": 1}})
    on_head = shutil.copytree(complete.path, tmp_path / "head/runs/one")
    (on_head / "summary.json").write_text(json.dumps(complete.summary | {"complete": False}))
    (on_head / "model/model.json").write_text("{}")
    before = (complete.path / "model/model.json").read_bytes()
    jobs.download(complete.path)
    assert (complete.path / "model/model.json").read_bytes() == before
    jobs.download(tmp_path / "fresh")
    assert (tmp_path / "fresh/model/model.json").read_text() == "{}"
