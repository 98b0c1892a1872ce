"""`runner energy -- COMMAND`, and through it each source."""

import os
import pty
import signal
from subprocess import PIPE

import pytest
from pytest import approx

from support.gpus import Gpus, cards, k80, mig, uuid
from support.harness import wait_for
from support.sensors import Sysfs, setting

MICRO = 10**6


@pytest.fixture
def sysfs(box):
    return Sysfs(box)


def measure(box, script, *options, **more):
    bill = box.json("energy", *options, "--", "sh", "-c", script, **more)
    return bill, {source["name"]: source for source in bill["sources"]}


def test_output_input_and_status_pass_through(box):
    done = box.run("energy", "--", "sh", "-c", "cat; echo trouble >&2; exit 7", input="a\nb",
                   expect=7)
    assert done.stdout == "a\nb"
    assert done.stderr.startswith("trouble\nRuntime:")
    box.run("energy", "--", "sh", "-c", "kill -KILL $$", expect=128 + signal.SIGKILL)


def test_a_command_that_cannot_run(box):
    assert "cannot run no-such" in box.run("energy", "--", "no-such", expect=127).stderr
    assert "Permission denied" in box.run("energy", "--", box.write("a", ""), expect=126).stderr


def test_descriptors_and_ignored_signals_are_inherited(box):
    with open(box.dir / "extra", "w") as extra:
        script = f"kill -HUP $$; echo alive > /proc/self/fd/{extra.fileno()}; exit 5"
        box.run("energy", "--", "sh", "-c", script, pass_fds=[extra.fileno()], expect=5,
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert (box.dir / "extra").read_text() == "alive\n"


@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_signals_are_passed_on(box, name):
    wrapper = box.start("energy", "--", "sh", "-c",
                        f"trap 'exit 9' {name}; echo ready; while :; do sleep 0.05; done")
    assert wrapper.stdout.readline() == "ready\n"
    wrapper.send_signal(getattr(signal, f"SIG{name}"))
    assert "Runtime:" in wrapper.communicate()[1]
    assert wrapper.returncode == 9


def take_terminal(device):
    os.setsid()
    os.close(os.open(os.ttyname(device), os.O_RDWR))


def test_ctrl_c_arrives_once(box):
    counter = box.write("count.py", """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("ready", flush=True)
        signal.sigwait([signal.SIGINT])
        raise SystemExit(12 if signal.sigtimedwait([signal.SIGINT], 0.3) else 11)
        """)
    terminal, device = pty.openpty()
    wrapper = box.start("energy", "--", "python3", counter, stdin=device,
                        preexec_fn=lambda: take_terminal(device))
    assert wrapper.stdout.readline() == "ready\n"
    os.write(terminal, b"\x03")
    wrapper.communicate()
    os.close(terminal)
    os.close(device)
    assert wrapper.returncode == 11


def test_without_sensors_nothing_is_zero(box, sysfs):
    bill, sources = measure(box, "sleep 0.1", env={"CUDA_VISIBLE_DEVICES": ""})
    assert bill["seconds"] >= 0.1
    assert (bill["joules"], bill["watts"], bill["kwh"]) == (None, None, None)
    assert sources["cpu"]["method"] == "unavailable"
    assert "no RAPL" in sources["cpu"]["reason"]


def test_rapl_adds_packages_and_memory_once_and_wraps(box, sysfs):
    first = sysfs.rapl("0", "package-0", joules=990, wraps_at=1000)
    second = sysfs.rapl("1", "package-1", joules=5)
    memory = sysfs.rapl("1:1", "dram", joules=1)
    overlapping = [sysfs.rapl("0:0", "core"), sysfs.rapl("2", "psys"),
                   sysfs.rapl("0", "package-0", driver="intel-rapl-mmio")]
    script = setting((first, 20 * MICRO), (second, 45 * MICRO), (memory, 8 * MICRO),
                     *((zone, 99 * MICRO) for zone in overlapping))
    bill, sources = measure(box, script, env={"CUDA_VISIBLE_DEVICES": ""})
    assert {name: source["joules"] for name, source in sources.items() if source["counted"]} == \
        {"package-0": 30, "package-1": 40, "dram-1": 7}
    assert bill["joules"] == 77
    assert bill["watts"] == approx(77 / bill["seconds"])


def test_unreadable_or_stuck_rapl_is_unavailable_beside_a_gpu(box, sysfs):
    Gpus(box, 1)
    sysfs.rapl("0", "package-0").chmod(0)
    sysfs.rapl("1", "package-1", joules=5)
    bill, sources = measure(box, "sleep 0.2")
    assert "only root may read" in sources["package-0"]["reason"]
    assert "did not advance" in sources["package-1"]["reason"]
    assert sources["package-0"]["joules"] is sources["package-1"]["joules"] is None
    assert bill["joules"] == sources["gpu0"]["joules"] > 0


def test_one_gpu_of_eight(box, sysfs):
    gpus = Gpus(box, cards(8, watts=None))
    wrapper = box.start("energy", "--", "sh", "-c", "echo ready; read line", stdin=PIPE,
                        env={"CUDA_VISIBLE_DEVICES": uuid(5)})
    assert wrapper.stdout.readline() == "ready\n"
    for index in range(8):
        gpus.set(index, energy_mj=1_000_000 + 111_000 * index)
    shown = wrapper.communicate("\n")[1]
    assert "Joules:   555 J" in shown
    assert [line.split()[0] for line in shown.splitlines() if "nvml" in line] == ["gpu5"]


@pytest.mark.parametrize("machine, options", [(k80(), []), (cards(2), ["--integrate"])])
def test_power_is_integrated(box, sysfs, machine, options):
    Gpus(box, machine)
    bill, sources = measure(box, "sleep 0.3", *options, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert sources["gpu1"]["method"] == "integrated"
    assert bill["joules"] == approx(200 * bill["seconds"])
    assert bill["peak_watts"] == approx(200)


def test_a_counter_that_resets_keeps_what_came_before(box, sysfs):
    gpus = Gpus(box, cards(1, watts=None, energy_mj=10**12))
    wrapper = box.start("energy", "--dump", "dump", "--", "sh", "-c", "echo; read line", stdin=PIPE)
    wrapper.stdout.readline()
    gpus.set(0, energy_mj=10**12 + 300_000)
    wait_for(lambda: any(float(line.split()[1]) for line in
                         (box.dir / "dump").read_text().splitlines()[1:]))
    gpus.set(0, energy_mj=21_000)
    assert "Joules:   321 J" in wrapper.communicate("\n")[1]


def test_a_mig_instance_shares_its_card(box, sysfs):
    Gpus(box, mig())
    _, sources = measure(box, "sleep 0.1", env={"CUDA_VISIBLE_DEVICES": uuid(17, "MIG")})
    assert sources["gpu0"]["shared"] and sources["gpu0"]["joules"] > 0
    assert "gpu1" not in sources


def test_amd_cards_are_numbered_by_bus_and_masked(box, sysfs):
    Gpus(box, 0)
    sysfs.amdgpu(1, "c1", watts=300)
    sysfs.amdgpu(2, "03", watts=100)
    sysfs.amdgpu(3, "41", watts=200, file="power1_input")
    assert measure(box, "true")[0]["watts"] == approx(600)
    bill, sources = measure(box, "true",
                            env={"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"})
    assert bill["watts"] == approx(200)
    assert (sources["amdgpu1"]["utilisation"], sources["amdgpu1"]["peak_temperature"]) == (93, 61)


def test_an_apu_is_not_added_to_its_package(box, sysfs):
    Gpus(box, 0)
    sysfs.amdgpu(1, "03", watts=30)
    sysfs.put("class/hwmon/hwmon1/in1_label", "vddnb")
    bill, sources = measure(box, setting((sysfs.rapl("0", "package-0"), 9 * MICRO)))
    assert bill["joules"] == 9
    assert "included in package-0" in sources["amdgpu0"]["reason"]


@pytest.mark.parametrize("mask, counted", [("0,1", {"node"}), ("1", {"gpu1", "cpu", "memory"})])
def test_a_cray_node_counts_only_if_all_its_gpus_are_ours(box, sysfs, mask, counted):
    Gpus(box, 2)
    script = setting(*((sysfs.cray(name, 100), f"{100 + joules} J 5 us") for name, joules in
                       [("energy", 900), ("cpu_energy", 200), ("memory_energy", 50),
                        ("accel0_energy", 300)]), (sysfs.rapl("0", "package-0"), 190 * MICRO))
    bill, sources = measure(box, script, env={"CUDA_VISIBLE_DEVICES": mask})
    assert {name for name, source in sources.items() if source["counted"]} == counted
    assert bill["joules"] == approx(900 if mask == "0,1" else 250 + sources["gpu1"]["joules"])


@pytest.mark.parametrize("options, env, heading, first", [
    (["--dump", "kept"], {}, ["timestamp gpu0 gpu1"], []),
    ([], {"PMT_DUMP_FILE": "kept"}, ["timestamp gpu0 gpu1"], []),
    ([], {"PMT_DUMPFILE": "kept"}, [], ["S"])])
def test_dumps(box, sysfs, options, env, heading, first):
    Gpus(box, cards(2, energy_mj=None))
    measure(box, 'test -z "$PMT_DUMPFILE$PMT_DUMP_FILE"', *options, env=env)
    lines = (box.dir / "kept").read_text().splitlines()
    assert lines[:len(heading)] == heading
    words = lines[-1].split()
    assert words[:len(first)] == first
    assert words[len(first) + 1:] == (["200.000"] if first else ["100.000"] * 2)


def test_a_dump_that_cannot_be_written(box):
    assert "missing" in box.run("energy", "--dump", "missing/a", "--", "touch", "ran",
                                expect=2).stderr
    assert not (box.dir / "ran").exists()
    done = box.run("energy", "--dump", "/dev/full", "--", "sh", "-c", "exit 4", expect=4)
    assert "the dump is incomplete" in done.stderr


def test_sensors_past_the_limit_are_not_read(box, sysfs):
    for n in range(257):
        sysfs.rapl(n, f"package-{n}")
    _, sources = measure(box, "true")
    assert len(sources) == 256 and "package-256" not in sources


@pytest.mark.parametrize("content, reason", [("1" + " " * 4096, "limit of 4"),
                                             (2**64 - 1, "holds no number")], ids=["long", "huge"])
def test_a_sensors_file_that_holds_no_reading(box, sysfs, content, reason):
    sysfs.rapl("0", "package-0").write_text(f"{content}\n")
    source = measure(box, "true")[1]["package-0"]
    assert source["method"] == "unavailable" and reason in source["reason"]
