"""Runs in the guest: carries out the host's shell commands, and tells it the guest's time."""

import json
import subprocess
import threading
import time
from pathlib import Path

PORTS = Path("/dev/virtio-ports")
TICK_S = 0.05


def tell_the_time(port):
    while True:
        port.write(b"%f\n" % time.monotonic())
        time.sleep(TICK_S)


with (PORTS / "clock").open("wb", 0) as clock, (PORTS / "shell").open("r+b", 0) as shell:
    threading.Thread(target=tell_the_time, args=(clock,), daemon=True).start()
    for line in shell:
        done = subprocess.run(json.loads(line), shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        answer = json.dumps([done.returncode, done.stdout.decode(errors="replace")]).encode() + b"\n"
        while answer:
            answer = answer[shell.write(answer) :]
