"""Keeps a board filled from the broker. It subscribes, and never publishes."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import NoReturn

import structlog

from bearingd.config.mqtt import MqttConfig
from bearingd.errors import ConfigError, UserError
from bearingd.mqtt.connection import BrokerError, Connection, Incoming, connect
from bearingd.web.overview.board import Board

QOS = 0  # only the newest message matters
RETRY_S = 2.0
GATEWAYS_A_FETCH = 6  # of 128 assets each, they fit the 1,000 messages that Mosquitto queues
REPORTING_S = 1.5  # in which every running asset reports, whatever its gateway's clock says
FETCH_S = 30.0  # for one subscription's retained messages, on a slow link

log = structlog.get_logger()


def listen_for_ever(mqtt: MqttConfig, board: Board) -> NoReturn:
    last_problem = None
    while True:
        try:
            with _subscribed(mqtt, board) as connection:
                log.info("connected to the broker", address=mqtt.address)
                last_problem = None
                while True:
                    _wait(connection, board, mqtt.keepalive_seconds)
        except (BrokerError, ConfigError) as error:
            board.set_broker_problem(str(error))
            if str(error) != last_problem:
                last_problem = str(error)
                log.warning(last_problem)
        time.sleep(RETRY_S)


def listen_briefly(mqtt: MqttConfig, board: Board) -> None:
    try:
        with _subscribed(mqtt, board):
            pass
    except BrokerError as error:
        raise UserError(str(error)) from error


@contextmanager
def _subscribed(mqtt: MqttConfig, board: Board) -> Iterator[Connection]:
    """A broker drops the retained messages that overflow a subscriber's queue, and does not say so.

    An asset that is reporting makes that good within a second. The other gateways are asked for again, a few at a time.
    """
    with closing(connect(mqtt, mqtt.client_id or f"bearingd-overview-{secrets.token_hex(4)}")) as connection:
        began = time.monotonic()
        for topic in ("availability", "diagnostics", "+/health"):
            _fetch(connection, board, [f"bearingd/+/{topic}"])
        deadline = time.monotonic() + REPORTING_S
        while (left_s := deadline - time.monotonic()) > 0:
            _wait(connection, board, left_s)
        topics = [f"bearingd/{gateway}/+/health" for gateway in board.quiet_gateways(began)]
        for start in range(0, len(topics), GATEWAYS_A_FETCH):
            _fetch(connection, board, topics[start : start + GATEWAYS_A_FETCH])
        board.set_broker_problem(None)
        yield connection


def _fetch(connection: Connection, board: Board, topics: list[str]) -> None:
    """Subscribes, and waits for the retained messages."""
    connection.subscribe(topics, QOS, receipt=lambda _: None)
    connection.settle(FETCH_S, partial(_hear, board))


def _wait(connection: Connection, board: Board, seconds: float) -> None:
    connection.wait(seconds, hear=partial(_hear, board))
    if connection.refusal:
        raise BrokerError(connection.refusal)


def _hear(board: Board, message: Incoming) -> None:
    board.hear(message.topic, message.payload, message.retained)
