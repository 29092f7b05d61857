"""Delay, lost rows and memory of `faultgraph serve --state` under load on loopback. The last line is JSON.

First all streams send a row a second through gateways, each of which posts 100 streams' rows in one request,
while a page is open. Then 200 of the streams post one row in each request, as fast as they are answered.
At last the service is killed and started again, and what it holds is counted.
A delay counts from the moment that the row was due to its receipt, so a sender that is held up hides nothing.
The service has a row on disk by then. `answers_within_s` is the bucket of the service's own histogram that
holds the 99th percentile of the time from a window's last row to its answer.
The run fails if a row or a window is lost, or if the page is refused.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import numpy as np
import pandas as pd
import psutil

SENSORS, WINDOW = 24, 50
CYCLE, FAULTY = 3_000, 300  # rows; each stream has a fault for a tenth of its time
GATEWAY, SINGLE_SENDERS = 100, 200  # streams
COMMAND = sys.executable, "-m", "faultgraph"
START = np.datetime64("2026-01-01T00:00:00")


def plant(cycles, seed):
    """Sensors that follow three slow loads, with one offset at the end of each cycle."""
    row = np.arange(cycles * CYCLE)
    mixing = np.random.default_rng(0).normal(size=(3, SENSORS))
    values = np.sin(2 * np.pi * row[:, None] * [2, 3, 7] / CYCLE) @ mixing
    values += np.random.default_rng(seed).normal(0, 0.1, values.shape)
    faulty = row % CYCLE >= CYCLE - FAULTY
    values[faulty, 5] += 1
    return pd.DataFrame(values.round(4)).add_prefix("sensor"), faulty


def train(folder, fleet=0):
    """The default recipe. Fewer epochs change its weights, and not what an answer costs.

    A `fleet` of so many is trained on four assets, whose baselines then stand for all.
    """
    history, model = folder / "history", folder / "model.fgm"
    history.mkdir()
    for asset in range(4 if fleet else 1):
        table, faulty = plant(2 if fleet else 5, seed=1 + 10 * asset)
        times = pd.date_range(START, periods=len(table), freq="s")
        table.assign(time=times, state=np.where(faulty, "offset", "normal")).to_parquet(
            history / f"s{asset}.parquet"
        )
    options = (
        "--label",
        "state",
        f"--window={WINDOW}",
        "--epochs=1",
        "--out",
        model,
        *["--fleet"] * bool(fleet),
    )
    subprocess.run([*COMMAND, "train", history, *options], check=True, stdout=subprocess.DEVNULL)
    if fleet:
        from faultgraph.diagnosis import load_model
        from faultgraph.runtime.model_file import save_model

        fitted = load_model(model)
        assets = {f"s{n}": fitted.assets[f"s{n % 4}"] for n in range(fleet)}
        save_model(fitted.but(assets=fitted.assets | assets), model)
    return model


class Load:
    def __init__(self, session, server, streams):
        self.session, self.server = session, server
        # Written once, so that the sender leaves the cores to the service.
        self.cells = [json.dumps(row)[1:] for row in plant(1, seed=2)[0].to_dict("records")]
        self.times = [f'{{"time": "{time}Z", ' for time in START + np.arange(20_000)]
        self.sent = [0] * streams
        self.gateways = [range(first, min(first + GATEWAY, streams)) for first in range(0, streams, GATEWAY)]
        self.peak = 0

    def rows(self, stream, count):
        first, shift = self.sent[stream], stream * 7919 % CYCLE
        self.sent[stream] += count
        rows = range(first, first + count)
        return f"[{','.join(self.times[row] + self.cells[(row + shift) % CYCLE] for row in rows)}]"

    async def post(self, path, body):
        async with self.session.post(path, data=body) as answer:
            if answer.status != 200:
                raise SystemExit(await answer.text())
            await answer.read()

    async def post_many(self, counts):
        await self.post(
            "/rows", "{" + ",".join(f'"s{n}": {self.rows(n, count)}' for n, count in counts) + "}"
        )

    async def get(self, path):
        async with self.session.get(path, raise_for_status=True) as answer:
            return await answer.json()

    async def answer_delays(self):
        """How many windows were answered within each number of seconds, once none is left."""
        while True:
            async with self.session.get("/metrics", raise_for_status=True) as answer:
                text = await answer.text()
            if "faultgraph_due_streams 0.0" in text:
                found = re.findall(r'answer_delay_seconds_bucket{le="(.*)"} (.*)', text)
                return pd.Series({float(seconds): float(count) for seconds, count in found})
            await asyncio.sleep(1)

    def busy(self):
        """The processor seconds of the sender and of the service."""
        return np.array([time.process_time(), sum(self.server.cpu_times()[:2])])

    async def prime(self, together):
        """Give each stream a past. Unless they began `together`, their windows end in different seconds."""
        for streams in self.gateways:
            await self.post_many((n, WINDOW + (0 if together else n % WINDOW)) for n in streams)

    async def watch(self):
        """As an open page does."""
        while True:
            await self.get("/overview")
            for alarm in (await self.get("/alarm-list"))["items"][:1]:
                parts = "", "/windows?newest=120", f"/sensors?alarm={alarm['id']}"
                for part in parts if alarm["recording"] != "all assets" else ():
                    await self.get(f"/streams/{alarm['recording']}{part}")
            self.peak = max(self.peak, self.server.memory_info().rss)
            await asyncio.sleep(1)

    async def steady(self, seconds):
        before = await self.answer_delays()
        delays, began, busy = [], time.monotonic(), self.busy()

        async def send(number, streams):
            for second in range(seconds):
                due = began + second + number / len(self.gateways)
                await asyncio.sleep(due - time.monotonic())
                await self.post_many((n, 1) for n in streams)
                delays.extend([time.monotonic() - due] * len(streams))

        await asyncio.gather(*(send(*pair) for pair in enumerate(self.gateways)))
        took = max(time.monotonic() - began, seconds)
        sender, service = ((self.busy() - busy) / took).round(2).tolist()
        median, p99, longest = np.percentile(delays, [50, 99, 100]).round(3).tolist()
        answered = await self.answer_delays() - before
        return {
            "rows_per_s": round(len(delays) / took),
            "median_s": median,
            "p99_s": p99,
            "max_s": longest,
            "answers_within_s": float((answered >= 0.99 * answered.max()).idxmax()),
            "service_cores": service,
            "sender_cores": sender,
        }

    async def single(self, seconds):
        before, began, busy = sum(self.sent), time.monotonic(), self.busy()

        async def send(stream):
            while time.monotonic() < began + seconds:
                await self.post(f"/streams/s{stream}/rows", self.rows(stream, 1))

        await asyncio.gather(*map(send, range(min(SINGLE_SENDERS, len(self.sent)))))
        rows, took = sum(self.sent) - before, time.monotonic() - began
        return {
            "single_rows_per_s": round(rows / took),
            "single_service_cores": round((self.busy() - busy)[1] / took, 2),
        }

    async def audit(self):
        """What the service holds, against what was sent."""
        await self.answer_delays()
        rows, windows = sum(stream["rows"] for stream in await self.get("/streams")), 0
        for stream, sent in enumerate(self.sent):
            windows += sent // WINDOW - len(await self.get(f"/streams/s{stream}/windows"))
        alarms = len(await self.get("/alarms"))
        return {"lost_rows": sum(self.sent) - rows, "lost_windows": windows, "alarms": alarms}


@asynccontextmanager
async def serving(model, state):
    """It ends by SIGKILL."""
    command = [*COMMAND, "serve", model, "--port=0", "--state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
            async with aiohttp.ClientSession(address, connector=aiohttp.TCPConnector(limit=0)) as session:
                yield session, psutil.Process(server.pid)
        finally:
            server.kill()


async def measure(model, state, given):
    async with serving(model, state) as running:
        load = Load(*running, given.streams)
        await load.prime(given.together)
        watching = asyncio.create_task(load.watch())
        result = {"streams": given.streams} | await load.steady(given.seconds)
        result |= await load.single(given.single_seconds)
        if watching.done():
            raise SystemExit(f"The page's task died: {watching.exception()!r}")
        watching.cancel()
        result["peak_mib"] = round(peak(load.server.pid, load.peak) / 2**20)
    began = time.monotonic()
    async with serving(model, state) as (load.session, load.server):
        return result | {"restart_s": round(time.monotonic() - began, 1)} | await load.audit()


def peak(process, sampled):
    """Linux knows the true peak, which samples may miss."""
    status = Path(f"/proc/{process}/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 if status.exists() else sampled


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=5_000)
    parser.add_argument("--seconds", type=int, default=60, help="at one row a second")
    parser.add_argument("--single-seconds", type=int, default=10, help="at one row a request")
    parser.add_argument("--together", action="store_true", help="all streams' windows end in the same second")
    parser.add_argument("--fleet", action="store_true", help="each stream has a baseline of its own")
    parser.add_argument(
        "--state", type=Path, nargs="?", metavar="DIR", help="on whose disk the state is kept"
    )
    parser.add_argument("--model", type=Path, help="one that an earlier run left here, or where to leave it")
    given = parser.parse_args()
    if given.state:
        given.state.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.state) as folder:
        trained = given.model and given.model.exists()
        model = given.model if trained else train(Path(folder), given.streams * given.fleet)
        if given.model and model != given.model:
            given.model.write_bytes(model.read_bytes())
        print(json.dumps(result := asyncio.run(measure(model, Path(folder, "state"), given))))
    if result["lost_rows"] or result["lost_windows"]:
        raise SystemExit("Rows or windows were lost.")


if __name__ == "__main__":
    main()
