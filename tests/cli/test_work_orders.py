import pandas as pd

import faultgraph as fg


def test_the_log_is_shown_written_and_trained_on(command, refused, building, changed, tmp_path):
    site = changed(building(days=150), "2024-11-01", "2024-11-12", T_return=lambda read: read + 5)
    site.to_frame().to_csv(tmp_path / "site.csv")
    (tmp_path / "orders.csv").write_text("date,fault\n2024-11-14,bypass\n2025-01-10,<b>leak\n")
    data = "site.csv", "--events", "orders.csv"
    assert "orders.csv" in refused("inspect", *data, "--write-log", "orders.csv")
    command("inspect", *data, "--report", "data.html", "--write-log", "seen.csv")
    page = (tmp_path / "data.html").read_text()
    assert "The readings do not bear out 1 line of the log." in page
    assert "&lt;b&gt;leak on 2025-01-10" in page
    command("train", *data, "--model", "trees", "--write-log", "learned.csv", "--out", "model.fgm")
    learned = pd.read_csv(tmp_path / "learned.csv")
    assert learned.equals(pd.read_csv(tmp_path / "seen.csv"))
    assert learned.query("outcome == 'found'").start.tolist() == ["2024-11-01 00:00:00"]
    assert fg.Diagnoser.load(tmp_path / "model.fgm").states_ == ("normal", "bypass")
    command("inspect", *data, "--exact-log", "--write-log", "exact.csv")
    assert pd.read_csv(tmp_path / "exact.csv").start.tolist() == [
        "2024-11-14 00:00:00",
        "2025-01-10 00:00:00",
    ]


def test_adapt_refuses_a_known_fault_unless_told(command, refused, building, changed, tmp_path):
    site, warm = building(days=200), {"T_return": lambda read: read + 5}
    site = changed(site, "2024-10-20", "2024-10-30", "bypass", **warm)
    site = changed(site, "2024-12-01", "2024-12-10", "bypass", **warm)
    fg.Diagnoser(model="trees", generator=None).fit(site[:"2025-01"]).save(tmp_path / "model.fgm")
    later = changed(site, "2025-02-12", "2025-02-20", **warm)
    later["2025-02-12":"2025-02-19"].to_frame().to_csv(tmp_path / "week.csv")
    later["2025-02":].to_frame().to_csv(tmp_path / "weeks.csv")
    for data in "week.csv", "weeks.csv":
        assert '"bypass", and would learn' in refused("adapt", "model.fgm", data, "--out", "next.fgm")
    assert not (tmp_path / "next.fgm").exists()
    (tmp_path / "orders.csv").write_text("date,fault\n2025-02-21,bypass\n")
    for told in ["--healthy"], ["--events", "orders.csv"]:
        command("adapt", "model.fgm", "weeks.csv", *told, "--out", "next.fgm")
    assert fg.Diagnoser.load(tmp_path / "next.fgm").diagnose(later["2025-02":]).alarms.fault.tolist() == [
        "bypass"
    ]
