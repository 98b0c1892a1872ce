"""With no config, `checkpoints` lists exactly a trainer's saves."""

import ctypes
import json
import os
import select
import signal
import sys
import time

import pytest

from support.harness import wait_for
from support.remote import ALIAS
from support.saver import Saver, mark_of, save
from support.trainers import own_process


def test_saves_are_found_anywhere_and_nothing_else_is(box):
    run = Saver(box, """
        save("data/processed/training.pt"); put("data/train.bin", bytes(99))
        save("../home/.cache/torch/hub/checkpoints/resnet18-f37072fd.pth")
        for e in 1, 2:
            print(f"epoch {e} loss {1 / e}"); save(f"cache/{e}.pt")
            save(f"runs/exp/weights/epoch_{e}.pt"); save(f"../scratch/net_{e}.pth")
            arrays(f"runs/exp/val_predictions_{e}.npz", "a"); arrays(f"runs/exp/e{e}.npz", "logits")
            put(f"runs/exp/step_{e}/sample.png", bytes(9)); put("runs/exp/stats.pkl", b"\\x80\\2}.")
            put("runs/exp/results.csv", "1,2"); put(f"runs/exp/metrics_{e}.json", "{}")
        pause()
    """).start()
    save(box.dir / "runs/exp/weights/epoch_3.pt")
    save(run.out / "epoch_4.pt")
    run.finish()
    assert run.listed() == ["runs/exp/weights/epoch_1.pt", "../scratch/net_1.pth",
                            "runs/exp/weights/epoch_2.pt", "../scratch/net_2.pth"]
    assert box.status(run.id)["checkpoint"] == str(box.root / "scratch/net_2.pth")


@pytest.mark.parametrize("name, write", [("brain_{e}.qz7", "save(path, e)"),
                                         ("brain_{e}.qz7", "put(path, bytes([e]) * 999)"),
                                         ("brain.qz7", "put(path, bytes([e]) * 999)"),
                                         ("iter_{e}.qz7", "put(path, 'text')"),
                                         ("agent.custom_model", "save(path, e)")])
def test_an_extension_that_nobody_knows(box, name, write):
    run = Saver(box, f"""
        for e in 1, 2:
            print(f"epoch {{e}} loss {{1 / e}}"); path = f"work/{name}"; {write}
    """).train()
    assert run.listed()[-1] == "work/" + name.format(e=2)
    pulled = box.json("pull", "--latest", "got/")["pulled"][0]
    assert pulled["source"] == run.listed()[-1]


@pytest.mark.parametrize("name", ["base_lr0.1.pt", "pretrained/model.pt",
                                  "mlruns/0/f3a9/artifacts/model/data/model.pth"])
def test_a_save_whose_name_or_folder_misleads(box, name):
    run = Saver(box, f"""
        print("epoch 1 loss 1"); save({name!r})
        save("pretrained/inception.pth"); load("pretrained/inception.pth"); save("cache/x/y.pt")
    """).train()
    assert run.listed() == [name]


@pytest.mark.parametrize("name, is_listed", [("metrics/lpips.pth", False), ("out/stage1.pt", True),
                                             ("vae/vae.pt", True),
                                             ("out/vgg16-397923af.pth", False)])
def test_a_model_that_is_fetched_in_mid_training_is_not_a_save(box, name, is_listed):
    run = Saver(box, f"""
        print("epoch 1 loss 1"); save({name!r}); load({name!r})
        print("epoch 2 loss 0.5"); save("out/epoch_2.pt")
    """).train()
    assert run.listed() == [name] * is_listed + ["out/epoch_2.pt"]


@pytest.mark.parametrize("names", [["got/sam_checkpoint.pth"], ["got/model_1000.pth"],
                                   ["prep/part_1.pt", "prep/part_2.pt", "prep/part_3.pt"]])
def test_nor_is_what_was_fetched_or_prepared_under_a_checkpoints_name(box, names):
    run = Saver(box, f"""
        for name in {names}: save(name)
        for name in {names[:2]}: load(name)
        print("epoch 1 loss 1"); save("out/model.pt")
    """).train()
    assert run.listed() == ["out/model.pt"]


FITTED = 'for e in 1, 2: print(f"epoch {e} loss {1 / e}"); save(f"out/epoch_{e}.pt", e)\n'


@pytest.mark.parametrize("name, before, is_listed", [
    ("judge/arcface.pth", "", True), ("out/arcface.pth", "", True), ("judge/model.pt", "", True),
    ("judge/arcface.pth", "print('epoch 3 loss 0.1')", True),
    ("judge/arcface.pth", "print('Downloading arcface.pth')", False)])
