import asyncio
import http.client
import tomllib

import psutil
import pytest

from pages.server import LocalOnly
from tests.helpers import ROOT
from tools.driving import serve


def test_the_server_listens_on_loopback_and_refuses_a_foreign_host(workspace):
    with serve(workspace.folder) as server:
        listening = [
            each.laddr for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"
        ]
        assert [address.ip for address in listening] == ["127.0.0.1"]
        for host, status in {"localhost:9": 200, "rebound.example": 403, "localhost.example": 403}.items():
            connection = http.client.HTTPConnection("127.0.0.1", listening[0].port, timeout=60)
            connection.request("GET", "/", headers={"Host": host})
            assert connection.getresponse().status == status
            connection.close()


@pytest.mark.parametrize(
    ("origin", "let_in"),
    [("http://localhost:8501", True), ("http://other.example", False), ("http://localhost:9", False)],
)
def test_a_foreign_origin_never_reaches_streamlit(origin, let_in):
    """Streamlit is mocked, since its own check of a foreign Origin contacts an outside host."""
    reached, sent = [], []

    async def streamlit(scope, receive, send):
        reached.append(scope)

    async def send(message):
        sent.append(message["type"])

    scope = {"type": "websocket", "headers": [(b"host", b"localhost:8501"), (b"origin", origin.encode())]}
    asyncio.run(LocalOnly(streamlit)(scope, None, send))
    assert (bool(reached), sent) == (let_in, [] if let_in else ["websocket.close"])


def test_streamlit_run_gets_the_same_settings():
    settings = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    assert settings["server"]["address"] == "127.0.0.1" and settings["browser"]["gatherUsageStats"] is False
