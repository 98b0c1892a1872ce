"""The preloaded memory cap, over a double of the CUDA driver."""

import subprocess
import sys
import textwrap

import pytest

from support.gpus import Gpus
from support.harness import BUILD, ROOT
from support.install import install

MEMCAP = BUILD / "librunner-memcap.so"
DOUBLES = BUILD / "doubles/memory"
DRIVER = {"LD_LIBRARY_PATH": str(DOUBLES), "PYTHONPATH": str(ROOT / "tests/support")}
PYTHON = (sys.executable, "-S", "-B", "-u", "-c")


def script(code):
    return (*PYTHON, "from cuda_calls import *\n" + textwrap.dedent(code))


@pytest.fixture
def capped(box):
    """Starts a script in this test's slice of 4 GiB."""
    def start(code, **changes):
        env = box.env | DRIVER | {"LD_PRELOAD": str(MEMCAP), "RUNNER_GPU_MEMORY": str(4 << 30),
                                  "RUNNER_GPU_MEMORY_GROUP": str(box.root)} | changes
        return subprocess.Popen(script(code), env=env, text=True, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return start


def output_of(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output.strip()


@pytest.mark.parametrize("take, give", [
    ("allocate(GIB)", "cuMemFree_v2"),
    ("allocate(GIB)", "cuMemFreeAsync"),
    ("get('cuMemAllocManaged', GIB, 1)", "cuMemFree_v2"),
    ("get('cuMemAllocPitch_v2', byref(c_uint64()), 1000, MIB, 4)", "cuMemFree_v2"),
    ("get('cuArrayCreate_v2', (c_uint64 * 3)(8192, 8192, 4 << 32 | 0x20))", "cuArrayDestroy"),
    ("get('cuArray3DCreate_v2', (c_uint64 * 5)(1024, 1024, 512, 1 << 32 | 2))", "cuArrayDestroy"),
    ("get('cuMemCreate', GIB, ON_DEVICE, 0)", "cuMemRelease"),
    ("get('cuMemAllocAsync', GIB, 0)", "cuMemFreeAsync"),
    ("get('cuMemAllocFromPoolAsync', GIB, pool, 0)", "cuMemFreeAsync"),
    ("get(ctypes.CDLL('libuser.so').allocate_by_linking, GIB)", "cuMemFree_v2"),
    ("get(look_up('cuGetProcAddress', 'cuMemAlloc', 11030), GIB)", "cuMemFree_v2"),
    ("get(look_up(runtime, 'cuMemAlloc', 13000), GIB)", "cuMemFree_v2"),
    ("get(look_up(runtime, 'cuMemAllocAsync', 13000, 2), GIB, 0)", "cuMemFreeAsync"),
])
def test_every_way_to_allocate_stops_at_the_slice_and_counts_frees(capped, take, give):
    output_of(capped(f"""
        runtime = look_up('cuGetProcAddress_v2', 'cuGetProcAddress', 12000)
        pool = get('cuMemPoolCreate', ON_DEVICE)
        held = [{take} for _ in range(5)]
        assert all(held[:4]) and held[4] is None and available() == 0
        call('{give}', held[0], 0)
        assert {take} and not {take}
        """))


def test_the_slice_is_each_cards_size(capped):
    output_of(capped("""
        total = c_uint64()
        allocate(GIB + 1)
        assert get('cuMemGetInfo_v2', byref(total)) == 3 * GIB - 2 * MIB
        assert total.value == get('cuDeviceTotalMem_v2', 0) == 4 * GIB
        assert not allocate(2 ** 64 - 1) and not get('cuMemAllocAsync', 2 ** 64 - 1, 0)
        use_device(1)
        assert allocate(4 * GIB)
        """))


def test_what_the_driver_refuses_or_puts_on_the_host_costs_nothing(capped):
    output_of(capped("""
        assert not allocate(90 * GIB)
        assert get('cuMemCreate', 70 * GIB, ON_HOST, 0)
        assert get('cuMemAllocFromPoolAsync', 70 * GIB, get('cuMemPoolCreate', ON_HOST), 0)
        assert allocate(70 * GIB) and allocate(30 * GIB)
        """, RUNNER_GPU_MEMORY=str(100 << 30)))


def test_mapped_memory_counts_until_its_last_mapping_and_handle_are_gone(capped):
    output_of(capped("""
        for place in (8, 9):
            memory = get('cuMemCreate', GIB, ON_DEVICE, 0)
            call('cuMemMap', place * GIB, GIB, 0, memory, 0)
            call('cuMemRelease', memory)
        assert available() == 2 * GIB
        kept = get('cuMemRetainAllocationHandle', 9 * GIB + 5)
        call('cuMemUnmap', 7 * GIB, 3 * GIB)
        assert available() == 3 * GIB
        call('cuMemRelease', kept)
        assert available() == 4 * GIB
        """))


def test_a_pool_counts_what_it_keeps_and_gives_way(capped):
    output_of(capped("""
        call('cuMemFreeAsync', get('cuMemAllocAsync', 3 * GIB, 0), 0)
        assert available() == GIB
        free(allocate(4 * GIB))
        pool, count = get('cuMemPoolCreate', ON_DEVICE), 0
        while count < 5000 and get('cuMemAllocFromPoolAsync', MIB, pool, 0):
            count += 1
        assert 4096 <= count <= 4096 + 16
        call('cuMemPoolDestroy', pool)
        assert available() == 4 * GIB
        """))


def test_a_lone_pool_is_not_asked_about_what_it_has_to_spare(capped):
    output_of(capped("""
        call('cuMemFreeAsync', get('cuMemAllocAsync', GIB, 0), 0)
        asked = c_int.in_dll(driver, 'pool_questions')
        asked.value = 0
        for _ in range(100):
            call('cuMemFreeAsync', get('cuMemAllocAsync', 32 * MIB, 0), 0)
        assert 0 < asked.value < 20
        assert sum(bool(get('cuMemAllocAsync', 32 * MIB, 0)) for _ in range(200)) == 128
        """, CUDA_VISIBLE_DEVICES="0"))


STEPS = """
        def step():
            for block in [get('cuMemAllocAsync', 16 * MIB, 0) for _ in range(8)]:
                call('cuMemFreeAsync', block, 0)
        step()
"""


def test_a_pool_that_reuses_its_addresses_is_hardly_asked(capped):
    output_of(capped(STEPS + """
        asked = c_int.in_dll(driver, 'pool_questions')
        asked.value = 0
        for _ in range(100):
            step()
        assert 0 < asked.value < 20
        """, CUDA_VISIBLE_DEVICES="0"))


@pytest.mark.parametrize("size", ["MIB", "64 * MIB", "GIB"])
def test_a_pool_at_rest_shares_with_a_process_that_comes_later(capped, size):
    pooled = capped(STEPS + f"""
        assert all(get('cuMemAllocAsync', {size}, 0) for _ in range(GIB // ({size})))
        print()
        input()
        print(sum(bool(get('cuMemAllocAsync', {size}, 0)) for _ in range(3 * GIB // ({size})))
              * {size} // MIB)
        """, CUDA_VISIBLE_DEVICES="0")
    assert pooled.stdout.readline() == "\n"
    later = capped("print(available() // MIB, bool(allocate(2 * GIB))); input()")
    assert later.stdout.readline() == "3072 True\n"
    assert pooled.communicate("\n")[0] == "1024\n"
    later.communicate("\n")


@pytest.mark.parametrize("mask, then, source, left", [
    ("0", "allocate(4 * GIB)", "'cuMemAllocAsync', 64 * MIB", 0),
    ("0,1", "use_device(1); allocate(4 * GIB)", "'cuMemAllocAsync', 64 * MIB", 0),
    ("0", "allocate(GIB); pool = get('cuMemPoolCreate', ON_DEVICE)",
     "'cuMemAllocFromPoolAsync', 64 * MIB, pool", 48)])
def test_what_a_pool_had_to_spare_is_not_spent_twice(capped, mask, then, source, left):
    output_of(capped(f"""
        for size in 3 * GIB, 32 * MIB:
            call('cuMemFreeAsync', get('cuMemAllocAsync', size, 0), 0)
        {then}
        assert sum(bool(get({source}, 0)) for _ in range(100)) == {left}
        """, CUDA_VISIBLE_DEVICES=mask))


FRAGMENT = """
        def fragment(count):
            c_int.in_dll(driver, 'pools_are_fragmented').value = 1
            blocks = [get('cuMemAllocAsync', MIB, 0) for _ in range(count)]
            for block in filter(None, blocks[::2]):
                call('cuMemFreeAsync', block, 0)
            assert all(get('cuMemAllocAsync', MIB, 0) for _ in range(32))
        def reserved():
            value = c_uint64()
            call('cuMemPoolGetAttribute', get('cuDeviceGetMemPool', 0), 5, byref(value))
            return value.value
"""


@pytest.mark.parametrize("blocks, plain", [(4000, 0), (2000, 2000)])
def test_a_fragmented_pool_does_not_grow_past_the_slice(capped, blocks, plain):
    output_of(capped(FRAGMENT + f"""
        fragment({blocks})
        get('cuMemAllocAsync', 24 * MIB, 0)
        assert allocate({plain} * MIB)
        while get('cuMemAllocAsync', 8 * MIB, 0):
            pass
        assert 4096 - 32 <= reserved() // MIB + {plain} <= 4096 + 16 + 32
        """, CUDA_VISIBLE_DEVICES="0"))


def test_a_fragmented_pool_leaves_room_for_another_process_to_grow(capped):
    other = capped("for size in MIB, 2000 * MIB: print(bool(allocate(size))); input()")
    assert other.stdout.readline() == "True\n"
    pooled = capped(FRAGMENT + """
        fragment(2000)
        print(input())
        input()
        while get('cuMemAllocAsync', 8 * MIB, 0):
            pass
        print(reserved() // MIB)
        """, CUDA_VISIBLE_DEVICES="0")
    for process in pooled, other:
        print("True", file=process.stdin, flush=True)
        assert process.stdout.readline() == "True\n"
    assert int(pooled.communicate("\n")[0]) + 2001 <= 4096 + 16 + 32


def test_a_pool_that_cannot_shrink_back_still_serves_what_was_freed(capped):
    output_of(capped(FRAGMENT + """
        get('cuMemAllocAsync', 5 * MIB, 0)
        fragment(4200)
        assert reserved() > 4 * GIB
        again = sum(bool(get('cuMemAllocAsync', MIB, 0)) for _ in range(3000))
        assert again > 1900 and reserved() <= 4 * GIB + 32 * MIB
        """))


@pytest.mark.parametrize("end", ["'cuCtxDestroy_v2', context", "'cuDevicePrimaryCtxReset_v2', 0",
                                 "'cuDevicePrimaryCtxRelease_v2', 0"])
def test_a_context_takes_its_memory_with_it(capped, end):
    output_of(capped(f"""
        context = use_device(0) and use_device(0)
        allocate(GIB)
        call('cuDevicePrimaryCtxRelease_v2', 0)
        assert available() == 3 * GIB
        call({end})
        assert available() == 4 * GIB
        """))


def test_racing_threads_and_processes_get_exactly_the_slice(capped):
    racers = [capped("""
        import threading
        held = []
        def race():
            while address := allocate(2 * MIB):
                held.append(address)
        threads = [threading.Thread(target=race) for _ in range(4)]
        print(input())
        input()
        [t.start() for t in threads], [t.join() for t in threads]
        print(len(held))
        input()
        """) for _ in range(4)]
    for word in ("ready", "go"):
        for racer in racers:
            print(word, file=racer.stdin, flush=True)
        answers = [racer.stdout.readline() for racer in racers]
    assert sum(map(int, answers)) == 2048


def test_processes_share_by_run_and_card_and_a_dead_one_gives_back(capped):
    holder = capped("""
        import os
        allocate(3 * GIB)
        if os.fork() == 0:
            print(available() // GIB)
        input()
        """)
    assert holder.stdout.readline() == "1\n"
    left = "print(available() // GIB); use_device(1); print(available() // GIB)"
    assert output_of(capped(left)).split() == ["1", "4"]
    assert output_of(capped(left, CUDA_VISIBLE_DEVICES="1,0")).split() == ["4", "1"]
    assert output_of(capped(left, RUNNER_GPU_MEMORY_GROUP="another run")).split() == ["4", "4"]
    holder.kill()
    holder.wait()
    assert output_of(capped(left)).split() == ["4", "4"]


def test_gpus_past_the_limit_are_not_capped(capped):
    assert output_of(capped("""
        for device in 255, 256:
            print(get('cuMemCreate', 5 * GIB, (c_int * 4)(1, 0, 1, device), 0) is None)
        """)).split() == ["True", "False"]


def test_a_process_past_the_limit_warns_and_counts_alone(capped):
    """One process takes the places of 1,023."""
    said = output_of(capped("""
        import fcntl, os
        allocate(MIB)
        own = [line.split() for line in open("/proc/locks") if f" {os.getpid()} " in line]
        [slot] = [int(words[-2]) for words in own if "POSIX" in words]
        ledger = os.open(f"/tmp/runner-memcap-v1-{os.geteuid()}", os.O_RDWR)
        for n in range(1, 1023):
            fcntl.lockf(ledger, fcntl.LOCK_EX, 1, slot + (n << 22))
        if os.fork() == 0:
            print(available() // MIB)
        else:
            os.wait()
        """))
    assert "holds for this process alone" in said and said.split()[-1] == "4096"


def test_a_driver_that_answers_no_questions_does_not_lift_the_cap(capped):
    bare = {"LD_LIBRARY_PATH": str(DOUBLES / "bare")}
    holder = capped("print(bool(allocate(GIB))); input()", **bare)
    assert holder.stdout.readline() == "True\n"
    output_of(capped("""
        found = look_up('cuGetProcAddress_v2', 'cuMemAlloc', 12000)
        pooled = get('cuMemAllocAsync', 2 * GIB, 0)
        assert not get('cuMemAllocAsync', 2 * GIB, 0) and not get(found, 2 * GIB)
        call('cuMemFreeAsync', pooled, 0)
        assert available() == 3 * GIB
        """, **bare))


def test_dlsym_keeps_its_meaning_and_unknown_versions_pass_through(capped):
    output_of(capped("""
        user = ctypes.CDLL('libuser.so')
        assert user.finds_itself_by_default() & 1 and user.finds_its_dependency_next() & 1
        assert not hasattr(driver, 'cuMipmappedArrayCreate')
        assert look_up('cuGetProcAddress', 'cuMemAlloc', 99000)() == 99
        """))


def test_a_program_without_cuda_sees_none(box):
    code = """if True:
        import ctypes
        assert not hasattr(ctypes.CDLL(None), 'cuMemAlloc_v2')
        assert 'libcuda' not in open('/proc/self/maps').read()
        """
    env = box.env | DRIVER | {"LD_PRELOAD": str(MEMCAP), "RUNNER_GPU_MEMORY": "1"}
    done = subprocess.run((*PYTHON, code), env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_library_needs_only_libc():
    needed = subprocess.check_output(["objdump", "-p", MEMCAP], text=True)
    names = {line.split()[1].split(".")[0] for line in needed.splitlines() if "NEEDED" in line}
    assert {name for name in names if name.startswith("lib")} <= {"libc", "libdl", "libpthread"}


@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_a_run_is_held_to_gpu_memory(box, folder):
    box.env.update(DRIVER)
    Gpus(box, 1)
    install(box, folder, MEMCAP)
    show = script("print('left', available() // GIB)")
    box.run("train", "gpu.memory=4G", "--", *show)
    assert box.run("logs").stdout == "left 4\n"
    box.run("train", "gpu.memory=4G", "gpu.enforceMemory=false", "--", *show)
    assert box.run("logs").stdout == "left 80\n"


def test_the_users_own_preload_stays_and_a_cpu_run_gets_none(box):
    Gpus(box, 1)
    dry_run = ("train", "--dry-run", "gpu.memory=4G")
    env = box.json(*dry_run, "env.LD_PRELOAD=libm.so.6", "--", "true")["env"]
    first, cap = env["LD_PRELOAD"].split(":")
    assert first == "libm.so.6" and cap.endswith(MEMCAP.name)
    assert "LD_PRELOAD" not in box.json(*dry_run, "gpu.count=0", "--", "true")["env"]


@pytest.mark.parametrize("folder, files", [("bare", []), ("a:b", [MEMCAP])])
def test_a_slice_that_cannot_be_enforced_is_refused(box, folder, files):
    Gpus(box, 1)
    install(box, folder, *files)
    done = box.run("train", "gpu.memory=4G", "--", "true", expect=None)
    assert done.returncode != 0 and "gpu.enforceMemory = false" in done.stderr
    assert box.json("status")["runs"] == []


@pytest.mark.parametrize("take", [
    "get('cuMemAllocFromPoolAsync', GIB, managed, 0)",
    "get('cuMemAllocFromPoolAsync', GIB, local, 0)",
    "get('cuMemCreate', GIB, ON_PART, 0)",
])
def test_managed_pools_and_parts_of_a_device_count(capped, take):
    output_of(capped(f"""
        ON_PART = (c_int * 4)(1, 0, 6, 0x100)
        managed = get('cuMemPoolCreate', (c_int * 4)(2, 0, 0, 0))
        local = get('cuMemPoolCreate', ON_PART)
        held = [{take} for _ in range(5)]
        assert all(held[:4]) and held[4] is None and available() == 0
    """))


def test_a_pooled_allocation_is_charged_to_its_streams_device(capped):
    output_of(capped("""
        use_device(1)
        stream = get('cuStreamCreate', 0)
        use_device(0)
        held = [get('cuMemAllocAsync', GIB, stream) for _ in range(5)]
        assert all(held[:4]) and held[4] is None and available() == 4 * GIB
        use_device(1)
        assert available() == 0
    """))
