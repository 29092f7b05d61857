import colorsys
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from faultgraph import Diagnoser, read_recordings
from faultgraph.live.guard import Guard

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "Nordhavn district heating substation 17 (apartment blocks A to F) hot water loop"
TOKEN = "a token for the tests"
COLOURS = """() => [...document.querySelectorAll("body, body *")].filter((node) => node.checkVisibility())
    .map((node) => getComputedStyle(node))
    .flatMap((own) => [own.color, own.backgroundColor, own.borderTopColor, own.fill, own.stroke])"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("needs the browser chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a service's page. It must raise no error and ask nothing of any other site."""
    pages, trouble, asked, sites = [], [], [], []

    def open_page(client, place="", **settings):
        pages.append(page := browser.new_page(**settings))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: asked.append(request.url))
        sites.append(str(client.base_url))
        page.goto(f"{sites[0]}/{place}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
    assert all(url.startswith(sites[0]) for url in asked)


def hues(page):
    """Those of all that is not grey, in degrees."""
    found = (re.findall(r"[\d.]+", colour) for colour in set(page.evaluate(COLOURS)))
    colours = (colorsys.rgb_to_hsv(*map(float, own[:3])) for own in found if own and own[3:] != ["0"])
    return {round(360 * hue) for hue, saturation, _ in colours if saturation > 0.02}


def button(page, name):
    return page.locator("#detail").get_by_role("button", name=name, exact=True)


def test_the_headline_and_the_colours_tell_what_needs_action(rig, serving, visit, rows):
    client = serving()
    page = visit(client, "#stream=north")
    headline = page.locator("h1")
    expect(headline).to_have_text("Waiting for rows")
    expect(page.locator("#hint")).to_have_text('There is no stream "north".')
    client.post("/streams/north/rows", json=rows[:40])
    expect(headline).to_have_text("All is normal")
    expect(page.locator("#sensors figure")).to_have_count(5)
    assert all(path.get_attribute("d") for path in page.locator("#sensors path").all())
    assert hues(page) == set()

    client.post("/streams/north/rows", json=rows[40:160])  # an alarm comes and goes unseen
    expect(headline).to_have_text("1 alarm not acknowledged")
    expect(page.locator("#state")).to_have_text("Normal")
    assert min(hues(page)) > 350
    page.locator(".line button").click()
    expect(headline).to_have_text("All is normal")

    with client.service.writing() as register:
        end = register.windows.latest("north").end
        register.windows.add("north", {"start": [end], "end": [end + 1], "fault": ["unfamiliar"]})
    expect(page.locator("#state")).to_have_text("Unfamiliar")
    expect(page.locator("#tally")).to_have_text("1 stream: 1 unfamiliar")
    expect(headline).to_have_text("No open alarm")
    client.service.register.asset("north").heard -= 3600
    expect(headline).to_have_text("1 stream fell silent")
    expect(page.locator("#remark")).to_contain_text("No row has come for 60 min")
    client.service.report("publishing", "The broker refuses alarms.")
    expect(page.locator("#problems")).to_have_text("The broker refuses alarms.")
    client.stop()
    expect(headline).to_have_text("No connection")


def test_an_operator_judges_undoes_and_downloads(serving, visit, rows):
    client = serving()
    client.post("/streams/south/rows", json=rows)
    page = visit(client)
    page.get_by_role("link", name="drift").click()
    standing = page.locator("#standing")
    expect(page.locator("#sensors figcaption b").first).to_have_text("supply")
    place = button(page, "Acknowledge").bounding_box()
    button(page, "Acknowledge").click()
    expect(standing).to_have_text("Acknowledged")
    page.mouse.click(place["x"] + 9, place["y"] + 9)  # the second half of a slow double click
    assert button(page, "Acknowledge").bounding_box() == place

    page.get_by_label("The true fault").fill(MARKUP)
    page.reload()
    expect(page.get_by_label("The true fault")).to_have_value(MARKUP)
    assert client.get("/alarms/2").json()["verdict"] is None
    button(page, "Correct").click()
    expect(page.locator(".line .fault")).to_have_text(["leak", MARKUP])
    with page.expect_download() as download:
        page.get_by_role("link", name="Fault log").click()
    assert list(pd.read_csv(Path(download.value.path())).fault) == ["unknown", MARKUP]

    button(page, "Undo verdict").click()
    expect(standing).to_have_text("Acknowledged")
    button(page, "False alarm").click()
    expect(page.locator(".line .status").last).to_contain_text("False alarm")
    page.get_by_role("link", name="leak").click()
    expect(page.locator("#what")).to_have_text("leak")
    page.get_by_label("Shelve").select_option("1 hour")
    expect(page.locator("h1")).to_have_text("1 shelved alarm")
    page.get_by_label("Which alarms").select_option("Shelved")
    expect(page.locator(".line .fault")).to_have_text(["leak"])


@pytest.mark.parametrize("size", [(1440, 900), (820, 1180)], ids=["desktop", "tablet"])
def test_one_list_reaches_every_alarm_and_nothing_moves_under_the_pointer(serving, visit, rows, size):
    client = serving()
    client.post("/rows", json={f"s{n}": rows[20:60] for n in range(54)})
    client.post("/alarms/54/acknowledge")
    page = visit(client, "#stream=s3", viewport=dict(zip(("width", "height"), size, strict=True)))
    names = page.locator(".line .name")
    expect(names.first).to_have_text("s52")
    names.first.hover()
    client.post(f"/streams/{LONG}/rows", json=rows[20:60])
    expect(page.locator("#news")).to_have_text("Show 1 more alarm")
    page.locator(".line button").first.dblclick()
    expect(page.locator("h1")).to_have_text("53 alarms not acknowledged")
    assert (names.first.inner_text(), page.locator("#name").inner_text()) == ("s52", "s3")

    page.locator("#news").click()
    expect(names.first).to_have_text(LONG)
    cut = "(name) => name.getBoundingClientRect().right > name.parentNode.getBoundingClientRect().right + 1"
    assert not names.first.evaluate(cut)
    names.last.scroll_into_view_if_needed()
    expect(page.locator("h1")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Next").click()
    expect(names).to_have_text(["s2", "s1", "s0", "s53", "s52"])
    page.get_by_label("Search").fill("nordhavn LEAK")
    expect(names).to_have_text([LONG])
    page.get_by_label("Search").fill("s5")
    page.get_by_role("tab", name="Streams").click()
    expect(names).to_have_text(["s5", "s50", "s51", "s52", "s53"])
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_a_wrong_token_is_no_outage(serving, visit, monkeypatch):
    client = serving(token=TOKEN)
    assert "The token is wrong" in client.get("/", auth=("", "wrong")).text
    page = visit(client, http_credentials={"username": "operator", "password": TOKEN})
    expect(page.locator("h1")).to_have_text("Waiting for rows")
    monkeypatch.setattr(Guard, "token", property(lambda _: "since then another token"), raising=False)
    expect(page.locator("h1")).to_have_text("The token is wrong")


def test_a_fleet_wide_event_is_one_line(rig, fleet, serving, visit):
    client = serving(fleet[0])
    client.post("/rows", json={name: rig.rows(frame.reset_index()) for name, frame in fleet[1].items()})
    page = visit(client)
    expect(page.locator(".line .name")).to_have_text(["all assets", "S5"])
    page.get_by_role("link", name="6 of 6 assets").click()
    button(page, "Its alarms").click()
    expect(page.locator(".line")).to_have_count(6)


def test_the_suspect_component_is_lit(rig, serving, visit, plant_diagnoser, episodes):
    client = serving(plant_diagnoser)
    client.post("/streams/plant/rows", json=rig.rows(episodes[-1].to_frame().reset_index()))
    page = visit(client, f"#alarm={client.get('/alarms?open=true').json()[0]['id']}")
    expect(page.locator("#drawing .lit")).to_have_attribute("data-component", "pump")
    assert min(hues(page)) > 350
    button(page, "False alarm").click()
    expect(page.locator("#drawing .lit")).to_have_count(0)


def test_names_stay_text(rig, serving, visit):
    frames = [rig.frame(("normal", 60), ("leak", 40), seed=seed) for seed in range(3)]
    frames = [frame.rename(columns={"pressure": MARKUP}).replace("leak", "<b>leak") for frame in frames]
    client = serving(Diagnoser(rig.window, model="trees").fit(read_recordings(frames, label="label")))
    client.post("/streams/a/rows", json=rig.rows(frames[0].drop(columns="label")))
    page = visit(client, "#alarm=1")
    expect(page.locator("#what")).to_have_text("<b>leak")
    expect(page.locator("figcaption b").first).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_after_an_outage_nothing_is_left_of_before(serving, visit, rows):
    client = serving()
    client.post("/streams/north/rows", json=rows[:60])
    page = visit(client, "#alarm=1")
    expect(page.locator("#what")).to_have_text("leak")
    page.route("**/acknowledge*", lambda route: route.abort())
    button(page, "Acknowledge").click()
    expect(page.locator("#unsaved")).to_contain_text("The service does not answer")
    expect(page.locator("#unsaved")).to_be_hidden()

    restarted = serving()  # without a state, so that its first alarm has the same id
    restarted.post("/streams/south/rows", json=rows[:60])
    answer = restarted.get("/alarm-list").json()
    page.route("**/alarm-list*", lambda route: route.fulfill(json=answer))
    expect(page.locator(".line .name")).to_have_text(["south"])
    expect(page.locator(".line a")).to_have_attribute("href", "#stream=south&alarm=1")


def test_keys_shelve_only_with_enter_and_a_stale_streams_alarm_says_so(serving, visit, rows):
    client = serving()
    client.post("/streams/north/rows", json=rows[:60])
    client.service.register.asset("north").heard -= 3600
    page = visit(client, "#alarm=1")
    expect(page.locator(".line .status")).to_contain_text("Open, no data now")
    expect(page.locator("#when")).to_contain_text("no row for 60 min")
    for key in "ArrowDown", "ArrowDown":
        page.get_by_label("Shelve").press(key)
    expect(page.get_by_label("Shelve")).to_have_value("60")
    assert client.get("/alarms/1").json()["shelved_until"] is None
    page.get_by_label("Shelve").press("Enter")
    expect(page.locator("#when")).to_contain_text("shelved for 60 min")


def test_search_finds_what_the_page_says_and_leads_to_streams(rig, fleet, serving, visit):
    client = serving(fleet[0])
    days = {name: rig.rows(frame.reset_index()) for name, frame in fleet[1].items()}
    client.post(
        "/rows", json=days | {"Kjellerveien_substation_17": days["S5"][:96], "quiet": days["S0"][:24]}
    )
    page = visit(client, viewport={"width": 1024, "height": 768})
    name = page.locator(".line .name", has_text="Kjellerveien")
    assert name.evaluate("(name) => name.getBoundingClientRect().height") < 30  # one line
    page.get_by_label("Search").fill("Fleet-wide event")
    expect(page.locator(".line .name")).to_have_text(["all assets"])
    page.get_by_label("Search").fill("quiet")
    page.get_by_role("button", name="Show 1 stream of that name").click()
    expect(page.locator(".of-stream .name")).to_have_text(["quiet"])


def test_a_false_alarm_is_learned_and_the_earlier_model_put_back(diagnoser, serving, visit, rig, tmp_path):
    diagnoser.save(path := tmp_path / "rig.fgm")
    client, before = serving(model_file=path), path.read_bytes()
    day = rig.frame(("normal", 150), seed=9).drop(columns="label")
    client.post("/streams/north/rows", json=rig.rows(day.assign(back=day.back + 1.5 * (day.index >= 50))))
    page = visit(client, "#alarm=1")
    button(page, "False alarm").click()
    expect(page.locator("#standing")).to_have_text("False alarm")
    page.get_by_role("button", name="Learn from verdicts").click()
    page.get_by_role("button", name="Learn", exact=True).click()
    expect(page.locator("#account")).to_contain_text("1 of 1 false alarm would not have come")
    assert path.read_bytes() == before
    page.get_by_role("button", name="Use the new model").click()
    expect(page.locator("#account")).to_have_text("The new model is in use.")
    assert (path.read_bytes() != before, client.get("/alarms/1").json()["open"]) == (True, False)
    page.get_by_role("button", name="Put the earlier model back").click()
    expect(page.locator("#account")).to_have_text("The earlier model is in use again.")
    assert path.read_bytes() == before


def test_firefox_shows_an_alarm_takes_its_acknowledgement_and_prints_it(serving, rows, firefox, eventually):
    client = serving()
    client.post("/streams/north/rows", json=rows[:100])
    firefox.open(f"{client.base_url}/#stream=north&alarm=1")
    eventually(lambda: "sure of a fault and" in firefox.texts("#when")[0])
    assert any("Check pressure" in text for text in firefox.texts("#why li"))
    assert len(firefox.texts("#sensors figure")) == 5
    firefox.click("#acknowledge")
    eventually(lambda: firefox.texts("#standing") == ["Acknowledged"])
    assert "Alarm 1" in "".join(firefox.printed())


def test_a_stuck_logger_is_called_so_and_a_phone_shows_the_whole_headline(serving, visit, rows):
    client = serving()
    for stream in "north", "south":
        stuck = [rows[30] | {"time": row["time"]} for row in rows[31:120]]
        client.post(f"/streams/{stream}/rows", json=rows[:31] + stuck)
    page = visit(client, viewport={"width": 390, "height": 800})
    expect(page.locator(".line .fault")).to_have_text(["Logger stuck"] * 2)
    assert page.locator("h1").evaluate("headline => headline.scrollWidth <= headline.clientWidth")
