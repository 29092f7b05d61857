"""Messages of `diagnose` and `serve`, to a real mail server and a real webhook."""

import re
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.live.notify import serving
from faultgraph.live.notify.mailbox import Mailboxes
from faultgraph.live.notify.receivers import receivers_at
from faultgraph.live.service import Service
from faultgraph.register import actions
from faultgraph.report.message import Sender

only_http = pytest.mark.parametrize("receiver", ["http"], indirect=True)


@pytest.fixture(scope="module")
def models(rig_diagnoser, six_buildings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    rig_diagnoser.save(folder / "rig.fgm")
    six_buildings[0].save(folder / "fleet.fgm")
    return folder


@pytest.fixture
def job(command, models, receiver, rig):
    """Run it on some rows of the rig's day, in which a leak ends at row 100 and a drift begins at 160."""

    def run(rows, *more, url=receiver.url):
        rig.day()[rows].to_csv("today.csv", index=False)
        return command("diagnose", models / "rig.fgm", "today.csv", "--notify", url, *more)

    return run


def holds(secret, *texts, folder="state"):
    return any(secret in text for text in texts) or any(
        secret.encode() in file.read_bytes() for file in Path(folder).iterdir()
    )


def test_a_digest_tells_each_piece_of_news_once(job, receiver):
    for rows in slice(30), slice(30, 90), slice(30, 90), slice(90, None):
        assert job(rows, "--state", "state", "--report", "report.html", "--alarms", "alarms.csv")[0] == 0
    leak, drift = receiver.inbox
    assert leak.title == "rig: new alarm at plant, leak"
    assert drift.title == "rig: 1 new alarm, 1 ended alarm"
    start = pd.read_csv("alarms.csv", parse_dates=["start"]).set_index("fault").start["leak"]
    assert f"When: since 5 Jan 2026, {start:%H:%M}" in leak.body
    assert re.search(r"Why: pressure .*below.*\nCheck: pressure against a reference", leak.body)
    assert leak.body.strip().endswith(Path("report.html").resolve().as_uri())
    assert re.search(r"(?s)Alarm 2, plant: drift.*Ended:\n- Alarm 1, plant: leak, from", drift.body)


def test_a_receiver_that_dies_in_mid_message_gets_it_later(job, receiver):
    receiver.crash_at_the_next_message()
    for rows, cause in (slice(90), "hangs up"), (slice(90, 150), "refuses the connection"):
        status, printed, errors = job(rows, "--state", "state")
        assert (status, cause in errors, "waits for the next run" in errors) == (1, True, True)
        assert not holds(receiver.secret, printed, errors)
        receiver.process.wait()
    receiver.kill()
    receiver.start()
    for _ in range(2):
        assert job(slice(150, None), "--state", "state")[0] == 0
    (message,) = receiver.inbox
    assert re.findall(r"Alarm \d, plant: (\w+)", message.body) == ["drift", "leak"]


def test_what_a_wrong_password_held_up_comes_with_the_right_one(job, receiver):
    status, printed, errors = job(slice(90), "--state", "state", url=receiver.url.replace("Tok3n", "Wr0ng"))
    assert (status, "refuses the user name, password or token" in errors) == (1, True)
    assert not holds("s3cr3t", printed, errors)
    assert job(slice(90), "--state", "state")[0] == 0
    assert [message.title for message in receiver.inbox] == ["rig: new alarm at plant, leak"]


@only_http
def test_without_a_state_all_alarms_are_told(job, receiver):
    assert job(slice(30))[0] == job(slice(None), "--link", "https://plant.test/board")[0] == 0
    (message,) = receiver.inbox
    assert (message.title, message.body[-24:]) == ("rig: 2 new alarms", "https://plant.test/board")
    receiver.kill()
    assert job(slice(None))[0] == 1


@only_http
def test_a_fleet_event_a_silent_asset_and_a_bad_file(command, models, six_buildings, receiver):
    def run(day, until, assets):
        Path(day).mkdir()
        for name in assets:
            six_buildings[1][name][day:until].to_csv(f"{day}/{name}.csv")
        if "S0" not in assets:
            Path(f"{day}/S0.csv").touch()
        return command("diagnose", models / "fleet.fgm", day, "--state", "state", "--notify", receiver.url)[0]

    everyone = list(six_buildings[1])
    assert run("2025-01-17", "2025-01-21", everyone) == 0
    assert run("2025-01-22", "2025-01-22", everyone[1:]) == 1
    assert run("2025-01-23", "2025-01-27", everyone) == 0
    silent, event = receiver.inbox
    assert silent.title == "fleet: 1 silent asset, 1 error"
    assert "- S0: No readings since 2025-01-21 23:00" in silent.body
    assert "S0.csv" in silent.body
    assert event.title == "fleet: 1 new alarm, 1 recovered asset"
    assert "all assets: fleet-wide event" in event.body
    assert "6 of 6 assets at once" in event.body


@only_http
@pytest.mark.parametrize(
    ("words", "settings", "cause"),
    [
        ("--alarms postgresql://plant:db-secret@127.0.0.1:{port}/db", "", "/db cannot be written"),
        ("--report today.pdf", "", "a page is not written as .pdf"),
        ("--stride soon", "", "options are wrong"),
        ("--no-such-option", "", "options are wrong"),
        ("", "tabel: readings", 'no command has the option "tabel"'),
        ("--state today.csv/state", "", "today.csv"),
        ("--since 2030-01-01", "", "no recordings"),
    ],
)
def test_a_job_that_fails_says_so_however_early(command, models, rig, receiver, words, settings, cause):
    rig.day().to_csv("today.csv", index=False)
    Path("daily.yaml").write_text(f"notify: {receiver.url}\n{settings}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = words.format(port=closed.getsockname()[1]).split()
        status, _, errors = command(
            "diagnose", models / "rig.fgm", "today.csv", *words, "--settings=daily.yaml"
        )
    (message,) = receiver.inbox
    assert (status > 0, message.title) == (True, "rig: the job failed")
    assert cause in message.body
    assert "secret" not in message.body + errors


@only_http
def test_failures_wait_too_and_bring_the_alarms_along(job, receiver, monkeypatch):
    from faultgraph.cli import diagnose

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(diagnose, "write_result", full_disk)
    receiver.kill()
    assert job(slice(90), "--state", "state", "--alarms", "alarms.csv")[0] == 1
    receiver.start()
    assert job(slice(90), "--state", "state", "--report", "report.pdf")[0] == 1
    (message,) = receiver.inbox
    assert message.title == "rig: the job failed, 1 new alarm"
    assert re.search(r"(?s)No space left.*not written as \.pdf.*plant: leak", message.body)


@pytest.mark.parametrize(
    "words", ["--notify nosuch://s3cr3t", "--notify tgram://s3cr3t", "nosuch://s3cr3t/a"]
)
def test_a_wrong_url_is_not_quoted(refused, models, words):
    pytest.importorskip("apprise", reason="needs the extra notify")
    data = ["today.csv"] * words.startswith("--")
    assert "s3cr3t" not in refused("diagnose", models / "rig.fgm", *data, *words.split())


@contextmanager
def served(model, *options):
    words = [sys.executable, "-m", "faultgraph", "serve", model, "--port=0", "--state=state", *options]
    with Path("log").open("a") as log, subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline().decode())[0]
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def test_the_service_and_its_receiver_are_killed(models, rig, receiver, eventually, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTGRAPH_NOTIFY", receiver.url)
    rows = rig.rows(rig.day())
    receiver.crash_at_the_next_message()
    with served(models / "rig.fgm") as client:
        client.post("/streams/boiler 1/rows", json=rows[:90])
        problems = eventually(lambda: client.get("/health").json().get("problems"))
    assert "was not delivered" in problems[0]
    receiver.kill()
    with served(models / "rig.fgm", "--stale-after=2s") as client:
        eventually(lambda: client.get("/health").json().get("problems"))
        receiver.start()
        eventually(lambda: len(receiver.inbox) == 2 and client.get("/health").json()["status"] == "ok")
    leak, silent = receiver.inbox
    assert leak.title == "rig: new alarm at boiler 1, leak"
    assert leak.body.strip().endswith(f"{client.base_url}/#stream=boiler+1&alarm=1")
    assert "- boiler 1: No readings since 5 Jan 2026, 01:29" in silent.body
    assert not holds(receiver.secret, Path("log").read_text(), *problems)


@pytest.fixture
def desk(rig, rig_diagnoser, receiver):
    """A service whose messages are delivered at the times that the test names."""
    with closing(Service(rig_diagnoser.fitted)) as service:
        (to,) = receivers_at([receiver.url])
        with service.writing() as register:
            (mailboxes := Mailboxes(register, "serve", [to])).subscribe()
        courier = serving.Courier(service, mailboxes, to, Sender("rig"))

        def titles_at(now):
            before = len(receiver.inbox)
            for look in now, now + 1:
                courier.deliver(look)
            return [message.title for message in receiver.inbox[before:]]

        def leak(*streams, rows=slice(90)):
            service.receive([(stream, rig.rows(rig.day())[rows]) for stream in streams])

        service.titles_at, service.leak, service.mailboxes = titles_at, leak, mailboxes
        yield service


@only_http
def test_a_flood_is_one_message(desk, receiver):
    desk.leak("a", "b")
    assert sorted(desk.titles_at(0)) == ["rig: new alarm at a, leak", "rig: new alarm at b, leak"]
    desk.leak(*(f"s{number}" for number in range(40)))
    assert desk.titles_at(10) == ["rig: 40 new alarms"]
    assert receiver.inbox[-1].body.endswith("- and 10 more")
    desk.leak("c", "d")
    desk.leak("a", rows=slice(90, 150))  # it ends
    assert desk.titles_at(20) == []
    assert len(desk.titles_at(20 + serving.FLOOD_S)) == 2
    with desk.register.reading() as register:
        assert register.outbox.count() == 0


@only_http
def test_a_shelved_alarm_is_told_if_it_outlasts_its_shelf(desk):
    desk.leak("a")
    for length, titles in ("8h", []), ("0h", ["rig: new alarm at a, leak"]):
        with desk.writing() as register:
            actions.shelve(register, 1, pd.Timedelta(length).to_pytimedelta())
        assert desk.titles_at(0) == titles


@only_http
def test_a_problem_that_lasts_is_told_once(desk, receiver):
    lookout = serving.Lookout(desk, desk.mailboxes, None)
    desk.report("broker", "The broker was lost.")
    told = []
    for seconds in 0, 30, 70, 200:
        lookout.look(1e12 + seconds)
        told.append(desk.titles_at(seconds))
    assert told == [[], [], ["rig: the service needs attention"], []]
    desk.report("state", "The disk is full.")
    assert desk.titles_at(300) == ["rig: the service needs attention"]
    assert ["broker was lost" in message.body for message in receiver.inbox] == [True, False]


@given(st.lists(st.tuples(st.integers(1, 400), st.integers(0, 9)), max_size=60))
def test_no_pace_of_alarms_floods_or_starves_a_receiver(arrivals):
    pace, now, waiting, sent = serving.Throttle(), 0, [], []
    for pause, number in [*arrivals, (serving.FLOOD_S, 0)]:
        now, waiting = now + pause, waiting + [[now]] * number
        for _ in (messages := pace.messages(waiting, now)):
            pace.note_sent(len(waiting) // len(messages), now)
            sent.append(now)
        assert not messages or sum(map(len, messages)) == len(waiting)
        waiting = [] if messages else waiting
    assert not waiting
    most = serving.FLOOD_MESSAGES + 1
    assert all(later - first >= serving.FLOOD_S for first, later in zip(sent, sent[most:], strict=False))
