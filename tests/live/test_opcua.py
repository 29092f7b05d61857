"""Rows from asyncua's server, which is killed in mid-run."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

pytest.importorskip("asyncua", reason="needs the extra opcua")

from asyncua.crypto import cert_gen, uacrypto
from cryptography import x509

from faultgraph.errors import InputError
from faultgraph.live.intake import Intake
from faultgraph.live.opcua import sampler, subscription
from faultgraph.live.opcua.access import Identity, Server, fingerprint
from faultgraph.live.opcua.matching import read_map
from faultgraph.live.opcua.subscriber import Subscriber
from faultgraph.live.service import Service

PASSWORD = "p@ss:w/rd"
ONLY_READING = {"GetEndpoints", "CreateSession", "ActivateSession", "CloseSession", "CloseSecureChannel"}
ONLY_READING |= {"Browse", "TranslateBrowsePathsToNodeIds", "Read", "HistoryRead"}
ONLY_READING |= {"CreateSubscription", "CreateMonitoredItems", "Publish"}


class Plant:
    """A process of `opcua_server.py`."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.folder, self.url, self.process = folder, f"opc.tcp://127.0.0.1:{port}", None
        self.settings = {"port": port, "at": 0, "units": {}, "stored": []}
        self.settings |= dict.fromkeys(["certificate", "login", "picky"])

    def start(self, frame=None, **settings):
        if frame is not None:
            settings["rows"] = json.loads(frame.to_json(orient="records", date_format="iso"))
        self.settings |= settings
        (file := self.folder / "server.json").write_text(json.dumps(self.settings))
        words = [sys.executable, Path(__file__).with_name("opcua_server.py"), file]
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self.process.stdout.readline() == b"ready\n"

    def play(self, until):
        self.process.stdin.write(b"%d\n" % until)
        assert self.process.stdout.readline() == b"played\n"

    def kill(self):
        with self.process:
            self.process.kill()

    @property
    def requests(self):
        return set((self.folder / "requests").read_text().split())


@pytest.fixture
def plant(tmp_path):
    yield (plant := Plant(tmp_path))
    plant.kill()


@pytest.fixture
def subscribed(diagnoser, plant, monkeypatch):
    """Start a service in this process."""
    monkeypatch.setattr(sampler, "_GRACE", 400_000_000)
    with ExitStack() as running:

        def start(model=diagnoser, state=None, maps=None, server=None):
            parts = running.enter_context(ExitStack())
            service = parts.enter_context(closing(Service(model.fitted, state)))
            intake = parts.enter_context(closing(Intake(service)))
            server = server or Server.at(plant.url, insecure=True)
            parts.enter_context(closing(Subscriber(intake, server, Identity.kept_in(None), maps or {})))
            service.stop = parts.close
            return service

        yield start


def kept(service, name="plant"):
    with service.register.reading() as register:
        rows = register.rows.between(asset) if (asset := register.rows.assets.get(name)) else None
        sensors = register.rows.columns.sensors
    return pd.DataFrame(rows and rows.values, rows and pd.to_datetime(rows.times), sensors)


def certified(folder, name, host="127.0.0.1", authority=None):
    key, alternatives = (
        cert_gen.generate_private_key(),
        [x509.UniformResourceIdentifier("urn:a"), x509.DNSName(host)],
    )
    made = key, name, {}, alternatives, [x509.ExtendedKeyUsageOID.SERVER_AUTH]
    certificate = cert_gen.generate_self_signed_app_certificate(*made)
    if authority:
        certificate = cert_gen.sign_certificate_request(
            cert_gen.generate_app_certificate_signing_request(*made), *authority
        )
    (folder / f"{name}.der").write_bytes(uacrypto.der_from_x509(certificate))
    (folder / f"{name}.pem").write_bytes(cert_gen.dump_private_key_as_pem(key))
    return Identity(certificate, key)


