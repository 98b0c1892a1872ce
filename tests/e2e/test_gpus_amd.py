"""AMD GPUs, on made-up trees of the kernel's files."""

import pytest
from pytest import approx

from support.amd import Amd, card, partitioned, two_groups
from support.gpus import GIB, Gpus

MASKS = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
         "GPU_DEVICE_ORDINAL"]
SHOW = " ".join(f"{name[:3]}=${{{name}-unset}}" for name in MASKS)


@pytest.fixture(autouse=True)
def without_nvidia(box):
    Gpus(box, 0)


def masks(box, *settings, **options):
    """What the trainer is given, by the first letters of each variable that is set."""
    box.run("train", *settings, "--", "sh", "-c", f"echo {SHOW} >masks", **options)
    words = (box.dir / "masks").read_text().split()
    return dict(word.split("=") for word in words if not word.endswith("=unset"))


def test_cards_are_listed_by_bus_and_masked_by_node(box):
    amd = Amd(box, two_groups())
    amd.occupy(2, pid=4_200_001)
    amd.sysfs.put(f"{amd.pci(2)}/gpu_busy_percent", 97)
    gpus = box.json("gpus")["gpus"]
    assert [gpu["uuid"][-2:] for gpu in gpus] == ["03", "26", "43", "63", "83", "a3", "c3", "e3"]
    assert [gpu["state"] for gpu in gpus] == ["busy"] + ["free"] * 7
    assert (gpus[0]["name"], gpus[0]["vendor"]) == ("AMD Instinct MI210", "amd")
    assert (gpus[0]["memory_total"], gpus[0]["utilization"]) == (64 * GIB, 97)
    assert [(h["pid"], h["memory"]) for h in gpus[0]["holders"]] == [(4_200_001, 9 * GIB)]
    assert masks(box, "gpu.devices=1") == {"ROC": "3"}
    assert masks(box, "gpu.devices=GPU-abc00000000000e3") == {"ROC": "4"}


def test_a_run_stays_within_one_xgmi_group(box):
    Amd(box, two_groups()).occupy(0)
    assert sorted(masks(box, "gpu.count=4")["ROC"].split(",")) == ["4", "5", "6", "7"]
    topo = box.json("gpus", "--topo")
    assert topo["links"][0] == ["X", "XGMI", "XGMI", "XGMI", "SYS", "SYS", "SYS", "SYS"]
    assert topo["cpus"] == ["0"] * 4 + ["1"] * 4
    assert "XGMI  Infinity Fabric" in box.run("gpus", "--topo").stdout


def test_a_link_that_forbids_peer_access_is_explained(box):
    Amd(box, [card(3), card(4, link_flags=17)])
    assert "xGMI" in box.json("gpus", "--topo")["p2p_faults"][0]["cause"]
    box.run("train", "gpu.count=2", "gpu.p2p=require", "--", "true", expect=1)


@pytest.mark.parametrize("inherited, given", [
    ({"ROC": "5,2"}, "5,2"),
    ({"ROC": "5,2,7", "HIP": "2,0"}, "7,5"),
    ({"CUD": "6"}, "6"),
    ({"ROC": "1,1,2"}, "1"),
    ({"ROC": "3,9,2"}, "3"),
    ({"ROC": "GPU-ABC0000000000026,0"}, "GPU-abc0000000000026,GPU-abc0000000000063"),
    ({"ROC": "2,3", "CUD": "2,3", "GPU": "2,3", "job": "1"}, "2,3"),
    ({"ROC": "1", "HIP": "1"}, None),
    ({"ROC": "GPU-abc"}, None),
    ({"ROC": ""}, None),
])
def test_an_inherited_mask_is_never_widened_nor_applied_twice(box, inherited, given):
    Amd(box, two_groups())
    names = {name[:3]: name for name in MASKS} | {"job": "SLURM_JOB_ID"}
    env = {names[short]: value for short, value in inherited.items()}
    if "job" in inherited:
        assert box.run("gpus", "--pick", 2, env=env).stdout.strip() == given
    elif given:
        assert masks(box, "gpu.count=all", env=env) == {"ROC": given}
    else:
        assert "hides them all" in box.run("train", "--", "true", env=env, expect=1).stderr


