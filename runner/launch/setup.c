#include "launch/setup.h"

/* Here $1 is the user's text and the rest is the trainer's command.
 *
 * `module` and `conda` are shell functions from the login files, so those are read first. They may
 * not end or replace this shell, and what runner and the user's own shell had exported wins over
 * them. A ~/.bashrc usually returns early here, before conda's lines, so those are read apart.
 *
 * The ERR trap fails the run at the first failing command without the side effects of `set -e`
 * inside those functions. There is no EXIT trap: it would make bash catch every signal. The DEBUG
 * trap stops the likes of `exec zsh`, whose end would pass for the trainer's. */
static const char preparation[] =
    "runner_setup=$1; shift; runner_argv=(\"$@\"); set --\n"
    "runner_exports=$(export -p) runner_path=$PATH runner_dir=$PWD\n"
    "runner_mask=$(declare -p {CUDA,ROCR,HIP}_VISIBLE_DEVICES CUDA_DEVICE_ORDER 2>/dev/null)\n"
    "exec() { :; }; exit() { :; }\n"
    "{\n"
    "  . /etc/profile\n"
    "  . ~/.bash_profile || . ~/.bash_login || . ~/.profile\n"
    "  . ~/.bashrc\n"
    "  declare -F conda || eval \"$(sed -n '/>>> conda init/,/<<< conda init/p' ~/.bashrc)\"\n"
    "  declare -F conda || eval \"$(\"${CONDA_EXE:-conda}\" shell.bash hook)\"\n"
    "  declare -F module || . \"$MODULESHOME/init/bash\"\n"
    "  runner_path=$runner_path:$PATH\n"
    "  eval \"$runner_exports\"; PATH=$runner_path; cd \"$runner_dir\"\n"
    "} </dev/null >/dev/null 2>&1\n"
    "unset -f exec\n"
    "runner_fail() { echo \"" LAUNCH_FAILURE_PREFIX "$2\" >&2; builtin exit \"$1\"; }\n"
    "exit() {\n"
    "  [ \"$BASHPID\" = $$ ] || builtin exit \"$@\"\n"
    "  runner_fail 125 \"trainer.setup called exit $*\"\n"
    "}\n"
    "trap 'runner_fail 125 \"trainer.setup failed with status $? at: "
    "${BASH_COMMAND/#eval*runner_setup*/its end}\"' ERR\n"
    "trap '[[ $BASH_COMMAND != \"exec \"[^0-9\\<\\>\\&{]* ]] ||\n"
    "  runner_fail 125 \"trainer.setup would take the place of the trainer at: $BASH_COMMAND\"' "
    "DEBUG\n";

/* The user's text is read on the first line, so that bash's messages give its own line numbers. */
static const char script[] =
    "runner_preparation=$1; shift; eval \"$runner_preparation\"; eval \"$runner_setup\"\n"
    "trap - ERR DEBUG; set +eux; "
    "unset {ROCR,HIP}_VISIBLE_DEVICES; eval \"$runner_mask\"\n"
    "type -P -- \"${runner_argv[0]}\" >/dev/null ||\n"
    "  runner_fail 127 \"${runner_argv[0]} is not on the PATH that trainer.setup left\"\n"
    "[ -z \"$" SETUP_LATE_PRELOAD "\" ] ||\n"
    "  export LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}$" SETUP_LATE_PRELOAD "\"\n"
    "[ -z \"$" SETUP_LATE_PYTHONPATH "\" ] ||\n"
    "  export PYTHONPATH=\"$" SETUP_LATE_PYTHONPATH "${PYTHONPATH:+:$PYTHONPATH}\"\n"
    "unset " SETUP_LATE_PRELOAD " " SETUP_LATE_PYTHONPATH "\n"
    "[ -z \"$RUNNER_NODE_DIR\" ] ||\n"
    "  (umask 077; printf %s \"$PATH\" >|\"$RUNNER_NODE_DIR/" SETUP_PATH_REPORT "\") 2>/dev/null\n"
    "exec -- \"${runner_argv[@]}\"\n";

_Static_assert(LAUNCH_SETUP_FAILED == 125 && LAUNCH_NOT_FOUND == 127, "the script's statuses");

void setup_wrap(const char *setup, const strvec *trainer, strvec *argv) {
    const char *const words[] = {"bash", "-c", script, "trainer.setup", preparation, setup};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strvec_add(argv, words[i]);
    strvec_extend(argv, trainer);
}
