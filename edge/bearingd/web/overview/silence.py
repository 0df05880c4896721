"""Gateways that have gone silent, which they cannot tell anyone themselves."""

import time

from bearingd.messages import iso_time
from bearingd.notify.ledger import Observed
from bearingd.notify.notice import Trouble
from bearingd.web.overview.board import Board
from bearingd.web.wording import sentence

BROKER = "the broker"


class Silences:
    def __init__(self, board: Board, lasting_s: float) -> None:
        self._board = board
        self._lasting_s = lasting_s
        self._began: dict[str, tuple[float, str]] = {}  # by name: on the monotonic clock, and in UTC

    def observe(self) -> Observed:
        """Without the broker nothing is known of any gateway, so that is one trouble and not one for each."""
        if problem := self._board.broker_problem:
            names = [BROKER]
            silent = {BROKER: ("The overview cannot hear any gateway", problem, "Check the broker and the network.")}
        else:
            gateways = self._board.gateways()
            names = [BROKER, *(gateway.name for gateway in gateways)]
            silent = {
                gateway.name: (
                    f"The gateway is {gateway.presence}",
                    f"nothing is heard of its {gateway.assets} asset(s), so a fault there may go unseen",
                    "Check its power, its network and `systemctl status bearingd`.",
                )
                for gateway in gateways
                if gateway.presence != "online"
            }
        now = time.monotonic()
        self._began = {name: self._began.get(name) or (now, iso_time(time.time())) for name in silent}
        observed: dict[str, list[Trouble]] = {name: [] for name in names if name not in silent}
        for name, (finding, evidence, next_step) in silent.items():
            began, since = self._began[name]
            if now - began >= self._lasting_s:
                observed[name] = [
                    Trouble(
                        gateway=name,
                        kind="silent",
                        severity="warning",
                        finding=finding,
                        evidence=sentence(evidence),
                        next_step=next_step,
                        since=since,
                    )
                ]
        return observed
