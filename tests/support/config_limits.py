"""Configs of several files that go past a limit."""


def refusal(box, files):
    """What `train` says of the first of {name: text}, having made no run."""
    for name, text in files.items():
        (box.dir / name).write_text(text)
    box.write("runner.properties", "gpu.count = 0")
    said = box.run("train", next(iter(files)), "--", "true", expect=2).stderr
    assert not box.store.exists()
    return said


def lines(form, count):
    """`form` with {n} counting from 0, and {next} one ahead of it."""
    return "".join(form.format(n=n, next=n + 1) + "\n" for n in range(count))
