"""Hosts in network namespaces of their own, on a bridge that leads nowhere else."""

import pwd
import socket
import subprocess
from contextlib import contextmanager

_BRIDGE, _NETWORK = "bridge0", "10.77.0"


def _ip(arguments, on=None):
    command = ["ip", *arguments.split()]
    subprocess.run(on.command(*command) if on else command, check=True)


def start_bridge():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], (
        "The run needs a network namespace of its own."
    )
    _ip("link set lo up")
    # Left alone, a bridge takes the address of one of its ports, and changes it when that leaves.
    _ip(f"link add {_BRIDGE} address 02:00:00:00:00:01 up type bridge")
    _ip(f"address add {_NETWORK}.1/24 dev {_BRIDGE}")


class Host:
    def __init__(self, number):
        self.address, self._port = f"{_NETWORK}.{number}", f"port{number}"
        # The namespace lasts as long as this process, which ends with its input.
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        self._keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._keeper.stdout.readline()
        _ip(f"link add {self._port} type veth peer name eth0 netns {self._keeper.pid}")
        _ip(f"link set {self._port} master {_BRIDGE} up")
        for step in ("link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up"):
            _ip(step, on=self)

    def command(self, *arguments, user=None):
        account = ["--setuid", str(pwd.getpwnam(user).pw_uid)] if user else []
        return ["nsenter", "--target", str(self._keeper.pid), "--net", *account, *arguments]

    @contextmanager
    def cut_off(self):
        """Its packets vanish in both directions, and nobody is told."""
        _ip(f"link set {self._port} nomaster")
        try:
            yield
        finally:
            _ip(f"link set {self._port} master {_BRIDGE}")

    def close(self):
        self._keeper.communicate()
