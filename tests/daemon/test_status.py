from contextlib import closing

from click.testing import CliRunner

from bearingd.cli import main
from bearingd.daemon.control import ControlServer, Reply
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.messages import diagnostics, health


def test_status_gives_the_stage_and_says_ok_only_where_the_page_does(tmp_path):
    gateway = Daemon(tmp_path, serial_source("absent") + asset())
    gateway.state_dir.mkdir()
    healths = [health(stage=3, doubling_days=4.52), health(asset="fan", stage=0)]
    with closing(ControlServer(gateway.state_dir, lambda _: Reply(status=(diagnostics(), healths)))):
        lines = CliRunner().invoke(main, ["status", "--config", str(gateway.config)]).output.splitlines()
    assert lines[1] == "    stage 3: badly damaged, doubling in 5 days of running"
    assert any(line.startswith("fan   running      partly checked hi") for line in lines)  # it has no speed
    assert "stage" not in "".join(lines[2:])
