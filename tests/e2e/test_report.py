"""What a report says. tests/views has a browser look at it."""

import re
from html.parser import HTMLParser

from pytest import approx

from support import showcase
from support.gpus import Gpus
from support.harness import wait_for
from support.puppet import Puppet

CPU = "gpu.count=0"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.pieces = source, [], []
        self.feed(source)
        self.text = "|".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag} | dict(attributes))

    def handle_data(self, data):
        self.pieces += [data.strip()] if data.strip() else []

    def of_class(self, name):
        return [element for element in self.elements if element.get("class") == name]

    def part(self, opening, closing):
        return Page(self.source.partition(opening)[2].partition(closing)[0])

    def chart(self, title):
        return self.part(f"<figcaption>{title}", "</figure>")


def report(box, *runs):
    return Page(box.run("report", *runs, "-o", "-").stdout)


def test_runs_are_compared_and_their_text_stays_text(box):
    good = showcase.restarted(box, CPU, "rate=0.1", "seed=7")
    bad = showcase.hostile(box, CPU, "rate=0.5", "seed=7")
    page = report(box, good, bad, good)
    assert page.part('id="runs">', "</section>").text.count(good) == 1
    assert page.part('winner finished">', "<").text == "0.75"
    assert "bad-1 failed: out of GPU memory" in page.text

    accuracy = page.chart("val_accuracy")
    assert [len(accuracy.of_class(kind)) for kind in ("line", "restart", "best")] == [2, 1, 1]
    assert accuracy.of_class("checkpoint")
    assert "0.73 at epoch 3" in accuracy.text and "0.63 at" not in accuracy.text
    assert len(page.chart("loss").of_class("nan")) == 1

    different = page.part('id="different">', "</section>").text
    assert "rate|0.1|0.5" in different and "seed" not in different
    assert "seed|7" in page.part('id="common"', "</details>").text

    assert page.text.count(showcase.MARKUP) >= 2
    assert not {"img", "script", "link"} & {element["tag"] for element in page.elements}
    assert all(element.get("href", "#").startswith("#") for element in page.elements)
    assert not [secret for secret in showcase.SECRETS if secret in page.source]
    assert "--api-key (hidden) --max_tokens 128" in page.text


def test_a_long_curve_is_thinned_and_keeps_its_spike(box):
    page = report(box, showcase.spiky(box, CPU))
    path = page.chart("loss").of_class("line")[0]["d"]
    points = [(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", path)]
    assert len(points) < 1000
    top = [x for x, y in points if y < 100]
    assert len(top) == 1
    share = (top[0] - points[0][0]) / (points[-1][0] - points[0][0])
    assert abs(share - showcase.SPIKE / showcase.STEPS) < 0.01


def test_gpu_and_energy_plots_of_a_running_and_a_queued_run(box):
    Gpus(box, 1)
    trainer = Puppet(box)
    queued = Puppet(box, name="later")
    wait_for(lambda: box.status(trainer.id)["energy_j"])
    trainer.say("epoch 1/2 loss 0.5")
    wait_for(lambda: box.status(trainer.id)["epoch"])
    page = report(box, trainer.id, queued.id)
    for title in ("Energy by epoch", "Power", "GPU load", "GPU memory", "GPU temperature"):
        assert "M" in page.chart(title).of_class("line")[0]["d"]
    assert "nvml, counter" in page.text and "has not started" in page.text


def test_the_file_and_bad_usage(box):
    box.run("report", "-o", "a.html", expect=2)
    assert not (box.dir / "a.html").exists()
    run = showcase.replayed(box, "one", ["no scores here"], CPU)
    box.run("report", "-o", "new/folder/a.html")
    assert run in (box.dir / "new/folder/a.html").read_text()
    assert "not the name of a file" in box.run("report", "-o", "new", expect=2).stderr
    assert "No space left" in box.run("report", "-o", "/dev/full", expect=1).stderr


def test_a_sweep_stands_for_its_trials(box):
    Gpus(box, 2)
    config = box.write("grid.conf", """
        trainer.command = sh -c 'echo epoch 1 loss 0.$0; until [ -e go ]; do sleep 0.02; done' ${n}
        sweep.vary.n = 5, 2, 7
        """)
    sweep = box.run("sweep", "--detach", config).stdout.strip()
    follower = box.start("export", "tensorboard", sweep, "-o", "tb", "--follow")
    wait_for(lambda: len(list(box.dir.glob("tb/*"))) >= 2 and box.json("energy", sweep)["joules"])
    box.write("go", "")
    box.run("wait", sweep)
    assert follower.communicate()[1].count("1 scores") == 3
    page = report(box, sweep)
    assert page.part('winner finished">', "<").text == "0.2"
    assert "n|5|2|7" in page.part('id="different">', "</section>").text
    trials = [box.json("energy", folder.name)["joules"] or 0 for folder in box.dir.glob("tb/*")]
    assert box.json("energy", sweep)["joules"] == approx(sum(trials))


def test_only_the_best_twenty_get_details(box):
    config = box.write("many.conf", f"""
        trainer.command = echo epoch 1 loss 0.${{n}}
        sweep.vary.n = {", ".join(str(n) for n in range(30, 9, -1))}
        {CPU}
        """)
    sweep = box.run("sweep", "--detach", config).stdout.strip()
    box.run("wait", sweep)
    worst = box.json("status", sweep)["runs"][-1]["id"]
    page = report(box, sweep)
    assert len(page.chart("loss").of_class("line")) == 20
    assert worst in page.part('id="runs">', "</section>").pieces
    assert worst not in page.chart("loss").pieces


def test_scores_get_their_charts_before_other_numbers(box):
    others = " ".join(f"size_x{n} 0.5" for n in range(70))
    run = showcase.replayed(box, "wide", [f"step 1 {others} loss 0.5 val_acc 0.5"], CPU)
    page = report(box, run)
    titles = re.findall("<figcaption>([a-z].*?)<", page.source)
    assert (len(titles), titles[:2]) == (64, ["loss", "val_acc"])


def test_secrets_past_the_limits_are_hidden_only_beside_their_names(box):
    secrets = [f"db{n:03}.password=value{n:03}" for n in range(257)]
    run = showcase.replayed(box, "many", [], CPU, "a.password=short", *secrets,
                            "remark=value000 value256 short")
    pieces = report(box, run).pieces
    assert "(hidden) value256 short" in pieces
    assert not {"value256", "short"} & set(pieces)
