"""What a run continues from, and the remedy for each cause."""

import json
import os
import signal
import subprocess
import time

import pytest

from support.harness import wait_for
from support.kills import cut_power
from support.recovery import Scripted, content

TWO_EPOCHS = "report 1 0.5; save model1.bin; report 2 0.4; save model2.bin; "
OOM = "echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'; exit 1"


def test_a_torn_newest_one_is_moved_aside_and_the_decision_is_told(box):
    run = Scripted(box, """
        report 9 0.5; save model9.bin; report 19 0.4; save model19.bin
        tear model20.bin; ln -s model20.bin last.ckpt; die
    """, "true", run_notify="sh -c 'cat >> told.jsonl'")
    run.train()
    assert run.starts() == ["scratch", "model19.bin=model19.bin"]
    assert run.files() == ["last.ckpt", "model19.bin", "model9.bin"]
    assert os.readlink(run.dir / "last.ckpt") == "model19.bin"
    assert run.aside() == ["model20.bin"]
    shown = box.run("status", run.id).stdout
    assert "moved model20.bin aside" in shown and "restart 1 of 3" in shown
    told = box.dir / "told.jsonl"
    wait_for(lambda: "finished" in told.read_text())
    assert "restart 1 of 3" in json.loads(told.read_text().splitlines()[0])["reason"]


def resumed(box, *attempts, **settings):
    """Has a user resume it, which spares the test a back-off."""
    run = Scripted(box, *attempts, "true", restart_max=0, **settings)
    run.train(expect=1)
    box.run("resume")
    return run


@pytest.mark.parametrize("ending", [
    "exec 3> state2.bin; echo 'whole 2' >&3; await_line 'state2.*\"size\":8'; die",
    "exec 3> state2.bin; echo 'whole 2' >&3; await_line 'state2.*\"size\":8'; exit 1",
    "printf wh > state2.bin; await_line state2.*writing; sleep 0.2; die",
])
def test_an_unknown_format_is_good_only_if_the_trainer_finished_it(box, ending):
    run = resumed(box, f"echo 'whole 1' > state1.bin; hashed state1.bin; {ending}")
    assert run.starts()[-1] == "state1.bin=whole 1"
    assert run.health() == [("state1.bin", "good"), ("state2.bin", "suspect")]


@pytest.mark.parametrize("first, second", [("whole 1", "whole 2"), ("1", "2"), ("9", "10")])
def test_one_written_just_before_an_error_counts(box, first, second):
    run = resumed(box, f"echo {first} > ckpt-1.txt; echo {second} > ckpt-2.txt; exit 1")
    assert run.starts()[-1] == f"ckpt-2.txt={second}"


def test_a_first_folder_that_is_cut_off_between_two_files_is_not_resumed_from(box):
    # The time ahead keeps the folder from coming to rest, however slowly the test runs.
    run = resumed(box, """
        mkdir .new; echo weights > .new/net; touch -d '1 hour' .new/net; cp -pr .new step_1
        await_line step_1.*writing; sleep 1; die
    """)
    assert run.starts() == ["scratch", "scratch"] and run.aside() == ["step_1"]


def test_a_first_folder_counts_once_the_trainer_has_gone_on(box):
    run = resumed(box, """
        mkdir step_1; echo weights > step_1/net
        for e in $(seq 999); do report $e 0.5; sleep 0.05; done & await_line step_1.*good; die
    """)
    assert run.starts()[-1] == "step_1="


def test_a_hugging_face_folder_needs_its_last_file(box):
    run = resumed(box, """
        mkdir checkpoint-90 checkpoint-100 checkpoint-110
        save checkpoint-90/model.safetensors
        echo '{"loss": NaN}' > checkpoint-90/trainer_state.json
        save checkpoint-100/model.safetensors; die
    """)
    assert run.starts()[-1] == "checkpoint-90="
    assert run.aside() == ["checkpoint-100", "checkpoint-110"]


def test_a_by_product_is_not_resumed_from(box):
    run = resumed(box, TWO_EPOCHS + "sleep 0.02; save best.pt; save model.safetensors; die")
    assert run.starts()[-1] == "model2.bin=model2.bin"


def test_silent_damage_is_found_by_the_recorded_digest(box):
    run = Scripted(box, TWO_EPOCHS, "true")
    run.train()
    path = run.dir / "model2.bin"
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    box.run("resume")
    assert run.starts()[-1] == "model1.bin=model1.bin"
    assert run.aside() == ["model2.bin"]


def test_a_file_overwritten_in_place_comes_back_and_its_best_is_kept(box):
    run = resumed(box, """
        for e in 1 2 3 4 5; do
            report $e 0.5 $([ $e = 2 ] && echo 0.1 || echo 0.3); save ckpt.pt v$e; copied ckpt.pt
            sleep 0.05
        done
        tear ckpt.pt; die
    """)
    assert run.starts()[-1] == "ckpt.pt=v5"
    assert run.aside() == ["ckpt.pt"] and run.copies() == ["v2"]
    assert content(box.dir / run.status()["best"]["checkpoint"]) == "v2"


