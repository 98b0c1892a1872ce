/* The end of a move on the host that the run goes to; move.h gives the order of the questions. */
#include "base/str.h"
#include "catalog/existing.h"
#include "cluster/batch.h"
#include "config/transplant.h"
#include "control/control.h"
#include "control/create.h"
#include "control/hold.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/move/fields.h"
#include "remote/move/former.h"
#include "remote/move/history.h"
#include "remote/move/layout.h"
#include "remote/offer.h"
#include "run/events.h"
#include "run/labels.h"
#include "store/index.h"
#include "store/store.h"

enum { START_SECONDS = 120 };

/* Where two hosts share their runs, the run must not count as its own rival. */
static char *id_to_check(const arrival *a) {
    AUTO_RUN r = {0};
    bool is_here = store_has_run(a->areas.former_id) && run_open(&r, a->areas.former_id, NULL) &&
                   str_equal(hold_identity(&r).hex, jsonx_word(a->offer, "identity"));
    return str_dup(is_here ? r.id : a->id);
}

/* As for a new run, but what checkpoint.dir holds is judged below. */
static bool check_settings(const arrival *a, json_t *notes, errinfo *err) {
    AUTO(run_preview_free) run_preview preview = {0};
    AUTO_FREE char *id = id_to_check(a);
    AUTO_SETTINGS *s = settings_copy(a->written);
    AUTO_JSON *prospect = json_object();
    AUTO_STRVEC warnings = {0};
    bool has_trained = jsonx_get_int(a->offer, "attempts").value > 0;
    if ((has_trained &&
         !settings_assign(s, "checkpoint.existing", "archive", SETTINGS_COMMAND_LINE, err)) ||
        (batch_is_wanted(s) && !offer_make(s, true, prospect, err)) ||
        !run_check_as(id, s, false, &preview, &warnings, err))
        return false;
    for (size_t i = 0; i < warnings.count; i++)
        notes_add(notes, "%s", warnings.items[i]);
    return true;
}

/* Where the trainer is told something else here, that may well be another place for its data. */
static bool check_inputs(const arrival *a, bool force, json_t *notes, errinfo *err) {
    AUTO_STRVEC inputs = {0};
    AUTO_STRVEC missing = {0};
    AUTO_STRVEC changed = {0};
    jsonx_get_texts(a->offer, "inputs", &inputs);
    for (size_t i = 0; i < inputs.count; i++) {
        AUTO_FREE char *path = areas_path(&a->areas, inputs.items[i], NULL, err);
        if (!path)
            return false;
        if (file_is_absent(path))
            strvec_adopt(&missing, TAKE(path));
    }
    settings_list_trainer_changes(a->written, json_object_get(a->offer, "settings"), &changed);
    AUTO_FREE char *keys = code_name_files(&changed);
    AUTO_FREE char *names = code_name_files(&missing);
    if (changed.count)
        notes_add(notes, "the trainer gets other values here for %s", keys);
    if (!missing.count || changed.count || force)
        return true;
    error_fail(err, "the trainer has read data that is not here: %s", names);
    return error_hint(err, "Data does not travel. Put it there, or add --force to go on without.");
}

static bool is_known_stamp(const json_t *stamps, int64_t stamp) {
    for (size_t i = 0; i < json_array_size(stamps); i++)
        if (json_integer_value(json_array_get(stamps, i)) == stamp)
            return true;
    return false;
}

/* A trainer that finds its checkpoint itself would take another training's. */
static bool check_strangers(const arrival *a, errinfo *err) {
    AUTO_SCOPE scope = scope_of(a->resolved, a->id);
    AUTO_LISTING listing = {0};
    if (a->record || !jsonx_get_int(a->offer, "attempts").value || former_used_folder(a, scope.dir))
        return true;
    if (!scope_scan(&scope, NULL, &listing, err))
        return false;
    AUTO_EXISTING found = existing_among(&scope, &listing);
    for (const existing_checkpoint *e = found.items; found.count && e < found.items + found.count;
         e++)
        if (e->is_earlier_save &&
            !is_known_stamp(json_object_get(a->offer, "stamps"), e->shape.stamp)) {
            error_fail(err, "%s holds %s, a checkpoint of another training", scope.dir, e->name);
            return error_hint(err, "Move it away, or give the run another checkpoint.dir.");
        }
    return true;
}

