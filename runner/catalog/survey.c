#include "catalog/survey.h"

#include "base/str.h"
#include "catalog/existing.h"
#include "checkpoint/move.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/path.h"
#include "os/writers.h"
#include "run/displaced.h"

#include <math.h>
#include <signal.h>

/* Seconds that a trainer must outlive a file's last change for the closing to have been its own
 * doing. Files open on other nodes cannot be seen, and some file systems keep whole seconds. */
#define CALM_LOCAL 0.04
#define CALM_UNSEEN 3.0

/* What is known of one of the listing's items. */
typedef struct {
    catalog_entry *entry; /* NULL if it is new */
    bool unchanged;
    bool followed;
} sighting;

typedef struct {
    const survey_request *asked;
    catalog *catalog;
    char *dir;
    const run_attempt *attempt; /* the latest, or NULL */
    opt_real displaced;         /* when another run began to use the folder */
    checkpoint_listing listing;
    sighting *sightings;
    json_t *index_by_name;
    json_t *good_by_series; /* the last good one so far: its size, members and verified */
    strvec open_names;
    bool writers_listed;
    int64_t last_serial;
    json_t *changes;
    bool restless;
    int64_t growing;
} survey;

static sighting *sighting_named(const survey *s, const char *name, int64_t *stamp) {
    const json_t *index = json_object_get(s->index_by_name, name);
    if (!index)
        return NULL;
    *stamp = s->listing.items[json_integer_value(index)].shape.stamp;
    return &s->sightings[json_integer_value(index)];
}

static catalog_place locate(survey *s, catalog_entry *entry) {
    const catalog *c = s->catalog;
    AUTO_FREE char *packed_name = str_format("%s.gz", entry->name);
    int64_t stamp = 0;
    sighting *packed = sighting_named(s, packed_name, &stamp);
    bool is_packed = packed && catalog_is_at(c, entry, PLACE_PACKED);
    if (is_packed)
        *packed = (sighting){entry, .unchanged = true};
    sighting *seen = sighting_named(s, entry->name, &stamp);
    if (seen && stamp == entry->shape.stamp && !seen->unchanged) {
        *seen = (sighting){entry, .unchanged = true};
        return PLACE_ORIGINAL;
    }
    if (is_packed)
        return PLACE_PACKED;
    if (catalog_is_at(c, entry, PLACE_ASIDE))
        return PLACE_ASIDE;
    /* One that was never finished is still the same save when it has grown. */
    if (seen && !seen->entry && entry->place == PLACE_ORIGINAL && !entry->sha256.hex[0] &&
        entry->health != HEALTH_GOOD && entry->health != HEALTH_REJECTED) {
        seen->entry = entry;
        return PLACE_ORIGINAL;
    }
    return PLACE_GONE;
}

/* An entry of an earlier folder stays there only while it is to be found there and not here: the
 * project may have been moved or copied. */
static bool stays_behind(const survey *s, const catalog_entry *entry) {
    catalog_entry here = *entry;
    here.dir = s->dir;
    AUTO_FREE char *old_path = catalog_location(s->catalog, entry);
    return checkpoint_exists(old_path) && !catalog_is_at(s->catalog, &here, entry->place);
}

static void locate_entries(survey *s) {
    const catalog *c = s->catalog;
    for (size_t i = 0; i < c->count; i++) {
        catalog_entry *entry = &c->entries[i];
        bool moves = !str_equal(entry->dir, s->dir);
        if (moves && stays_behind(s, entry))
            continue;
        if (moves)
            str_replace(&entry->dir, s->dir);
        AUTO_FREE char *copy = catalog_copy_path(c, entry);
        catalog_place place = locate(s, entry);
        bool copied = checkpoint_is_unchanged(copy, entry->shape.stamp);
        if (!moves && place == entry->place && copied == entry->copied)
            continue;
        entry->place = place;
        entry->copied = copied;
        json_array_append_new(s->changes, catalog_entry_event(entry));
    }
}

