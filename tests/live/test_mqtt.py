import json
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from faultgraph import InputError
from faultgraph.live.mqtt import Bridge, Broker

SUBSCRIBED = "SUBACK to faultgraph"


def bridged(client, url, **files):
    return closing(Bridge(client.intake, Broker.at(url, **files)))


def problems(client):
    return " ".join(client.get("/health").json().get("problems", []))


def knows_broker(client):
    with client.service.register.reading() as register:
        return register.fact("broker")


def taken(client):
    return sum(stream["rows"] for stream in client.get("/streams").json())


def test_rows_come_and_alarms_go_across_outages(rig, diagnoser, serving, broker, eventually, tmp_path):
    day = rig.frame(("normal", 40), ("leak", 60), ("normal", 100), ("drift", 50)).drop(columns="label")
    rows, whole = rig.rows(day), diagnoser.diagnose(day)
    client = serving(state=tmp_path / "state")
    with bridged(client, broker.url):  # before the broker is up
        eventually(lambda: "cannot be reached (Connection refused)" in problems(client))
        with broker.running(), broker.listening() as heard:
            broker.wait_for(SUBSCRIBED)
            broker.publish(("b/rows", "no JSON"), ("a/rows", rows[0]), ("a/rows", rows[1:80]))
            eventually(lambda: len(heard) == 2)
            assert problems(client) == ""
        (notes_topic, notes), (alarm_topic, raised) = heard
        assert (notes_topic, "not JSON" in notes[0]) == ("site/east/b/notes", True)
        assert (alarm_topic, raised["fault"], raised["open"]) == ("site/east/a/alarms", "leak", True)
        assert client.post(f"/alarms/{raised['id']}/acknowledge").json()["start"] == raised["start"]

        client.post("/streams/a/rows", json=rows[80:200])  # the leak ends while the broker is down
        with broker.running(), broker.listening() as heard:
            eventually(lambda: any(not alarm["open"] for _, alarm in heard))
    client.stop()

    with broker.running(), broker.listening() as heard:
        broker.publish(("a/rows", rows[200:]))  # while the service is down
        client = serving(state=tmp_path / "state")
        with bridged(client, broker.url):
            eventually(lambda: any(alarm["fault"] == "drift" for _, alarm in heard))
    rig.assert_same(client.get("/streams/a/windows").json(), whole.windows)
    rig.assert_same(client.get("/streams/a/alarms").json(), whole.alarms)


def test_rows_that_come_while_the_disk_is_full_are_taken_once_it_is_not(
    rig, serving, broker, rows, whole, eventually
):
    client = serving()
    with broker.running("max_queued_messages 30"), bridged(client, broker.url):
        broker.wait_for(SUBSCRIBED)
        broker.publish(("a/rows", rows[:20]))
        eventually(lambda: taken(client) == 20)
        with rig.full_disk(client.service):
            broker.publish(("a/rows", rows[20:100]), *(("a/rows", row) for row in rows[100:]))
            eventually(lambda: "disk is full" in problems(client) and client.intake.waiting_bytes > 110_000)
            assert taken(client) == 20
        eventually(lambda: taken(client) == len(rows))
    assert client.get("/streams/a/rows?newest=999").json() == rows
    rig.assert_same(client.get("/alarms").json(), whole.alarms)


def test_a_topic_may_name_one_tag_and_retained_messages_are_not_new(serving, broker, rows, eventually):
    client = serving()
    with broker.running():
        broker.publish(("old/rows", {"flow": 10.0}), retain=True)
        with bridged(client, broker.url):
            broker.wait_for(SUBSCRIBED)
            readings = ((name, row["time"], value) for row in rows[:20] for name, value in [*row.items()][1:])
            broker.publish(
                *((f"a/tags/plc/{name}", {"time": t, "value": v, "quality": 192}) for name, t, v in readings)
            )
            broker.publish(("bare/tags/flow", "10.5"))
            eventually(lambda: client.service.counts["accepted"] == 101)
    assert [stream["name"] for stream in client.get("/streams").json()] == ["a", "bare"]
    assert client.get("/streams/a/rows").json()[:10] == rows[:10]


