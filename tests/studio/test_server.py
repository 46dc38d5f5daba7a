import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import cskspec
from cskspec.studio.launch import _listening
from cskspec.studio.server import MAX_REQUEST_BYTES
from tests.studio.conftest import Client

MARK = json.dumps({"indices": [0]})


def test_it_listens_on_loopback_alone():
    with _listening(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 400),
        ({"Host": "127.0.0.1.rebound.example"}, 400),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"Content_Type": "text/plain"}, 415),
        ({"Content_Length": str(MAX_REQUEST_BYTES + 1)}, 413),
    ],
    ids=str,
)
def test_what_another_site_could_send_is_refused(studio, headers, status):
    assert studio.send("POST", "/api/mark", MARK, **headers).status == status
    assert studio("marks") == []


def test_no_other_site_is_given_leave_and_a_get_changes_nothing(studio):
    preflight = studio.send("OPTIONS", "/api/mark", Origin="https://other.example")
    assert (preflight.status, preflight.getheader("Access-Control-Allow-Origin")) == (403, None)
    assert studio.send("GET", "/api/mark", MARK).status == 404
    assert studio.send("GET", "/main.js", Sec_Fetch_Site="cross-site").status == 403


def test_a_link_or_a_tunnel_may_open_the_page(studio):
    page = studio.send("GET", "/", Sec_Fetch_Site="cross-site")
    policy = page.getheader("Content-Security-Policy")
    assert page.status == 200
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert studio.send("POST", "/api/about", "{}", Host="localhost:9", Origin="http://localhost:9").status == 200


@pytest.mark.parametrize("path", ["/../server.py", "/%2e%2e/server.py", "/bokeh/../../__init__.py", "/report"])
def test_only_the_pages_files_are_served(studio, path):
    assert studio.send("GET", path).status == 404


@pytest.mark.parametrize(
    ("name", "query", "code"),
    [
        ("instance", {"index": 12}, "bad-request"),
        ("instance", {"index": -1}, "bad-request"),
        ("neighbours", {"index": 99, "side": "stem"}, "bad-request"),
        ("rows", {"indices": [0, 99]}, "bad-request"),
        ("points", {"model": "patched"}, "bad-request"),
        ("subsets", {"clusters": [0, 1, 1]}, "bad-request"),
        ("selection", {"filters": {"colour": 1}}, "bad-request"),
        ("selection", {"filters": {"search": "\ud800"}}, "bad-request"),
        ("selection", {"filters": {"search": "a " * 200}}, "too-large"),
        ("instance", {"index": 0, "edited": {"text": "why", "choices": ["a", "b"], "answer": "c"}}, "not-a-choice"),
        ("instance", {"index": 0, "edited": {"text": "cat " * 999, "choices": ["a", "b"], "answer": "a"}}, "too-long"),
        ("spec", {}, "nothing-to-fix"),
        ("outcome", {}, "bad-request"),
    ],
)
def test_a_bad_request_gets_a_diagnostic(studio, name, query, code):
    assert studio.refusal(name, **query) == code


def test_a_port_that_is_taken_or_absent_is_an_error(gpt2, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70000):
            opening = cskspec.open_studio(gpt2, port=port, folder=tmp_path)
            with pytest.raises(cskspec.RunError, match=f"port-unavailable cannot listen on port {port}"), opening:
                pass


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot be sent Ctrl-C")
def test_the_command_serves_until_ctrl_c_and_writes_nothing_unasked(gpt2, files, tmp_path):
    command = [sys.executable, "-m", "cskspec", "studio", gpt2, files["data"], "--vectors", gpt2, "--port", "0"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background ignores it
    ) as process:
        try:
            about = Client(process.stdout.readline().split()[-1])("about")
        finally:
            process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    assert (about["count"], about["knowledge"]) == (12, None)
    assert process.returncode == 130 and "Traceback" not in errors
    assert list(Path(tmp_path).iterdir()) == []