static void mark_followed(survey *s) {
    AUTO_JSON *later = json_object(); /* by series: when the next was written */
    for (size_t i = s->listing.count; i > 0; i--) {
        const checkpoint_found *item = &s->listing.items[i - 1];
        AUTO_FREE char *series = checkpoint_name_series(item->name);
        const json_t *next = json_object_get(later, series);
        s->sightings[i - 1].followed = next && json_real_value(next) >= item->shape.modified;
        json_object_set_new_nocheck(later, series, json_real(item->shape.modified));
    }
}

static bool is_open(survey *s, const char *name) {
    const attempt_report *report = s->asked->report;
    if (!s->writers_listed && report->node_count && report->nodes[0].rank_count)
        writers_list(s->dir, report->nodes[0].ranks[0].process.start, &s->open_names);
    s->writers_listed = true;
    for (size_t i = 0; i < s->open_names.count; i++) {
        AUTO_FREE char *prefix = checkpoint_set_prefix(s->open_names.items[i]);
        if (path_below(s->open_names.items[i], name) || str_equal(prefix, name))
            return true;
    }
    return false;
}

/* A dying process gives up its memory before it closes its files, and stays visible for a while. */
static bool trainer_is_whole(const attempt_report *report) {
    for (size_t n = 0; n < report->node_count; n++) {
        for (size_t r = 0; r < report->nodes[n].rank_count; r++) {
            const rank_report *rank = &report->nodes[n].ranks[r];
            proc_life life = rank->exited ? PROC_GONE : proc_probe(&rank->process);
            proc_info info;
            if (run_exit_is_success(rank->exit_code))
                continue;
            if (life == PROC_GONE ||
                (life == PROC_ALIVE &&
                 (!proc_inspect(rank->process.pid, &info) || info.resident_bytes == 0)))
                return false;
        }
    }
    return report->node_count > 0;
}

static writer_fate fate_of_ended(const survey *s) {
    const rank_report *last_word = attempt_verdict(s->asked->report, NULL);
    opt_int code =
        s->attempt->ended.known || !last_word ? s->attempt->exit_code : last_word->exit_code;
    bool asked = s->attempt->motive != STOP_NONE;
    if (!code.known || code.value == 128 + SIGKILL || str_equal(s->attempt->cause, "disk_full"))
        return WRITER_KILLED;
    if (code.value == 0 || asked)
        return asked ? WRITER_STOPPED : WRITER_FINISHED;
    return code.value < 128 ? WRITER_FAILED : WRITER_KILLED;
}

static bool is_foreign(const survey *s, const checkpoint_shape *shape) {
    bool is_known_folder = strvec_contains(&s->catalog->folders, s->dir);
    if (s->displaced.known && shape->modified >= s->displaced.value)
        return true;
    if (s->asked->moment == SURVEY_LATER)
        return !s->attempt || !is_known_folder || shape->modified > s->attempt->ended.value;
    /* With ${run.attempt} in its name, nobody has looked into the folder before. */
    return !is_known_folder && shape->modified < s->attempt->started;
}

static writer_fate fate_of_writer(const survey *s, const checkpoint_shape *shape) {
    if (is_foreign(s, shape))
        return WRITER_FOREIGN;
    if (s->asked->moment == SURVEY_DURING)
        return trainer_is_whole(s->asked->report) ? WRITER_ALIVE : WRITER_DYING;
    return fate_of_ended(s);
}

static void set_predecessor(checkpoint_evidence *evidence, const catalog_entry *entry) {
    evidence->has_predecessor = true;
    evidence->predecessor = entry->shape;
    evidence->predecessor_verified = entry->verified;
}

