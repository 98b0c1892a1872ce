"""The files of one save stay together, and the furthest save is the one made last."""

import contextlib
import os
import signal

import pytest

from support.saver import Saver, save

TELL = "note(FROM and os.path.basename(FROM))"


@contextlib.contextmanager
def frozen(box):
    """The supervisor, and any worker of it."""
    def send(number):
        for pid in box.processes(" __supervise "):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    send(signal.SIGSTOP)
    yield
    send(signal.SIGCONT)


def three_saves(parts, last):
    return f"""
        for s in 10, 20:
            print(f"step {{s}} loss {{9 / s}}")
            for part in {parts!r}: save(f"{{OUT}}/{{part}}".format(s=s), s)
        print("step 30 loss 0.1"); os.chdir(OUT); {last}; die()
    """


@pytest.mark.parametrize("parts, last", [
    (["G_{s}.pth", "D_{s}.pth"], "save('G_30.pth'); tear('D_30.pth')"),
    (["G_{s}.pth", "D_{s}.pth"], "save('G_30.pth')"),
    (["model{s}.pt", "ema_0.99_{s}.pt", "opt{s}.pt"], "save('model30.pt'); save('ema_0.99_30.pt')"),
    (["ckpt_{s}.model", "ckpt_{s}.optim"], "save('ckpt_30.model')"),
    (["ckpt_{s}.pt", "ckpt_{s}_opt.pt"], "save('ckpt_30.pt')"),
    (["ckpt_{s}_0.pt", "ckpt_{s}_1.pt"], "save('ckpt_30_0.pt')"),
    ([f"step{{s}}_rank{rank}.pt" for rank in range(3)],
     "save('step30_rank0.pt'); save('step30_rank2.pt')"),
])
def test_a_save_that_lacks_a_part_goes_aside_whole(box, parts, last):
    run = Saver(box, three_saves(parts, last), TELL).crash_and_resume()
    assert run.notes() == [parts[0].format(s=20)]
    assert run.files() == sorted(part.format(s=s) for part in parts for s in (10, 20))


@pytest.mark.parametrize("first, second", [("G_{}.pth", "D_{}.pth"), ("model{}.pt", "opt{}.pt"),
                                           ("step{}_rank0.pt", "step{}_rank1.pt")])
@pytest.mark.parametrize("order, whole", [
    ("a1 b1 a2", 1), ("a1 b1 a2 b2 a3 a4", 2), ("a1 a2 b1", 1), ("a1 b1 a2 b2 a3 a4 a5 a6 b3", 3),
    ("a1 b1 a2 a3 b3 b2", 3)])
def test_a_slow_part_and_a_fast_next_save(box, first, second, order, whole):
    """A survey falls between any two files, and training goes on."""
    run = Saver(box, f"""
        for index, (part, s) in enumerate({order.split()}):
            path = OUT + "/" + ({first!r} if part == "a" else {second!r}).format(s + "0")
            if part == "a": print(f"step {{s}}0 loss {{1 / int(s)}}")
            save(path); await_recorded(path)
        print("step 99 loss 0.01"); die()
    """, TELL).crash_and_resume("checkpoint.keep=1")
    assert run.notes() == [first.format(f"{whole}0")]
    assert second.format(f"{whole}0") in run.files()


@pytest.mark.parametrize("parts", [["model.pt", "optimizer.pt"], ["D.pt", "G.pt"]])
@pytest.mark.parametrize("draft", ["", ".tmp"])
@pytest.mark.parametrize("seen_first", [True, False])
def test_parts_that_are_written_over_stay_paired_when_a_survey_misses_a_version(
        box, parts, draft, seen_first):
    run = Saver(box, f"""
        one, two = (OUT + "/" + part for part in {parts})
        def write(path, e):
            save(path + {draft!r}, e); os.rename(path + {draft!r}, path)
        print("epoch 1 loss 1")
        if {seen_first}:
            write(one, 1); write(two, 1); await_recorded(two); await_listed(one, copied=True)
        pause()
        print("epoch 2 loss 0.5"); write(one, 2); write(two, 2)
        print("epoch 3 loss 0.4"); write(one, 3); pause("ahead")
        await_recorded(one); write(two, 3); await_recorded(two)
        print("epoch 4 loss 0.3"); write(one, 4); write(two, 4)
        await_recorded(one, copied=True); await_recorded(two, copied=True)
        print("epoch 5 loss 0.2"); write(one, 5); tear(two); die()
    """, f"note(*(load(OUT + '/' + part) for part in {parts}))").start("restart.max=0")
    with frozen(box):
        box.write("paused.over", "")
        box.wait_log(run.id, "ahead")
    box.write("ahead.over", "")
    box.wait_state(run.id, "failed")
    box.run("resume", run.id)
    assert run.notes() == ["4 4"]


