"""Container images made of what this machine has, and a trainer that needs only their shell."""

import shutil

# Saves on USR1 and on TERM.
TRAINER = """
    step=0
    [ -z "$RUNNER_RESUME_FROM" ] || read -r step <"$RUNNER_RESUME_FROM"
    echo "from step $step, mask=$CUDA_VISIBLE_DEVICES."
    save() { step=$((step + 1)); echo $step >"$RUNNER_CHECKPOINT_DIR/step$step.ckpt"; }
    trap save USR1
    trap 'save; exit 0' TERM
    echo ready
    while :; do sleep 0.05; done
    """
# Its last save takes a while, and two shells that handle no signal stand before it.
SLOW_BELOW_SHELLS = ("sh", "-c", """sh -c 'sh -c "$0"; true' "$0"; true""",
                     TRAINER.replace("'save; exit 0'", "'sleep 0.3; save; exit 0'"))


def busybox_root(folder):
    """Its programs are static, so no library can be preloaded into them."""
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        (folder / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), folder / "bin")
    for name in ("sh", "sleep", "env", "cat"):
        (folder / "bin" / name).symlink_to("busybox")
    return folder


def glibc_root(folder):
    """It needs this machine's /usr bound into it."""
    for name in ("usr", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    return folder