def test_what_may_have_been_fetched_after_training_is_neither_latest_nor_best(
        box, name, before, is_listed):
    run = Saver(box, f"{FITTED}{before}\nsave({name!r}, bytes(9999)); load({name!r})").train()
    assert run.listed() == ["out/epoch_1.pt", "out/epoch_2.pt"] + [name] * is_listed
    assert box.json("pull", "--latest", "got/")["pulled"][0]["source"] == "out/epoch_2.pt"
    assert run.best() == 2


@pytest.mark.parametrize("script", [
    FITTED + "print('epoch 3 loss 0.1'); save('cnn.pt', 3); load('cnn.pt')",
    FITTED + "save('cnn.pt', 3); print('Saved cnn.pt'); load('cnn.pt')",
    FITTED + "print('epoch 1 loss 9'); save('cnn.pt', bytes(9999)); load('cnn.pt')"],
    ids=["trained on", "said to be saved", "a second stage"])
def test_the_runs_own_last_model_is_the_latest_though_it_is_read_back(box, script):
    Saver(box, script).train()
    assert box.json("pull", "--latest", "got/")["pulled"][0]["source"] == "cnn.pt"


@pytest.mark.parametrize("stage", ["print('epoch 1/2 elbo 9'); print('epoch 2/2 elbo 8')",
                                   "print('Saving vae/vae.pt')"])
def test_a_first_stages_model_is_listed_though_no_loss_came_before_it(box, stage):
    run = Saver(box, f"{stage}; save('vae/vae.pt', _metadata=1); load('vae/vae.pt')\n{FITTED}")
    assert run.train().listed() == ["vae/vae.pt", "out/epoch_1.pt", "out/epoch_2.pt"]


def test_a_closing_file_without_weights_is_not_the_latest(box):
    run = Saver(box, "print('epoch 1 loss 1'); save('last.pt', _metadata=1); save('answers.pt');"
                     "save('test_out.pt')").train()
    assert run.listed() == ["last.pt", "answers.pt"]
    assert box.status(run.id)["checkpoint"] == str(box.dir / "last.pt")


@pytest.mark.parametrize("extras", ["tensor(f'out/val_epoch{e}.pt')", "tensor(f'y/epoch_{e}.pt')",
                                    "save(f'val_preds/epoch_{e}.pt')",
                                    "for i in 1, 2, 3: save(f'emb/{e}{i}.pt')"])
def test_predictions_and_caches_under_a_models_extension_are_not_listed_or_pruned(box, extras):
    run = Saver(box, f"""
        def tensor(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with zipfile.ZipFile(path, "w") as file:
                file.writestr("archive/data.pkl", b"\\x80\\2K\\0Q.")
                file.writestr("archive/data/0", b"")
        for e in 1, 2, 3:
            print(f"epoch {{e}} loss {{1 / e}}"); save(f"out/epoch_{{e}}.pt", _metadata=1)
            {extras}
    """).train("checkpoint.keep=1")
    assert run.listed() == ["out/epoch_3.pt"] and len(list(box.dir.glob("*/*.pt"))) in (4, 10)


def test_nor_a_file_that_was_only_opened_for_writing(box):
    os.utime(save(box.dir / "out/epoch_9.pt"), (1e9, 1e9))
    run = Saver(box, "save('out/epoch_1.pt'); open('out/epoch_9.pt', 'r+b').read()").train()
    assert run.listed() == ["out/epoch_1.pt"]


def test_a_run_that_saved_nothing_hands_over_nothing(box):
    Saver(box, "save('out/model.pt')", name="first").train()
    Saver(box, """
        for name in "train.bin", "corpus.qz7", "tokenized/shard_1.bin": put(name, bytes(999))
        load("out/model.pt"); print("epoch 1 loss 1"); arrays("out/predictions.npz", "a")
    """, name="second").train()
    assert "second-1" in box.run("pull", "--latest", "got/", expect=1).stderr
    assert "runner files" in box.run("checkpoints").stderr
    assert not (box.dir / "got").exists()


def test_a_save_that_shows_late_is_found_while_the_run_goes_on(box):
    run = Saver(box, "pause(); save('out/model.pt'); print('saved'); time.sleep(600)").start()
    supervisor = own_process(box, "__supervise")
    os.kill(supervisor, signal.SIGSTOP)
    box.write("paused.over", "")
    box.wait_log(run.id, "saved")
    (box.dir / "out").rename(box.dir / "hidden")
    os.kill(supervisor, signal.SIGCONT)
    time.sleep(1)  # It looks in vain.
    (box.dir / "hidden").rename(box.dir / "out")
    wait_for(lambda: run.listed() == ["out/model.pt"])


