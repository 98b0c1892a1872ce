"""Whether time and memory grow linearly with each kind of input: a large one, and ten times it."""

import json
import os
import struct
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from measure import ROOT, RUNNER, Result, Scratch, Word

sys.path.append(str(ROOT / "tests"))

from support import tfevents  # noqa: E402
from support.amd import Amd, two_groups  # noqa: E402
from support.harness import Box  # noqa: E402

# Twice the tenfold of linear growth, for caches, sorting and noise. Quadratic growth gives 100.
MOST_GROWTH = 20
ROUNDS = 2

# A process's peak counts what it had before its exec, so the parent must be small.
USAGE = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


@dataclass
class Input:
    """`prepare` writes one of a size, and returns the arguments with which `program` reads it."""

    what: str
    size: int
    prepare: Callable[[Scratch, int], list[Word]]
    program: Word = RUNNER


def put(scratch: Scratch, name: str, text: str) -> Path:
    path = scratch.dir / name
    path.write_text(text)
    return path


def properties(scratch: Scratch, keys: int) -> list[Word]:
    lines = (f"layer{n}.width = ${{base}}{n}\n" for n in range(keys))
    return ["config", put(scratch, "big.properties", "base = 1\n" + "".join(lines))]


def libconfig(scratch: Scratch, keys: int) -> list[Word]:
    lines = (f"width{n} = {n};\n" for n in range(keys))
    return ["config", put(scratch, "big.cfg", "layers = {\n" + "".join(lines) + "};\n")]


def log_line(scratch: Scratch, kibibytes: int) -> list[Word]:
    line = "step 1 loss 0.5 " + "lr=0.01 " * (kibibytes * 128) + "\n"
    return ["scores", put(scratch, "long.log", line * 300)]


def endless_line(scratch: Scratch, mebibytes: int) -> list[Word]:
    return ["scores", put(scratch, "endless.log", "lr=0.01 " * (mebibytes << 17))]


def pattern(scratch: Scratch, alternatives: int) -> list[Word]:
    names = "|".join(f"net{n}" for n in range(alternatives))
    lines = (f"net{n % alternatives} gave 0.{n}\n" for n in range(50_000))
    return ["scores", "--pattern", f"(?:{names}) gave (?<loss>\\S+)",
            put(scratch, "own.log", "".join(lines))]


def checkpoint_header(scratch: Scratch, tensors: int) -> list[Word]:
    header = json.dumps({f"t{n}": {"dtype": "U8", "shape": [1], "data_offsets": [n, n + 1]}
                         for n in range(tensors)}).encode()
    folder = scratch.dir / f"saved{tensors}"
    folder.mkdir()
    model = folder / "model1.safetensors"
    model.write_bytes(struct.pack("<Q", len(header)) + header + bytes(tensors))
    os.utime(model, (0, 0))
    run = scratch.runner("train", "--detach", "gpu.count=0", f"checkpoint.dir={folder}",
                         "checkpoint.existing=resume", "--", "true").strip()
    scratch.runner("wait", run)
    return ["pull", "--force", "--run", run, model.name, scratch.dir / "pulled.safetensors"]


def topology(scratch: Scratch, lines: int) -> list[Word]:
    """A table at the end of a job's output."""
    rows = (f"GPU{a}\t" + "\t".join("X" if a == b else "NV2" for b in range(8)) + "\n"
            for a in range(8))
    text = "node7: GPU0 has finished step 12 of 500\n" * lines + "".join(rows)
    return ["gpus", "--topo", "--from", put(scratch, "topo.txt", text)]


def scheduler_output(scratch: Scratch, jobs: int) -> list[Word]:
    """A run's job waits behind that many. The scheduler's commands only print a file."""
    record = "Job Id: {}.head\n    Job_Name = other\n    job_state = Q\n    queue = gpu\n\n"
    put(scratch, "queue.txt", "".join(record.format(n) for n in range(jobs, 0, -1)))
    if not (scratch.dir / "qsub").exists():
        put(scratch, "qsub", "#!/bin/sh\necho 1.head\n").chmod(0o755)
        put(scratch, "qstat", f"#!/bin/sh\nexec cat '{scratch.dir}/queue.txt'\n").chmod(0o755)
        end_all = f"#!/bin/sh\nsed -i 's/= Q/= F/' '{scratch.dir}/queue.txt'\n"
        put(scratch, "qdel", end_all).chmod(0o755)
        scratch.env["PATH"] = f"{scratch.dir}:{scratch.env['PATH']}"
        scratch.runner("train", "--detach", "run.name=job", "cluster.scheduler=openpbs",
                       "--", "true")
    return ["status", "job"]


def sweep(scratch: Scratch, values: int) -> list[Word]:
    rates = ", ".join(f"0.000{n}" for n in range(values))
    text = ("trainer.command = true ${lr} ${seed}\ngpu.count = 0\n"
            f"sweep.vary.lr = {rates}\nsweep.vary.seed = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9\n")
    return ["sweep", "--dry-run", put(scratch, "grid.conf", text)]


def new_folder(scratch: Scratch, name: str) -> Path:
    (scratch.dir / name).mkdir()
    return scratch.dir / name


def ended_run(scratch: Scratch, name: str, script: str) -> str:
    scratch.runner("train", f"run.name={name}", f"trainer.dir={new_folder(scratch, name)}",
                   "gpu.count=0", "--", "sh", "-c", script)
    return name


def observer_records(scratch: Scratch, files: int) -> list[Word]:
    script = f"for n in $(seq {files}); do echo $n >sample$n.out; done"
    run = ended_run(scratch, f"writer{files}", script)
    assert len(json.loads(scratch.runner("files", "--json", run))["files"]) == files
    return ["files", run]


