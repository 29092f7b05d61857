"""`faultgraph serve` as one piece of work: start it, post each line of a file as a batch, and stop it.

posting.py BATCHES serve MODEL.fgm --port 0
"""

import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

batches, *words = sys.argv[1:]
with subprocess.Popen(
    [sys.executable, "-m", "faultgraph", *words], stdout=subprocess.PIPE, text=True
) as server:
    try:
        address = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
        with Path(batches).open("rb") as file:
            for batch in file:
                urlopen(Request(f"{address}/streams/plant/rows", batch, {"Content-Type": "application/json"}))
        urlopen(f"{address}/alarms")
    finally:
        server.terminate()
