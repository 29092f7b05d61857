import os
import signal
import subprocess
import sys

import pytest

from faultgraph import parallel
from faultgraph.errors import InputError

BUSY = """
import os, time
from faultgraph import cli, parallel

def work():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(100)

@cli.app.command()
def busy():
    list(parallel.run_all(work, [()] * 2, 2, jobs=2))

cli.main()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_workers_end_with_the_command(name, status):
    with subprocess.Popen([sys.executable, "-c", BUSY, "busy"], stdout=subprocess.PIPE) as process:
        workers = [process.stdout.readline() for _ in range(2)]
        process.send_signal(getattr(signal, name))
        process.communicate(timeout=30)  # the pipe stays open for as long as a worker lives
    assert (process.returncode, len(set(workers))) == (status, 2)


def test_a_cluster_without_workers_is_told(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "_WAIT_FOR_WORKERS_S", 0.2)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **local) as cluster,
        pytest.raises(InputError, match="has no workers"),
    ):
        list(parallel.run_all(abs, [(-1,)], 1, dask=cluster.scheduler_address))