def test_a_trainer_that_saves_over_what_it_loaded_loses_nothing(box):
    run = Scripted(box, TWO_EPOCHS + "die", "tear model2.bin; die", "true", restart_max=0,
                   trainer_resumeArgs=None, when_resume_training_continueFromLatestModel="true")
    run.train(expect=1)
    box.run("resume", expect=1)
    box.run("resume")
    assert run.starts() == ["scratch"] + ["model2.bin=model2.bin"] * 2


def test_dying_on_loading_falls_back_one_checkpoint(box):
    run = Scripted(box, TWO_EPOCHS, '[ "$content" = model1.bin ] || exit 1')
    run.train()
    assert "falling back from model2.bin to model1.bin" in box.run("resume").stderr
    assert run.starts()[1:] == ["model2.bin=model2.bin", "model1.bin=model1.bin"]
    assert run.health() == [("model1.bin", "good"), ("model2.bin", "rejected")]


def test_a_fall_back_that_does_not_help_is_taken_back(box):
    run = Scripted(box, TWO_EPOCHS, "exit 1", restart_max=1)
    run.train()
    box.run("resume", expect=1)
    assert run.starts()[-1] == "model1.bin=model1.bin"
    assert run.files() == ["model1.bin", "model2.bin"]
    assert run.status()["checkpoint"] == str(run.dir / "model2.bin")


def test_only_a_further_checkpoint_earns_more_restarts(box):
    run = Scripted(box, "report 1 0.5; save ckpt-1.pt; die",
                   "report 2 0.4; save ckpt-$((attempt * 100)).pt; die", restart_max=1)
    run.train(expect=1)
    assert len(run.starts()) == 3
    assert "gave up" in run.status()["reason"]


@pytest.mark.parametrize("line, cause", [
    ("ModuleNotFoundError: No module named 'torch'", "missing_module"),
    ("OSError: [Errno 28] No space left on device", "disk_full"),
])
def test_no_retry_where_none_can_help(box, line, cause):
    run = Scripted(box, f'{TWO_EPOCHS} echo "{line}"; exit 1')
    run.train(expect=1)
    assert (run.status()["failure"], run.status()["attempt"]) == (cause, 1)


def test_the_batch_shrinks_until_it_fits_and_says_so(box):
    run = Scripted(box, f'echo $2 $3 >> sizes.log; [ $2 -le 16 ] || {{ {OOM}; }}',
                   trainer_command="bash trainer.sh ${run.attempt} "
                                   "${training.persistence.batchSize} ${training.accumulation}",
                   training_persistence_batchSize=160, training_accumulation=1,
                   restart_onOom="shrink", restart_max=0)
    assert "batch size 16" in run.train().stderr
    assert (run.dir / "sizes.log").read_text().splitlines() == ["160 1", "64 2", "32 4", "16 8"]
    assert run.status()["batch_size"] == 16 and "16" in run.status()["reason"]


def test_the_batch_does_not_shrink_below_its_floor(box):
    run = Scripted(box, OOM, training_persistence_batchSize=64, restart_onOom="shrink",
                   restart_minBatchSize=32)
    run.train(expect=1)
    assert (run.status()["attempt"], run.status()["batch_size"]) == (2, 32)


DIVERGES = "for e in 3 4 5; do report $e nan; save model$e.bin; done; hang"


def test_rollback_goes_to_before_the_nan(box):
    run = Scripted(box, TWO_EPOCHS + "trap '[ -s model5.bin ] && exit' TERM; " + DIVERGES, "true",
                   restart_onNan="rollback", restart_max=0, trainer_stopGrace="2s")
    run.train()
    assert run.starts() == ["scratch", "model2.bin=model2.bin"]
    assert run.files() == ["model1.bin", "model2.bin"]
    assert {"model3.bin", "model4.bin"} <= set(run.aside())


def test_rollback_of_a_file_overwritten_in_place(box):
    run = Scripted(box, """
        report 1 0.5; save ckpt.pt healthy; copied ckpt.pt; sleep 0.05
        trap '' TERM; report 2 nan; save ckpt.pt diverged; await_line '"loss":"nan"'; exit 1
    """, "true", restart_onNan="rollback")
    run.train()
    assert run.starts() == ["scratch", "ckpt.pt=healthy"]


def test_a_nan_that_always_comes_back_ends_the_run(box):
    run = Scripted(box, TWO_EPOCHS + DIVERGES, DIVERGES, restart_onNan="rollback")
    run.train(expect=1)
    assert run.status()["failure"] == "nan_loss"
    assert [start.split("=")[0] for start in run.starts()] == \
        ["scratch", "model2.bin", "model1.bin", "model1.bin"]
    assert run.status()["checkpoint"] == str(run.dir / "model2.bin")


