"""trainer.launcher = ranks on one node, and runs inside a job that runner did not submit."""

import os
import socket

from support.harness import ROOT, wait_for

RANKS = ("trainer.launcher=ranks", "trainer.ranks=3", "gpu.count=0")


def variables(box, run, *rank):
    lines = box.run("logs", run, *rank).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


def test_each_rank_gets_torchruns_variables_and_a_log_of_its_own(box):
    box.run("train", *RANKS, "run.name=r", "--", "env")
    first, last = (variables(box, "r", "--rank", rank) for rank in (0, 2))
    expected = {"RANK": "2", "LOCAL_RANK": "2", "WORLD_SIZE": "3", "LOCAL_WORLD_SIZE": "3",
                "GROUP_RANK": "0", "TORCHELASTIC_RUN_ID": "r-1", "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": first["MASTER_PORT"], "ROLE_RANK": "2", "ROLE_WORLD_SIZE": "3",
                "ROLE_NAME": "default", "TORCHELASTIC_MAX_RESTARTS": "0",
                "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
                "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
    assert {name: last[name] for name in expected} == expected
    assert first["RANK"] == "0"


def test_a_single_process_gets_none_of_them(box):
    box.run("train", "gpu.count=0", "run.name=r", "--", "env")
    assert not {"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_PORT"} & set(variables(box, "r"))


def test_a_port_in_use_is_not_chosen_unless_the_config_names_it(box):
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = str(holder.getsockname()[1])
        box.run("train", *RANKS, "run.name=b", "--", "env", env={"MASTER_PORT": port})
        box.run("train", *RANKS, "run.name=c", f"env.MASTER_PORT={port}", "--", "env")
    assert variables(box, "b", "--rank", 0)["MASTER_PORT"] != port
    assert variables(box, "c", "--rank", 0)["MASTER_PORT"] == port


def test_scores_that_every_rank_prints_count_once(box):
    box.run("train", *RANKS, "run.name=r", "--", "sh", "-c",
            "for e in 1 2 3; do echo epoch $e loss 0.$e; done")
    assert box.json("scores", "r")["loss_points"] == 3


def test_the_first_death_stops_all_and_is_the_one_reported(box):
    box.write("train.sh", """
        trap 'echo "RuntimeError: Connection reset by peer"; exit 1' TERM
        echo "attempt $1"
        touch "up.$1.$RANK"
        until [ -e "up.$1.0" ] && [ -e "up.$1.2" ]; do sleep 0.05; done
        [ "$RANK" = 1 ] && echo "ZeroDivisionError: division by zero" && exit 7
        while :; do sleep 0.05; done
        """)
    box.run("train", *RANKS, "run.name=r", "restart.max=1",
            "trainer.command=sh train.sh ${run.attempt}", expect=1)
    status = box.status("r")
    assert (status["attempt"], status["exit_code"]) == (2, 7)
    assert "ZeroDivisionError" in box.run("status", "r").stdout
    assert "attempt 2" in box.run("logs", "r", "--rank", 2).stdout
    wait_for(lambda: not box.processes("train.sh"))


def test_a_rank_that_is_slow_to_exit_is_still_the_first_cause(box):
    box.write("train.sh", """
        if [ "$RANK" = 2 ]; then
            echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
            touch gone
            while :; do sleep 0.05; done
        fi
        until [ -e gone ]; do sleep 0.05; done
        echo "RuntimeError: [pair.cc:534] Connection closed by peer [127.0.0.1]:4242"
        exit 1
        """)
    box.run("train", *RANKS, "run.name=r", "--", "sh", "train.sh", expect=1)
    assert box.status("r")["failure"] == "gpu_oom"


def test_status_sums_up_what_nccl_said(box):
    log = ROOT / "tests/fixtures/fuzz/nccl/two_nodes"
    box.run("train", *RANKS, "run.name=r", "--", "cat", log)
    assert "2.21.5+cuda12.4, 16 ranks, via P2P/IPC and NET/IB" in box.run("status", "r").stdout
    assert box.status("r")["nccl"] == {"version": "2.21.5+cuda12.4", "ranks": 16, "network": "IB",
                                       "transports": ["P2P/IPC", "NET/IB"]}


def test_nccl_transports_keep_their_whole_names(box):
    paths = ("P2P/direct pointer/read", "direct shared memory", "SHM/direct/direct",
             "NET/AWS Libfabric/0/GDRDMA", "P2P/CUMEM comm 0x1f nRanks 04", "P2P/CUMEM ")
    log = box.write("log", "".join(f"a:1:2 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via {path}\n"
                                   for path in paths))
    box.run("train", *RANKS, "run.name=r", "--", "cat", log)
    assert box.status("r")["nccl"]["transports"] == [
        "P2P/direct pointer", "SHM", "NET/AWS Libfabric", "P2P/CUMEM"]


def test_several_nodes_need_a_scheduler(box):
    refused = box.run("train", *RANKS, "cluster.nodes=2", "--", "true", expect=2)
    assert "cluster.scheduler" in refused.stderr