def test_the_command_loses_no_row_when_either_side_is_killed(rig, diagnoser, plant, eventually, tmp_path):
    def serve():
        words = [sys.executable, "-m", "faultgraph", "serve", "rig.fgm", "--port=0", "--state=state"]
        words += ["--opcua", plant.url.replace("//", f"//monitor:{PASSWORD}@"), "--opcua-trust=server.der"]
        log = running.enter_context((tmp_path / "log").open("a"))
        process = running.enter_context(
            subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=log)
        )
        running.callback(process.kill)
        address = re.search(r"http://\S+", process.stdout.readline().decode())[0]
        return process, running.enter_context(httpx.Client(base_url=address, timeout=60, trust_env=False))

    def healthy():
        return client.get("/health").json()["status"] == "ok"

    def rows():
        return client.get("/streams/plant").json().get("rows", 0)

    day = rig.day().assign(time=lambda day: day.time.dt.tz_localize("UTC"))
    day.loc[120:122, "flow"] = np.nan
    shown = day.fillna({"flow": -1}).astype({"flow": object}).replace({-1: "BadSensorFailure"})
    shown = shown.rename(columns=lambda name: name if name == "time" else f"Rig/{name.title()}")
    certified(tmp_path, "server")
    diagnoser.save(tmp_path / "rig.fgm")
    plant.start(
        shown, stored=list(shown)[1:], certificate=str(tmp_path / "server"), login=["monitor", PASSWORD]
    )
    with ExitStack() as running:
        process, client = serve()
        eventually(healthy)
        plant.play(30)
        eventually(rows)
        plant.play(60)
        plant.kill()
        eventually(lambda: not healthy())
        plant.start(at=110)
        eventually(lambda: rows() > 100)
        plant.play(140)
        process.kill()
        plant.play(190)
        shown_first = (tmp_path / "state" / "opcua-client.der").read_bytes()
        process, client = serve()
        eventually(healthy)
        plant.play(len(day) - 1)
        eventually(lambda: rows() == len(day))
        whole = diagnoser.diagnose(day)
        rig.assert_same(client.get("/streams/plant/windows").json(), whole.windows)
        rig.assert_same(client.get("/streams/plant/alarms").json(), whole.alarms)
    assert {"leak", "drift"} <= set(whole.alarms.fault)
    assert "HistoryRead" in plant.requests <= ONLY_READING
    assert (tmp_path / "state" / "opcua-client.der").read_bytes() == shown_first
    assert (tmp_path / "state" / "opcua-client.key").stat().st_mode & 0o077 == 0
    assert not [
        file for file in (tmp_path / "log", *tmp_path.glob("state/*")) if b"w/rd" in file.read_bytes()
    ]


