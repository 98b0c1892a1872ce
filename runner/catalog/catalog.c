#include "catalog/catalog.h"

#include "base/str.h"
#include "os/path.h"
#include "run/events.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { HIGHEST_SLOT = 2 };

static const char *const place_names[] = {"original", "compressed", "aside", "gone"};

const char *catalog_place_name(catalog_place place) {
    return place_names[place];
}

static catalog_place parse_place(const char *name) {
    size_t i = 0;
    while (i < PLACE_GONE && !str_equal(name, place_names[i]))
        i++;
    return (catalog_place)i;
}

json_t *catalog_entry_event(const catalog_entry *e) {
    json_t *event = events_checkpoint(e->serial);
    jsonx_set_text(event, "dir", e->dir);
    jsonx_set_text(event, "name", e->name);
    jsonx_set_int(event, "attempt", e->attempt);
    jsonx_set(event, "folder", json_boolean(e->shape.is_folder));
    jsonx_set_int(event, "size", e->shape.size);
    jsonx_set_int(event, "members", e->shape.members);
    jsonx_set_real(event, "modified", e->shape.modified);
    jsonx_set_int(event, "stamp", e->shape.stamp);
    jsonx_set_text(event, "place", catalog_place_name(e->place));
    jsonx_set(event, "copied", json_boolean(e->copied));
    jsonx_set_text(event, "health", checkpoint_health_name(e->health));
    jsonx_set_text(event, "reason", e->reason);
    jsonx_set_text(event, "format", e->format);
    jsonx_set(event, "verified", json_boolean(e->verified));
    jsonx_set(event, "open", json_boolean(e->open));
    jsonx_set_text(event, "sha256", e->sha256.hex);
    jsonx_set(event, "epoch", jsonx_real(e->scores.epoch));
    jsonx_set(event, "step", jsonx_int(e->scores.step));
    jsonx_set(event, "loss", jsonx_real(e->scores.loss));
    jsonx_set(event, "score", jsonx_real(e->scores.score));
    jsonx_set_text(event, "metric", e->metric);
    jsonx_set(event, "maximise", json_boolean(e->maximise));
    return event;
}

catalog_entry catalog_entry_parse(const json_t *event) {
    catalog_entry e = {
        .serial = jsonx_get_int(event, "serial").value,
        .dir = jsonx_dup_text(event, "dir"),
        .name = jsonx_dup_text(event, "name"),
        .attempt = jsonx_get_int(event, "attempt").value,
        .shape = {jsonx_get_flag(event, "folder"), jsonx_get_int(event, "size").value,
                  jsonx_get_int(event, "members").value, jsonx_get_real(event, "modified").value,
                  jsonx_get_int(event, "stamp").value},
        .place = parse_place(jsonx_word(event, "place")),
        .copied = jsonx_get_flag(event, "copied"),
        .health = checkpoint_health_parse(jsonx_word(event, "health")),
        .reason = jsonx_dup_text(event, "reason"),
        .format = jsonx_dup_text(event, "format"),
        .verified = jsonx_get_flag(event, "verified"),
        .open = jsonx_get_flag(event, "open"),
        .scores = {jsonx_get_real(event, "epoch"), jsonx_get_int(event, "step"),
                   jsonx_get_real(event, "loss"), jsonx_get_real(event, "score")},
        .metric = jsonx_dup_text(event, "metric"),
        .maximise = jsonx_get_flag(event, "maximise")};
    STR_COPY(e.sha256.hex, jsonx_word(event, "sha256"));
    return e;
}

void catalog_entry_free(catalog_entry *e) {
    free(e->dir);
    free(e->name);
    free(e->reason);
    free(e->format);
    free(e->metric);
}

catalog_entry *catalog_find(const catalog *c, int64_t serial) {
    for (size_t i = serial <= c->last_serial ? c->count : 0; i > 0; i--)
        if (c->entries[i - 1].serial == serial)
            return &c->entries[i - 1];
    return NULL;
}

static void apply_entry(catalog *c, const json_t *event) {
    catalog_entry fresh = catalog_entry_parse(event);
    catalog_entry *slot = catalog_find(c, fresh.serial);
    c->last_serial = fresh.serial > c->last_serial ? fresh.serial : c->last_serial;
    if (slot) {
        fresh.numbered = slot->numbered;
        fresh.tie_at = slot->tie_at;
        fresh.rest_until = slot->rest_until;
        fresh.copy_refused = slot->copy_refused;
        catalog_entry_free(slot);
    } else {
        slot = ARRAY_ADD(c->entries, c->count);
    }
    *slot = fresh;
    if (!fresh.dir || !fresh.name || (fresh.place == PLACE_GONE && !fresh.copied)) {
        catalog_entry_free(slot);
        c->count--;
        memmove(slot, slot + 1, (size_t)(c->entries + c->count - slot) * sizeof *slot);
    }
}

void catalog_apply(catalog *c, const json_t *event) {
    event_kind kind = events_kind(event);
    if (kind == EVENT_CHECKPOINT) {
        apply_entry(c, event);
    } else if (kind == EVENT_CHOSEN) {
        c->resumed_serial = jsonx_get_int(event, "serial").value;
    } else if (kind == EVENT_FOLDER) {
        AUTO_FREE char *dir = jsonx_dup_text(event, "dir");
        strvec_add(&c->folders, dir ? dir : "");
    } else if (kind == EVENT_LATEST && jsonx_get_flag(event, "further")) {
        c->furthest.epoch = jsonx_get_real(event, "epoch");
        c->furthest.step = jsonx_get_int(event, "step");
        c->furthest_number = jsonx_get_int(event, "number");
        c->has_furthest = true;
    }
}

