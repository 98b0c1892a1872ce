"""The observer changes nothing that a program does, and `files` lists what the run wrote."""

import resource
import subprocess
import sys

import pytest

from support.harness import ROOT
from support.observed import OBSERVER, runs_alike, written

TRAIN = ("train", "gpu.count=0")


def compiled(box, compiler, *flags):
    program = box.root / "file_calls"
    subprocess.run([compiler, "-D_GNU_SOURCE", *flags, ROOT / "tests/doubles/file_calls.c",
                    "-pthread", "-o", program], check=True)
    return str(program)


def shell(box, script, *settings):
    box.run(*TRAIN, *settings, "--", "sh", box.write("../script.sh", script))


def python(box, code, *settings):
    box.run(*TRAIN, *settings, "--", sys.executable, box.write("../script.py", code))


@pytest.mark.parametrize("build", ["cc", "cc -O1 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64",
                                   "cc -fsanitize=address", "musl-gcc"])
def test_every_call_gives_the_same_result_errno_and_descriptor(box, build):
    box.env["ASAN_OPTIONS"] = "detect_leaks=0"
    names = runs_alike(box, compiled(box, *build.split()))
    assert set(written(box)) == names and "moved/inner" in names


def test_threads_children_and_signal_handlers(box):
    names = runs_alike(box, compiled(box, "cc"), "stress")
    assert set(written(box)) == names and len(names) == 201


@pytest.mark.parametrize("through", [(), ("sh", "-c")], ids=["itself", "from a shell"])
def test_a_static_program_runs_as_before_and_runner_says_what_it_cannot_know(box, through):
    runs_alike(box, *through, compiled(box, "cc", "-static"))
    report = box.json("files")
    assert report["files"] == [] and "static" in report["incomplete"]
    assert "cannot know" in box.run("files").stderr


@pytest.mark.parametrize("interpreter", ["sh", "bash"])
def test_shells_and_their_tools(box, interpreter):
    script = box.write("../script.sh", """
        exec 3>three; echo a >&3; (echo b >sub) & wait
        mkdir -p 'a b/c'; echo "$(echo c | tee 'a b/c/new
        line')"; cp three copy; mv 'a b' d; ln -s d link; echo d >link/through
        sed -i s/a/b/ copy; echo e >gone; rm gone; gzip sub; ls /proc/self/fd; cat missing
        exec env touch last
    """)
    names = runs_alike(box, interpreter, str(script))
    assert set(written(box)) == names and "d/through" in names


def test_python_with_workers_and_a_rename_that_bypasses_the_c_library(box):
    script = box.write("../script.py", """
        import ctypes, multiprocessing, os, platform, subprocess, tempfile
        def save(name):
            with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
                file.write(b"x")
            os.replace(file.name, name)
        with multiprocessing.Pool(2) as pool:
            pool.map(save, ["a", "b"])
        subprocess.run(["cp", "a", "c"])
        os.mkdir("draft")
        for _ in range(3):
            open("draft/.tmp123", "x").close()
            renameat2 = {"x86_64": 316, "aarch64": 276, "ppc64le": 357}[platform.machine()]
            ctypes.CDLL(None).syscall(renameat2, -100, b"draft/.tmp123", -100, b"draft/w", 0)
        os.rename("draft", "done")
    """)
    assert runs_alike(box, sys.executable, str(script)) == {"a", "b", "c", "done/w"}
    assert set(written(box)) == {"a", "b", "c", "done/w"}


def test_only_what_the_run_wrote_is_listed_with_its_kind(box):
    for name in ("read", "moved", "rewritten", "appended"):
        box.write(name, "the user's")
    shell(box, """
        cat read; mv moved elsewhere; echo 1 >rewritten; echo 2 >>appended; echo 3 >replaced
        printf 'epoch,loss\\n1,0.5\\n2,0.4\\n3,0.3\\n' >history.csv
        echo "epoch 1 loss 0.5" >scores.txt; echo 4 >../outside
        echo weights >"$RUNNER_CHECKPOINT_DIR/model1.bin"
    """, "score.file=scores.txt", "checkpoint.dir=out", "trainer.setup=touch prepared")
    box.write("another", "the user's").replace(box.dir / "replaced")
    assert written(box) == {"rewritten": "other", "appended": "other", "../outside": "other",
                            "scores.txt": "scores", "history.csv": "scores",
                            "out/model1.bin": "checkpoint"}
    assert box.json("files")["incomplete"] is None
    assert "checkpoint  8 B" in box.run("files").stdout


