from types import SimpleNamespace

from bearingd.daemon.loop import Loop


def test_a_command_that_arrives_just_before_a_stop_is_still_carried_out():
    loop = Loop()
    answer = loop.post(lambda: "done")
    loop.stop()
    loop.run(SimpleNamespace(), print)
    assert answer.result(0) == "done"
