"""Notifications at a real SMTP server and a webhook."""

import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from bearingd.checks import examine
from bearingd.config import load_config
from bearingd.config.notify import NotifyConfig
from bearingd.daemon.troubles import observe
from bearingd.errors import ConfigError
from bearingd.notify import notifier
from bearingd.notify.notifier import Notifier, load_addresses
from bearingd.web.overview.board import Board
from bearingd.web.overview.silence import Silences
from tests.support import wait_for
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.messages import finding, health
from tests.support.overview import plant_messages
from tests.support.recipients import TOKEN, Mailbox, Webhook

ALARM = health(findings=(finding(advice="Change it."),), stage=3, doubling_days=4.5, fault="outer_race")
NAMED = 'machine = "pump-7"\ntag = "P-107A"\ndescription = "Kühlwasser <b>& co</b>"'


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setattr(notifier, "LOOK_S", 0.02)
    with ExitStack() as stack:
        yield stack


def configure(folder, *addresses):
    (folder / "addresses").write_text("\N{BYTE ORDER MARK}# who is told\r\n" + " \r\n".join(addresses))
    tables = '[web]\nurl = "https://hall.plant.example"\n[notify]\naddresses_file = "addresses"\ngather_seconds = 0\n'
    return load_config(Daemon(folder, tables + serial_source("absent") + asset(extra=NAMED)).config)


def start(stack, config, observe_=None):
    observe_ = observe_ or (lambda: observe(config, [ALARM]))
    running = stack.enter_context(closing(Notifier(config.state_dir / "notify.json", observe_)))
    running.use(config.notify, load_addresses(config.notify))
    return running


def test_a_message_is_enough_for_a_work_order_in_words_and_in_fields(stack, tmp_path):
    mailbox, hook = stack.enter_context(closing(Mailbox())).start(), stack.enter_context(closing(Webhook()))
    start(stack, configure(tmp_path, mailbox.address, hook.address + "?:site=north"))
    (mail,), (post,) = wait_for(lambda: mailbox.mails), wait_for(lambda: hook.posts)
    link = "https://hall.plant.example/asset?asset=pump"
    assert mail["Subject"] == post["title"] == "Alarm: pump (P-107A): Outer-race defect"
    for words in ("pump-7, Kühlwasser <b>& co</b>", "3, badly damaged, doubling in 4.5", "88.4 Hz", "Change it.", link):
        assert words in post["message"]
        assert words in mail.get_body(["plain"]).get_content().replace("\N{NO-BREAK SPACE}", " ")
    assert "<b>" not in mail.get_body(["html", "plain"]).get_content() or not mail.is_multipart()
    fields = {
        "machine": "pump-7",
        "tag": "P-107A",
        "stage": 3,
        "next_step": "Change it.",
        "link": link,
        "site": "north",
    }
    assert fields.items() <= post.items()


def test_a_hung_or_failing_server_holds_up_no_other_and_leaks_no_address(stack, tmp_path, capsys, caplog):
    hung, failing, sound = (stack.enter_context(closing(Webhook(status))) for status in (200, 503, 200))
    hung.awake.clear()
    config = configure(tmp_path, hung.address, failing.address, sound.address)
    running = start(stack, config)
    wait_for(lambda: sound.posts and hung.tries and len(failing.tries) > 2)
    assert running.problem.startswith("notifications to JSON (line 3) fail")
    running.use(config.notify, load_addresses(config.notify))  # as a reload does
    failing.status = 200
    hung.awake.set()
    wait_for(lambda: '"waiting":{}' in (config.state_dir / "notify.json").read_text() and not running.problem)
    assert (len(hung.tries), len(failing.posts), len(sound.tries)) == (1, 1, 1)
    assert TOKEN not in f"{capsys.readouterr()} {caplog.text} {(config.state_dir / 'notify.json').read_text()}"


