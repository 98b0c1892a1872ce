"""What becomes of a log that goes past the limits in docs/limits.md."""

import sys

import pytest

KIB = 1024


def read(box, log, *flags):
    return box.json("scores", *flags, "-", input=log)


@pytest.mark.parametrize("padding, names", [(30 * KIB, {"loss", "acc", "lr"}),
                                            (33 * KIB, {"loss", "lr"})])
def test_only_the_ends_of_a_long_line_are_read(box, padding, names):
    words = ", " * (padding // 2)
    assert set(read(box, f"step 1 loss 0.5 {words} acc 0.5 {words} lr 0.1\n")["training"]) == names


def test_a_line_gives_its_first_256_numbers(box):
    others = " ".join(f"size_{n} 0.5" for n in range(255))
    assert read(box, f"step 1 {others} loss 0.25\n")["last_loss"] == 0.25
    assert read(box, f"step 1 {others} one_more 0.5 loss 0.25\n")["last_loss"] is None


def test_a_long_name_is_cut(box):
    assert set(read(box, f"step 1 loss 0.5 {'x' * 100} 0.5\n")["training"]) == {"loss", "x" * 62}


def test_too_many_timers_get_a_warning(box):
    log = "".join(f"# timer_x{n}: 0.5s 1J\n" for n in range(1025))
    assert len(read(box, log)["timers"]) == 1024
    assert "more names" in box.run("scores", "-", input=log).stderr


def test_a_timers_name_is_short(box):
    log = f"# {'a' * 200}: 0.5s 1J\n# {'b' * 201}: 0.5s 1J\n"
    assert list(read(box, log)["timers"]) == ["a" * 200]


def test_too_many_epochs_are_thinned(box):
    log = "".join(f"epoch {n} loss {0.125 if n == 1001 else 0.5}\n" for n in range(1, 131_080))
    lines = box.run("scores", "--epochs", "--csv", "-", input=log).stdout.splitlines()
    assert len(lines) < 131_072
    assert {"1,,0.5", "1001,,0.125", "131079,,0.5"} <= set(lines)


@pytest.mark.parametrize("before, after, cause", [
    (0, 500 * KIB, "gpu_oom"), (0, 1400 * KIB, None), (4000, 0, "gpu_oom"), (4 * KIB, 0, None)])
def test_a_failure_is_sought_near_the_logs_end_and_a_lines_start(box, before, after, cause):
    log = "." * before + " CUDA out of memory\n" + ("." * 63 + "\n") * (after // 64)
    assert read(box, log)["failure"] == cause


def test_only_256_score_files_are_read(box):
    script = "for n in range(1, 258): open(f'{n}.txt', 'w').write(f'step {n} loss 0.5\\n')"
    box.run("train", "gpu.count=0", "score.file=*.txt", "--", sys.executable, "-c", script)
    assert box.json("scores")["last_step"] == 256


def test_a_pattern_gives_up_on_a_line_that_takes_too_long(box):
    log = f"{'a' * 5}! b 0.5\n{'a' * 60}! b 0.25\n"
    assert read(box, log, "--pattern", r"^(?:(a+)+b|.* (?<loss>\S+))")["last_loss"] == 0.5
