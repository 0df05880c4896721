"""A gateway's backup, made from recordings as if each had been one bearing's life."""

import numpy as np

from bearingd.bearings import Bearing
from bearingd.messages import iso_time
from bearingd.storage.backup import backup
from bearingd.storage.captures import Capture, write_capture
from tests.support.daemon import asset, serial_source
from tests.support.messages import START_S, event, health
from tests.support.store import running_store


def made_backup(folder, gateway, assets, model=None):
    """By name, each asset's `found`, its `captures` as (samples, channels), and their `rate_hz`, `rpm` and `orders`.

    A warning stands through them all. `rpm` may be a list, with one for each capture.
    """
    state_dir = folder / gateway
    state_dir.mkdir()
    with running_store(state_dir) as store:
        for name, life in assets.items():
            warned = event(1, asset=name, kind="finding", reason="bearing: strikes")
            ended = event(
                2, asset=name, time=iso_time(START_S + 9999), kind="command", after="replaced", found=life["found"]
            )
            store.submit(name, [warned, ended], reading=(health(asset=name), 1.0))
            bearings = (Bearing(None, life["orders"], ""),) if life["orders"] else ()
            rpms = np.broadcast_to(life["rpm"], len(life["captures"])).tolist()
            for number, (samples, rpm) in enumerate(zip(life["captures"], rpms, strict=True)):
                channels = tuple("abcd"[: samples.shape[1]])
                taken = (START_S + 10 + number, "warning", life["rate_hz"], rpm, "unknown", channels, samples.T)
                write_capture(state_dir, Capture(name, *taken, bearings=bearings), 1e9)
    config = folder / f"{gateway}.toml"
    table = asset(next(iter(assets)), f'model = "{model}"' if model else "")
    config.write_text(f'gateway = "{gateway}"\nstate_dir = "{gateway}"\n{serial_source("tty")}{table}')
    backup(config, folder / f"{gateway}.zip")
    return folder / f"{gateway}.zip"
