"""Delay, lost rows and memory of `faultgraph serve` under load on loopback. The last line is JSON.

Each stream posts one row in each request, and the service has it on disk before it answers. A delay
counts from the moment that the row was due, so a sender that is held up hides nothing.
"""

import argparse
import asyncio
import json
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
RATES = 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32  # rows a second of each stream
BEHIND_MS = 1_000  # at the 99th percentile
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


def train(folder):
    """The default recipe. Fewer epochs change its weights, and not what an answer costs."""
    table, faulty = plant(5, seed=1)
    history, model = folder / "history.parquet", folder / "model.fgm"
    times = pd.date_range(START, periods=len(table), freq="s")
    table.assign(time=times, state=np.where(faulty, "offset", "normal")).to_parquet(history)
    options = "--label", "state", f"--window={WINDOW}", "--epochs=1", "--out", model
    subprocess.run([*COMMAND, "train", history, *options], check=True, stdout=subprocess.DEVNULL)
    return model


class Load:
    def __init__(self, session, server, streams, stride):
        self.session, self.server, self.stride = session, server, stride
        # Written once, so that the sender leaves the cores to the service.
        self.cells = [json.dumps(row)[1:] for row in plant(1, seed=2)[0].to_dict("records")]
        self.sent = [0] * streams

    async def post(self, stream, count):
        first, shift = self.sent[stream], stream * CYCLE // len(self.sent)
        self.sent[stream] += count
        rows = (
            f'{{"time": "{START + row}", {self.cells[(row + shift) % CYCLE]}'
            for row in range(first, first + count)
        )
        async with self.session.post(f"/streams/s{stream}/rows", data=f"[{','.join(rows)}]") as answer:
            await answer.read()

    async def get(self, path):
        async with self.session.get(path) as answer:
            return await answer.json()

    def busy(self):
        """The processor seconds of the sender and of the service."""
        return np.array([time.process_time(), sum(self.server.cpu_times()[:2])])

    async def prime(self):
        """Give each stream a past, of such lengths that their windows do not all end together."""
        for stream in range(len(self.sent)):
            await self.post(stream, 2 * WINDOW + stream % WINDOW)

    async def run(self, rate, seconds):
        streams, delays, memory = len(self.sent), [], []
        began, busy = time.monotonic(), self.busy()

        async def send(stream):
            for number in range(rate * seconds):
                due = began + (number + stream / streams) / rate
                await asyncio.sleep(due - time.monotonic())
                await self.post(stream, 1)
                delays.append(time.monotonic() - due)

        async def watch():
            for _ in range(seconds):
                await self.get("/streams")  # as an open page does
                memory.append(self.server.memory_info().rss / 2**20)
                await asyncio.sleep(1)

        watching = asyncio.create_task(watch())
        await asyncio.gather(*map(send, range(streams)))
        took = time.monotonic() - began
        sender, service = ((self.busy() - busy) / took).round(2).tolist()
        await watching
        median, p99, longest = (1e3 * np.percentile(delays, [50, 99, 100])).round(1).tolist()
        result = {
            "rows_per_s": rate * streams,
            "taken_per_s": round(len(delays) / took),
            "median_ms": median,
            "p99_ms": p99,
            "max_ms": longest,
            "memory_mib": [round(memory[place]) for place in (0, len(memory) // 2, -1)],
            "service_cores": service,
            "sender_cores": sender,
        } | await self.audit()
        print(f"stride {self.stride}: {result}", flush=True)
        return result

    async def audit(self):
        """What the service holds, against what was sent."""
        rows = sum(stream["rows"] for stream in await self.get("/streams"))
        windows = 0
        for stream, sent in enumerate(self.sent):
            answered = await self.get(f"/streams/s{stream}/windows")
            windows += (sent - WINDOW) // self.stride + 1 - len(answered)
        alarms = len(await self.get("/alarms"))
        return {"lost_rows": sum(self.sent) - rows, "lost_windows": windows, "alarms": alarms}


@asynccontextmanager
async def serving(model, streams, stride):
    options = "--port=0", f"--stride={stride}", f"--max-streams={streams}", "--state"
    command = [*COMMAND, "serve", model, *options, tempfile.mkdtemp(dir=model.parent)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
            async with aiohttp.ClientSession(address, connector=aiohttp.TCPConnector(limit=0)) as session:
                load = Load(session, psutil.Process(server.pid), streams, stride)
                await load.prime()
                yield load
        finally:
            server.terminate()


async def measure(model, streams, seconds, step_seconds):
    async with serving(model, streams, WINDOW) as load:
        results = {"steady": await load.run(1, seconds), "keeps_up": None, "falls_behind": None}
        for rate in RATES:
            result = await load.run(rate, step_seconds)
            if result["p99_ms"] > BEHIND_MS:
                results["falls_behind"] = result
                break
            results["keeps_up"] = result
    async with serving(model, streams, 1) as load:
        return results | {"stride_1": await load.run(1, 2 * step_seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=120, help="at one row a second")
    parser.add_argument("--step-seconds", type=int, default=8, help="at each higher rate")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = train(Path(folder))
        print(json.dumps(asyncio.run(measure(model, given.streams, given.seconds, given.step_seconds))))


if __name__ == "__main__":
    main()
