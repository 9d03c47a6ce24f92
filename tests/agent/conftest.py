import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.agent.thread_worker import open_saver


@pytest.fixture(scope="session")
def postgres():
    """The address of a PostgreSQL server that only these tests use."""
    pytest.importorskip("langgraph.checkpoint.postgres")
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    if not (pg_ctl := shutil.which("pg_ctl", path=os.pathsep.join([*os.get_exec_path(), *debian]))):
        pytest.skip("needs PostgreSQL's pg_ctl")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_pg_ctl(*arguments):
            command = [pg_ctl, "--silent", "-D", "data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True)

        run_pg_ctl("init", "-o", "--username=test --auth=trust --encoding=UTF8 --no-sync")
        run_pg_ctl("start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            address = f"postgresql://test@127.0.0.1:{port}/postgres"
            with open_saver(address) as saver:
                saver.setup()
            yield address
        finally:
            run_pg_ctl("stop", "-m", "immediate")


@pytest.fixture
def shared_saver(postgres):
    with open_saver(postgres) as saver:
        yield saver
        saver.delete_thread("t")


@pytest.fixture(params=["stream", "astream"])
def collect_events(request):
    """Returns the events of a run, once through each of the two stream methods."""

    async def collect_async(agent, *arguments):
        return [event async for event in agent.astream(*arguments)]

    if request.param == "stream":
        return lambda agent, *arguments: list(agent.stream(*arguments))
    return lambda agent, *arguments: asyncio.run(collect_async(agent, *arguments))