def event_file(scratch: Scratch, steps: int) -> list[Word]:
    records = (tfevents.scalar("train/loss", step, 1 / step) for step in range(1, steps + 1))
    return ["scores", tfevents.write(scratch.dir / f"events{steps}", *records)]


def score_file(scratch: Scratch, rows: int) -> list[Word]:
    """The log has the same steps, so the two must be joined."""
    script = (f"seq -f 'step %.0f loss 0.5' {rows}; "
              f"(echo step,loss,val_loss; seq -f %.0f,0.51,0.62 {rows}) >metrics.csv")
    run = ended_run(scratch, f"table{rows}", script)
    assert json.loads(scratch.runner("scores", "--json", run))["last_loss"] == 0.51
    return ["scores", "--csv", run]


def project(scratch: Scratch, name: str, files: int) -> Path:
    folder = new_folder(scratch, name)
    scratch.run("git", "init", "--quiet", folder)
    for n in range(files):
        (folder / f"module{n}.py").write_text(f"width = {n}\n")
    return folder


def dry_run(folder: Path) -> list[Word]:
    return ["train", "--dry-run", "gpu.count=0", f"trainer.dir={folder}", "--", "true"]


def snapshot(scratch: Scratch, files: int) -> list[Word]:
    return dry_run(project(scratch, f"project{files}", files))


def ignore_file(scratch: Scratch, rules: int) -> list[Word]:
    folder = project(scratch, f"ignoring{rules}", 300)
    (folder / ".gitignore").write_text("".join(f"*draft{n}*\n" for n in range(rules)))
    return dry_run(folder)


def git_index(scratch: Scratch, paths: int) -> list[Word]:
    """It is read to see whether an ignored file is tracked."""
    folder = project(scratch, f"tracking{paths}", 300)
    (folder / ".gitignore").write_text("module1*\n")
    entries = "".join(f"100644 {'1' * 40}\tlib/{n:07}.py\n" for n in range(paths))
    subprocess.run(["git", "update-index", "--index-info"], cwd=folder, input=entries, text=True,
                   check=True)
    return dry_run(folder)


def profile_samples(scratch: Scratch, rows: int) -> list[Word]:
    run = ended_run(scratch, f"sampled{rows}", "echo step 1 loss 0.5")
    status = json.loads(scratch.runner("status", "--json", run))["runs"][0]
    gpus = [{"index": n, "busy": 90} for n in range(8)]
    records = (json.dumps({"e": "activity", "t": status["started"] + n, "seconds": 1, "gpus": gpus})
               for n in range(rows))
    lines = (f"{zlib.crc32(record.encode()):08x} {record}\n" for record in records)
    Path(status["dir"], "attempts/1/node-0/activity.1").write_text("".join(lines))
    return ["profile", run]


def sysfs(scratch: Scratch, processes: int) -> list[Word]:
    """Gives a script that starts runner in a mount namespace with those files."""
    box = Box(new_folder(scratch, f"amd{processes}"))
    host = Amd(box, two_groups())
    for n in range(processes):
        host.occupy(n % 8, pid=4_200_000 + n)
    return [box.program, "gpus"]


INPUTS = [
    Input("keys in a properties file", 10_000, properties),
    Input("keys in a libconfig group", 10_000, libconfig),
    Input("KiB in each line of a log", 6, log_line),
    Input("MiB of log without a line break", 10, endless_line),
    Input("alternatives in a pattern", 100, pattern),
    Input("tensors in a checkpoint's header", 10_000, checkpoint_header),
    Input("lines of topology text", 35_000, topology),
    Input("values of a swept key, by 10 seeds", 1_000, sweep),
    Input("jobs in a scheduler's answer", 50_000, scheduler_output),
    Input("files in the observer's record", 1_000, observer_records),
    Input("records in an event file", 10_000, event_file),
    Input("rows of a run's score file", 10_000, score_file),
    Input("files in a snapshot", 1_000, snapshot),
    Input("rules in an ignore file", 1_000, ignore_file),
    Input("paths in git's index", 20_000, git_index),
    Input("samples of a profile", 1_000, profile_samples),
    Input("processes of AMD cards in sysfs", 50, sysfs, program="/bin/sh"),
]


def cost(scratch: Scratch, case: Input, size: int) -> tuple[float, float]:
    """Seconds of CPU and MiB at the peak, the least of a few rounds."""
    args = case.prepare(scratch, size)
    rounds = [scratch.run(sys.executable, "-S", "-c", USAGE, case.program, *args).split()
              for _ in range(ROUNDS)]
    return min(float(seconds) for seconds, _ in rounds), min(float(peak) for _, peak in rounds)


def growth(scratch: Scratch, case: Input) -> Result:
    seconds, peak = cost(scratch, case, case.size)
    more_seconds, higher_peak = cost(scratch, case, 10 * case.size)
    slower, larger = more_seconds / seconds, higher_peak / peak
    return Result(f"{case.size:,} and {10 * case.size:,} {case.what}",
                  f"linear: at most {MOST_GROWTH}x",
                  f"CPU {seconds:.3f} and {more_seconds:.3f} s ({slower:.1f}x), "
                  f"peak {peak:.0f} and {higher_peak:.0f} MiB ({larger:.1f}x)",
                  max(slower, larger) <= MOST_GROWTH)


def run(scratch: Scratch) -> Iterator[Result]:
    try:
        for case in INPUTS:
            yield growth(scratch, case)
    finally:
        if (scratch.dir / "qsub").exists():
            scratch.runner("stop", "job")