/* {offer, ..., force}: fails if the run could not go on here. In a folder that both hosts have, the
 * files are the run's own and still change, so they are judged once it has stopped. */
bool answer_move_check(const question *q, message *answer, errinfo *err) {
    AUTO_ARRIVAL a = {0};
    AUTO_LAYOUT l = {0};
    if (!arrival_open(&a, q, false, err) || !store_check_home(err) ||
        !check_settings(&a, answer->fields, err) ||
        !check_inputs(&a, jsonx_get_flag(q->fields, "force"), answer->fields, err) ||
        !layout_name(&l, &a.areas, a.offer, err))
        return false;
    jsonx_set_text(answer->fields, "id", a.id);
    jsonx_set_text(answer->fields, "folder", a.areas.folders[AREA_WORK]);
    return (areas_overlap(&a.areas, json_object_get(a.offer, "areas")) ||
            (check_strangers(&a, err) && layout_judge(&l, &a, NULL, err))) &&
           layout_check_room(&l, &a, err);
}

/* A copy that is here from an earlier try stops being a run while its files change. */
static bool lay_out(const question *q, arrival *a, layout *l, json_t *notes, errinfo *err) {
    if (!arrival_open(a, q, true, err))
        return false;
    AUTO_FREE char *manifest = path_join(a->dir, "run.json");
    return layout_name(l, &a->areas, a->offer, err) && layout_judge(l, a, notes, err) &&
           layout_check_room(l, a, err) && disk_remove(manifest, err) && layout_prepare(l, a, err);
}

/* {offer, ...} -> {wanted: [[the file's place in the offer, the bytes that are here, their path]]}
 */
bool answer_move_plan(const question *q, message *answer, errinfo *err) {
    AUTO_ARRIVAL a = {0};
    AUTO_LAYOUT l = {0};
    json_t *wanted = json_array();
    jsonx_set(answer->fields, "wanted", wanted);
    if (!lay_out(q, &a, &l, answer->fields, err))
        return false;
    for (size_t i = 0; i < l.count; i++) {
        const laid_file *file = &l.files[i];
        if (laid_file_comes(file) && !file->link && file_size(file->part) < file->size)
            json_array_append_new(wanted, json_pack("[IIo]", (json_int_t)i,
                                                    (json_int_t)file_size(file->part),
                                                    jsonx_text(file->part)));
    }
    return true;
}

static json_t *arrival_events(const arrival *a, const catalog *c, json_t *shared) {
    json_t *events = json_array();
    const catalog_entry *latest = catalog_latest(c), *best = catalog_best(c);
    AUTO_FREE char *latest_path = latest ? catalog_location(c, latest) : NULL;
    AUTO_FREE char *best_path = best ? catalog_location(c, best) : NULL;
    AUTO_FREE char *note = str_format("moved here from %s", a->from);
    AUTO_FREE char *reason = str_format("its move from %s is not finished", a->from);
    if (latest)
        json_array_append_new(events, events_folder(a->areas.folders[AREA_CHECKPOINTS]));
    for (size_t i = 0; i < c->count; i++)
        json_array_append_new(events, catalog_entry_event(&c->entries[i]));
    json_array_append_new(
        events,
        events_latest(latest_path, (opt_real){latest != NULL, latest ? latest->shape.modified : 0},
                      best_path));
    json_array_append_new(events, events_note(NOTE_INFO, note));
    json_array_append_new(events, events_move(MOVE_ARRIVED, arrival_key(a).hex, reason, shared));
    return events;
}

