import os
import subprocess
import tempfile

import pytest

from team import ROOT, Team, need


@pytest.fixture
def team(tmp_path):
    own = Team(tmp_path)
    yield own
    for server in own.servers:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def postgres(team):
    """Gives the team a PostgreSQL of its own. Call it with `crash` or `start`."""
    need(os.environ.get("SAYSO_TEST_HAS_POSTGRES"), "PostgreSQL")
    folder = tempfile.mkdtemp()

    def control(action):
        return subprocess.check_output([ROOT / "scripts/postgres", action, folder], text=True).strip()

    team.env["SAYSO_DATABASE"] = control("start")
    yield control
    control("remove")


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
