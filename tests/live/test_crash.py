import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np


@contextmanager
def served(model, state):
    """The real command, which ends by SIGKILL."""
    command = [sys.executable, "-m", "faultgraph", "serve", model, "--state", state, "--port=0", "--stride=3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(word for word in process.stdout.readline().split() if word.startswith("http://"))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def post_and_leave(client, rows):
    body = json.dumps(rows)
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        head = f"POST /streams/a/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        client.get("/health")


def test_a_kill_halfway_changes_no_window_and_no_alarm(rig, diagnoser, tmp_path):
    model, day = tmp_path / "rig.fgm", rig.day().drop([30, 31, *range(120, 130)])
    diagnoser.save(model)
    rows, whole = rig.rows(day), diagnoser.diagnose(day, 3)
    edges = [0, 1, 2, 19, 60, 61, 83, 97, 98, 150, 153, len(rows)]
    batches = [rows[first : first + size] for first, size in zip(edges, np.diff(edges), strict=False)]
    with served(model, tmp_path / "state") as client:
        for batch in batches[:6]:
            assert client.post("/streams/a/rows", json=batch).json()["accepted"] == len(batch)
        (alarm,) = client.get("/alarms?open=true").json()
        client.post(f"/alarms/{alarm['id']}/verdict", json={"fault": "leak"})
        post_and_leave(client, batches[6])  # the kill finds this batch on its way
    with served(model, tmp_path / "state") as client:
        assert client.post("/streams/a/rows", json=batches[5]).json()["repeated"] == len(batches[5])
        for batch in batches[6:]:
            assert client.post("/streams/a/rows", json=batch).status_code == 200
        rig.assert_same(client.get("/streams/a/windows").json(), whole.windows)
        alarms = client.get("/streams/a/alarms").json()
    rig.assert_same(alarms, whole.alarms)
    assert [alarm["verdict"] for alarm in alarms] == ["leak", None]