static void find_predecessor(const survey *s, const char *name, const char *series,
                             checkpoint_evidence *evidence) {
    const json_t *before = json_object_get(s->good_by_series, series);
    if (before) {
        catalog_entry entry = catalog_entry_parse(before);
        set_predecessor(evidence, &entry);
        catalog_entry_free(&entry);
    }
    const catalog *c = s->catalog;
    for (size_t i = 0; i < c->count; i++)
        if (c->entries[i].health == HEALTH_GOOD && str_equal(c->entries[i].name, name))
            set_predecessor(evidence, &c->entries[i]);
}

static bool is_calm(const survey *s, const checkpoint_found *item, const sighting *seen) {
    bool sees_all = s->attempt->where.node_count <= 1 && fmod(item->shape.modified, 1) != 0;
    double wanted = sees_all ? CALM_LOCAL : CALM_UNSEEN;
    /* A file server's clock may differ, so the time since the last survey counts too. */
    double age = clock_now() - item->shape.modified;
    return age >= wanted || (seen->unchanged && clock_now() - s->asked->surveyed >= wanted);
}

/* Every file is open for a moment while it is empty, so having seen that says nothing. */
static bool was_open(const sighting *seen) {
    return seen->entry && seen->entry->open && (seen->unchanged || seen->entry->shape.size > 0);
}

/* A later write from another node would have gone unnoticed. */
static bool was_renamed(const survey *s, const char *name) {
    return s->asked->moment == SURVEY_AT_END && s->attempt->where.node_count <= 1 &&
           s->asked->renamed && strvec_contains(s->asked->renamed, name);
}

static checkpoint_evidence gather(survey *s, const checkpoint_found *item, const sighting *seen) {
    AUTO_FREE char *path = path_join(s->dir, item->name);
    checkpoint_evidence e = {.shape = item->shape,
                             .followed = seen->followed,
                             .renamed = was_renamed(s, item->name),
                             .watched = item->shape.modified >= s->asked->watched_since,
                             .outlived = s->asked->reported > item->shape.modified};
    /* In this order: a trainer found whole afterwards was whole when the file was found closed. */
    bool running = s->asked->moment == SURVEY_DURING;
    e.calm = running && is_calm(s, item, seen);
    e.rested = running && clock_now() - item->shape.modified >= CHECKPOINT_REST_SECONDS;
    e.open = running ? is_open(s, item->name) : was_open(seen);
    e.writer = fate_of_writer(s, &item->shape);
    if (e.writer == WRITER_DYING)
        e.open |= was_open(seen);
    e.check = running && e.open ? (checkpoint_check){.verdict = VERDICT_UNKNOWN}
                                : checkpoint_verify_path(path, s->asked->deadline);
    if (running && !checkpoint_is_unchanged(path, item->shape.stamp))
        e.open = true;
    return e;
}

/* Yields the event of what it has become. */
static json_t *judge(survey *s, checkpoint_found *item, const sighting *seen, const char *series) {
    checkpoint_evidence evidence = gather(s, item, seen);
    find_predecessor(s, item->name, series, &evidence);
    checkpoint_judgement verdict = checkpoint_judge(&evidence);
    AUTO_FREE char *reason = str_dup(verdict.reason);
    AUTO_FREE char *format = str_dup(evidence.check.format);
    catalog_entry fresh = {.serial = seen->entry ? seen->entry->serial : ++s->last_serial,
                           .dir = s->dir,
                           .name = item->name,
                           .attempt = evidence.writer == WRITER_FOREIGN ? 0 : s->attempt->number,
                           .shape = item->shape,
                           .health = verdict.health,
                           .reason = reason,
                           .format = format,
                           .verified = evidence.check.verdict == VERDICT_COMPLETE,
                           .open = evidence.open};
    if (seen->entry && seen->unchanged)
        fresh.attempt = seen->entry->attempt;
    if (verdict.health == HEALTH_WRITING) {
        s->restless |= !evidence.calm && !evidence.open;
        s->growing ^= item->shape.stamp;
    }
    json_t *event = catalog_entry_event(&fresh);
    if (!seen->entry || seen->entry->health != fresh.health || seen->entry->open != fresh.open ||
        (!seen->unchanged && (!fresh.open || seen->entry->shape.size == 0)))
        json_array_append(s->changes, event);
    return event;
}