def test_parts_in_neighbouring_folders_are_one_save(box):
    parts = ["disc/step_{s}.pt", "gen/step_{s}.pt"]
    run = Saver(box, three_saves(parts, "save('disc/step_30.pt')"), "note(FROM)").crash_and_resume()
    assert run.notes() == [str(run.out / "gen/step_20.pt")]
    assert not (run.out / "disc/step_30.pt").exists()


@pytest.mark.parametrize("parts", [["g_00{s}", "do_00{s}"], ["nets/g_{s}.pth", "states/{s}.state"],
                                   ["sft_step{s}/model.pt", "sft_step{s}/optimizer.pt"],
                                   ["model_{s}-00001-of-00002.pt", "model_{s}-00002-of-00002.pt"]])
def test_a_torn_part_is_known_by_those_before_it(box, parts):
    run = Saver(box, f"""
        os.chdir(OUT)
        for s in 10, 20, 30:
            print(f"step {{s}} loss {{9 / s}}"); save(f"{parts[0]}", _metadata=1)
            if s == 30: tear(f"{parts[1]}"); die()
            save(f"{parts[1]}", param_groups=[1]); await_recorded(f"{parts[1]}")
    """, "note(FROM); load(FROM)").crash_and_resume("checkpoint.keep=1")
    assert run.notes() == [str(run.out / parts[0].format(s=20))]
    assert {path for path in run.out.rglob("*") if path.is_file() and ".runner" not in path.parts} \
        == {run.out / part.format(s=20) for part in parts}


@pytest.mark.parametrize("name, listed", [("model_42.pt", ""), ("net_epoch100.pt", ""),
                                          ("runs/1/model.pt", "runs/1"), ("resnet50.pt", "")])
def test_a_name_with_a_number_that_is_written_again_is_protected(box, name, listed):
    run = Saver(box, f"""
        for e in 1, 2, 3, 4:
            print(f"epoch {{e}} loss 1 val_loss {{abs(e - 2)}}"); save({name!r}, e)
            await_listed({listed or name!r}, copied=True) if e > {int(bool(listed))} else None
        print("epoch 5 loss 1 val_loss 3"); tear({name!r}); die()
    """, f"note(load({name!r}))").crash_and_resume()
    assert run.notes() == ["4"]
    assert [entry["score"] for entry in run.catalog() if entry["best"]] == [0]


@pytest.mark.parametrize("name", ["model_42.pt", "model_0.pt", "net_epoch100.pt"])
def test_so_is_its_first_version(box, name):
    run = Saver(box, f"""
        print("epoch 1 loss 1"); save({name!r}, 1); await_listed({name!r}, copied=True)
        print("epoch 2 loss 0.5"); tear({name!r}); die()
    """, f"note(load({name!r}))").crash_and_resume()
    assert run.notes() == ["1"]


@pytest.mark.parametrize("prints_first", [True, False])
def test_folders_that_are_numbered_by_the_logs_steps_are_one_trainings(box, prints_first):
    run = Saver(box, f"prints_first = {prints_first}" + """
print("step 1 loss 2")
for s in 10, 20, 30, 40:
    if prints_first: print(f"step {s} loss {1 / s}")
    save(f"out/run_{s}/model.pt", s)
    if s == 40: die()
    save(f"out/run_{s}/optimizer.pt")
    if not prints_first: print(f"step {s} loss {1 / s}")
    """, "note(load(FROM))").crash_and_resume("checkpoint.keep=1")
    assert run.notes() == ["30"]
    assert sorted(str(path.relative_to(box.dir)) for path in box.dir.glob("out/*/*.pt")) == [
        "out/run_30/model.pt", "out/run_30/optimizer.pt"]