def test_partitions_are_reserved_one_by_one_and_share_their_cards_energy(box):
    amd = Amd(box, partitioned())
    amd.occupy(4)
    amd.sysfs.put(f"{amd.pci(4)}/mem_info_vram_used", 9 * GIB)
    gpus = box.json("gpus")["gpus"]
    assert len({gpu["uuid"] for gpu in gpus}) == 8
    assert [(g["state"], g["memory_used"]) for g in gpus[:2]] == [("busy", 9 * GIB), ("free", 0)]
    assert {gpu["memory_total"] for gpu in gpus} == {48 * GIB}
    assert masks(box, "gpu.count=4") == {"ROC": "0,1,2,3"}
    for mask, watts, shared in [("0,1,2,3", 100, False), ("1,5", 200, True)]:
        bill = box.json("energy", "--", "true", env={"ROCR_VISIBLE_DEVICES": mask})
        assert bill["watts"] == approx(watts, rel=0.01)
        assert {s["shared"] for s in bill["sources"] if s["source"] == "amdgpu"} == {shared}


def test_closed_cards_renumber_the_rest(box):
    Amd(box, [card(3, closed="cgroup"), card(4, closed="render"), card(6), card(5)])
    assert [gpu["state"] for gpu in box.json("gpus")["gpus"]] == ["forbidden", "free", "free"]
    assert masks(box, "gpu.devices=GPU-abc0000000000005") == {"ROC": "1"}


def test_a_host_whose_cards_are_all_closed_has_none(box):
    Amd(box, [card(3, closed="render")])
    assert "group `render`" in box.run("train", "--", "true", expect=1).stderr
    assert masks(box, "gpu.whenAbsent=cpu") == {"ROC": "", "CUD": ""}


def test_a_mixed_host_gives_a_run_one_vendors_cards_and_hides_the_others(box):
    nvidia = Gpus(box, 1)
    Amd(box, [card(3), card(4)])
    assert [gpu["vendor"] for gpu in box.json("gpus")["gpus"]] == ["nvidia", "amd", "amd"]
    assert masks(box, "gpu.count=all") == {"CUD": "0", "ROC": ""}
    assert masks(box, "gpu.model=MI210", "gpu.count=2") == {"ROC": "0,1", "HIP": "0,1", "CUD": ""}
    nvidia.occupy(0)
    box.run("train", "gpu.whenBusy=fail", "--", "true", expect=1)


def test_a_processors_graphics_are_taken_only_by_name(box):
    amd = Amd(box, [card(3)])
    amd.sysfs.put(f"{amd.pci(0)}/hwmon/hwmon0/in1_label", "vddnb")
    assert masks(box, "gpu.whenAbsent=cpu") == {"ROC": "", "CUD": ""}
    assert masks(box, "gpu.devices=0") == {"ROC": "0"}


def test_the_card_that_a_run_has_is_billed(box):
    Amd(box, [card(0x63, watts=300), card(0x03, watts=100)])
    run = box.detach("gpu.devices=1", "--", "sleep", "0.5")
    box.run("wait", run)
    billed = [s for s in box.json("energy", run)["sources"] if s["source"] == "amdgpu"]
    assert [(s["name"], s["watts"]) for s in billed] == [("amdgpu1", approx(300, rel=0.01))]


def test_a_slice_that_cannot_be_enforced_takes_the_whole_card(box):
    amd = Amd(box, [card(3)])
    first = box.detach("gpu.memory=4G", "--", "sh", "-c", "echo cap=$RUNNER_GPU_MEMORY.; sleep 60")
    box.wait_log(first, "cap=.")
    assert "cannot be enforced on AMD GPUs" in box.run("status", first).stdout
    assert box.json("gpus")["gpus"][0]["state"] == "busy"
    amd.occupy(0, pid=box.processes("echo cap=")[-1])
    assert "AMD's driver cannot move" in box.run("pause", first, expect=1).stderr
    box.run("stop", "--now", first)
    amd.vacate()
    for _ in range(2):
        run = box.detach("gpu.memory=4G", "gpu.enforceMemory=false", "--", "sleep", "60")
        box.wait_state(run, "running")


def test_doctor_names_the_driver_and_asks_for_no_cuda(box):
    amd = Amd(box, two_groups())
    amd.sysfs.put(f"{amd.pci(2)}/ras/umc_err_count", "ue: 2\nce: 40")
    checks = box.json("doctor", expect=None)["checks"]
    details = [check["detail"] for check in checks]
    assert "AMD driver with 8 GPUs" in details
    assert "GPU 0 has had uncorrected memory errors" in details
    assert "cuda" not in {check["name"] for check in checks}
    assert "cannot measure AMD" in box.run("gpus", "--measure", expect=1).stderr
