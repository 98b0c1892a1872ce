"""Each way of installing, from a clone that is gone by the time an ordinary user trains."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.harness import ROOT
from support.shared_host import UserBox

pytestmark = pytest.mark.timeout(1800)
QUICK = ["training.trainSize=1000", "training.testSize=200"]


def sh(*argv, **options):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(argv, capture_output=True, text=True, env=env, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def public():
    """A folder that other users may enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="runner-packaging-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def box(public, request):
    user = UserBox(public / request.node.name, 61001)
    yield user
    user.close()


@pytest.fixture(scope="module")
def built(public):
    """A folder with an installed prefix, a package, a tarball and glibc 2.28, and no checkout."""
    out = public / "built"
    clone = out / "clone"
    sh("git", "clone", "--quiet", f"file://{ROOT}", clone)
    sh("make", "install", f"PREFIX={out}/my prefix", cwd=clone)
    (out / "staged/opt/bin").mkdir(parents=True)
    (out / "staged/opt/bin/neighbour").touch()
    for target, listing in (("install", "installed.txt"), ("uninstall", "left.txt")):
        sh("make", target, "PREFIX=/opt", f"DESTDIR={out}/staged", cwd=clone)
        (out / listing).write_text("\n".join(files_below(out / "staged")))
    sh("make", "deb", "dist", cwd=clone)
    for product in [*clone.glob("build/*.deb"), *clone.glob("build/*.tar.gz")]:
        shutil.move(product, out)
    shutil.copytree(next(clone.glob("build/dist/tools/*/sysroot/lib64")), out / "old-glibc")
    shutil.copy(clone / "build/dist/tools/bin/patchelf", out)
    shutil.rmtree(clone)
    return out


def main_job(box, prefix):
    box.program = prefix / "bin/runner"
    box.run("train", prefix / "share/runner/props/sli.conf", *QUICK)
    assert re.search(r"sli-1 +finished .* 20/20", box.run("status").stdout)
    box.run("pull", "model19.bin")
    pulled, trained = box.dir / "models/model19.bin", box.dir / "models/sli-1/model19.bin"
    assert pulled.read_bytes() == trained.read_bytes()
    assert pulled.stat().st_uid != 0
    own_script(box, prefix)


def own_script(box, prefix):
    """It saves outside checkpoint.dir, so only the installed observer can show where."""
    shutil.copy(prefix / "share/runner/props/tutorial/train.py", box.dir)
    box.run("train", "gpu.count=0", "--", sys.executable, "train.py")
    listed = box.json("checkpoints")["checkpoints"]
    assert [(entry["path"], entry["health"]) for entry in listed] == \
        [(f"{box.dir}/out/model-{epoch}.pkl", "good") for epoch in range(1, 6)]
    box.run("pull", "--best")
    assert (box.dir / "models/model-5.pkl").exists()


def unpack_tarball(box, built):
    sh("tar", "-xzf", next(built.glob("*.tar.gz")), "-C", box.home)
    return next(box.home.glob("runner-*")).rename(box.home / "moved elsewhere")


def test_make_install(box, built):
    main_job(box, built / "my prefix")


def test_destdir_is_honoured_and_uninstall_removes_only_its_own(built):
    assert {"opt/bin/runner", "opt/share/man/man1/runner.1", "opt/share/man/man5/runner.conf.5",
            "opt/lib/runner/librunner-memcap.so", "opt/lib/runner/librunner-observer.so",
            "opt/share/zsh/site-functions/_runner",
            "opt/share/bash-completion/completions/runner",
            } <= set((built / "installed.txt").read_text().split("\n"))
    assert (built / "left.txt").read_text() == "opt/bin/neighbour"


def test_the_debian_package(box, built):
    package = next(built.glob("*.deb"))
    assert "libssh" in sh("dpkg-deb", "--field", package, "Depends")
    # A root of its own, which dpkg believes to hold this machine's packages.
    root = box.root / "system"
    database = root / "var/lib/dpkg"
    database.mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", database)
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root", "--force-bad-path"]
    sh(*dpkg, "--install", package)
    assert "install ok installed" in sh(*dpkg, "--status", "runner")
    assert sh(*dpkg, "--verify", "runner") == ""
    main_job(box, root / "usr")
    sh(*dpkg, "--purge", "runner")
    assert not (root / "usr").exists() or files_below(root / "usr") == []
    assert (box.dir / "models/sli-1/model20.bin").exists()


def test_the_tarball_needs_only_glibc(box, built):
    prefix = unpack_tarball(box, built)
    outside = {line.split()[0] for program in (prefix / "bin").iterdir()
               for line in sh("ldd", program).splitlines()
               if "=>" in line and str(prefix) not in line}
    assert {name.split(".")[0] for name in outside} <= \
        {"libc", "libm", "libdl", "libpthread", "librt", "libutil", "libresolv"}
    main_job(box, prefix)


def test_the_tarball_runs_on_glibc_2_28(box, built):
    prefix = unpack_tarball(box, built)
    versions = re.findall(r"GLIBC_2\.(\d+)", sh(
        "objdump", "-p", *(path for folder in ("bin", "lib")
                           for path in (prefix / folder).rglob("*") if path.is_file())))
    assert max(map(int, versions)) <= 28
    old = built / "old-glibc"
    for library in old.glob("lib*.so.*"):
        (prefix / "lib/runner/libraries" / library.name).symlink_to(library)
    for program in (prefix / "bin").iterdir():
        sh(built / "patchelf", "--set-interpreter", next(old.glob("ld-linux*")), program)
    assert "2.28" in sh(next(old.glob("ld-linux*")), old / "libc.so.6")
    main_job(box, prefix)
