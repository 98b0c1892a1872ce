"""Made-up hosts with AMD GPUs: the files of the kernel's compute driver, in a Sysfs.

    amd = Amd(box, [card(0x63), card(0x43, hive=1)])    # in the order of KFD's nodes
    amd.occupy(0, pid=4121, memory=9 * GIB)
"""

import shutil

from support.gpus import GIB
from support.sensors import Sysfs

TOPOLOGY = "class/kfd/kfd/topology"
PCIE, XGMI = 2, 11
CPUS = 2


def card(bus, **fields):
    """`closed` is "cgroup", whose files cannot be read, or "render", without its device."""
    return dict(bus=bus, function=0, serial=0xABC0_0000_0000_0000 + bus, hive=0, cpu=0, watts=100,
                memory=64 * GIB, device_id=0x740f, closed=None) | fields


def two_groups():
    """Eight MI210s in two xGMI groups, whose nodes are not in the order of the bus."""
    return [card(bus, hive=1 + i // 4, cpu=i // 4)
            for i, bus in enumerate([0x63, 0x43, 0x03, 0x26, 0xe3, 0xc3, 0x83, 0xa3])]


def partitioned():
    """Two MI300Xs of four partitions each."""
    return [card(bus, function=function, hive=1, memory=48 * GIB, device_id=0x74a1)
            for bus in (0x80, 0x0a) for function in range(4)]


def lines(**properties):
    return "\n".join(f"{name} {value}" for name, value in properties.items())


class Amd:
    def __init__(self, box, cards):
        self.sysfs = Sysfs(box, own_devices=True)
        self.cards = cards
        (self.sysfs.devices / "dri").mkdir()
        (self.sysfs.devices / "kfd").touch()
        (self.sysfs.root / "class/kfd/kfd/proc").mkdir(parents=True)
        self.sysfs.put(f"{TOPOLOGY}/generation_id", 1)
        for cpu in range(CPUS):
            self.sysfs.put(f"{TOPOLOGY}/nodes/{cpu}/properties",
                           lines(cpu_cores_count=64, simd_count=0))
        for number, gpu in enumerate(cards):
            self.add_node(number, gpu)
            self.add_links(number, gpu)
            if not gpu["function"]:
                self.add_pci_folder(number, gpu)

    def add_node(self, number, gpu):
        node = f"{TOPOLOGY}/nodes/{CPUS + number}"
        properties = self.sysfs.put(f"{node}/properties", lines(
            cpu_cores_count=0, simd_count=416, p2p_links_count=1, gfx_target_version=90010,
            device_id=gpu["device_id"], location_id=gpu["bus"] << 8 | gpu["function"], domain=0,
            drm_render_minor=128 + number, hive_id=gpu["hive"], local_mem_size=0,
            unique_id=gpu["serial"]))
        self.sysfs.put(f"{node}/gpu_id", 5000 + number)
        self.sysfs.put(f"{node}/mem_banks/0/properties", lines(size_in_bytes=gpu["memory"]))
        if gpu["closed"] == "cgroup":
            properties.chmod(0)
        if gpu["closed"] != "render":
            (self.sysfs.devices / f"dri/renderD{128 + number}").touch()

    def add_links(self, number, gpu):
        node = f"{TOPOLOGY}/nodes/{CPUS + number}"
        self.sysfs.put(f"{node}/io_links/0/properties",
                       lines(type=PCIE, node_to=gpu["cpu"], weight=20, flags=1))
        for to, other in enumerate(self.cards):
            direct = gpu["hive"] and gpu["hive"] == other["hive"]
            kind = "io" if direct else "p2p"
            if to != number:
                self.sysfs.put(f"{node}/{kind}_links/{to + 1}/properties", lines(
                    type=XGMI if direct else PCIE, node_to=CPUS + to, weight=15 if direct else 72,
                    max_bandwidth=50000 if direct else 0, flags=gpu.get("link_flags", 1)))

    def pci(self, number):
        return f"bus/pci/devices/0000:{self.cards[number]['bus']:02x}:00.0"

    def add_pci_folder(self, number, gpu):
        for name, value in [("gpu_busy_percent", 0), ("mem_info_vram_used", 11 << 20),
                            ("local_cpulist", gpu["cpu"]),
                            (f"hwmon/hwmon{number}/power1_average", gpu["watts"] * 10**6)]:
            self.sysfs.put(f"{self.pci(number)}/{name}", value)
        render = self.sysfs.root / f"class/drm/renderD{128 + number}"
        render.mkdir(parents=True)
        (render / "device").symlink_to(f"../../../{self.pci(number)}")

    def occupy(self, number, pid=4_200_000, memory=9 * GIB):
        """As the driver does, it gives the process a file for every card."""
        process = f"class/kfd/kfd/proc/{pid}"
        for other in range(len(self.cards)):
            self.sysfs.put(f"{process}/vram_{5000 + other}", memory if other == number else 0)
        self.sysfs.put(f"{process}/queues/0/gpuid", 5000 + number)

    def vacate(self):
        for process in (self.sysfs.root / "class/kfd/kfd/proc").iterdir():
            shutil.rmtree(process)
