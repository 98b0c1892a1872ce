"""Power sensors that this machine does not have: a folder that stands in for /sys.

    sysfs = Sysfs(box)                   # runner now starts in a mount namespace that has it
    package = sysfs.rapl("0", "package-0", joules=10)
"""

import shlex
import subprocess

import pytest


class Sysfs:
    """With `own_devices`, the folder `devices` stands in for /dev as well."""

    def __init__(self, box, own_devices=False):
        if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
            pytest.skip("needs user namespaces")
        self.root = box.root / "sys"
        (self.root / "class").mkdir(parents=True)
        self.devices = box.root / "dev"
        mounts = [f"mount --bind {shlex.quote(str(self.root))} /sys"]
        if own_devices:
            self.devices.mkdir()
            for name in ("null", "urandom"):
                (self.devices / name).touch()
                mounts.append(f"mount --bind /dev/{name} {shlex.quote(str(self.devices / name))}")
            mounts.append(f"mount --rbind {shlex.quote(str(self.devices))} /dev")
        # Without its capabilities, root cannot read a file of mode 000 either.
        inside = (f'{" && ".join(mounts)} && exec setpriv '
                  f'--bounding-set=-all --inh-caps=-all {shlex.quote(str(box.program))} "$@"')
        box.program = box.root / "runner-with-sensors"
        box.program.write_text("#!/bin/sh\nexec unshare --map-root-user --mount "
                               f'sh -c {shlex.quote(inside)} sh "$@"\n')
        box.program.chmod(0o755)

    def put(self, name, value):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
        return path

    def rapl(self, zone, name, joules=0, wraps_at=262_143, driver="intel-rapl"):
        folder = f"class/powercap/{driver}:{zone}"
        self.put(f"{folder}/name", name)
        self.put(f"{folder}/max_energy_range_uj", wraps_at * 10**6)
        return self.put(f"{folder}/energy_uj", joules * 10**6)

    def cray(self, name, joules=0):
        return self.put(f"cray/pm_counters/{name}", f"{joules} J 1700000000000000 us")

    def amdgpu(self, number, bus, watts, file="power1_average"):
        folder = f"class/hwmon/hwmon{number}"
        self.put(f"{folder}/name", "amdgpu")
        self.put(f"{folder}/temp1_input", 61_000)
        busy = self.put(f"devices/0000:{bus}:00.0/gpu_busy_percent", 93)
        (self.root / folder / "device").symlink_to(f"../../../devices/{busy.parent.name}")
        return self.put(f"{folder}/{file}", watts * 10**6)


def setting(*changes):
    """Shell text that gives each (file, value) its value in one step."""
    return " && ".join(f"echo {value} > '{path}.new' && mv '{path}.new' '{path}'"
                       for path, value in changes)
