#include "launch/mpi.h"

#include "base/str.h"
#include "os/path.h"
#include "os/spawn.h"

#include <limits.h>
#include <string.h>

enum { VERSION_TIMEOUT = 30 };

static bool is_on_path(const char *program, const attempt_spec *spec) {
    const char *path = spec->setup ? NULL : strvec_lookup(&spec->env, "PATH");
    AUTO_FREE char *found = path_find_program(program, path ? path : getenv("PATH"), spec->dir);
    return found != NULL;
}

static bool user_gave(const attempt_spec *spec, const char *part) {
    for (size_t i = 0; i < spec->launcher_args.count; i++)
        if (spec->launcher_args.items[i][0] == '-' && strstr(spec->launcher_args.items[i], part))
            return true;
    return false;
}

static bool user_gave_any(const attempt_spec *spec, const char *parts) {
    AUTO_STRVEC each = {0};
    strvec_split(&each, parts, " ");
    for (size_t i = 0; i < each.count; i++)
        if (user_gave(spec, each.items[i]))
            return true;
    return false;
}

/* As in "--map-by slot:PE=4", which binds each rank to that many cores. */
static bool user_gave_cores(const attempt_spec *spec) {
    for (size_t i = 0; i < spec->launcher_args.count; i++)
        if (strcasestr(spec->launcher_args.items[i], ":pe=") ||
            strcasestr(spec->launcher_args.items[i], ",pe="))
            return true;
    return false;
}

/* MPICH, MVAPICH and Intel MPI share Hydra; PALS is Cray's. */
typedef enum { OPEN_MPI, HYDRA, PALS } mpi_family;

/* PALS names only a version and a revision, and a damaged Open MPI nothing at all. */
static mpi_family family_of(const char *program, const attempt_spec *spec) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    strvec_add(&argv, program);
    strvec_add(&argv, "--version");
    spawn_capture(&(spawn_options){.argv = &argv}, NULL, VERSION_TIMEOUT, &answer, NULL);
    AUTO_FREE char *said =
        str_format("%s%s", buffer_text(&answer.output), buffer_text(&answer.errors));
    AUTO_FREE char *path = path_find_program(program, getenv("PATH"), spec->dir);
    if (strstr(said, "HYDRA") || strstr(said, "Intel(R) MPI"))
        return HYDRA;
    if (strstr(said, "Open MPI") || strstr(said, "OpenRTE"))
        return OPEN_MPI;
    bool is_pals = strstr(said, " revision ") || strstr(said, "PALS") ||
                   (path && strstr(path, "/pals/")) || user_gave_any(spec, "--ppn --cpu-bind");
    return is_pals ? PALS : OPEN_MPI;
}

/* Open MPI 5 refuses two options for one purpose, where 4 let the later one win. */
static void add_open_mpi_layout(const attempt_spec *spec, strvec *argv) {
    bool binds = user_gave_cores(spec) || user_gave_any(spec, "persocket rankfile -rf cpus-per-");
    if (!binds && !user_gave_any(spec, "map-by pernode -N -ppr -bynode -byslot -bycore")) {
        strvec_add(argv, "--map-by");
        strvec_addf(argv, "ppr:%zu:node", spec->ranks_per_node);
    }
    if (!binds && !user_gave(spec, "bind-to"))
        strvec_split(argv, "--bind-to none", " ");
    if (!user_gave(spec, "oversubscribe"))
        strvec_add(argv, "--oversubscribe");
}

/* Ranks go to the nodes in blocks, and unbound, or a rank's data workers would share one core. */
static void add_mpirun(const attempt_spec *spec, const char *program, strvec *argv) {
    mpi_family family = family_of(program, spec);
    strvec_add(argv, program);
    strvec_add(argv, "-n");
    strvec_addf(argv, "%zu", spec->where.node_count * spec->ranks_per_node);
    if (family == OPEN_MPI) {
        add_open_mpi_layout(spec, argv);
    } else if (!user_gave_any(spec, "-ppn -perhost")) {
        strvec_add(argv, family == PALS ? "--ppn" : "-ppn");
        strvec_addf(argv, "%zu", spec->ranks_per_node);
    }
    if (family == PALS && !user_gave(spec, "cpu-bind"))
        strvec_split(argv, "--cpu-bind none", " ");
}

static void add_srun(const attempt_spec *spec, strvec *argv) {
    strvec_split(argv, "srun --export=ALL --distribution=block", " ");
    strvec_addf(argv, "--nodes=%zu", spec->where.node_count);
    strvec_addf(argv, "--ntasks=%zu", spec->where.node_count * spec->ranks_per_node);
    strvec_addf(argv, "--ntasks-per-node=%zu", spec->ranks_per_node);
    /* Some releases do not pass this on from the job to its steps. */
    if (getenv("SLURM_CPUS_PER_TASK"))
        strvec_addf(argv, "--cpus-per-task=%s", getenv("SLURM_CPUS_PER_TASK"));
}

static bool can_use_srun(const attempt_spec *spec) {
    return getenv("SLURM_JOB_ID") && is_on_path("srun", spec);
}

bool mpi_check(const attempt_spec *spec, bool is_batch_job, errinfo *err) {
    return spec->launcher != LAUNCHER_MPI || is_batch_job || can_use_srun(spec) ||
           is_on_path("mpirun", spec) || is_on_path("mpiexec", spec) ||
           error_usage(err, "trainer.launcher is mpi, but mpirun is not on the PATH; load your MPI "
                            "in trainer.setup");
}

bool mpi_launcher_command(const attempt_spec *spec, strvec *argv, errinfo *err) {
    bool has_mpirun = is_on_path("mpirun", spec);
    if (!mpi_check(spec, false, err))
        return false;
    if (can_use_srun(spec) && (!has_mpirun || user_gave(spec, "--mpi=")))
        add_srun(spec, argv);
    else
        add_mpirun(spec, has_mpirun ? "mpirun" : "mpiexec", argv);
    strvec_extend(argv, &spec->launcher_args);
    return true;
}

static opt_int first_number(const char *const *names) {
    for (; *names; names++) {
        const char *text = getenv(*names);
        int64_t value = 0;
        if (text && number_parse_int(text, &value) && value >= 0 && value <= INT_MAX)
            return known_int(value);
    }
    return (opt_int){0};
}

/* Under mpirun, Slurm's number is that of mpirun's own helper, so it comes last. */
opt_int mpi_own_rank(void) {
    return first_number((const char *const[]){"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                              "PALS_RANKID", "SLURM_PROCID", NULL});
}

int mpi_own_channel(void) {
    opt_int fd = first_number((const char *const[]){"PMI_FD", NULL});
    return fd.known ? (int)fd.value : -1;
}
