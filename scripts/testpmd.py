# SPDX-License-Identifier: BSD-3-Clause
"""Runs stock DPDK programs with the plugin, on virtual devices, for the demo and the tests."""
import json
import mmap
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, TypeVar

MAP_HUGETLB = 0x40000
PATIENCE_S = 120
T = TypeVar("T")


def hugepages_free(megabytes: int) -> bool:
    """Tries what --in-memory will do, since free pages may still be out of this user's reach."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_HUGETLB
    try:
        mmap.mmap(-1, megabytes << 20, flags=flags).close()
    except OSError:
        return False
    return True


def memory_options(megabytes: int) -> list[str]:
    if hugepages_free(megabytes):
        return ["--in-memory", "--iova-mode=va"]
    return ["--no-huge", "--no-shconf", f"-m{megabytes}"]


def lcore_option() -> str:
    """Lcores 0 and 1, on the first two CPUs that this process may use, or both on its only one."""
    cpus = sorted(os.sched_getaffinity(0))
    return f"--lcores=0@{cpus[0]},1@{cpus[min(1, len(cpus) - 1)]}"


def load_plugin(plugin: Path, libraries: Sequence[Path] = ()) -> tuple[list[str], dict[str, str]]:
    """The EAL options and the environment that load the plugin, and preload `libraries`."""
    plugin = plugin.resolve()
    linked = subprocess.run(["ldd", plugin], capture_output=True, text=True, check=True).stdout
    # A sanitizer's runtime has to come before everything else.
    preload = [line.split()[2] for line in linked.splitlines() if "libasan" in line]
    env = {"ASAN_OPTIONS": "detect_leaks=0"} if preload else {}
    options = ["-d", str(plugin)]
    if any(path.stat().st_mode & stat.S_IWOTH for path in [plugin, *plugin.parents]):
        # EAL refuses -d here.
        options, libraries = [], [*libraries, plugin]
    if libraries:
        # LD_PRELOAD cannot name a path with a space in it, but it can search.
        preload += [path.name for path in libraries]
        env["LD_LIBRARY_PATH"] = ":".join(str(path.resolve().parent) for path in libraries)
    if preload:
        env["LD_PRELOAD"] = " ".join(preload)
    return options, env


class Testpmd:
    """A forwarding dpdk-testpmd whose mbufs come from the plugin. Use it in a `with`."""

    __test__ = False

    def __init__(self, plugin: Path, vdevs: Sequence[str], *, options: Sequence[str] = (),
                 env: Optional[Mapping[str, str]] = None, memory: Optional[Sequence[str]] = None,
                 wrapper: Sequence[str] = (), mbufs: int = 65535,
                 preload: Sequence[Path] = ()) -> None:
        # Not under a test's own folder, because a socket's path has to be short.
        self.folder = Path(tempfile.mkdtemp(prefix="nucaslice-"))
        plugin_options, plugin_env = load_plugin(plugin, preload)
        command = [
            *wrapper, "env", *(f"{name}={value}" for name, value in plugin_env.items()),
            "dpdk-testpmd", "--no-pci", lcore_option(), *plugin_options,
            *(memory_options(512) if memory is None else memory),
            *(f"--vdev={vdev}" for vdev in vdevs), "--mbuf-pool-ops-name=nucaslice", "--",
            f"--total-num-mbufs={mbufs}", "--stats-period=3600", "--no-mlockall", *options]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {}), "RUNTIME_DIRECTORY": str(self.folder)})

    def __enter__(self) -> "Testpmd":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def wait_for(self, condition: Callable[[], Optional[T]]) -> T:
        """Polls until `condition` gives something true, and returns that."""
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            result = condition()
            if result:
                return result
            time.sleep(0.02)
        raise RuntimeError(f"testpmd ended or stalled:\n{self.log()}")

    def ask(self, command: str) -> Any:
        """The answer to a telemetry command; None if there is none yet."""
        for path in self.folder.glob("dpdk/*/dpdk_telemetry.v2"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
                try:
                    telemetry.connect(str(path))
                    size = json.loads(telemetry.recv(1024))["max_output_len"]
                    telemetry.send(command.encode())
                    return next(iter(json.loads(telemetry.recv(size)).values()))
                except (OSError, ValueError):
                    return None
        return None

    def packets_sent(self) -> int:
        """0 until the pool exists: DPDK's port statistics may crash before ports are set up."""
        if not self.ask("/nucaslice/list"):
            return 0
        ports = [self.ask(f"/ethdev/stats,{port}") for port in self.ask("/ethdev/list") or []]
        return sum(port["opackets"] for port in ports if port)

    def stop(self) -> int:
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(PATIENCE_S)
