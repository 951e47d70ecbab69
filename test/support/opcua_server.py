"""A real asyncua server on loopback, in a process of its own so that a test can kill it."""

import asyncio
import json
import os
import socket
import subprocess
import sys

NAMESPACE = "urn:cell-scene:test"


class Server:
    """Tags are paths below Objects, with NodeIds of the same text. None gives a tag bad quality.

    {"forced": VALUE} is a value that was forced by hand.
    """

    def __init__(self, **security):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
        self._security, self.process = security, None

    def start(self, tags):
        settings = json.dumps({"url": self.url, "tags": tags, **self._security})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        python = os.environ.get("CELL_SCENE_NATIVE_PYTHON", sys.executable)  # Emulated, it takes a minute to start.
        self.process = subprocess.Popen([python, "-P", __file__, settings], text=True, **pipes)
        assert self.process.stdout.readline() == "ready\n"

    def set(self, tags):
        """Returns the services that clients have asked for."""
        print(json.dumps(tags), file=self.process.stdin, flush=True)
        return set(json.loads(self.process.stdout.readline()))

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None


async def _serve(settings):
    import asyncua
    from asyncua import ua
    from asyncua.crypto.permission_rules import User, UserRole
    from asyncua.server.internal_session import InternalSession
    from asyncua.server.uaprocessor import UaProcessor

    class Users:
        def get_user(self, _server, username=None, password=None, certificate=None):
            return User(UserRole.User) if [username, password] == settings.get("user", [None, None]) else None

    asked, process = set(), UaProcessor._process_message

    def noting(self, typeid, *rest):
        asked.add(ua.ObjectIdNames[typeid.Identifier].removesuffix("Request_Encoding_DefaultBinary"))
        return process(self, typeid, *rest)

    UaProcessor._process_message = noting
    server = asyncua.Server(user_manager=Users())
    await server.init()
    server.set_endpoint(settings["url"])
    if "certificate" in settings:
        await server.load_certificate(settings["certificate"])
        await server.load_private_key(settings["key"])
    policies = ua.SecurityPolicyType
    server.set_security_policy(
        [policies.Basic256Sha256_SignAndEncrypt if "certificate" in settings else policies.NoSecurity]
    )
    index, nodes = await server.register_namespace(NAMESPACE), {"": server.nodes.objects}

    async def node_at(path, *value):
        if path not in nodes:
            above, _, name = path.rpartition("/")
            parent = await node_at(above)
            add = parent.add_variable if value else parent.add_object
            nodes[path] = await add(ua.NodeId(path, index), ua.QualifiedName(name, index), *value)
        return nodes[path]

    async def write(tags):
        for path, value in tags.items():
            value = ua.LocalizedText(value) if path.endswith("CurrentState") and value else value
            quality = ua.StatusCode(ua.StatusCodes.BadStateNotActive if value is None else ua.StatusCodes.Good)
            if isinstance(value, dict):
                quality = ua.StatusCode(ua.StatusCodes.GoodLocalOverride)
                value = value["forced"]
            await (await node_at(path, value)).write_value(ua.DataValue(ua.Variant(value), quality))

    if limit := settings.get("max_nodes_per_read"):
        stated = server.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
        await stated.write_value(limit, ua.VariantType.UInt32)
        read = InternalSession.read

        async def limited(self, params):
            if len(params.NodesToRead) > limit:
                raise ua.utils.ServiceError(ua.StatusCodes.BadTooManyOperations)
            return await read(self, params)

        InternalSession.read = limited

    await write(settings["tags"])
    await server.start()
    print("ready", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        await write(json.loads(line))
        print(json.dumps(sorted(asked)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_serve(json.loads(sys.argv[1])))
