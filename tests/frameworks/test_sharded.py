"""PyTorch's distributed saves of a model that is sharded over two ranks."""

import pytest

pytestmark = pytest.mark.timeout(900)

TRAINER = """
    import os, sys, torch
    import torch.distributed as dist
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
    from torch.distributed.fsdp import fully_shard

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Linear(64, 1))
    fully_shard(model, mesh=dist.device_mesh.init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    x, done, pending = torch.randn(32, 16), 0, None
    saver = dist.new_group(backend="gloo")

    class DyingWriter(dcp.FileSystemWriter):
        def write_data(self, plan, planner):
            if dist.get_rank() == 1:
                os.kill(os.getpid(), 9)
            return super().write_data(plan, planner)

    def state():
        return dict(zip(("model", "optim"), get_state_dict(model, optimizer)))

    if sys.argv[2:]:
        loaded, done = state(), int(sys.argv[2].split("_")[-1])
        if sys.argv[1] == "apart":
            for part in loaded:
                dcp.load({part: loaded[part]}, checkpoint_id=f"{sys.argv[2]}/{part}")
        else:
            dcp.load(loaded, checkpoint_id=sys.argv[2])
        set_state_dict(model, optimizer, model_state_dict=loaded["model"],
                       optim_state_dict=loaded["optim"])
    for step in range(done + 1, 51):
        loss = (model(x) - x[:, :1]).square().mean()
        loss.backward(); optimizer.step(); optimizer.zero_grad()
        if step % 10:
            continue
        if dist.get_rank() == 0:
            print(f"step {step} loss {loss.item():.6f} val_loss {abs(step - 20) + 1}")
        Writer = DyingWriter if step == 40 and not done else dcp.FileSystemWriter
        if sys.argv[1] == "apart":
            dcp.save({"model": state()["model"]}, checkpoint_id=f"out/step_{step}/model")
            dcp.save({"optim": state()["optim"]}, storage_writer=Writer(f"out/step_{step}/optim"))
        else:
            pending and pending.result()
            pending = dcp.async_save(state(), storage_writer=Writer(f"out/step_{step}"),
                                     process_group=saver)
    pending and pending.result()
    dist.destroy_process_group()
"""


@pytest.mark.parametrize("manner", ["apart", "background"])
def test_a_rank_dies_while_the_other_writes_its_shard(box, frameworks, manner):
    box.write("train.py", TRAINER)
    said = box.run("train", "run.name=a", "gpu.count=0", "trainer.launcher=ranks",
                   "trainer.ranks=2", "checkpoint.keep=1", "trainer.resumeArgs=${run.checkpoint}",
                   "--", frameworks / "python", "train.py", manner, timeout=800,
                   env={"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}).stderr
    assert "resumed from step_30" in said
    good = [entry for entry in box.json("checkpoints")["checkpoints"] if entry["health"] == "good"]
    assert [(entry["name"], entry["score"], entry["best"]) for entry in good] == \
        [("step_20", 1, True), ("step_50", 31, False)]
