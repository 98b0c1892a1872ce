#include "status/outputs.h"

#include "os/file.h"
#include "store/index.h"
#include "store/store.h"

/* File times come from a coarser clock than the run's. */
static const double CLOCK_SLACK = 0.02;

/* From the summaries as they are, since asking a scheduler would take too long. */
static void list_runs(recent_outputs *outputs) {
    AUTO_STRVEC ids = {0};
    index_read(INDEX_ACTIVE, &ids);
    index_read(INDEX_ENDED, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *dir = store_run_dir(ids.items[i]);
        run_summary summary = {0};
        /* One that has never started has written nothing, and a queue may hold thousands. */
        if (summary_load(dir, &summary) && summary.started.known)
            *ARRAY_ADD(outputs->runs.items, outputs->runs.count) = summary;
        else
            summary_free(&summary);
    }
    outputs->seen = mem_alloc(outputs->runs.count, sizeof *outputs->seen);
    outputs->is_listed = true;
}

void outputs_observe(const run *r, observation *seen) {
    for (size_t i = 0; i < r->state.attempt_count; i++) {
        AUTO_STRVEC logs = {0};
        run_list_logs(r, r->state.attempts[i].number, &logs);
        observe_refresh(seen, r->state.attempts[i].number, &logs);
    }
}

bool recent_outputs_have(void *context, const char *path) {
    recent_outputs *outputs = context;
    struct stat info;
    if (!outputs->is_listed)
        list_runs(outputs);
    if (!outputs->runs.count || lstat(path, &info) != 0)
        return false;
    double changed = file_modified(&info);
    for (size_t i = 0; i < outputs->runs.count; i++) {
        const run_summary *s = &outputs->runs.items[i];
        observation *seen = &outputs->seen[i];
        /* A folder stays the output of the run that made it, whatever is put there later. */
        if (s->kind || changed < s->created.value - CLOCK_SLACK ||
            (s->ended.known && changed > s->ended.value && !S_ISDIR(info.st_mode)))
            continue;
        AUTO_RUN r = {0};
        if (!seen->attempt && run_open(&r, s->id, NULL))
            outputs_observe(&r, seen);
        const observed_file *file = observe_find(seen, path);
        if (file ? file->origin != OBSERVED_MOVED : observe_made_folder(seen, path))
            return true;
    }
    return false;
}

void recent_outputs_free(recent_outputs *outputs) {
    for (size_t i = 0; i < outputs->runs.count; i++)
        observe_free(&outputs->seen[i]);
    free(outputs->seen);
    summary_list_free(&outputs->runs);
    *outputs = (recent_outputs){0};
}