static bool write_manifest(const arrival *a, errinfo *err) {
    const json_t *former = json_object_get(a->offer, "manifest");
    const json_t *earlier = json_object_get(former, "lineage");
    AUTO_JSON *manifest = json_object();
    json_t *lineage = json_is_array(earlier) ? json_deep_copy(earlier) : json_array();
    json_array_append_new(lineage, json_pack("{so ss}", "id", jsonx_text(a->areas.former_id),
                                             "identity", jsonx_word(a->offer, "identity")));
    jsonx_set(manifest, "lineage", lineage);
    jsonx_set_text(manifest, "arrival", arrival_key(a).hex);
    json_object_set(manifest, "git", json_object_get(former, "git"));
    run_describe(a->written, a->id, manifest);
    return index_add(INDEX_ENDED, a->id, err) && store_write_manifest(a->dir, manifest, err);
}

static bool write_folder(const arrival *a, const layout *l, const buffer *history, json_t *shared,
                         errinfo *err) {
    AUTO_JSON *events = arrival_events(a, &l->catalog, shared);
    AUTO_FREE char *note = jsonx_dup_text(a->offer, "note");
    AUTO_STRVEC tags = {0};
    AUTO_STRVEC unwanted = {0};
    jsonx_get_texts(a->offer, "tags", &tags);
    if (jsonx_get_int(a->offer, "attempts").value > 0 && !catalog_latest(&l->catalog))
        return error_fail(err, "no checkpoint of %s has arrived", a->from);
    run_ensure_index();
    return (!settings_text(a->written, CODE_KEY) ||
            code_keep(a->written, NULL, a->dir, &unwanted, err)) &&
           labels_add(a->dir, &tags, note, err) && layout_record(l, a, err) &&
           history_write(a->dir, history, events, err) && write_manifest(a, err);
}

/* {offer, ...} and its history -> {id, key, host, shared}: the copy is whole and on disk, and is
 * held. */
bool answer_move_unpack(const question *q, message *answer, errinfo *err) {
    AUTO_ARRIVAL a = {0};
    AUTO_LAYOUT l = {0};
    if (!lay_out(q, &a, &l, NULL, err) || !layout_unpack(&l, &a, err))
        return false;
    json_t *shared = layout_shared(&l, &a);
    jsonx_set(answer->fields, "shared", shared);
    if (!former_give_up(&a, shared, err) || !write_folder(&a, &l, q->bytes, shared, err))
        return false;
    jsonx_set_text(answer->fields, "id", a.id);
    jsonx_set_text(answer->fields, "key", arrival_key(&a).hex);
    jsonx_set_text(answer->fields, "host", proc_host_name());
    return true;
}

/* Until it trains or waits for something, so that a scheduler's refusal is this command's too. */
static bool await_start(run *r, size_t attempts, errinfo *err) {
    double deadline = clock_steady() + START_SECONDS;
    while (run_owner_life(r, NULL, NULL) != PROC_GONE && r->state.attempt_count == attempts &&
           !r->state.reason && clock_steady() < deadline)
        clock_sleep(0.02);
    if (r->state.status != RUN_FAILED)
        return true;
    error_fail(err, "%s has arrived, but cannot start: %s", r->id, r->state.reason);
    return error_hint(
        err, "Once that is mended `runner resume` starts it there, or it can be moved on.");
}

/* {identity, key} -> {id}, or nothing if that copy is not here. Frees it, and resumes it unless
 * that has been done. */
bool answer_move_start(const question *q, message *answer, errinfo *err) {
    AUTO_FREE char *id = arrival_find(jsonx_word(q->fields, "identity"));
    const char *key = jsonx_word(q->fields, "key");
    AUTO_RUN r = {0};
    if (!id || !store_has_run(id))
        return true;
    if (!run_open(&r, id, err))
        return false;
    if (!str_equal(jsonx_word(r.manifest, "arrival"), key))
        return true;
    jsonx_set_text(answer->fields, "id", id);
    size_t attempts = r.state.attempt_count;
    if (r.state.move.stage == MOVE_ARRIVED &&
        !hold_record(&r, hold_version(&r).hex,
                     events_move(MOVE_FREED, key, "moved here, and yet to be resumed", NULL), err))
        return false;
    if (r.state.move.stage == MOVE_FREED)
        return control_ask(&r, "resume", NULL, NULL, err) && await_start(&r, attempts, err);
    return r.state.ended.known || r.state.released || control_supervise(&r, err);
}
