import signal
import socket
import subprocess
import sys
import zipfile

import httpx
import pandas as pd
import pytest
from typer.testing import CliRunner

import faultgraph as fg
from faultgraph import extras
from faultgraph.cli import app
from faultgraph.io import write_recordings

TOKEN = "a token for the tests"


@pytest.fixture(scope="module")
def model(loop_history, tmp_path_factory):
    path = tmp_path_factory.mktemp("serve") / "loop.fgm"
    fg.Diagnoser(window=10, model="trees").fit(loop_history).save(path)
    return path


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_a_replay_is_judged_downloaded_and_trained_on(model, loop, tmp_path):
    write_recordings([loop("monday", "blockage", seed=20), loop("tuesday", seed=21)], tmp_path / "new")
    new = tmp_path / "new" / "recordings"
    command = [sys.executable, "-m", "faultgraph", "serve", model, "--port=0", "--stride=5"]
    command += ["--replay", new, "--speed=2000", "--token", TOKEN]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(word for word in process.stdout.readline().split() if word.startswith("http://"))
            assert "The replay has ended" in process.stderr.readline()
            with httpx.Client(base_url=address, timeout=60, trust_env=False, auth=("", TOKEN)) as client:
                assert client.get("/streams", auth=None).status_code == 401
                windows = pd.DataFrame(client.get("/streams/monday/windows").json())
                alarm = client.get("/streams/monday/alarms").json()[-1]
                client.post(f"/alarms/{alarm['id']}/verdict", json={"fault": "clogged strainer"})
                (tmp_path / "kept.zip").write_bytes(client.get("/recordings.zip").content)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, "")

    run("diagnose", model, new / "monday.csv", "--stride=5", "--out", tmp_path / "windows.csv")
    pd.testing.assert_frame_equal(windows, pd.read_csv(tmp_path / "windows.csv"), atol=1e-5)

    zipfile.ZipFile(tmp_path / "kept.zip").extractall(tmp_path)
    options = "--events", tmp_path / "events.csv", "--model=trees", "--window=10"
    assert run("train", tmp_path / "recordings", *options, "--out", tmp_path / "next.fgm").exit_code == 0
    assert fg.Diagnoser.load(tmp_path / "next.fgm").states_ == ("normal", "clogged strainer")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--token=short"], "at least 16 characters"),
        (["--stride=0"], "at least 1 row"),
        (["--stale-after=soon"], "--stale-after"),
        (["--mqtt=localhost"], "mqtt://HOST"),
        (["--replay=absent.csv"], "absent.csv"),
    ],
    ids=lambda given: given[0] if isinstance(given, list) else "",
)
def test_a_wrong_option_is_named(model, options, message):
    error = run("serve", model, "--port=0", *options).exception
    assert isinstance(error, fg.InputError)
    assert message in str(error)


def test_a_port_in_use_is_named(model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = run("serve", model, "--port", taken.getsockname()[1]).exception
    assert "Give another --port" in str(error)


@pytest.mark.parametrize(
    ("words", "extra"), [(["serve"], "[serve]"), (["export", "--onnx=loop.onnx"], "[onnx]")]
)
def test_an_absent_extra_is_named(model, monkeypatch, words, extra):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert extra in str(run(*words, model).exception)
