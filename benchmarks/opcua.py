"""Whether `faultgraph serve --opcua --state` keeps up with nodes that each change every second.

This process is asyncua's server on loopback, with signing and encryption. Each of its folders is a stream of
24 sensors. A delay counts from a row's source time until it is on disk, and is looked at twice a second.
The run fails unless every value that was written is stored. The last line is JSON.
"""

import argparse
import asyncio
import datetime as dt
import json
import logging
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import aiohttp
import numpy as np
import pandas as pd
import psutil
from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from cryptography.x509 import ExtendedKeyUsageOID
from serving import COMMAND, CYCLE, SENSORS, plant, train


async def made_server(folder, url, streams, sensors):
    server, key, certificate = Server(), folder / "server.pem", folder / "server.der"
    await server.init()
    server.set_endpoint(url)
    await setup_self_signed_certificate(key, certificate, "urn:a", "a", [ExtendedKeyUsageOID.SERVER_AUTH], {})
    await server.load_certificate(certificate)
    await server.load_private_key(key)
    server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    space, nodes = await server.register_namespace("urn:plant"), []
    for stream in streams:
        parent = await server.nodes.objects.add_folder(space, stream)
        nodes += [(await parent.add_variable(space, sensor, 0.0)).nodeid for sensor in sensors]
    return server, nodes


async def play(server, nodes, values, first):
    for second, row in enumerate(values, first):
        await asyncio.sleep(second - time.time())
        moment = dt.datetime.fromtimestamp(second, dt.UTC)
        for node, value in zip(nodes, row.ravel().tolist(), strict=True):
            await server.write_attribute_value(node, ua.DataValue(value, SourceTimestamp=moment))


async def measure(folder, model, count, seconds):
    table, streams = plant(1, seed=2)[0], [f"s{number}" for number in range(-(-count // SENSORS))]
    values = table.to_numpy()[(np.arange(seconds)[:, None] + 7919 * np.arange(len(streams))) % CYCLE]
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
    server, nodes = await made_server(folder, url, streams, list(table))
    (folder / "map.yaml").write_text("".join(f"{stream}: {stream}\n" for stream in streams))
    words = "serve", model, "--port=0", "--state=state", "--opcua", url, "--opcua-map=map.yaml"
    service = psutil.Popen([*COMMAND, *words, "--opcua-trust=server.der"], cwd=folder, stdout=subprocess.PIPE)
    try:
        address = re.search(r"http://\S+", service.stdout.readline().decode())[0]
        async with server, aiohttp.ClientSession(address, raise_for_status=True) as session:

            async def get(path):
                async with session.get(path) as answer:
                    return await answer.json()

            while (await get("/health"))["status"] != "ok":
                await asyncio.sleep(0.2)
            first, delays, before = int(time.time()) + 2, [], sum(service.cpu_times()[:2])
            playing = asyncio.create_task(play(server, nodes, values, first))
            await asyncio.sleep(10)
            while len(delays) + 10 < seconds and time.time() < first + 2 * seconds:
                (newest,) = await get(f"/streams/{streams[-1]}/rows?newest=1")
                due = range(first + 10 + len(delays), int(pd.Timestamp(newest["time"]).timestamp()) + 1)
                delays += [time.time() - second for second in due]
                await asyncio.sleep(0.5)
            await playing
            busy = (sum(service.cpu_times()[:2]) - before) / (time.time() - first + 2)
            for place, stream in enumerate(streams):
                rows = pd.DataFrame(await get(f"/streams/{stream}/rows?newest={seconds + 100}"))
                rows = rows.set_index(pd.to_datetime(rows.time).dt.as_unit("s").astype(int))[list(table)]
                np.testing.assert_array_equal(rows.reindex(range(first, first + seconds)), values[:, place])
            return {
                "nodes": len(nodes),
                "values": values.size,
                "median_delay_s": round(np.median(delays), 1),
                "longest_delay_s": round(max(delays), 1),
                "share_of_a_core": round(busy, 2),
                "mib": round(service.memory_info().rss / 2**20),
            }
    finally:
        service.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--model", type=Path, help="that of an earlier run, to save the time")
    given = parser.parse_args()
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        if not (model := given.model or Path(name, "model.fgm")).exists():
            model.write_bytes(train(Path(name)).read_bytes())
        print(json.dumps(asyncio.run(measure(Path(name), model.resolve(), given.nodes, given.seconds))))


if __name__ == "__main__":
    main()
