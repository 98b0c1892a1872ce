"""The limits of checkpoints and of pull that take long to reach."""

import os
import shutil

import pytest

from support.recovery import Scripted
from support.remote import noise


@pytest.mark.timeout(1200)
def test_a_checkpoint_folder_with_over_a_million_files(box):
    run = Scripted(box, "true")
    crowded = run.dir / "checkpoint-1"
    crowded.mkdir(parents=True)
    for number in range(1_000_001):
        # Links are quicker to make than files, but a file can have only so many.
        if number % 1000 == 0:
            (first := crowded / str(number)).touch()
        else:
            os.link(first, f"{crowded}/{number}")
    assert "over 1000000 files" in run.train(expect=None).stderr
    assert not run.journal.exists()
    shutil.rmtree(crowded)


def test_a_file_that_stays_open_is_given_up(site):
    with (site.home / "model.bin").open("wb", buffering=0) as file:
        file.write(b"first half")
        assert "use --follow" in site.pull("model.bin", expect=1).stderr
    assert site.arrived() == []


def test_ten_logins_without_a_byte_end_a_pull(site):
    site.put("model.bin", noise(2 << 20))
    relay = site.relay(cuts=[1 << 20] + [1] * 20)
    assert "The same command resumes it" in site.pull("model.bin", expect=1).stderr
    assert relay.connections == 10


def test_an_ssh_config_that_is_never_worked_out(site):
    site.config.write_text('Match exec "sleep 600"\n')
    complaint = site.pull("model.bin", expect=1).stderr
    assert "Match exec" in complaint and site.arrived() == []
