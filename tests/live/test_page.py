import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from faultgraph import Diagnoser, read_recordings

MARKUP = "<img src=x onerror=alert(1)>"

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
    page, trouble, asked, sites = browser.new_page(), [], [], []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: asked.append(request.url))

    def open_page(client):
        sites.append(str(client.base_url))
        page.goto(sites[0])
        return page

    yield open_page
    page.close()
    assert not trouble
    assert all(url.startswith(sites[0]) for url in asked)


def test_an_operator_follows_judges_and_downloads(rig, serving, visit):
    client, rows = serving(), rig.rows(rig.day())
    page = visit(client)
    expect(page.locator("h1")).to_have_text("Waiting for rows")
    client.post("/streams/north/rows", json=rows[:40])
    expect(page.locator("h1")).to_have_text("All is normal")
    client.post("/streams/south/rows", json=rows)
    expect(page.locator("h1")).to_have_text("1 open alarm, 1 not acknowledged")
    expect(page.locator("#timeline i")).to_have_count(21)
    standing, earlier = page.locator("#open .alarm"), page.locator("#closed .alarm")
    expect(standing.locator("figcaption b").first).to_have_text("supply")

    standing.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("h1")).to_have_text("1 open alarm")
    standing.get_by_role("button", name="Confirm").click()
    expect(standing.locator(".standing")).to_have_text("Confirmed")
    expect(page.locator(".stream .aside").first).to_have_text("An alarm ended, not acknowledged")
    earlier.locator("summary").click()
    earlier.get_by_label("The true fault").fill(MARKUP)
    earlier.get_by_role("button", name="Correct").click()
    expect(earlier.locator(".standing")).to_have_text(f"Corrected to {MARKUP}")
    expect(page.locator(".stream .aside").first).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("link", name="Fault log").click()
    assert list(pd.read_csv(Path(download.value.path())).fault) == [MARKUP, "drift"]

    client.intake.service.watched["north"].heard -= 3600
    page.get_by_role("button", name="north").click()
    expect(page.locator("#state")).to_have_text("Stale")
    expect(page.locator("#remark")).to_contain_text("No row has come for 60 min")
    client.stop()
    expect(page.locator("h1")).to_have_text("No connection")


def test_the_suspect_component_is_lit(rig, serving, visit, plant_diagnoser, episodes):
    client, failing = serving(plant_diagnoser), episodes[-1]
    frame = pd.DataFrame(failing.values, columns=failing.sensors).assign(time=failing.times)
    client.post("/streams/plant/rows", json=rig.rows(frame))
    page = visit(client)
    expect(page.locator("#drawing .lit")).to_have_attribute("data-component", "pump")
    page.get_by_role("button", name="False alarm").click()
    expect(page.locator("#drawing .lit")).to_have_count(0)


def test_names_stay_text(rig, serving, visit):
    frames = [rig.frame(("normal", 60), ("leak", 40), seed=seed) for seed in range(3)]
    frames = [frame.rename(columns={"pressure": MARKUP}).replace("leak", "<b>leak") for frame in frames]
    client = serving(Diagnoser(rig.window, model="trees").fit(read_recordings(frames, label="label")))
    client.post("/streams/a/rows", json=rig.rows(frames[0].drop(columns="label")))
    page = visit(client)
    expect(page.locator("#open .what")).to_have_text("<b>leak")
    expect(page.locator("#open figcaption b").first).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
