"""The observer beside the memory cap, with real PyTorch and the real driver."""

import sys

from support.harness import wait_for
from support.observed import written


def test_a_run_in_a_slice_is_observed_paused_and_resumed(box):
    script = box.write("train.py", """
        import os, time, torch
        print("card", torch.cuda.mem_get_info()[1])
        net = torch.nn.Linear(64, 1).cuda()
        optimizer = torch.optim.Adam(net.parameters())
        batches = torch.utils.data.DataLoader(torch.randn(256, 64), batch_size=32, num_workers=2)
        os.makedirs("../elsewhere")
        for epoch in (1, 2):
            for batch in batches:
                loss = net(batch.cuda()).square().mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch} loss {loss.item():.4f}")
            torch.save({"model": net.state_dict(), "epoch": epoch}, f"../elsewhere/net{epoch}.xyz")
            while not os.path.exists("go"):
                time.sleep(0.05)
    """)
    run = box.detach("gpu.devices=0", "gpu.memory=4G", "--", sys.executable, script)
    wait_for(lambda: box.status(run)["checkpoint"], 180, "the first checkpoint")
    assert "in host memory" in box.run("pause", run).stderr
    assert box.json("gpus")["gpus"][0]["state"] == "free"
    (box.dir / "go").touch()
    box.run("resume", run)
    assert f"card {4 << 30}" in box.run("logs", run).stdout
    assert box.status(run)["attempt"] == 1
    saves = {path for path, kind in written(box, run).items() if kind == "checkpoint"}
    assert saves == {"../elsewhere/net1.xyz", "../elsewhere/net2.xyz"}
    assert box.json("files", run)["incomplete"] is None