def test_a_fault_of_its_own_is_reported_and_outlived(stack, tmp_path):
    hook, latest = stack.enter_context(closing(Webhook())), [None]
    config = configure(tmp_path, hook.address)
    running = start(stack, config, lambda: observe(config, latest))
    assert "internal error" in wait_for(lambda: running.problem)
    latest[0] = ALARM
    wait_for(lambda: hook.posts and not running.problem)


def test_a_hung_server_does_not_delay_the_exit(stack, tmp_path):
    hung = stack.enter_context(closing(Webhook()))
    hung.awake.clear()
    code = (
        "import sys, threading; from bearingd.notify import addresses, notice;"
        "send = addresses.Address(sys.argv[1], 1).send;"
        "threading.Thread(target=send, args=[notice.trial('hall')], daemon=True).start(); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", code, hung.address], stdin=subprocess.PIPE) as process:
        wait_for(lambda: hung.tries)
        process.stdin.close()
        assert process.wait(30) == 0


def test_gateways_that_fall_silent_together_are_one_message_and_so_is_a_lost_broker(stack, tmp_path):
    hook, board = stack.enter_context(closing(Webhook())), Board()
    for topic, payload in plant_messages(3, 2):
        board.hear(topic, payload, False)
    for name in ("hall-0", "hall-2"):
        board.hear(f"bearingd/{name}/availability", b"offline", False)
    board.set_broker_problem(None)
    assert not any(Silences(board, 300).observe().values())
    start(stack, configure(tmp_path, hook.address), Silences(board, 0).observe)
    assert wait_for(lambda: hook.posts)[0]["title"] == "Warning: hall-0: The gateway is offline, and 1 more"
    board.set_broker_problem("lost the connection")
    (lost,) = wait_for(lambda: hook.posts[1:])
    assert (lost["gateway"], lost["evidence"], lost["also"]) == ("the broker", "Lost the connection.", [])


def test_the_check_sends_a_trial_only_when_asked_and_names_a_failure_without_its_address(stack, tmp_path):
    hook, refusing = stack.enter_context(closing(Webhook())), stack.enter_context(closing(Webhook(401)))
    config = configure(tmp_path, hook.address, refusing.address, Mailbox().address)

    def results(notify):
        found = (result for result in examine(config, 3, notify) if result.subject == "notify")
        return [next(found) for _ in range(3)]

    assert ([result.grade for result in results(False)], hook.tries) == (["ok"] * 3, [])
    tried = results(True)
    assert ([result.grade for result in tried], hook.posts[0]["kind"]) == (["ok", "FAIL", "FAIL"], "trial")
    assert ("401" in tried[1].text, TOKEN in str(tried), "127.0.0.1" in str(tried)) == (True, False, False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "must hold 1 to 50"),
        (f"https://127.0.0.1/{TOKEN}", "line 2 .* starts jsons://"),
        (f"mailto://:{TOKEN}@[", "line 2"),
        (f"mailto://127.0.0.1?from=a@plant.example&to={TOKEN}@plant.example,b@plant.example", "give each a line"),
    ],
)
def test_a_bad_address_is_named_by_its_line_alone(tmp_path, line, said):
    with pytest.raises(ConfigError, match=said) as refusal:
        load_addresses(configure(tmp_path, line).notify)
    assert TOKEN not in str(refusal.value)


def test_addresses_come_from_a_credential_and_one_typed_for_a_path_is_not_repeated(tmp_path, monkeypatch):
    config = configure(tmp_path, "json://127.0.0.1/hook")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert len(load_addresses(NotifyConfig(addresses_credential="addresses"))) == 1
    with pytest.raises(ConfigError, match=r"^notify addresses_file cannot be read: No such file or directory$"):
        load_addresses(replace(config.notify, addresses_file=tmp_path / f"json://127.0.0.1/{TOKEN}"))


def test_off_it_imports_no_library():
    code = "import sys, bearingd.daemon.gateway; print({'apprise', 'prometheus_client'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
