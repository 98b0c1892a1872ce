"""TPE beside Optuna's: the distance from the optimum after 50 trials, as the median of 20 seeds."""

import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from measure import FRAMEWORKS, Result, Scratch

TRIALS, SEEDS = 50, 20
# Each is 0 at its optimum. The formulas read the same in awk and, with ** for ^, in Python.
PROBLEMS = {
    "Branin": ({"a": "uniform(-5, 10)", "b": "uniform(0, 15)"},
               "(b - 0.129184509 * a^2 + 1.591549431 * a - 6)^2 + 9.602112642 * cos(a) + 9.602113"),
    "a sphere in five dimensions": (dict.fromkeys("abcde", "uniform(-5, 5)"),
                                    "a^2 + b^2 + c^2 + d^2 + e^2"),
    "lists and whole numbers": (
        {"a": "4, 1, 3, 2", "b": "5, 2, 4, 1, 3", "c": "int(1, 12)", "d": "int(0, 40)",
         "e": "logint(1, 512)"},
        "(a != 3) * a / 2 + (b - 2)^2 / 4 + (c - 2 * a)^2 / 9 + (d - 29)^2 / 150"
        " + log(e / 24)^2 / 2"),
}

OPTUNA = """
import json, sys
from math import cos, log
import optuna
optuna.logging.set_verbosity(optuna.logging.ERROR)
axes, formula, trials, seeds = json.load(sys.stdin)
def suggest(trial, key, text):
    kind, _, ends = text.rpartition("(")
    values = json.loads("[" + ends.rstrip(")") + "]")
    if not kind:
        return trial.suggest_categorical(key, values)
    draw = trial.suggest_int if kind.endswith("int") else trial.suggest_float
    return draw(key, *values, log=kind.startswith("log"))
def objective(trial):
    values = {key: suggest(trial, key, text) for key, text in axes.items()}
    return eval(formula.replace("^", "**"), globals(), values)
for seed in range(seeds):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, trials)
    print(study.best_value)
"""


def search(scratch: Scratch, axes: dict[str, str], formula: str, seed: int) -> float:
    given = "".join(f"{key} = ${{{key}}}; " for key in axes)
    name = scratch.runner(
        "sweep", "--detach", "gpu.count=0", "sweep.method=tpe", "sweep.parallel=1",
        f"sweep.trials={TRIALS}", f"sweep.seed={seed}",
        *(f"sweep.vary.{key}={text}" for key, text in axes.items()),
        "--", "awk", f'BEGIN {{ {given}print "epoch 1 val_loss", {formula} }}').strip()
    scratch.runner("wait", name)
    best: float = json.loads(scratch.runner("status", "--json", name))["runs"][0]["best"]["value"]
    scratch.runner("rm", name)
    return best


def run(scratch: Scratch) -> Iterator[Result]:
    for name, (axes, formula) in PROBLEMS.items():
        with ThreadPoolExecutor(4) as pool:
            ours = statistics.median(
                pool.map(lambda seed: search(scratch, axes, formula, seed), range(SEEDS)))
        peer = subprocess.run([FRAMEWORKS / "bin" / "python", "-c", OPTUNA], check=True, text=True,
                              input=json.dumps([axes, formula, TRIALS, SEEDS]),
                              stdout=subprocess.PIPE).stdout
        theirs = statistics.median(map(float, peer.split()))
        yield Result(f"TPE on {name}", "at most 1.5 times Optuna's distance",
                     f"{ours:.3g} from the optimum, Optuna {theirs:.3g}", ours <= 1.5 * theirs)
