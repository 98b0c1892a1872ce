"""Energy on two nodes of a real Slurm. Its accounting is played by a script."""

from pytest import approx

from support.gpus import Gpus, cards
from support.harness import wait_for

SACCT = """
    #!/bin/sh
    case $* in *ConsumedEnergyRaw*) ;; *) exit 1 ;; esac
    for word; do jobs=${word#--jobs=}; done
    printf 'JobID|ConsumedEnergyRaw\\n%s|9200\\n' "$jobs"
    """


def with_accounting(box):
    box.env["PATH"] = f"{box.write('tools/sacct', SACCT, executable=True).parent}:{box.env['PATH']}"


def test_each_node_is_measured_once_however_many_ranks_it_has(box, slurm):
    with_accounting(box)
    Gpus(box, cards(2, energy_mj=None))
    run = box.detach("cluster.scheduler=slurm", "cluster.nodes=2", "gpu.count=2",
                     "trainer.launcher=mpi", "env.OMPI_ALLOW_RUN_AS_ROOT=1",
                     "env.OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "--",
                     "sh", "-c", "echo epoch 1 loss 0.5; until [ -e finish ]; do sleep 0.1; done")
    wait_for(lambda: sum(node["seconds"] > 2 for node in box.json("energy", run)["nodes"]) == 2)
    box.write("finish", "")
    box.run("wait", run)
    bill = box.json("energy", run)
    gpus = [source for source in bill["sources"] if source["source"] == "nvml"]
    assert [(gpu["host"], gpu["name"]) for gpu in gpus] == \
        [(host, name) for host in ("n1", "n2") for name in ("gpu0", "gpu1")]
    assert [gpu["watts"] for gpu in gpus] == approx([100] * 4, rel=0.01)
    assert bill["joules"] == approx(sum(node["joules"] for node in bill["nodes"]))
    assert bill["joules"] == approx(sum(epoch["joules"] or 0 for epoch in bill["epochs"]))
    assert box.status(run)["energy_j"] == approx(bill["joules"], rel=1e-3)
    assert [(source["joules"], source["counted"]) for source in bill["sources"]
            if source["source"] == "slurm"] == [(9200, False)]


def test_slurms_figure_is_the_total_where_there_is_no_sensor(box, slurm):
    with_accounting(box)
    box.run("train", "cluster.scheduler=slurm", "gpu.count=0", "run.name=a", "--", "true")
    bill = box.json("energy")
    counted = [source for source in bill["sources"] if source["counted"]]
    assert bill["joules"] == approx(sum(source["joules"] for source in counted))
    if all(source["source"] != "rapl" for source in counted):
        assert (bill["joules"], [source["method"] for source in counted]) == (9200, ["accounting"])
        assert box.status("a")["energy_j"] == 9200
        assert "2.6 Wh (Slurm's figure" in box.run("status", "a").stdout