def test_folders_that_number_trainings_are_not_pruned(box):
    run = Saver(box, """
        for n in 1, 2, 3, 4:
            for e in 1, 2: print(f"epoch {e} loss {1 / e}")
            save(f"out/run_{n}/model.pt")
    """).train("checkpoint.keep=1")
    assert run.listed() == [f"out/run_{n}/model.pt" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("folder", ["実験1", "model_1"])
def test_a_numbered_folder_of_a_whole_training_is_not_one_save(box, folder):
    run = Saver(box, f"""
        for e in 1, 2: print(f"epoch {{e}} loss {{1 / e}}"); save(f"{folder}/ckpt_{{e}}.pt")
    """).train()
    assert run.listed() == [f"{folder}/ckpt_{e}.pt" for e in (1, 2)]


def test_models_with_training_between_them_are_two_saves(box):
    run = Saver(box, """
        for e, name in enumerate(["warmup", "tuned"], 1):
            print(f"epoch {e} loss {1 / e}"); save(f"out/{name}.pt")
    """).train()
    assert run.by_name("latest") == {"warmup.pt": False, "tuned.pt": True}


@pytest.mark.parametrize("name", ["step{s}_r{r}.pt", "ckpt_{r}_{s}.pt"])
def test_keep_spares_the_shards_of_ranks_that_are_only_numbered(box, name):
    run = Saver(box, f"""
        r = int(os.environ["RANK"])
        for s in 10, 20, 30:
            if r == 0: print(f"step {{s}} loss {{1 / s}}")
            while r and not os.path.exists(OUT + "/{name}".format(s=s, r=0)): time.sleep(0.01)
            save(f"{{OUT}}/{name}")
            while not os.path.exists(OUT + "/{name}".format(s=s, r=1)): time.sleep(0.01)
    """).train("trainer.launcher=ranks", "trainer.ranks=2", "checkpoint.keep=1")
    assert run.files() == [name.format(s=30, r=r) for r in (0, 1)]


@pytest.mark.parametrize("name", ["lora_rank8_epoch{e}.pt", "model_0_{e}.pt", "model_{e}_256.pt"])
def test_a_number_that_only_looks_like_a_rank(box, name):
    run = Saver(box, f"""
        for e in 1, 2, 3: print(f"epoch {{e}} loss {{1 / e}}"); save(f"{{OUT}}/{name}")
    """).train("checkpoint.keep=1")
    assert run.by_name("health") == {name.format(e=3): "good"}


def test_the_model_is_handed_over_and_pruning_takes_all_parts(box):
    parts = ["opt{s}.pt", "ema_0.99_{s}.pt", "model{s}.pt", "sched{s}.pt"]
    run = Saver(box, three_saves(parts, "pass"), TELL + "; load(FROM)")
    run.crash_and_resume("checkpoint.keep=1")
    assert run.notes() == ["model20.pt"]
    assert "saved with 3 more files" in box.run("pull", "--latest", "got/").stderr
    assert run.files() == sorted(part.format(s=20) for part in parts)


SHARD = "global_step{s}/zero_pp_rank_%d_mp_rank_00_optim_states.pt"


@pytest.mark.parametrize("parts, lacking", [
    (["step_{s}/model/__0_0.distcp", "step_{s}/model/.metadata",
      "step_{s}/optim/__0_0.distcp", "step_{s}/optim/.metadata"], [3]),
    (["step_{s}/model/__0_0.distcp", "step_{s}/model/.metadata",
      "step_{s}/optim/__0_0.distcp", "step_{s}/optim/.metadata"], [2, 3]),
    (["checkpoint-{s}/pytorch_model.bin", *("checkpoint-{s}/" + SHARD % r for r in range(3)),
      "checkpoint-{s}/trainer_state.json"], [2, 3]),
    (["{s}/state/d", "{s}/_CHECKPOINT_METADATA", "{s}/commit_success.txt"], [2]),
])
def test_a_folder_with_fewer_parts_than_the_one_before_is_not_resumed_from(box, parts, lacking):
    run = Saver(box, f"""
        for s in 10, 20:
            print(f"step {{s}} loss {{9 / s}}")
            for index, part in enumerate({parts!r}):
                path = OUT + "/" + part.format(s=s)
                if s == 20 and index in {lacking}: continue
                save(path) if path.endswith((".pt", ".bin")) else put(path, "{{}}")
            if s == 10: await_listed(OUT + "/" + part.format(s=s).split("/")[0])
        die()
    """, TELL).crash_and_resume("checkpoint.keep=1")
    assert run.notes() == [parts[0].format(s=10).split("/")[0]]


def test_a_distributed_save_into_its_old_folder_is_not_whole_by_its_old_last_file(box):
    run = Saver(box, """
        print("step 1 loss 2")
        put(OUT + "/last/__0_0.distcp", "1" * 99); put(OUT + "/last/.metadata", "m")
        await_listed(OUT + "/last", copied=True)
        print("step 2 loss 1"); put(OUT + "/last/__0_0.distcp", "2" * 98); die()
    """, "note(open(FROM + '/__0_0.distcp').read(1))").crash_and_resume()
    assert run.notes() == ["1"]


def test_the_first_save_with_a_gap_in_its_ranks_is_not_good(box):
    run = Saver(box, f"""
        print("step 10 loss 2")
        for rank in 0, 1, 3: save(OUT + "/" + {SHARD!r}.format(s=10) % rank)
        print("step 11 loss 1"); sys.exit(1)
    """, TELL).crash_and_resume()
    assert run.notes() == ["None"]


def test_pointers_follow_a_save_that_is_moved_aside(box):
    run = Saver(box, """
        os.chdir(OUT)
        print("step 10 loss 2"); save("global_step10/model.pt")
        print("step 20 loss nan"); save("global_step20/model.pt")
        put("latest", "global_step20"); put("latest_checkpointed_iteration.txt", "20\\n")
        put("last_checkpoint", OUT + "/global_step20"); os.symlink("global_step20", "last")
        put("checkpoint.json", '{"path": "global_step20"}')
        put("history.txt", "saved global_step10\\nsaved global_step20\\n"); die()
    """, "pass").crash_and_resume()
    assert [(run.out / name).read_text() for name in
            ("latest", "latest_checkpointed_iteration.txt", "last_checkpoint")] == \
        ["global_step10", "10\n", str(run.out / "global_step10")]
    assert "global_step10" in (run.out / "checkpoint.json").read_text()
    assert os.readlink(run.out / "last") == "global_step10"
    assert "global_step20" in (run.out / "history.txt").read_text()


@pytest.mark.parametrize("pointer, text", [("resume.txt", "ckpt_{}"), ("step.txt", "{}"),
                                           (".last", "ckpt_{}.pt"), ("run.latest", "o/ckpt_{}")])
def test_a_pointer_keeps_its_own_way_of_naming_a_save(box, pointer, text):
    Saver(box, f"""
        save("o/ckpt_10.pt"); tear("o/ckpt_20.pt"); put("o/{pointer}", {text.format(20)!r}); die()
    """, "pass").crash_and_resume()
    assert (box.dir / "o" / pointer).read_text() == text.format(10)


def test_slots_that_are_written_in_turn(box):
    run = Saver(box, """
        for e in range(1, 9):
            print(f"epoch {e} loss {1 / e}"); save(f"{OUT}/ckpt_{e % 5}.pt", e)
        die()
    """, "note(load(FROM))").crash_and_resume()
    assert run.notes() == ["8"]


def test_numbers_that_begin_again_after_each_resume(box):
    run = Saver(box, """
        done = load(FROM) if FROM else 0; note(done)
        for e in range(1, 3 if FROM else 6):
            print(f"epoch {e} loss {1 / (done + e)}"); save(f"{OUT}/weights_{e}.pt", done + e)
        die()
    """).crash_and_resume(expect=1)
    box.run("resume", expect=1)
    assert run.notes() == ["0", "5", "7"]


@pytest.mark.parametrize("files", [
    {"08-02/model_100.ckpt": {}, "08-02/model_30.ckpt": {}, "08-01/model_20.ckpt": {}},
    {"ckpt_0.pt": {"global_step": 300}, "ckpt_1.pt": {"global_step": 200}},
    {"b.ckpt": {"epoch": 7}, "last.ckpt": {"epoch": 3}},
])
def test_copied_checkpoints_go_by_their_step_and_not_their_time(box, files):
    for time, (name, inside) in enumerate(files.items(), 10**9):
        os.utime(save(box.dir / "out" / name, name, **inside), (time, time))
    run = Saver(box, "note(load(FROM))").train("checkpoint.dir=out", "checkpoint.existing=resume")
    assert run.notes() == [next(iter(files))]
