/* From a placement to running keepers. */
#include "base/str.h"
#include "checkpoint/move.h"
#include "checkpoint/set.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"
#include "store/store.h"
#include "supervisor/internal.h"
#include "supervisor/remote_keepers.h"

#include <inttypes.h>
#include <string.h>

static bool is_plain_name(const char *name) {
    for (; *name; name++)
        if (!char_is_letter(*name) && !char_is_digit(*name) && !strchr("._-", *name))
            return false;
    return true;
}

/* Hydra and nanoGPT cannot take a value such as "epoch=3-step=40.ckpt". The link keeps the rest of
 * the name, from which some trainers read the format or the step. */
static char *plainly_named(const char *checkpoint, const char *attempt_dir, errinfo *err) {
    if (is_plain_name(path_name(checkpoint)))
        return str_dup(checkpoint);
    AUTO_FREE char *name = str_dup(path_name(checkpoint));
    for (char *c = name; *c; c++)
        if (!is_plain_name((char[]){*c, '\0'}))
            *c = '_';
    AUTO_FREE char *folder = path_join(attempt_dir, "resume");
    AUTO_FREE char *link = path_join(folder, name);
    AUTO_STRVEC endings = {0};
    checkpoint_endings(checkpoint, &endings);
    bool made = disk_make_dirs(folder, DISK_PRIVATE_DIR, err);
    for (size_t i = 0; made && i < endings.count; i++) {
        AUTO_FREE char *target = checkpoint_member_path(FORM_SET, checkpoint, endings.items[i]);
        AUTO_FREE char *named = checkpoint_member_path(FORM_SET, link, endings.items[i]);
        made = disk_symlink(target, named, err);
    }
    return made ? TAKE(link) : NULL;
}

static bool write_attempt_files(const attempt_spec *spec, const settings *resolved,
                                const char *config_path, errinfo *err) {
    AUTO_FREE char *dir = path_parent(config_path);
    AUTO_FREE char *spec_path = path_join(dir, "spec.json");
    AUTO_JSON *stored = spec_to_json(spec);
    AUTO_BUFFER config = {0};
    settings_write_properties(resolved, &config);
    /* A trainer that saves nothing must not fail for want of the default folder. */
    bool has_folder = disk_make_dirs(spec->checkpoint_dir, DISK_SHARED_DIR, err) ||
                      !settings_is_given(resolved, "checkpoint.dir");
    return has_folder &&
           disk_write_file(config_path, config.data, config.length, DISK_PRIVATE, DISK_CACHED,
                           err) &&
           store_write_json(spec_path, stored, err);
}

static void announce(supervisor *sup, const attempt_spec *spec) {
    AUTO_FREE char *remark = TAKE(sup->placement_remark);
    if (remark && spec->batch_size.known)
        supervisor_note(sup, NOTE_INFO, "%s with batch size %" PRId64, remark,
                        spec->batch_size.value);
    else if (remark)
        supervisor_note(sup, NOTE_INFO, "%s", remark);
    if (sup->resume_from)
        supervisor_note(sup, NOTE_INFO, "attempt %" PRId64 " is given %s", spec->attempt,
                        path_name(sup->resume_from));
    else if (spec->attempt > 1)
        supervisor_note(sup, NOTE_INFO, "attempt %" PRId64 " starts from the beginning",
                        spec->attempt);
}

/* Once the attempt is recorded it has to be seen through, so later trouble is no error here. */
static void begin_attempt(supervisor *sup, const attempt_spec *spec) {
    size_t mpi_ranks = spec->launcher == LAUNCHER_MPI ? spec->ranks_per_node : 0;
    json_t *event = events_attempt(spec->attempt, sup->resume_from, spec->batch_size, mpi_ranks);
    errinfo err;
    bool started = supervisor_record(sup, event, true) || outage_is_cause(errno) ||
                   error_system(&err, "cannot write %s", sup->folder.events.path);
    supervisor_outwait(sup);
    sup->inherited_attempt = false;
    sup->activity.last = clock_steady();
    keepers_reset(sup);
    started = started && (remote_keepers_include(sup, 0) || keepers_start(sup, 0, false, &err)) &&
              remote_keepers_start(sup, spec, &err);
    if (!started && sup->report.node_count)
        STR_COPY(sup->report.nodes[0].refusal, err.text);
    supervisor_enter(sup, PHASE_RUN);
}

static bool amend(supervisor *sup, attempt_spec *spec, errinfo *err) {
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->amend && !sup->duties[i]->amend(sup->duty_data[i], sup, spec, err))
            return false;
    return true;
}

static bool launch(supervisor *sup, errinfo *err) {
    const run *r = &sup->run;
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_FREE char *config_path = NULL;
    settings_context context =
        run_context(r->id, r->dir, last ? last->number + 1 : 1,
                    (int64_t)placement_gpu_total(&r->state.where), &config_path);
    /* The folder may be left from a supervisor that died before it recorded the attempt. */
    AUTO_FREE char *dir = store_attempt_dir(r->dir, context.attempt);
    AUTO_FREE char *first_node = store_node_dir(r->dir, context.attempt, 0);
    if (file_exists(dir) && !file_exists(first_node) && !disk_remove_tree(dir, err))
        return false;
    if (file_exists(first_node))
        return error_fail(err, "%s holds an attempt that the events do not; move it away", dir);
    if (!disk_make_dirs(dir, DISK_PRIVATE_DIR, err))
        return false;
    AUTO_FREE char *checkpoint =
        sup->resume_from ? plainly_named(sup->resume_from, dir, err) : NULL;
    if (sup->resume_from && !checkpoint)
        return false;
    AUTO_FREE char *uuids = placement_uuids(&r->state.where);
    run_context_add_given(&context, r, checkpoint);
    context.gpu_uuids = uuids;
    AUTO_SETTINGS *resolved = settings_resolve(sup->settings, &context, err);
    AUTO_SPEC spec = {0};
    if (!resolved || !spec_build(resolved, &context, &r->state.where, &spec, err) ||
        !amend(sup, &spec, err) || !write_attempt_files(&spec, resolved, config_path, err) ||
        !attempt_store_ticket(r->dir, context.attempt, r->state.ticket, err))
        return false;
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->launch &&
            !sup->duties[i]->launch(sup->duty_data[i], sup, resolved, err))
            return false;
    if (!supervisor_is_sure(sup))
        return error_fail(err, "a folder was away");
    settings_free(&sup->resolved);
    sup->resolved = TAKE(resolved);
    volumes_record(sup);
    announce(sup, &spec);
    begin_attempt(sup, &spec);
    return true;
}

void phase_prepare(supervisor *sup) {
    for (const duty *next; (next = sup->duties[sup->duties_passed]); sup->duties_passed++)
        if ((next->prepare && !next->prepare(sup->duty_data[sup->duties_passed], sup)) ||
            sup->phase != PHASE_PREPARE || !supervisor_is_sure(sup))
            return;
    errinfo err;
    if (!launch(sup, &err))
        supervisor_end(sup, RUN_FAILED, err.system == ENOSPC ? "disk_full" : NULL, err.text);
    str_replace(&sup->resume_from, NULL);
}
