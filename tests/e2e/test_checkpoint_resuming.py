"""runner says that a run resumed only if it did, and a fresh start costs no checkpoint."""

import pytest

from support.saver import Saver, mark_of

EPOCHS = """
    for e in range({}, {}):
        print(f"epoch {{e}} loss {{1 / e}}"); save(f"out/epoch_{{e}}.pt", (int(sys.argv[1]), e))
"""
FIRST = EPOCHS.format(1, 4)
RESUME_ARGS = "trainer.resumeArgs=--resume ${run.checkpoint}"


def test_resume_says_what_to_add_instead_of_starting_afresh(box):
    run = Saver(box, FIRST, "note(load(sys.argv[3]))").train()
    assert "trainer.resumeArgs" in box.run("resume", expect=2).stderr
    assert box.status(run.id)["attempt"] == 1
    assert "resumed from epoch_3.pt" in box.run("resume", run.id, RESUME_ARGS).stderr
    assert run.notes() == ["(1, 3)"]


def test_counters_that_go_on_show_a_resume_without_the_observer(box):
    run = Saver(box, FIRST, EPOCHS.format(4, 5))
    run.train(RESUME_ARGS, "trainer.observe=false", "checkpoint.dir=out")
    assert "resumed from epoch_3.pt" in box.run("resume").stderr


@pytest.mark.parametrize("observe", ["true", "false"])
def test_a_trainer_that_starts_afresh_all_the_same_destroys_nothing(box, observe):
    run = Saver(box, FIRST).train(RESUME_ARGS, f"trainer.observe={observe}", "checkpoint.dir=out")
    told = box.run("resume", run.id, "checkpoint.keep=1").stderr
    assert "began afresh" in told and "resumed from" not in told
    marks = [mark_of(entry["path"]) for entry in run.catalog()]
    assert marks[:3] == [(1, 1), (1, 2), (1, 3)] and marks[-1] == (2, 3)


def test_nor_does_one_that_has_resumed_before(box):
    run = Saver(box, FIRST, "load(FROM)", FIRST).train(RESUME_ARGS)
    box.run("resume")
    assert "began afresh" in box.run("resume", run.id, "trainer.resumeArgs=--mistyped").stderr
    assert [mark_of(entry["path"]) for entry in run.catalog()][:3] == [(1, 1), (1, 2), (1, 3)]


def test_nor_does_one_that_empties_its_folder_first(box):
    run = Saver(box, FIRST, "if 1:\n    import shutil; shutil.rmtree('out')" + FIRST)
    run.train(RESUME_ARGS)
    assert "began afresh" in box.run("resume").stderr
    assert [mark_of(entry["path"]) for entry in run.catalog()][:3] == [(1, 1), (1, 2), (1, 3)]


def test_one_that_reads_its_checkpoint_and_counts_from_the_start_destroys_none(box):
    run = Saver(box, FIRST, "if 1:\n    load(FROM); time.sleep(1)" + FIRST).train(RESUME_ARGS)
    box.run("resume")
    assert [mark_of(entry["path"]) for entry in run.catalog()][:3] == [(1, 1), (1, 2), (1, 3)]


def test_those_that_were_too_many_to_copy_are_moved_out_of_a_fresh_starts_way(box):
    run = Saver(box, EPOCHS.format(1, 104), """
        print("epoch 1 loss 1")
        while os.path.exists("out/epoch_102.pt"): time.sleep(0.02)
        save("out/epoch_102.pt", "new")
    """).train(RESUME_ARGS)
    box.run("resume")
    assert (1, 102) in [mark_of(entry["path"]) for entry in run.catalog()]


def test_a_single_file_survives_a_fresh_start(box):
    run = Saver(box, """
        for step in [300, 350] if sys.argv[1] == "1" else [50]:
            print(f"iter {step}: loss {9 / step}"); save("out/ckpt.pt", step, iter_num=step)
    """).train(RESUME_ARGS)
    assert "began afresh" in box.run("resume").stderr
    assert [mark_of(entry["path"]) for entry in run.catalog()] == [350, 50]


def test_a_trainer_that_refuses_an_existing_folder_is_told_what_to_write(box):
    run = Saver(box, "os.makedirs(OUT)").train("restart.max=3", expect=1)
    status = box.status(run.id)
    assert status["attempt"] == 1 and "${checkpoint.dir}/out" in status["reason"]
