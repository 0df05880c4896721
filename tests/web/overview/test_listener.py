"""What the overview gets from a real Mosquitto with its default queue."""

from bearingd.config.mqtt import MqttConfig
from bearingd.web.overview import listener
from bearingd.web.overview.board import Board
from tests.support.broker import Mosquitto, Subscriber
from tests.support.overview import asset_message, gateway_message, plant_messages, retain


def test_a_silent_gateways_alarms_are_found_among_thousands_and_what_is_missing_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "REPORTING_S", 0)
    with Mosquitto(tmp_path) as broker, Subscriber(broker.port, "nothing") as plant:
        retain(plant, plant_messages(32, 125))
        retain(plant, [("bearingd/yard/diagnostics", gateway_message("yard", assets=2))])
        retain(plant, [("bearingd/yard/fan/health", asset_message("fan"))])
        listener.listen_briefly(MqttConfig(port=broker.port), board := Board())
    survey = board.survey(False)
    assert (len(survey.assets), sum(row.verdict.state == "alarm" for row in survey.assets)) == (4001, 32)
    assert survey.problems == ["nothing is known of some assets of yard"]
