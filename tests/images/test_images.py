"""Trainers that cannot save are stopped, killed and restored, with a real CRIU."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.harness import wait_for
from support.unsaving import (TRAINER, amend, await_restore, equip, finish_as_unbroken, images,
                              notes, reach, resume, start, trainers)


def test_stop_and_resume_twice(user):
    run = start(user)
    for number, epoch in enumerate((10, 15), 1):
        user.run("stop", run)
        assert user.status(run)["state"] == "stopped"
        assert not user.processes("train.py")
        assert images(user, run) == [f"process-{number}.image"]
        resume(user, run)
        reach(user, run, epoch)
    finish_as_unbroken(user, run)
    assert not list(user.store.glob("runs/*/attempts/*/undone*"))
    files = user.run("files", run)
    assert "result.txt" in files.stdout and "rank-0" not in files.stdout and not files.stderr


def test_a_run_whose_code_was_edited_while_it_waited_is_restored(user):
    first = user.detach("gpu.count=0", "--", "sh", "-c", "until [ -e open ]; do sleep 0.1; done")
    run = user.detach("fit.conf", f"run.after={first}")
    (user.dir / "train.py").write_text("raise SystemExit('edited')\n")
    (user.dir / "open").touch()
    reach(user, run, 5)
    code = user.status(run)["code"]
    user.run("stop", run)
    assert "the code that it had" in user.run("resume", run, "--detach").stderr
    await_restore(user, run, 2)
    reach(user, run, 10)
    os.kill(user.status(run)["pid"], signal.SIGKILL)
    await_restore(user, run, 3)
    finish_as_unbroken(user, run)
    assert user.status(run)["code"] == code and not (user.dir / ".runner-frozen").exists()


def test_criu_is_found_where_the_manual_puts_it(user):
    found, user.env["PATH"] = user.env["PATH"].split(":", 1)
    Path(user.env["HOME"], "criu").symlink_to(Path(found).parent)
    user.run("stop", start(user))


def test_root_can_too(box):
    run = start(equip(box), "trainer.observe=false", "trainer.setup=export A=1")
    box.run("stop", run)
    box.run("resume", run, "--detach")
    finish_as_unbroken(box, run)


def test_a_killed_trainer_goes_on_from_a_periodic_image(user):
    run = start(user, "checkpoint.every=1s")
    wait_for(lambda: user.status(run)["checkpoint"])
    os.kill(*trainers(user)[:1], signal.SIGKILL)
    await_restore(user, run, 2)
    finish_as_unbroken(user, run)


def test_what_came_after_the_image_is_undone_and_kept(user):
    run = start(user)
    user.run("save", run)
    reach(user, run, 15)
    later = (user.dir / "metrics.txt").read_text().splitlines(keepends=True)[4:]
    os.kill(user.status(run)["pid"], signal.SIGKILL)
    await_restore(user, run, 2)
    finish_as_unbroken(user, run)
    attempt = user.store / "runs" / run / "attempts" / "1"
    assert (attempt / "undone" / "metrics.txt").read_text() == "".join(later)
    assert "epoch 14/20" in (attempt / "undone.log").read_text()


def test_a_log_that_was_begun_after_the_image_is_begun_again(user):
    run = start(user, env=dict(EACH="if epoch > 6: print(epoch, file=open('late.csv', 'a'))"))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "late.csv").read_text().split() == list(map(str, range(7, 21)))
    assert next(user.store.glob("runs/*/attempts/1/undone/late.csv")).read_text() == "7\n8\n9\n"


@pytest.mark.parametrize("first", [1, 4, 7])
def test_a_file_that_is_appended_to_is_a_log_whatever_its_name(user, first):
    each = f"if epoch >= {first}: print(epoch, file=open('guesses.dat', 'a'))"
    run = start(user, env=dict(EACH=each))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "guesses.dat").read_text().split() == list(map(str, range(first, 21)))


def crash_twice(box, run, meanwhile=lambda: None):
    """Both times it goes back to an image of epoch 5."""
    box.run("save", run)
    meanwhile()
    for epoch in (10, 15):
        reach(box, run, epoch)
        box.run("stop", "--now", run)
        resume(box, run)
    finish_as_unbroken(box, run)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text()
            for path in folder.rglob("*") if path.is_file() and ".runner" not in path.parts}


MAKES = """
os.makedirs(f"out/{epoch}/draft")
with open(f"out/{epoch}/draft/model.pt", "x") as file: file.write(str(epoch))
os.rename(f"out/{epoch}/draft", f"out/saved-{epoch}")
open(f"out/mark-{epoch}", "x").close()
os.symlink(f"saved-{epoch}", f"out/link-{epoch}")
"""


@pytest.mark.parametrize("disk", ["same", "other"])
def test_what_it_made_after_the_image_is_set_aside_for_it_to_make_again(user, disk, request):
    if disk == "other":
        (user.dir / "out").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", user.dir / "out"], check=True)
        request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", user.dir / "out"]))
    run = start(user, "restart.max=0", env=dict(EACH=MAKES))
    crash_twice(user, run)
    assert len(contents(user.dir / "out")) == 40
    undone = (user.store / "runs" / run / "attempts/1/undone" if disk == "same" else
              user.dir / "out/.runner" / run / "undone")
    assert (undone / "saved-9/model.pt").read_text() == "9" and not (undone / "saved-4").exists()
    assert f"saved-5 was made after the image, and is now {undone}" in notes(user, run)


TIDIES = """
seen = open("history").read() if epoch > 1 else ""
with open("history", "w") as file: file.write(f"{epoch} {seen}")
open(f"sample-{epoch}", "w").close()
if epoch > 1: os.remove(f"sample-{epoch - 1}")
if epoch == 4: os.mkdir("draft"); open("draft/first", "x").close()
if epoch == 6: open("draft/second", "x").close(); os.rename("draft", "whole")
if epoch == 2: open("unwanted", "w").close()
"""


def test_what_it_has_rewritten_deleted_or_renamed_since_comes_back(user):
    run = start(user, "restart.max=0", env=dict(EACH=TIDIES))
    crash_twice(user, run, meanwhile=(user.dir / "unwanted").unlink)
    assert (user.dir / "history").read_text().split() == list(map(str, range(20, 0, -1)))
    assert sorted(os.listdir(user.dir / "whole")) == ["first", "second"]
    assert not (user.dir / "unwanted").exists()


def test_what_is_the_users_or_has_replaced_a_file_stays(user):
    each = ("if epoch == 7: os.makedirs('out', exist_ok=True); open('out/own', 'x').close()\n"
            "if epoch == 7: open('edited', 'a').close()\n"
            "if epoch == 6: open('best').close()\n"
            "if epoch in (1, 7): open('new', 'w').close(); os.replace('new', 'best')")
    run = start(user, "restart.max=0", env=dict(EACH=each))
    user.run("save", run)
    reach(user, run, 10)
    user.write("out/notes", "mine")
    user.run("stop", "--now", run)
    (user.dir / "edited").write_text("mine")
    os.utime(user.dir / "edited", (time.time() + 60,) * 2)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert [(user.dir / name).read_text() for name in ("out/notes", "edited")] == ["mine"] * 2
    assert "out was made after the image, but stays" in notes(user, run)


@pytest.mark.parametrize("size, backups", [(10, 9), (4, 2)])
def test_a_rotated_log_is_as_in_an_unbroken_run(user, tmp_path, size, backups):
    env = dict(EXTRA="import logging.handlers as h, logging; os.mkdir('logs')\n"
                     f"handler = h.RotatingFileHandler('logs/a', 'a', {size}, {backups})\n"
                     "logging.root.addHandler(handler)",
               EACH="logging.error(epoch)")
    (tmp_path / "go").touch()
    subprocess.run([sys.executable, TRAINER], cwd=tmp_path, env=env, check=True)
    run = start(user, env=env)
    then = contents(user.dir / "logs")
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    (user.dir / "go-5").unlink()
    resume(user, run)
    assert contents(user.dir / "logs") == then
    crash_twice(user, run)
    assert contents(user.dir / "logs") == contents(tmp_path / "logs")


def test_a_file_that_it_was_reading_may_grow_but_not_change(user):
    feed = user.write("feed", "abcdef")
    each = "if epoch in (1, 9): os.write(copy, os.read(feed, epoch))"
    run = start(user, env=dict(EACH=each, EXTRA="feed = os.open('feed', os.O_RDONLY)\n"
                                                "copy = os.open('copy', os.O_WRONLY | os.O_CREAT)"))
    user.run("stop", run)
    feed.write_text("ABCDEF")
    assert "feed has changed" in user.run("resume", run, expect=1).stderr
    feed.write_text("abcdefgh")
    resume(user, run)
    user.run("stop", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "copy").read_text() == "abcdefgh"


def test_signals_reach_the_trainer_and_its_leftovers_are_ended(user):
    user.identity["extra_groups"] = [61003, 61004]
    run = start(user, env=dict(EXTRA="import subprocess; subprocess.Popen(['sleep', '600'])"))
    user.run("stop", run)
    resume(user, run)
    os.kill(user.status(run)["pid"], signal.SIGTERM)
    assert "SIGTERM from outside" in user.wait_state(run, "stopped")["reason"]
    assert not user.processes("sleep") + user.processes("train.py")


def test_files_that_were_changed_in_place_or_removed_come_back(user):
    extra = ("import mmap; f = open('table', 'w+b'); f.truncate(8); import fcntl\n"
             "table = mmap.mmap(f.fileno(), 8); fcntl.flock(f, fcntl.LOCK_EX)")
    run = start(user, env=dict(EXTRA=extra, EACH="table[0] += 1"))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    (user.dir / "metrics.txt").unlink()
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "table").read_bytes()[0] == 20


def test_a_large_file_is_taken_back_if_it_is_changed_in_place(user):
    for name in ("replay", "corpus"):
        with open(user.dir / name, "wb") as file:
            file.truncate(65 << 20)
        os.chmod(file.name, 0o666)
        os.utime(file.name, (0, 0))
    extra = ("import mmap; files = [open(name, 'r+b') for name in ('replay', 'corpus')]\n"
             "replay, corpus = [mmap.mmap(file.fileno(), 0) for file in files]")
    run = start(user, env=dict(EXTRA=extra, EACH="replay[-1] += 1 + corpus[0]"))
    image = user.dir / user.run("save", run).stdout.strip()
    assert sum(path.stat().st_size for path in image.glob("file-*")) >> 20 == 65
    reach(user, run, 10)
    user.run("stop", "--now", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "replay").read_bytes()[-1] == 20


def test_a_large_file_that_was_half_written_is_taken_back(user):
    extra = "big = open('big', 'wb', 0); big.seek(65 << 20); big.write(b'first')"
    each = ("if epoch == 7: big.write(b' half'); big.close(); whole = open('big', 'rb').read()\n"
            "if epoch == 7: assert whole.endswith(b'first half') and b'next' not in whole\n"
            "if epoch == 8: big = open('big', 'wb', 0); big.truncate(66 << 20)\n"
            "if epoch == 8: os.pwrite(big.fileno(), b'next', 1 << 20)")
    run = start(user, env=dict(EXTRA=extra, EACH=each))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    resume(user, run)
    finish_as_unbroken(user, run)


def test_a_file_of_its_own_that_it_was_reading_comes_back(user):
    extra = "print('kept', file=open('cache', 'w')); cache = open('cache')"
    run = start(user, env=dict(EXTRA=extra, EACH="if epoch == 9: assert cache.read() == 'kept\\n'"))
    user.run("stop", run)
    (user.dir / "cache").unlink()
    resume(user, run)
    finish_as_unbroken(user, run)


def test_images_are_listed_private_and_pruned(user):
    run = start(user, "checkpoint.keep=2", "checkpoint.pattern=*.pt", umask=0)
    for epoch in (5, 10, 15):
        reach(user, run, epoch)
        path = user.dir / user.run("save", run).stdout.strip()
        assert stat.S_IMODE(path.stat().st_mode) == 0o700
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.iterdir()} == {0o600}
    wait_for(lambda: images(user, run) == ["process-2.image", "process-3.image"])
    listed = wait_for(lambda: len(now := user.json("checkpoints", run)["checkpoints"]) == 2 and now)
    assert [entry["health"] for entry in listed] == ["good"] * 2


def test_an_image_may_have_fewer_processes_than_the_one_before(user):
    extra = "import subprocess; child = subprocess.Popen(['sleep', '600'])"
    each = ("if epoch == 4: open('model-4.pt', 'w').write('weights')\n"
            "if epoch == 7: child.kill(); child.wait()")
    run = start(user, env=dict(EXTRA=extra, EACH=each))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", run)
    resume(user, run)
    assert "resumed from process-2.image" in notes(user, run)
    finish_as_unbroken(user, run)


def test_a_damaged_image_gives_way_to_the_one_before(user):
    run = start(user, "checkpoint.keep=2")
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", run)
    pages = next((user.dir / "models" / run / "process-2.image").glob("pages-*"))
    before = pages.stat()
    with open(pages, "r+b") as file:
        file.write(b"damage")
    os.utime(pages, ns=(before.st_atime_ns, before.st_mtime_ns))
    resume(user, run)
    assert "resumed from process-1.image" in notes(user, run)
    finish_as_unbroken(user, run)


def test_the_time_limit_makes_an_image(user):
    run = start(user, "run.timeLimit=2s")
    user.wait_state(run, "stopped")
    resume(user, run, "run.timeLimit=1h")
    finish_as_unbroken(user, run)


def test_a_paused_trainer_can_be_stopped(user):
    run = start(user)
    user.run("pause", run)
    user.run("stop", run)
    resume(user, run)
    finish_as_unbroken(user, run)


def test_the_trainers_own_models_are_observed_and_never_resumed_from(user):
    each = ("import pickle\nwith open(f'model-{epoch}.pkl', 'wb') as f:"
            " pickle.dump(dict(state_dict=weights), f)")
    run = start(user, env=dict(EACH=each))
    user.run("save", run)
    reach(user, run, 10)
    user.run("stop", "--now", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert user.status(run)["checkpoint"].endswith("model-20.pkl")


def test_a_model_that_was_unfinished_at_a_stop_stays_in_place(user):
    each = ("if epoch == 4: model = open('model-4.pt', 'w'); model.write('half'); model.flush()\n"
            "if epoch == 6: model.close(); assert open('model-4.pt').read() == 'half'")
    run = start(user, env=dict(EACH=each))
    user.run("stop", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert "aside" not in notes(user, run)


def test_the_steady_clock_goes_on_from_where_it_was(user):
    each = "open(f'clock-{epoch}', 'w').write(str(time.monotonic()))"
    run = start(user, env=dict(EACH=each))
    user.run("stop", run)
    amend(user, run, steady=1e8)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert 1e8 <= float((user.dir / "clock-20").read_text()) < 1e8 + 600


@pytest.mark.parametrize("ending, code", [("os._exit(7)", 7), ("os.kill(os.getpid(), 11)", 139)])
def test_a_restored_trainers_ending_is_told(user, ending, code):
    run = start(user, "restart.max=0", env=dict(EACH=f"if epoch == 7: {ending}"))
    user.run("stop", run)
    resume(user, run)
    (user.dir / "go").touch()
    assert user.wait_state(run, "failed")["exit_code"] == code


def test_it_has_its_users_identity_and_no_powers(user):
    user.run("train", "fit.conf", "--", "sh", "-c", "id -u >id; grep CapEff /proc/$$/status >>id")
    assert (user.dir / "id").read_text().split() == ["61001", "CapEff:", "0" * 16]


ODDS_AND_ENDS = """
import ctypes, shutil, socket, tempfile, threading
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
near, far = socket.socketpair()
near.send(b"." * 20)
nameless = tempfile.TemporaryFile(buffering=0)
nameless.write(b"kept")
zlib = next(line.split()[-1] for line in open("/proc/self/maps") if "libz.so" in line)
library = ctypes.CDLL(shutil.copy(zlib, "./upgraded.so"))
os.unlink("upgraded.so")
"""
STILL_THERE = """
assert far.recv(1) == b"."
assert os.pread(nameless.fileno(), 4, 0) == b"kept" and threading.active_count() == 2
assert library.crc32(0, b"abc", 3) == 0x352441c2
"""


def test_a_pipeline_with_threads_sockets_and_deleted_files(user):
    run = start(user, "--", "sh", "-c", "python3 -S train.py | tee copy.log; true",
                env=dict(EXTRA=ODDS_AND_ENDS, EACH=STILL_THERE))
    user.run("stop", run)
    resume(user, run)
    finish_as_unbroken(user, run)
    assert (user.dir / "copy.log").read_text() == user.run("logs", run).stdout


def test_a_home_on_a_file_server(box, server):
    equip(box).env["RUNNER_HOME"] = str(server.path / "home")
    box.store = server.path / "home"
    run = start(box)
    for epoch in (10, 15):
        box.run("stop", run)
        resume(box, run)
        reach(box, run, epoch)
    finish_as_unbroken(box, run)
    assert images(box, run) == ["process-2.image"]


def test_images_are_no_sign_of_life(user):
    run = start(user, "checkpoint.every=1s", "restart.stall=3s")
    await_restore(user, run, 2)
    finish_as_unbroken(user, run)