def test_an_alarm_that_the_broker_refuses_is_told_of_and_stays_queued(
    serving, broker, rows, eventually, caplog
):
    client, rights = serving(), broker.folder / "rights"
    rights.write_text("topic read site/east/#\n")
    with bridged(client, broker.url):
        with broker.running(f"acl_file {rights}"):
            client.post("/streams/a/rows", json=rows[:80])
            eventually(lambda: "refuses alarms on site/east/a/alarms (Not authorized)" in problems(client))
            assert "Not authorized" in client.get("/overview").text
            assert "Not authorized" in caplog.text
            assert "faultgraph_unsent_alarms 1.0" in client.get("/metrics").text
            with broker.listening():
                pass
        with broker.running(), broker.listening() as heard:
            eventually(lambda: heard and not problems(client))
    assert heard[0][1]["fault"] == "leak"


def test_a_refused_subscription_is_told_of(serving, broker, eventually, caplog):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if plugin is None:
        pytest.skip("needs Mosquitto's plugin for dynamic security")
    client, rights = serving(), broker.folder / "rights.json"
    rights.write_text(json.dumps({"defaultACLAccess": {"subscribe": False}}))
    with bridged(client, broker.url):
        with broker.running(f"plugin {plugin}", f"plugin_opt_config_file {rights}"):
            eventually(lambda: "refuses the subscription to site/east/+/rows (Not auth" in problems(client))
        with broker.running():
            eventually(lambda: not problems(client))
    assert "refuses the subscription" in caplog.text


def test_tls_with_an_own_authority_and_a_client_certificate(serving, broker, eventually):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    cert, key = broker.folder / "cert.pem", broker.folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    client, url = serving(), broker.url.replace("mqtt:", "mqtts:")
    with broker.running(f"cafile {cert}", f"certfile {cert}", f"keyfile {key}", "require_certificate true"):
        with bridged(client, url):
            eventually(lambda: "TLS: its certificate is not trusted" in problems(client))
        with bridged(client, url, ca=cert):
            eventually(lambda: "TLS" in (told := problems(client)) and "--mqtt-cert" in told)
        with bridged(client, broker.url):
            eventually(lambda: "write mqtts://" in problems(client))
        with bridged(client, url, ca=cert, cert=cert, key=key):
            broker.wait_for(SUBSCRIBED)
            assert problems(client) == ""
    with pytest.raises(InputError, match=r"--mqtt-ca .* cannot be used"):
        Broker.at(url, ca=key)


def test_a_broker_without_mqtt_5_is_spoken_to_in_3(serving):
    with (
        socket.create_server(("127.0.0.1", 0)) as old,
        bridged(serving(), f"mqtt://127.0.0.1:{old.getsockname()[1]}"),
    ):
        old.settimeout(60)
        levels = []
        for _ in range(2):
            with old.accept()[0] as connection:
                levels.append(connection.recv(1000).partition(b"MQTT")[2][0])
                connection.sendall(bytes([0x20, 2, 0, 1]))  # CONNACK: unacceptable protocol version
                connection.recv(1000)
    assert levels == [5, 4]


@pytest.mark.parametrize("url", ["localhost", "http://localhost:1", "mqtt://", "mqtt://localhost:x/+"])
def test_a_misspelt_broker_is_refused(url):
    with pytest.raises(InputError, match="mqtt://HOST"):
        Broker.at(url)


def test_a_broker_that_forgets_the_session_is_told_of(serving, broker, eventually):
    client = serving()
    with bridged(client, broker.url):
        for settings, told in (
            ("persistence false", False),
            ("persistence true", True),
            ("persistence true", False),
        ):
            with broker.running(settings):
                broker.wait_for(SUBSCRIBED)
                eventually(lambda: knows_broker(client))
                eventually(
                    lambda told=told: (
                        "set `persistence true`" in problems(client) if told else not problems(client)
                    )
                )
