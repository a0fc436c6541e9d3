"""Other machines for the benchmarks: a real sshd on loopback for each, behind a link that can be slow."""
import contextlib
import getpass
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

from rig import AGENT, Site, now


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def environment_of(pid: str) -> list[bytes]:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    return []


class Machine:
    """`delay` is added to everything that goes either way."""

    def __init__(self, site: Site, name: str) -> None:
        self.home: Path = site.home / name
        self.delay = 0.0
        self.bytes = 0
        key = site.home / "key"
        if not key.exists():
            site.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key)
            # ssh looks for its config in the account's real home, whatever HOME says.
            site.put("bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {site.home}/ssh_config "$@"\n').chmod(0o755)
            site.put("bin/idler", AGENT.replace("$HOME", str(site.home)))
            site.put("known", f"machine {key.with_suffix('.pub').read_text()}")
        site.put(f"{name}/.profile", f"PATH={site.env['PATH']}\n")
        site.put(f"{name}/enter", 'cd; exec sh -c "$SSH_ORIGINAL_COMMAND"')
        self.port = free_port()
        config = site.put(f"{name}/sshd_config", (
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\nPidFile none\nUsePAM no\n"
            f"StrictModes no\nPermitUserRC no\nForceCommand exec /bin/sh {self.home}/enter\n"
            f"SetEnv HOME={self.home} TMUX_TMPDIR={self.home} SHELL=/bin/sh LANG=C.UTF-8\n"))
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", config, "-E", self.home / "log"], env={})
        site.callback(self.end, server)
        listener = site.enter_context(socket.create_server(("127.0.0.1", 0)))
        with open(site.home / "ssh_config", "a") as entries:
            entries.write(f"Host {name}\n HostName 127.0.0.1\n Port {listener.getsockname()[1]}\n User {getpass.getuser()}\n"
                          f" IdentityFile {key}\n HostKeyAlias machine\n UserKnownHostsFile {site.home}/known\n")
        while "listening" not in ((self.home / "log").read_text() if (self.home / "log").exists() else ""):
            time.sleep(0.01)
        threading.Thread(target=self.accept, args=[listener], daemon=True).start()

    def processes(self) -> list[int]:
        own = f"HOME={self.home}".encode()
        return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and own in environment_of(pid)]

    def end(self, server: subprocess.Popen[bytes]) -> None:
        server.kill()
        server.wait()
        while left := self.processes():
            for pid in left:
                with contextlib.suppress(OSError):
                    os.kill(pid, 9)

    def accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", self.port))
                for source, target in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    under_way: queue.Queue[tuple[float, bytes]] = queue.Queue()
                    threading.Thread(target=self.receive, args=[source, under_way], daemon=True).start()
                    threading.Thread(target=self.deliver, args=[under_way, target], daemon=True).start()

    def receive(self, source: socket.socket, under_way: queue.Queue[tuple[float, bytes]]) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                self.bytes += len(chunk)
                under_way.put((now() + self.delay, chunk))
        under_way.put((0, b""))

    def deliver(self, under_way: queue.Queue[tuple[float, bytes]], target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (parcel := under_way.get())[1]:
                time.sleep(max(0, parcel[0] - now()))
                target.sendall(parcel[1])
            target.shutdown(socket.SHUT_RDWR)
