"""`bearingd check`: tries all that a config names, and says what to fix."""

from collections.abc import Callable, Iterator

from bearingd import modbus, storage
from bearingd.checks import devices
from bearingd.checks.assets import check_asset
from bearingd.checks.result import Result
from bearingd.checks.settings import check_settings
from bearingd.config import Config
from bearingd.config.gateway import WebConfig
from bearingd.daemon.control import ask_status
from bearingd.errors import UserError
from bearingd.mqtt.check import BrokerRefusal, probe
from bearingd.notify.notice import trial
from bearingd.notify.notifier import load_addresses


def examine(config: Config, seconds: float, notify: bool = False) -> Iterator[Result]:
    """Changes nothing. The devices of a running daemon are asked about, never opened."""
    yield Result("ok", "config", f"{len(config.sources)} source(s), {len(config.assets)} asset(s)")
    for asset in config.assets:
        yield from check_asset(config, asset)
    yield from check_settings(config)
    yield _attempt("store", lambda: storage.describe(config.state_dir))
    yield from _check_notifications(config, notify)
    try:
        running = storage.in_use(config.state_dir)
    except PermissionError:
        yield _check_broker(config, may_be_running=True)
        yield Result(
            "FAIL", "sources", "not tried, since this user cannot tell whether a daemon is using them: use sudo"
        )
    else:
        yield _check_broker(config, running)
        if modbus.in_use(config):
            yield _attempt("modbus", lambda: modbus.probe(config, running))
        if web := config.web:
            yield _attempt("page", lambda: _try_page(web, running))
        yield from devices.ask_daemon(config) if running else devices.listen(config, seconds)


def _check_broker(config: Config, may_be_running: bool) -> Result:
    ids_in_use = bool(config.mqtt.client_id) and may_be_running and not _never_connected(config)
    try:
        text = probe(config, ids_in_use) + _security(config)
    except (UserError, OSError) as error:
        if ids_in_use and isinstance(error, BrokerRefusal):
            doubt = "That was under another id, since the daemon holds client_id: if this broker ties logins to ids"
            return Result("warn", "broker", f"{error}. {doubt}, go by `bearingd status`")
        return Result("FAIL", "broker", str(error))
    if " not heard in " in text:
        return Result("warn", "broker", f"{text}. Is the topic right?")
    return Result("ok", "broker", text)


def _never_connected(config: Config) -> bool:
    """Whether the running daemon has yet to get in, so that its client id is free to try."""
    try:
        return ask_status(config.state_dir)[0].broker.connects == 0
    except UserError:
        return False


def _check_notifications(config: Config, send: bool) -> Iterator[Result]:
    try:
        addresses = load_addresses(config.notify)
    except UserError as error:
        yield Result("FAIL", "notify", str(error))
        return
    if send and not addresses:
        yield Result("FAIL", "notify", "the config has no [notify] table")
    for address in addresses:
        if not send:
            yield Result("ok", "notify", f"{address.name} is well formed; --notify sends it a trial")
        elif cause := address.send(trial(config.gateway)):
            yield Result("FAIL", "notify", f"{address.name} did not take a trial: {cause}")
        else:
            yield Result("ok", "notify", f"{address.name} took a trial")


def _security(config: Config) -> str:
    mqtt = config.mqtt
    login = f"logged in as {mqtt.username}" if mqtt.username else "by certificate" if mqtt.cert_file else "anonymous"
    return f" ({'TLS, certificate verified' if mqtt.tls else 'no TLS'}; {login})"


def _try_page(web: WebConfig, running: bool) -> str:
    from bearingd.web.server import listen, require_libraries  # an extra

    require_libraries()
    if running:
        return "the web extra is installed; the port is left alone"
    listen(web).close()
    return f"can listen on {web.host} port {web.port}"


def _attempt(subject: str, trial: Callable[[], str]) -> Result:
    try:
        return Result("ok", subject, trial())
    except (UserError, OSError) as error:
        return Result("FAIL", subject, str(error))