@pytest.mark.parametrize("stored", [[], ["flow", "pressure", "supply", "energy_kwh"]], ids=["none", "most"])
def test_what_has_no_history_is_not_made_up(rig, plant, subscribed, eventually, stored):
    day = rig.day()
    plant.start(day.assign(time=day.time.dt.tz_localize("UTC")), stored=stored)
    service = subscribed()
    eventually(lambda: not service.problems)
    plant.play(30)
    eventually(lambda: len(kept(service)) == 31)
    plant.kill()
    eventually(lambda: service.problems)
    plant.start(at=80)
    eventually(lambda: not service.problems)
    plant.play(90)
    eventually(lambda: day.time[90] in kept(service).index)
    expected = day[:91].set_index("time")
    expected.iloc[31:80] = expected[stored].reindex(columns=expected.columns)[31:80]
    np.testing.assert_array_equal(kept(service), expected.dropna(how="all"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_server_that_hangs_is_noticed(rig, plant, subscribed, eventually, monkeypatch):
    monkeypatch.setattr(subscription, "_SILENT_S", 3)
    day = rig.day().assign(time=lambda day: day.time.dt.tz_localize("UTC"))
    plant.start(day, stored=list(day)[1:])
    service = subscribed()
    eventually(lambda: not service.problems)
    plant.play(10)
    eventually(lambda: len(kept(service)) == 11)
    plant.process.send_signal(signal.SIGSTOP)
    eventually(lambda: "does not answer" in service.problems.get("opcua", ""))
    plant.process.send_signal(signal.SIGCONT)
    plant.play(39)
    eventually(lambda: not service.problems)
    plant.play(40)
    eventually(lambda: len(kept(service)) == 41)
    np.testing.assert_array_equal(kept(service), day[:41].set_index("time"))


def test_a_fleet_by_its_folders_with_units_and_a_map(fleet, plant, subscribed, eventually, tmp_path):
    model, days = fleet
    frames = {name: days[name][:8].tz_localize("UTC") for name in ("S1", "S4")}  # S4 has no hot water
    shown = pd.concat([frame.add_prefix(f"{name}/") for name, frame in frames.items()], axis=1)
    shown["S1/heat"] /= 1000
    shown["S4/T_supply"] += 273.15
    shown = shown.rename(columns={"S1/flow": "S1/FT 101"})
    units = {"S1/heat": "MW", "S4/T_supply": "K", "S4/flow": "m³/h"}
    plant.start(shown.rename_axis("time").reset_index(), units=units, stored=list(shown))
    service = subscribed(model, tmp_path / "state")
    assert eventually(lambda: "opcua" not in service.problems and service.problems) == {
        "opcua nodes": 'The OPC UA server has no node for "flow of S1". See --opcua-map.'
    }
    plant.play(3)
    eventually(lambda: len(kept(service, "S1")) == len(kept(service, "S4")) == 4)
    service.stop()
    frames["S1"].iloc[:5, frames["S1"].columns.get_loc("flow")] = np.nan  # it first changes at 05:00

    plant.play(5)
    (tmp_path / "map.yaml").write_text("S1:\n  flow: nsu=urn:plant;s=S1/FT 101\nS4: Objects/S4\n")
    service = subscribed(
        model, tmp_path / "state", read_map(tmp_path / "map.yaml", model.fitted.sensors.names)
    )
    eventually(lambda: not service.problems)
    plant.play(7)
    for name, frame in frames.items():
        eventually(lambda: len(kept(service, name)) == 8)  # noqa: B023
        np.testing.assert_allclose(
            found := kept(service, name), frame.reindex(columns=found.columns), atol=1e-6
        )


def test_a_server_must_prove_who_it_is(rig, plant, subscribed, eventually, tmp_path):
    def problem(*trust, login=f"monitor:{PASSWORD}"):
        trust = [str(tmp_path / name) if name.endswith(".der") else name for name in trust]
        service = subscribed(server=Server.at(plant.url.replace("//", f"//{login}@"), trust))
        eventually(lambda: "not connected yet" not in service.problems.get("opcua", ""))
        service.stop()
        return service.problems.get("opcua")

    authority = certified(tmp_path, "authority")
    certified(tmp_path, "stranger")
    ours = certified(tmp_path, "server", authority=authority).certificate
    plant.start(rig.day().assign(time=lambda day: day.time.dt.tz_localize("UTC")))
    assert "cannot prove who it is" in problem()
    plant.kill()
    plant.start(certificate=str(tmp_path / "server"), login=["monitor", PASSWORD])
    assert f"give --opcua-trust {fingerprint(ours)}" in problem()
    assert "is not trusted" in problem("stranger.der")
    assert "CreateSession" not in plant.requests
    assert problem(fingerprint(ours)) is problem("stranger.der", "authority.der") is None
    assert "refuses the user or the password" in problem("server.der", login="monitor:wrong")
    plant.kill()
    certified(tmp_path, "neighbour", "another-host", authority)
    plant.start(certificate=str(tmp_path / "neighbour"), picky=True)
    assert "is not trusted" in problem("authority.der")
    assert "Have it trust the certificate" in problem("neighbour.der")


@pytest.mark.parametrize(
    "url", ["plc:4840", "http://a:secret@plc", "opc.tcp://a:secret@", "opc.tcp://a:secret@plc:x"]
)
def test_a_wrong_url_is_not_quoted(url):
    with pytest.raises(InputError, match=r"opc\.tcp://HOST") as refusal:
        Server.at(url)
    assert "secret" not in str(refusal.value)