static bool needs_judging(const survey *s, const sighting *seen) {
    if (!seen->unchanged || seen->entry->health == HEALTH_WRITING)
        return true;
    /* A read that failed may work now, and a second opinion is cheap before a resume. */
    return s->asked->moment == SURVEY_LATER && seen->entry->health == HEALTH_SUSPECT &&
           str_starts_with(seen->entry->reason ? seen->entry->reason : "", "cannot read");
}

static void judge_all(survey *s) {
    const catalog_entry *good = NULL; /* held back, as most have no need of a predecessor */
    AUTO_FREE char *good_series = NULL;
    for (size_t i = 0; i < s->listing.count; i++) {
        checkpoint_found *item = &s->listing.items[i];
        const sighting *seen = &s->sightings[i];
        AUTO_FREE char *series = checkpoint_name_series(item->name);
        bool judged = needs_judging(s, seen);
        if (good && (judged || !str_equal(series, good_series))) {
            json_object_set_new_nocheck(s->good_by_series, good_series, catalog_entry_event(good));
            good = NULL;
        }
        if (judged) {
            AUTO_JSON *event = judge(s, item, seen, series);
            if (checkpoint_health_parse(jsonx_word(event, "health")) == HEALTH_GOOD)
                json_object_set_nocheck(s->good_by_series, series, event);
        } else if (seen->entry->health == HEALTH_GOOD) {
            good = seen->entry;
            str_replace(&good_series, series);
        }
    }
}

static json_t *link_targets(const survey *s) {
    AUTO_FREE char *root = path_canonical(s->dir);
    AUTO_STRVEC names = {0};
    for (size_t i = 0; i < s->listing.links.count; i++) {
        AUTO_FREE char *link = path_join(s->dir, s->listing.links.items[i]);
        AUTO_FREE char *target = path_canonical(link);
        if (path_below(target, root))
            strvec_add(&names, path_below(target, root));
    }
    return jsonx_texts(&names);
}

static json_t *free_space(const char *path) {
    int64_t bytes = disk_free_bytes(path);
    return jsonx_int((opt_int){bytes >= 0, bytes});
}

static void survey_free(survey *s) {
    free(s->dir);
    checkpoint_listing_free(&s->listing);
    free(s->sightings);
    json_decref(s->index_by_name);
    json_decref(s->good_by_series);
    strvec_free(&s->open_names);
}

json_t *ckpt_survey(const survey_request *asked, catalog *c) {
    AUTO(survey_free)
    survey s = {asked,
                c,
                settings_path(asked->resolved, "checkpoint.dir"),
                run_state_last_attempt(&asked->run->state),
                run_displaced_at(asked->run),
                .index_by_name = json_object(),
                .good_by_series = json_object(),
                .last_serial = c->last_serial,
                .changes = json_array()};
    json_t *result = json_object();
    errinfo trouble;
    if (ckpt_scan_folder(asked->resolved, asked->run->id, &s.listing, &trouble)) {
        s.sightings = mem_alloc(s.listing.count + 1, sizeof *s.sightings);
        for (size_t i = 0; i < s.listing.count; i++)
            json_object_set_new_nocheck(s.index_by_name, s.listing.items[i].name,
                                        json_integer((json_int_t)i));
        locate_entries(&s);
        mark_followed(&s);
        judge_all(&s);
    } else {
        jsonx_set_text(result, "error", trouble.text);
    }
    jsonx_set(result, "entries", s.changes);
    jsonx_set(result, "folders", jsonx_texts(&s.listing.folders));
    jsonx_set(result, "linked", link_targets(&s));
    jsonx_set(result, "restless", json_boolean(s.restless));
    jsonx_set_int(result, "growing", s.growing);
    jsonx_set(result, "free", free_space(s.dir));
    jsonx_set(result, "log_free", free_space(asked->run->dir));
    return result;
}