def test_all_ranks_and_attempts_are_covered(box):
    box.write("../script.sh", "touch file-$RANK-$1")
    box.run(*TRAIN, "trainer.launcher=ranks", "trainer.ranks=2",
            "trainer.command=sh ../script.sh ${run.attempt}")
    box.run("resume")
    assert set(written(box)) == {"file-0-1", "file-1-1", "file-0-2", "file-1-2"}


@pytest.mark.parametrize("way", ["env.LD_PRELOAD=libm.so.6",
                                 "trainer.setup=export LD_PRELOAD=libm.so.6"])
def test_the_users_own_preload_stays_first(box, way):
    shell(box, "echo $LD_PRELOAD >seen", way)
    assert (box.dir / "seen").read_text() == f"libm.so.6:{OBSERVER}\n"
    assert set(written(box)) == {"seen"}


def test_a_script_that_replaces_the_preload_is_named(box):
    shell(box, "LD_PRELOAD=libm.so.6 touch unseen")
    assert "/touch (" in box.json("files")["incomplete"]


def test_a_program_that_runs_commands_elsewhere_is_named(box):
    shell(box, "ssh -V")
    assert "/ssh (" in box.json("files")["incomplete"]


def test_a_record_that_was_lost_is_admitted(box):
    shell(box, "ulimit -f 8; touch unseen")
    assert "room" in box.json("files")["incomplete"]


def test_it_can_be_turned_off(box):
    shell(box, "echo $LD_PRELOAD$RUNNER_OBSERVER >seen", "trainer.observe=false")
    assert (box.dir / "seen").read_text() == "\n"
    assert "trainer.observe" in box.json("files")["incomplete"]


@pytest.mark.parametrize("trouble", ["gone", "size limit"])
def test_a_record_that_cannot_be_written_changes_nothing(box, trouble):
    if trouble == "size limit":
        (box.root / "rank.writes").write_text("x" * 100)
    done = subprocess.run(
        ["sh", "-c", "echo a >one && mv one two && cat two"], cwd=box.dir, capture_output=True,
        env=box.env | {"LD_PRELOAD": str(OBSERVER), "RUNNER_OBSERVER": str(box.root / "rank")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert (done.returncode, done.stdout, done.stderr) == (0, b"a\n", b"")


def test_a_full_disk_changes_nothing_and_is_marked(box):
    script = box.write("../full.sh", f"""
        mkdir ../small; mount -t tmpfs -o size=4k tmpfs ../small; cd ../small
        : >rank.writes; head -c 4096 /dev/zero >filler; cd ../work
        LD_PRELOAD={OBSERVER} RUNNER_OBSERVER={box.root}/small/rank \\
            sh -c 'echo a >one && mv one two && cat two'
        stat -c '%s %a' ../small/rank.writes
    """)
    done = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-e", script],
                          cwd=box.dir, env=box.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "a\n0 700\n", "")


def test_a_record_that_was_cut_short_costs_only_itself(box):
    shell(box, r"""
        touch before; printf '\0C1 1 0 1 1 20 0 /cut' >>"$RUNNER_OBSERVER.writes"; touch after
    """)
    assert {"before", "after"} <= set(written(box))
    assert "room" in box.json("files")["incomplete"]


def test_a_flood_of_files_is_bounded_and_hides_no_save(box):
    python(box, """
        import os
        os.mkdir("cache")
        for i in range(21000):
            os.close(os.open(f"cache/{i}.pt", os.O_WRONLY | os.O_CREAT))
            os.close(os.open(f"cache/{i}.pt", os.O_RDONLY))
        open("saved.pt", "w").write("weights")
    """)
    report = box.json("files")
    assert 20000 <= len(report["files"]) < 20500 and "cache" in report["incomplete"]
    assert report["files"][-1]["path"].endswith("/saved.pt")
    assert next(box.store.glob("runs/*/attempts/1/node-0/*.reads")).stat().st_size < 100_000
