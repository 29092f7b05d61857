"""The real command, under kills, broker restarts and a full disk. FAULTGRAPH_ROUNDS makes the run longer."""

import os
import random
import resource
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import pytest

from faultgraph.live.service import Service

ROUNDS = int(os.environ.get("FAULTGRAPH_ROUNDS", "3"))


@contextmanager
def served(model, state, *options):
    """It ends by SIGKILL."""
    command = [sys.executable, "-m", "faultgraph", "serve", model, "--state", state, "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = next(word for word in process.stdout.readline().split() if word.startswith("http://"))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()


@contextmanager
def full_disk(process):
    """The system refuses every write of that process to a file."""
    _, hard = before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, hard))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_kills_broker_restarts_and_a_full_disk_lose_nothing(rig, diagnoser, broker, eventually, tmp_path):
    model, dice, size = tmp_path / "rig.fgm", random.Random(0), 200  # rows of a round
    diagnoser.save(model)
    phases = [phase for n in range(ROUNDS) for phase in (("normal", 110), (("leak", "drift")[n % 2], 100))]
    day = rig.frame(*phases).drop(columns="label").drop([30, 31, *range(120, 130)])
    rows, options = rig.rows(day), ("--stride=3", "--mqtt", broker.url)
    acknowledged = 0  # of the stream that comes over HTTP

    def post(client, end):
        nonlocal acknowledged
        while acknowledged < end:
            part = rows[acknowledged : min(acknowledged + dice.randint(1, 6), end)]
            if client.post("/streams/http/rows", json=part).status_code != 200:
                return
            acknowledged += len(part)

    def publish(first, end):
        broker.publish(*(("mqtt/rows", row) for row in rows[first:end]))

    with ExitStack() as running:
        running.enter_context(broker.running())
        with broker.listening():  # the broker keeps the alarms for it
            pass
        for first in range(0, ROUNDS * size, size):
            with served(model, tmp_path / "state", *options) as client:
                broker.wait_for("SUBACK to faultgraph")
                if acknowledged:
                    assert (
                        client.get("/streams/http/rows?newest=20000").json()[:acknowledged]
                        == rows[:acknowledged]
                    )
                with full_disk(client.process):
                    publish(first, first + 50)
                    post(client, first + 50)
                    assert acknowledged <= first
                    running.close()
                    running.enter_context(broker.running())
                    publish(first + 50, first + 100)
                post(client, first + 100)
                broker.wait_for("SUBACK to faultgraph")
                threading.Timer(dice.uniform(0.01, 0.12), client.process.kill).start()
                publish(first + 100, first + 150)
                with suppress(httpx.TransportError):
                    post(client, first + 190)
                client.process.wait()
            publish(first + 150, first + size)
        publish(ROUNDS * size - 1, None)
        with served(model, tmp_path / "state", *options) as client, broker.listening() as heard:
            post(client, len(rows))
            whole = diagnoser.diagnose(day, 3)
            for name in "http", "mqtt":
                eventually(lambda name=name: client.get(f"/streams/{name}").json()["rows"] == len(rows))
                assert client.get(f"/streams/{name}/rows?newest=20000").json() == rows
                rig.assert_same(client.get(f"/streams/{name}/windows").json(), whole.windows)
                rig.assert_same(client.get(f"/streams/{name}/alarms").json(), whole.alarms)
            alarms = {(alarm["id"], alarm["open"]) for alarm in client.get("/alarms").json()}
            assert len(alarms) >= 2 * ROUNDS
            eventually(lambda: alarms <= {(alarm["id"], alarm["open"]) for _, alarm in heard})


def test_after_sigterm_the_one_file_holds_everything(diagnoser, rows, tmp_path):
    diagnoser.save(tmp_path / "rig.fgm")
    with served(tmp_path / "rig.fgm", tmp_path / "state") as client:
        client.post("/streams/a/rows", json=rows)
        client.process.terminate()
        assert client.process.wait() == 0
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "state/state.sqlite", tmp_path / "copy")
    with closing(Service(diagnoser.fitted, tmp_path / "copy")) as service:
        assert service.register.asset("a").rows == len(rows)
