"""What runner itself costs: time for a run, memory while supervising, and `status`."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator

from measure import FRAMEWORKS, RUNNER, Result, Scratch, side_by_side

TORCHRUN = [shutil.which("torchrun") or str(FRAMEWORKS / "bin" / "torchrun"), "--standalone",
            "--no-python"]


def marked_processes(mark: str) -> list[tuple[str, float]]:
    """The name and the proportional set size, in MiB, of each process with that NAME=VALUE."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (process / "environ").read_bytes().split(b"\0"):
                lines = (process / "smaps").read_text().splitlines()
                kib = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
                found.append(((process / "comm").read_text().strip(), kib / 1024))
        except OSError:
            continue
    return found


def pss_while_supervising(scratch: Scratch, argv: list[str], settle: float) -> float:
    mark = f"BENCH_MARK={scratch.dir}"
    with subprocess.Popen(argv + ["sleep", "100"], cwd=scratch.dir, stderr=subprocess.DEVNULL,
                          env=scratch.env | {"BENCH_MARK": str(scratch.dir)}) as process:
        while "sleep" not in dict(marked_processes(mark)):
            assert process.poll() is None, f"{argv[0]} did not start the trainer"
            time.sleep(0.2)
        time.sleep(settle)
        pss = sum(size for name, size in marked_processes(mark) if name != "sleep")
        process.terminate()
    return pss


def run_time(scratch: Scratch) -> Result:
    def ten_runs() -> None:
        for _ in range(10):
            scratch.runner("train", "gpu.count=0", "--", "true")
    ten, torchrun = side_by_side([ten_runs, lambda: scratch.run(*TORCHRUN, "true")], 3)
    ratio = torchrun / (ten / 10)
    return Result("a whole run of `true`", "at most 1/80 of torchrun's time",
                  f"1/{ratio:.0f} ({ten * 100:.0f} ms against {torchrun:.1f} s)", ratio >= 80)


def memory(scratch: Scratch) -> Iterator[Result]:
    plain = pss_while_supervising(scratch, [str(RUNNER), "train", "gpu.count=0", "--"], 1)
    yield Result("runner's processes for one run, `train` included, without NVML",
                 "within 10 MiB (PSS)", f"{plain:.1f} MiB", plain <= 10)
    what, target = "the same with NVML", "within a tenth of torchrun's"
    if not scratch.runner("gpus", "--json").count("uuid"):
        yield Result(what, target, "needs a GPU", None)
        return
    with_nvml = pss_while_supervising(scratch, [str(RUNNER), "train", "--"], 3)
    torchrun = pss_while_supervising(scratch, TORCHRUN, 1)
    yield Result(what, target, f"{with_nvml:.1f} MiB against {torchrun:.0f} MiB",
                 with_nvml <= torchrun / 10)


def status_by_log_size(scratch: Scratch) -> Result:
    homes = [Scratch(scratch.dir / name) for name in ("empty", "large")]
    for home, size in zip(homes, (0, 1000 * 1000 * 1000)):
        home.dir.mkdir()
        home.runner("train", "--detach", "gpu.count=0", "--", "sh", "-c",
                    f"yes 'Score at iteration 7 is 0.25' | head -c {size}; touch full; sleep 999")
        while not (home.dir / "full").exists():
            time.sleep(0.1)
    os.sync()
    empty, large = side_by_side([lambda: homes[0].runner("status"),
                                 lambda: homes[1].runner("status")], 200)
    for home in homes:
        home.runner("stop")
    return Result("`status` with a 1 GB log", "within 10% of one with an empty log",
                  f"{large / empty - 1:+.1%} ({large * 1000:.1f} ms)", large <= 1.1 * empty)


def fill_store(home: Scratch, count: int) -> list[str]:
    """Ten real runs, and copies of the first under further ids. Returns their summaries' paths."""
    home.dir.mkdir()
    for _ in range(10):
        home.runner("train", "gpu.count=0", "run.name=run", "--", "sh", "-c",
                    "for e in 1 2 3; do echo epoch $e/3 loss 0.$((5 - e))123 val_loss 0.41$e; done")
    runs = home.dir / "state" / "runs"
    files = {name: (runs / "run-1" / name).read_text() for name in ("summary", "run.json")}
    for number in range(11, count + 1):
        (runs / f"run-{number}").mkdir()
        for name, text in files.items():
            (runs / f"run-{number}" / name).write_text(text.replace("run-1\n", f"run-{number}\n"))
    return [f"state/runs/run-{number}/summary" for number in range(1, count + 1)]


def status_by_run_count(scratch: Scratch) -> Iterator[Result]:
    few, many = Scratch(scratch.dir / "few"), Scratch(scratch.dir / "many")
    fill_store(few, 10)
    summaries = fill_store(many, 10_000)
    assert many.runner("status", "--all").count(" finished ") == 10_000

    def quietly(*argv: str) -> None:
        subprocess.run(argv, cwd=many.dir, env=many.env, check=True, stdout=subprocess.DEVNULL)
    listing, cat = side_by_side([lambda: quietly(str(RUNNER), "status", "--all"),
                                 lambda: quietly("cat", *summaries)], 15)
    yield Result("`status --all` over 10,000 runs", "at most 1.5 times `cat` of a file from each",
                 f"{listing / cat:.2f} times ({listing * 1000:.0f} ms)", listing <= 1.5 * cat)
    ten, all_ = side_by_side([lambda: few.runner("status"), lambda: many.runner("status")], 50)
    yield Result("`status` with 10,000 runs on disk", "at most twice as long as with 10",
                 f"{all_ / ten:.2f} times ({all_ * 1000:.1f} ms)", all_ <= 2 * ten)


def run(scratch: Scratch) -> Iterator[Result]:
    yield run_time(scratch)
    yield from memory(scratch)
    yield status_by_log_size(scratch)
    yield from status_by_run_count(scratch)