def test_a_stall_restarts_from_the_last_checkpoint(box):
    run = Scripted(box, TWO_EPOCHS, "hang", "true", restart_max=0)
    run.train()
    box.run("resume", run.id, "restart.stall=1s")
    assert run.starts()[-1] == "model2.bin=model2.bin"
    assert "stalled" in box.run("status", run.id).stdout


@pytest.mark.parametrize("carry", ["mv old new", "cp -a old new", "cp -r old new && rm -r old"])
def test_a_moved_project_resumes_from_its_new_folder(box, carry):
    run = Scripted(box, "report 1 0.9; save model9.bin; report 2 0.8; save model10.bin", "true",
                   trainer_dir="old")
    box.write("old/trainer.sh", (box.dir / "trainer.sh").read_text())
    run.train()
    subprocess.run(carry, shell=True, cwd=box.dir, check=True)
    box.run("resume", run.id, "trainer.dir=new")
    assert run.starts() == ["scratch", "model10.bin=model10.bin"]
    assert run.status()["checkpoint"] == str(box.dir / "new/out/model10.bin")
    assert run.health() == [("model9.bin", "good"), ("model10.bin", "good")]


def test_names_that_are_written_in_turn_go_by_time(box):
    run = Scripted(box, """
        save ckpt_0.pt first; hashed ckpt_0.pt; save ckpt_1.pt second; hashed ckpt_1.pt
        save ckpt_0.pt third; die
    """, "tear ckpt_1.pt; die", "true")
    run.train()
    assert run.starts() == ["scratch", "ckpt_0.pt=third", "ckpt_0.pt=third"]
    assert run.aside() == ["ckpt_1.pt"]


def test_a_resume_that_finds_its_checkpoints_gone_says_so(box):
    run = Scripted(box, TWO_EPOCHS, "true")
    run.train()
    run.dir.rename(box.dir / "elsewhere")
    box.run("resume")
    assert run.starts() == ["scratch", "scratch"]
    assert f"none of its checkpoints is in {run.dir}" in box.run("status", run.id).stdout


def test_a_rotation_quicker_than_a_copy_leaves_one_to_roll_back_to(box):
    run = Scripted(box, """
        report 1 0.5; save model1.bin; hashed model1.bin
        report 2 0.4; save model2.bin; rm model1.bin; copied model2.bin
        rm model2.bin; report 3 nan; report 4 nan; report 5 nan; hang
    """, "true", restart_onNan="rollback")
    run.train()
    assert run.starts() == ["scratch", "model2.bin=model2.bin"]


@pytest.mark.parametrize("sequel, start", [
    ("pass", "state2.bin=whole 2"),
    ('f = open("state2.bin", "wb", 0); f.write(b"wh")', "state1.bin=whole 1"),
])
def test_one_renamed_into_place_counts_unless_it_is_written_again(box, sequel, start):
    run = resumed(box, f"""
        echo 'whole 1' > state1.bin; hashed state1.bin
        echo 'whole 2' > .draft; exec python3 -c 'if 1:
            import os
            os.rename(".draft", "state2.bin")
            {sequel}
            os.kill(os.getpid(), 9)'
    """)
    assert run.starts()[-1] == start


def test_time_in_which_the_whole_job_was_suspended_is_no_stall(box):
    run = Scripted(box, "while :; do echo hanging; sleep 0.1; done", "true", restart_stall="3s")
    run.start()
    supervisor = json.loads((box.store / "runs/job-1/owner.1").read_text())["pid"]
    trainer = wait_for(lambda: run.status()["pid"])
    os.kill(supervisor, signal.SIGSTOP)
    os.kill(trainer, signal.SIGSTOP)
    log = box.store / "runs/job-1/attempts/1/node-0/rank-0.log"
    # Fresh output would excuse the silence by itself.
    os.rename(log, log.with_suffix(".away"))
    time.sleep(3.1)
    continued = time.time()
    os.kill(supervisor, signal.SIGCONT)
    box.run("wait", run.id)
    assert run.status()["attempts"][0]["ended"] > continued + 2.9


def test_a_lost_run_does_not_take_a_later_runs_checkpoints_for_its_own(box):
    run = Scripted(box, "report 1 0.9; save model1.bin; hashed model1.bin; hang", "true",
                   checkpoint_keep=1)
    run.start()
    cut_power(box)
    box.run("train", "job.conf", "checkpoint.existing=resume", "checkpoint.keep=all", "--",
            "sh", "-c", "cp out/model1.bin out/model2.bin; cp out/model1.bin out/model3.bin")
    box.run("resume", run.id)
    box.run("rm", "--checkpoints", run.id)
    assert run.files() == ["model2.bin", "model3.bin"]


def test_a_run_is_not_resumed_while_another_uses_its_default_folder(box):
    run = Scripted(box, "save model1.bin; echo hanging", checkpoint_dir=None)
    run.train()
    box.detach("job.conf", "checkpoint.dir=models/job-1", "checkpoint.existing=resume", "--",
               "sh", "-c", "sleep 1000")
    assert "job-2 is using" in box.run("resume", "job-1", expect=2).stderr
