"""A later run of the same script writes where an earlier one saved."""

import zipfile

import pytest

from support.trainers import CPU, python_trainer

TRAINER = """
    import zipfile
    who, folder, name = sys.argv[1:4]
    folder = Path(folder.replace("NEW", who))
    folder.mkdir(exist_ok=True)
    for epoch, loss in enumerate([0.9, 0.2, 0.5], 1):
        print(f"epoch {epoch} loss {1 / epoch} val_loss {loss}", flush=True)
        if "%" in name or epoch == 3:
            with zipfile.ZipFile(folder / name.replace("%", str(epoch)), "w") as model:
                model.writestr("weights", f"{who} {epoch}")
    print("copies:", len(list(Path(".").glob("**/copies/*/*.zip"))))
"""


def train(box, who, folder, name):
    run_id = box.detach(CPU, "--", *python_trainer(box, TRAINER), who, folder, name)
    box.run("wait", run_id)
    return run_id


def pulled(box, run_id, which):
    folder = box.root / f"{run_id}{which}"
    box.run("pull", which, "--run", run_id, f"{folder}/")
    [model] = folder.iterdir()
    return zipfile.ZipFile(model).read("weights").decode()


@pytest.mark.parametrize("name, best", [("model.zip", 3), ("epoch_%.zip", 2)])
def test_each_run_keeps_its_best_and_its_latest(box, name, best):
    runs = {who: train(box, who, "out", name) for who in ("a", "b", "c")}
    for who, run_id in runs.items():
        assert pulled(box, run_id, "--best") == f"{who} {best}"
        assert pulled(box, run_id, "--latest") == f"{who} 3"
    box.run("rm", "--checkpoints", *runs.values())
    assert not list(box.dir.glob("**/*.zip"))


def test_a_folder_is_remembered_past_runs_that_saved_elsewhere(box):
    first = train(box, "a", "one", "model.zip")
    train(box, "b", "two", "model.zip")
    train(box, "c", "one", "model.zip")
    assert pulled(box, first, "--latest") == "a 3"


def test_a_copy_that_was_not_needed_goes(box):
    train(box, "a", "run-NEW", "epoch_%.zip")
    second = train(box, "b", "run-NEW", "epoch_%.zip")
    assert "copies: 2" in box.run("logs", second).stdout
    assert not list(box.dir.glob("**/copies/*/*.zip"))


def test_nothing_is_copied_for_a_run_that_names_another_folder(box):
    train(box, "a", "one", "epoch_%.zip")
    assert "copies: 0" in box.run("logs", train(box, "b", "two", "epoch_%.zip")).stdout
