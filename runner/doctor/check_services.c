#include "doctor/check.h"

#include "base/str.h"
#include "doctor/answers.h"
#include "os/file.h"
#include "os/path.h"
#include "os/user.h"

#include <string.h>
#include <unistd.h>

void doctor_check_logout(doctor_report *report) {
    AUTO_FREE char *answer = doctor_ask(ANSWERS_LOGIND_QUESTION, NULL);
    logout_habit habit =
        answers_logout_habit(answer ? answer : "", user_name(getuid()).text, getuid() == 0);
    if (habit == LOGOUT_KILLS)
        doctor_add(report, "logout", DOCTOR_PROBLEM,
                   "run `loginctl enable-linger` once and start runs with `systemd-run --user "
                   "--scope runner train ...`, or have root add you to KillExcludeUsers in "
                   "/etc/systemd/logind.conf",
                   "systemd-logind kills your processes when you log out, detached runs too");
    else if (habit == LOGOUT_SPARES)
        doctor_add(report, "logout", DOCTOR_OK, NULL, "systemd-logind lets runs outlive a logout");
    else if (file_is_dir("/run/systemd/system"))
        doctor_add(report, "logout", DOCTOR_NOTE, NULL,
                   "systemd-logind did not say whether it kills processes at logout");
    else
        doctor_add(report, "logout", DOCTOR_OK, NULL, "no systemd here to kill runs at logout");
}

void doctor_check_scheduler(doctor_report *report) {
    static const struct {
        const char *name, *submitter, *question;
    } schedulers[] = {
        /* Slurm comes first, as it has a qsub of its own. */
        {"Slurm", "sbatch", "sinfo --noheader --summarize"},
        {"PBS", "qsub", "qstat -B"},
    };
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        AUTO_FREE char *program = doctor_find(schedulers[i].submitter);
        if (!program)
            continue;
        errinfo err;
        AUTO_FREE char *answer = doctor_ask(schedulers[i].question, &err);
        if (answer)
            doctor_add(report, "scheduler", DOCTOR_OK, NULL, "%s answers", schedulers[i].name);
        else
            doctor_add(report, "scheduler", DOCTOR_WARNING,
                       "submit from a login node; if this is one, tell the cluster's staff",
                       "%s is installed, but %s", schedulers[i].name, err.text);
        return;
    }
    doctor_add(report, "scheduler", DOCTOR_NOTE, NULL,
               "no sbatch or qsub on PATH; only cluster.scheduler needs one");
}

void doctor_check_mpi(doctor_report *report) {
    const char *cure = "load one MPI's module, or put its bin folder first on PATH";
    AUTO_FREE char *launcher = doctor_find("mpirun");
    if (!launcher) {
        doctor_add(report, "mpi", DOCTOR_NOTE, NULL,
                   "no mpirun on PATH; only trainer.launcher = mpi outside Slurm needs one");
        return;
    }
    errinfo err;
    AUTO_FREE char *version = doctor_ask("mpirun --version", &err);
    AUTO_FREE char *compiler = doctor_find("mpicc");
    AUTO_FREE char *launcher_dir = path_parent(launcher);
    AUTO_FREE char *compiler_dir = path_parent(compiler ? compiler : launcher);
    if (!version)
        doctor_add(report, "mpi", DOCTOR_WARNING, cure, "%s", err.text);
    else if (!str_equal(launcher_dir, compiler_dir))
        doctor_add(report, "mpi", DOCTOR_WARNING, cure,
                   "%s and %s seem to belong to different MPIs, which makes every process rank 0",
                   launcher, compiler);
    else
        doctor_add(report, "mpi", DOCTOR_OK, NULL, "%s: %.*s", launcher,
                   (int)strcspn(version, "\n"), version);
}
