"""The OPC UA client against a real server, through PackMLStatus bytes and the real provider."""

import signal
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from queue import Empty, Queue
from time import monotonic, monotonic_ns

import pytest
from support.opcua_server import NAMESPACE, Server
from support.plc import CLAMPED, OPEN, STROKE, WHOLE, plc_cell

from cell_scene.errors import CellSceneError
from cell_scene.plc.clients import PlcClients
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.status import encode_status

pytest.importorskip("asyncua", reason="needs the opcua extra")

STATE, MODE, VERB = "Nest/Status/StateCurrent", "Nest/Status/UnitModeCurrent", "Nest/Verb"
IDLE = {STATE: 4, MODE: 1, VERB: "unclamp"}
PREFIX = "CELL_SCENE_OPCUA_LINE3_"


class Bridge:
    def __init__(self, url, opcua=(), **settings):
        server = {"url": url, "unit": "Nest", **dict(opcua)}
        defaults = {"codes": "standard", "watchdog_s": 3.0, "modules": {"nest": {"capability": "Verb"}}}
        cell = plc_cell({"opcua": server, **defaults, **settings})
        self._feed, self._reports = SceneFeed(cell), Queue()
        self.clients = PlcClients(cell, lambda *report: self._reports.put(report))

    def until(self, holds):
        deadline = monotonic() + 60
        while not holds(snapshot := self._feed.tick(monotonic_ns())):
            assert monotonic() < deadline, (snapshot.modules, snapshot.notices)
            try:
                status, watchdog_s, lost = self._reports.get(timeout=0.05)
            except Empty:
                continue
            self._feed.feed("packml", encode_status(status, 0, watchdog_s, lost), monotonic_ns())
        return snapshot.range_of("nest", "jaw_joint")

    def jaw_in_state(self, state):
        return self.until(lambda snapshot: snapshot.modules["nest"].state == state)

    def jaw_on_notice(self, text):
        return self.until(lambda snapshot: any(text in notice.message for notice in snapshot.notices))


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack


def serve(closing, tags, **security):
    server = Server(**security)
    closing.callback(server.kill)
    server.start(tags)
    return server


def connect(closing, server, **settings):
    bridge = Bridge(server.url, **settings)
    closing.callback(bridge.clients.close)
    bridge.clients.start()
    return bridge


@pytest.mark.slow
def test_a_server_that_is_killed_and_restarted_in_mid_stroke(closing):
    server = serve(closing, IDLE)
    bridge = connect(closing, server)

    def enter(state, verb):
        server.set({VERB: verb, STATE: state})
        return bridge.jaw_in_state(state)

    assert bridge.jaw_in_state(4) == WHOLE
    assert [enter(17, "unclamp"), enter(4, "unclamp"), enter(6, "clamp")] == [OPEN, OPEN, STROKE]
    server.kill()
    assert bridge.jaw_on_notice("cannot be read") == WHOLE
    server.start(IDLE | {STATE: 6, VERB: "clamp"})
    assert (bridge.jaw_in_state(6), enter(17, "clamp")) == (WHOLE, CLAMPED)

    server.process.send_signal(signal.SIGSTOP)  # A pulled cable: the socket stays open, and nothing answers.
    assert bridge.jaw_in_state(0) == WHOLE
    server.process.send_signal(signal.SIGCONT)
    assert bridge.jaw_in_state(17) == WHOLE
    assert [enter(6, "unclamp"), enter(17, "unclamp")] == [WHOLE, OPEN]

    bridge.clients.close()
    assert bridge.jaw_on_notice("has hung up") == WHOLE
    assert server.set({}) <= {
        "CreateSession",
        "ActivateSession",
        "CloseSession",
        "CloseSecureChannel",
        "GetEndpoints",
        "Browse",
        "Read",
    }