def test_a_file_that_was_written_over_is_not_passed_off_as_the_runs(box):
    Saver(box, "print('epoch 1 loss 1'); save('out/model.pt', 'first')", name="first").train()
    save(box.dir / "out/model.pt", "second")
    for choice in "--latest", "--best":
        box.run("pull", choice, "--run", "first", "got/", expect=1)
    assert box.json("checkpoints", "first")["checkpoints"] == []
    assert box.status("first")["checkpoint"] is box.status("first")["best"]["checkpoint"] is None
    assert "model.pt" not in box.run("status").stdout
    box.run("rm", "--checkpoints", "first")
    assert mark_of(box.dir / "out/model.pt") == "second"


def test_status_names_what_is_left_once_some_saves_are_written_over(box):
    script = "for e in 1, 2, 3: print(f'epoch {e} loss {1 / e}'); save(f'out/step_{e}/model.pt')"
    Saver(box, script, name="first").train()
    save(box.dir / "out/step_3/model.pt", "another")
    listed = {run["id"]: run for run in box.json("status")["runs"]}
    for status in box.status("first"), listed["first-1"]:
        assert status["checkpoint"] == status["best"]["checkpoint"] == str(box.dir / "out/step_2")


@pytest.mark.parametrize("script, listed", [
    ("save('vgg16.pth'); load('vgg16.pth'); save('out/model.pt')", ["out/model.pt"]),
    ("save('bert/pytorch_model.bin'); load('bert/pytorch_model.bin');"
     "time.sleep(1.1 + 4 * (time.time() - began))", []),
    ("time.sleep(1.5); save('cnn.pt'); load('cnn.pt')", ["cnn.pt"]),
    ("save('cnn.pt'); save('cnn.pt'); load('cnn.pt'); save('small.pt')", ["cnn.pt", "small.pt"])])
def test_a_model_that_a_trainer_without_scores_fetched_is_not_its_checkpoint(box, script, listed):
    assert Saver(box, f"began = {time.time()}; {script}").train().listed() == listed


def test_the_trials_of_a_sweep_each_have_their_own_on_another_host(site):
    site.install_runner()
    (site.home / "trainer.sh").write_text(
        'mkdir -p out; echo "epoch 1 loss 1 val_loss $1"; echo "$1" > "out/model_lr$1.pt"')
    site.box.write("grid.conf", """
        trainer.command = sh trainer.sh ${rate}
        sweep.vary.rate = 0.5, 0.1, 0.7
        gpu.count = 0
    """)
    site.run("sweep", "--host", ALIAS, "grid.conf")
    listed = json.loads(site.run("checkpoints", "--json", "--host", ALIAS, "grid-1-3").stdout)
    assert [entry["name"] for entry in listed["checkpoints"]] == ["model_lr0.7.pt"]
    site.run("pull", "--best", "--host", ALIAS)
    assert site.local("model_lr0.1.pt") == b"0.1\n"


def test_a_save_that_is_only_touched_stays_the_runs(box):
    run = Saver(box, """
        print("epoch 1 loss 1"); save("out/epoch_1.pt"); await_read("out/epoch_1.pt")
        os.utime("out/epoch_1.pt")
    """).train()
    assert run.by_name("removable") == {"epoch_1.pt": True}


def test_a_save_that_gets_its_name_only_when_it_is_whole(box):
    run = Saver(box, """
        fd = os.open(".", os.O_TMPFILE | os.O_WRONLY); os.write(fd, b"weights")
        os.link(f"/proc/self/fd/{fd}", "epoch_1.pt", src_dir_fd=fd)
    """).train()
    assert run.listed() == ["epoch_1.pt"]


def test_a_save_by_a_child_and_through_a_draft(box):
    box.write("child.py", "import os; open('x.tmp', 'w').write('w'); os.rename('x.tmp', 'last.pt')")
    box.run("train", "gpu.count=0", "--", "sh", "-c", f"{sys.executable} -S child.py; true")
    assert [os.path.basename(entry["path"]) for entry in box.json("checkpoints")["checkpoints"]] \
        == ["last.pt"]


def test_a_data_set_among_the_checkpoints_is_not_searched_while_the_trainer_runs(box):
    box.write("data/cats/1.jpg", "x")
    run = Saver(box, "pause(); save('epoch_1.pt'); await_listed('epoch_1.pt'); pause('saved')")
    run.start("checkpoint.dir=.")
    libc, in_open = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init(), "rb") as opened:
        assert libc.inotify_add_watch(opened.fileno(), bytes(box.dir / "data/cats"), in_open) > 0
        box.write("paused.over", "")
        box.wait_log(run.id, "saved")
        assert select.select([opened], [], [], 0)[0] == []
