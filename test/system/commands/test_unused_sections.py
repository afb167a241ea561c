"""A command says which sections of its file it has no use for."""

import json

from harness.server import Server
from harness.trails import outbox_config


def test_a_daemon_and_its_tool_name_them_on_standard_error(database, cleanup, tmp_path):
    config = outbox_config(database) | {"rules": None, "log": {"level": "info"}}
    server = Server(config)
    assert server.token("list", "--json").stderr == ""

    server.configure(
        {
            "forwarder": {"name": "main"},
            "mirror": None,
            "archive": {"folder": str(tmp_path)},
            "search": {"url": server.url},
        }
    )
    unused = (
        "does not use these sections, which is fine if the file is shared: "
        "archive, mirror, search (for collect); forwarder (for forward)\n"
    )
    result = server.token("list", "--json")
    assert result.stderr.endswith(f"{server.config_file}: token {unused}")
    assert json.loads(result.stdout) == {"tokens": []}
    cleanup.enter_context(server).wait_ready()
    assert server.log().count(f"serve {unused}") == 1