@pytest.mark.slow
def test_nested_machines_node_ids_and_tags_that_fail(closing):
    base = "Nest/BaseStateMachine/"
    outer, middle, inner = (f"{base}{path}CurrentState" for path in ("", "MachineState/", "MachineState/ExecuteState/"))
    server = serve(closing, {outer: "Cleared", middle: "Running", inner: "Idle", MODE: 1, "Line/Recipes": [0, 1]})
    nest = {
        "capability": f"nsu={NAMESPACE};s=Line/Recipes[1]",
        "numbers": {1: "clamp"},
        "signals": {"part": "/Line/Part"},
    }
    bridge = connect(closing, server, codes="opc30050", modules={"nest": nest})
    assert bridge.jaw_on_notice("has no /Line/Part: no node there is named 'Part'") == WHOLE
    server.set({"Line/Part": True})
    bridge.jaw_in_state(4)
    for tags, state, jaw in [
        ({inner: "Execute"}, 6, WHOLE),
        ({inner: "Complete"}, 17, CLAMPED),
        ({middle: "Stopping"}, 7, CLAMPED),
        ({outer: "Aborted", middle: None, inner: None}, 9, WHOLE),
        ({inner: "Execute", middle: "Running", outer: "Cleared"}, 6, WHOLE),
        ({inner: "Completed"}, 17, CLAMPED),
    ]:
        server.set(tags)
        assert bridge.jaw_in_state(state) == jaw
    server.set({"Line/Part": None})
    assert bridge.jaw_on_notice("/Line/Part has the quality BadStateNotActive") == WHOLE
    server.set({inner: "Ausführen", "Line/Part": True})
    assert bridge.jaw_on_notice("'Ausführen', which PackML does not know") == WHOLE


@pytest.mark.slow
def test_a_server_that_reads_two_nodes_at_a_time_and_a_value_forced_by_hand(closing):
    server = serve(closing, IDLE, max_nodes_per_read=2)
    bridge = connect(closing, server)
    bridge.jaw_in_state(4)
    server.set({STATE: 17})
    assert bridge.jaw_in_state(17) == OPEN
    server.set({STATE: {"forced": 17}})
    assert bridge.jaw_on_notice("is not measured: it has the quality GoodLocalOverride") == WHOLE


def key_pair(folder, name, password=b""):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + timedelta(days=1))
    uri = x509.SubjectAlternativeName([x509.UniformResourceIdentifier(f"urn:test:{name}")])
    certificate_file, key_file = folder / f"{name}.der", folder / f"{name}.pem"
    certificate_file.write_bytes(
        builder.add_extension(uri, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)
    )
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    key_file.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))
    return {"certificate": str(certificate_file), "key": str(key_file)}


@pytest.fixture
def keys(tmp_path, monkeypatch):
    client, server = key_pair(tmp_path, "client", b"key-secret"), key_pair(tmp_path, "server")
    variables = {
        "USERNAME": "reader",
        "PASSWORD": "user-secret",
        "CERTIFICATE": client["certificate"],
        "PRIVATE_KEY": client["key"],
        "PRIVATE_KEY_PASSWORD": "key-secret",
        "SERVER_CERTIFICATE": server["certificate"],
    }
    for name, value in variables.items():
        monkeypatch.setenv(PREFIX + name, value)
    return client, server


@pytest.mark.slow
def test_certificates_and_a_password_from_the_environment(closing, keys, monkeypatch):
    client_keys, server_keys = keys
    server = serve(closing, IDLE, user=["reader", "user-secret"], **server_keys)
    connect(closing, server, opcua={"credentials": "LINE3"}).jaw_in_state(4)
    monkeypatch.setenv(PREFIX + "PASSWORD", "wrong")
    assert connect(closing, server, opcua={"credentials": "LINE3"}).jaw_on_notice("BadUserAccessDenied") == WHOLE
    monkeypatch.setenv(PREFIX + "PASSWORD", "user-secret")
    monkeypatch.setenv(PREFIX + "SERVER_CERTIFICATE", client_keys["certificate"])
    assert connect(closing, server, opcua={"credentials": "LINE3"}).jaw_on_notice("cannot be read") == WHOLE


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("CERTIFICATE", "", "say `security: none`"),
        ("SERVER_CERTIFICATE", "", "needs the environment variable"),
        ("PASSWORD", "", "needs the environment variable"),
        ("PRIVATE_KEY", "the-secret-itself", "No such file"),
        ("PRIVATE_KEY_PASSWORD", "wrong-secret", "PRIVATE_KEY cannot be used"),
    ],
)
def test_bad_credentials_stop_the_start_and_show_no_secret(keys, monkeypatch, name, value, cause):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(CellSceneError, match=cause) as refused:
        Bridge(Server().url, opcua={"credentials": "LINE3"})
    assert "secret" not in str(refused.value)