/* "resnet50_3.pt" is one of a sequence only if there are others like it. */
static void mark_numbered(catalog *c) {
    AUTO_JSON *first_of_series = json_object();
    for (size_t i = 0; i < c->count; i++) {
        catalog_entry *entry = &c->entries[i];
        AUTO_FREE char *series = checkpoint_name_series(entry->name);
        const json_t *first = json_object_get(first_of_series, series);
        entry->numbered |= checkpoint_name_numbers(entry->name).counts;
        if (!first) {
            json_object_set_new_nocheck(first_of_series, series, json_integer((json_int_t)i));
            continue;
        }
        catalog_entry *other = &c->entries[json_integer_value(first)];
        if (strchr(series, '#') && !str_equal(other->name, entry->name))
            entry->numbered = other->numbered = true;
    }
}

/* "ckpt_0.pt" and "ckpt_1.pt" may be slots that are written in turn, so that their numbers say
 * nothing. Only the times of the run's own files can be trusted to tell. */
static bool may_be_slot(const catalog_entry *entry) {
    checkpoint_numbers name = checkpoint_name_numbers(entry->name);
    return entry->attempt > 0 && name.number.known && name.number.value <= HIGHEST_SLOT &&
           !name.epoch.known && !name.step.known;
}

/* By entry, the name to sort by: where a whole series may be slots, one without the numbers. */
static void list_sort_names(const catalog *c, strvec *names) {
    AUTO_JSON *counting = json_object();
    for (size_t i = 0; i < c->count; i++) {
        strvec_adopt(names, checkpoint_name_series(c->entries[i].name));
        if (!may_be_slot(&c->entries[i]))
            json_object_set_new_nocheck(counting, names->items[i], json_true());
    }
    for (size_t i = 0; i < c->count; i++)
        if (json_object_get(counting, names->items[i]))
            str_replace(&names->items[i], c->entries[i].name);
}

void catalog_sort(catalog *c) {
    if (c->count == 0)
        return;
    AUTO_FREE checkpoint_rank *ranks = mem_alloc(c->count, sizeof *ranks);
    AUTO_FREE catalog_entry *unsorted = mem_alloc(c->count, sizeof *unsorted);
    memcpy(unsorted, c->entries, c->count * sizeof *unsorted);
    AUTO_STRVEC names = {0};
    list_sort_names(c, &names);
    for (size_t i = 0; i < c->count; i++)
        ranks[i] = (checkpoint_rank){names.items[i], unsorted[i].shape.modified, i};
    checkpoint_sort(ranks, c->count);
    for (size_t i = 0; i < c->count; i++)
        c->entries[i] = unsorted[ranks[i].index];
    mark_numbered(c);
}

static void visit_event(void *c, const json_t *event) {
    catalog_apply(c, event);
}

void catalog_read(const run *r, catalog *c) {
    *c = (catalog){.run_id = str_dup(r->id)};
    owner_read(r->dir, "events", &(owner_cursor){0}, visit_event, c);
    catalog_sort(c);
}

void catalog_free(catalog *c) {
    for (size_t i = 0; i < c->count; i++)
        catalog_entry_free(&c->entries[i]);
    free(c->entries);
    free(c->run_id);
    strvec_free(&c->folders);
    *c = (catalog){0};
}

bool catalog_is_usable(const catalog_entry *e) {
    return e->health == HEALTH_GOOD;
}

bool catalog_has_diverged(const catalog_entry *e) {
    return e->scores.loss.known && !isfinite(e->scores.loss.value);
}

const catalog_entry *catalog_latest(const catalog *c) {
    const catalog_entry *chosen = NULL;
    int fewest_flaws = INT32_MAX;
    for (size_t i = c->count; i > 0 && fewest_flaws > 0; i--) {
        const catalog_entry *entry = &c->entries[i - 1];
        int flaws = 2 * catalog_has_diverged(entry) + checkpoint_name_is_export(entry->name);
        if (catalog_is_usable(entry) && flaws < fewest_flaws) {
            chosen = entry;
            fewest_flaws = flaws;
        }
    }
    return chosen;
}

const catalog_entry *catalog_best(const catalog *c) {
    /* The metric can change once, when the first validation score follows mere losses. */
    const catalog_entry *best = NULL;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        double score = e->scores.score.value;
        if (!catalog_is_usable(e) || catalog_has_diverged(e) || !e->scores.score.known ||
            !isfinite(score) || (best && !str_equal(e->metric, best->metric)))
            continue;
        if (!best ||
            (e->maximise ? score >= best->scores.score.value : score <= best->scores.score.value))
            best = e;
    }
    return best;
}

char *catalog_private_dir(const char *dir, const char *run_id) {
    return str_format("%s/.runner/%s", dir, run_id);
}

char *catalog_path_at(const catalog *c, const catalog_entry *e, catalog_place place) {
    if (place != PLACE_ASIDE)
        return str_format("%s/%s%s", e->dir, e->name, place == PLACE_PACKED ? ".gz" : "");
    /* The serial also spoils the extension, for trainers that search subfolders. */
    AUTO_FREE char *private_dir = catalog_private_dir(e->dir, c->run_id);
    return str_format("%s/aside/%.200s.%" PRId64, private_dir, path_name(e->name), e->serial);
}

char *catalog_copy_path(const catalog *c, const catalog_entry *e) {
    AUTO_FREE char *private_dir = catalog_private_dir(e->dir, c->run_id);
    return str_format("%s/copies/%" PRId64 "/%s", private_dir, e->serial, path_name(e->name));
}

char *catalog_location(const catalog *c, const catalog_entry *e) {
    return e->place == PLACE_GONE ? catalog_copy_path(c, e) : catalog_path_at(c, e, e->place);
}
