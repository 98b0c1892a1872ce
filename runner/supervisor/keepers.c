/* The supervisor's side of its keepers: starting them, and replacing one that died. */
#include "os/clock.h"
#include "os/path.h"
#include "os/spawn.h"
#include "supervisor/internal.h"
#include "supervisor/remote_keepers.h"

#include <inttypes.h>
#include <sys/wait.h>

/* A node with nothing alive is given up after this many keepers failed to say so. */
enum { REPLACEMENT_LIMIT = 3 };
/* Seconds for a keeper that is still there to read its order. */
static const double LAST_ORDER_PATIENCE = 2;

void keepers_reset(supervisor *sup) {
    attempt_report_free(&sup->report);
    attempt_report_refresh(&sup->report, sup->run.dir, run_state_last_attempt(&sup->run.state));
    free(sup->keepers);
    sup->keepers = mem_alloc(sup->report.node_count, sizeof *sup->keepers);
}

bool keepers_start(supervisor *sup, size_t node, bool adopt, errinfo *err) {
    int held = sup->reservation ? reserve_held_fd(sup->reservation) : -1;
    AUTO_STRVEC argv = {0};
    run_add_command(&argv, "__keep", sup->run.dir);
    strvec_addf(&argv, "%" PRId64, run_state_last_attempt(&sup->run.state)->number);
    strvec_addf(&argv, "%zu", node);
    if (adopt)
        strvec_add(&argv, "--adopt");
    if (held >= 0)
        strvec_addf(&argv, "--hold=%d", held);
    spawn_options options = {
        .argv = &argv,
        .program = PATH_OWN_IMAGE,
        .output = SPAWN_INHERIT,
        .errors = SPAWN_INHERIT,
        .keep_fd = held,
        .new_session = true,
    };
    pid_t child = spawn_start(&options, err);
    sup->keepers[node].pid = child > 0 ? child : 0;
    return child > 0;
}

/* Returns whether the node is done. `keeper_gone` was found before the report was last read. */
static bool tend(supervisor *sup, size_t index, bool keeper_gone) {
    const node_report *node = &sup->report.nodes[index];
    keeper_child *child = &sup->keepers[index];
    if (remote_keepers_include(sup, index))
        return remote_keepers_tend(sup, index);
    if (node->done)
        return child->pid == 0;
    if (child->pid || !keeper_gone || node->in_doubt || proc_probe(&node->keeper) != PROC_GONE)
        return false;
    bool lives = node_life(node) != PROC_GONE;
    if (!lives && child->replacements >= REPLACEMENT_LIMIT)
        return true;
    if (clock_steady() < child->replace_after)
        return false;
    if (lives)
        supervisor_note(
            sup, NOTE_WARNING,
            "the trainer's keeper died; it goes on, but its exit status will be unknown");
    child->replace_after = clock_steady() + (child->replacements++ ? 0.5 : 0);
    /* One that could not even claim its node has started nothing. */
    keepers_start(sup, index, node->keepers > 0 || sup->inherited_attempt, NULL);
    return false;
}

bool keepers_tend(supervisor *sup) {
    size_t count = sup->report.node_count;
    AUTO_FREE bool *gone = mem_alloc(count, sizeof *gone);
    for (size_t i = 0; i < count; i++) {
        keeper_child *child = &sup->keepers[i];
        int status = 0;
        if (child->pid && waitpid(child->pid, &status, WNOHANG) != 0) {
            child->pid = 0;
            child->status = spawn_status(status);
        }
        gone[i] = !child->pid && proc_probe(&sup->report.nodes[i].keeper) == PROC_GONE;
    }
    size_t ranks_before = count ? sup->report.nodes[0].rank_count : 0;
    attempt_report_refresh(&sup->report, sup->run.dir, run_state_last_attempt(&sup->run.state));
    if (count && sup->report.nodes[0].rank_count != ranks_before)
        sup->summary_due = 0;
    bool all_done = true;
    for (size_t i = 0; i < count; i++)
        all_done &= tend(sup, i, gone[i]);
    remote_keepers_dismiss(sup);
    return all_done;
}

void supervisor_abandon_attempt(supervisor *sup) {
    const run_attempt *last = run_state_last_attempt(&sup->run.state);
    attempt_order(&sup->report, sup->run.dir, last->number, ORDER_KILL, NULL);
    double patience = clock_steady() + LAST_ORDER_PATIENCE;
    while (attempt_life(&sup->report) != PROC_GONE && clock_steady() < patience) {
        clock_sleep(0.05);
        attempt_report_refresh(&sup->report, sup->run.dir, last);
    }
    for (size_t i = 0; i < sup->report.node_count; i++)
        node_report_abandon(&sup->report.nodes[i]);
}
