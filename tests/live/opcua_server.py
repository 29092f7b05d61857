"""asyncua's server on loopback, playing a table: `opcua_server.py SETTINGS.json`.

The plant is at row `at` when it starts, and the rows up to there are the history of the `stored` columns.
A number on its input plays on to that row. Each request's name is added to the file `requests`.
"""

import asyncio
import datetime as dt
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.uaprocessor import UaProcessor

FOLDER = Path(sys.argv[1]).parent
given = SimpleNamespace(**json.loads(Path(sys.argv[1]).read_text()))
process_message = UaProcessor._process_message


async def noted(self, kind, *rest):
    with (FOLDER / "requests").open("a") as requests:
        requests.write(ua.ObjectIdNames[kind.Identifier].partition("Request")[0] + "\n")
    return await process_message(self, kind, *rest)


class Users:
    def get_user(self, server, username=None, password=None, certificate=None):
        return User(role=UserRole.Admin) if [username, password] == given.login else None


async def refuse(certificate, description):
    raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)


def value(row, column):
    """A word in the table is a status code."""
    cell, time = row[column], dt.datetime.fromisoformat(row["time"])
    status = ua.StatusCode(getattr(ua.StatusCodes, cell) if isinstance(cell, str) else 0)
    return ua.DataValue(ua.Variant(0.0 if isinstance(cell, str) else cell), status, SourceTimestamp=time)


async def main():
    UaProcessor._process_message = noted
    server = Server(user_manager=Users() if given.login else None)
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{given.port}")
    policy = ua.SecurityPolicyType.NoSecurity
    if given.certificate:
        await server.load_certificate(f"{given.certificate}.der")
        await server.load_private_key(f"{given.certificate}.pem")
        policy = ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt
    server.set_security_policy([policy])
    if given.picky:
        server.set_certificate_validator(refuse)
    space, folders, nodes = await server.register_namespace("urn:plant"), {"": server.nodes.objects}, {}
    for path in list(given.rows[0])[1:]:
        folder, _, name = path.rpartition("/")
        if folder not in folders:
            folders[folder] = await server.nodes.objects.add_folder(space, folder)
        node = nodes[path] = await folders[folder].add_variable(
            f"ns={space};s={path}", f"{space}:{name}", 0.0
        )
        if unit := given.units.get(path):
            described = ua.EUInformation(DisplayName=ua.LocalizedText(unit))
            await node.add_property(ua.NodeId(0, space), "0:EngineeringUnits", described)
        await server.write_attribute_value(node.nodeid, value(given.rows[given.at], path))
    async with server:
        storage = server.iserver.history_manager.storage
        storage.max_history_data_response_size = 7
        for path in given.stored:
            await server.historize_node_data_change(nodes[path], period=None)
            storage._datachanges[nodes[path].nodeid][:] = [value(row, path) for row in given.rows[: given.at]]
        os.write(1, b"ready\n")
        while line := await asyncio.to_thread(sys.stdin.readline):
            for row in given.rows[given.at + 1 : int(line) + 1]:
                for path, node in nodes.items():
                    await server.write_attribute_value(node.nodeid, value(row, path))
            given.at = int(line)
            os.write(1, b"played\n")


asyncio.run(main())
