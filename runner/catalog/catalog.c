#include "catalog/catalog.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "run/events.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_serial(const void *serial, const void *entry) {
    return COMPARE(*(const int64_t *)serial, ((const catalog_entry *)entry)->serial);
}

catalog_entry *catalog_find(const catalog *c, int64_t serial) {
    if (serial > c->last_serial || c->count == 0)
        return NULL;
    /* They are nearly always in the order of their serials. */
    catalog_entry *found = bsearch(&serial, c->entries, c->count, sizeof *found, compare_serial);
    for (size_t i = c->count; !found && i > 0; i--)
        if (c->entries[i - 1].serial == serial)
            found = &c->entries[i - 1];
    return found;
}

catalog_entry *catalog_add(catalog *c, const char *dir, const char *name) {
    catalog_entry *entry = ARRAY_ADD(c->entries, c->count);
    *entry = (catalog_entry){.serial = ++c->last_serial, .name = str_dup(name)};
    catalog_entry_set_dir(entry, dir);
    return entry;
}

bool catalog_is_own_folder(const char *dir, const char *run_id) {
    for (const char *at = dir; (at = strstr(at, run_id)); at++) {
        char next = at[strlen(run_id)];
        /* The folder of "big-1" is not that of "g-1", nor a trial's "big-1-2". */
        if (at > dir && strchr("/_.=", at[-1]) && (!next || strchr("/_.", next)))
            return true;
    }
    return false;
}

/* Release 0.1.0 took whatever appeared in checkpoint.dir for a model of the run's, and knew the
 * files of one save only by their number. All stay listed, but no more is trusted than that. */
static void upgrade(const catalog *c, catalog_entry *entry, const catalog_entry *known) {
    bool is_data = checkpoint_is_named_as_data(entry->path);
    entry->proof = catalog_is_own_folder(entry->dir, c->run_id) ? PROOF_FOLDER : PROOF_NONE;
    entry->kind = is_data ? KIND_GUESSED : KIND_CERTAIN;
    if (is_data || checkpoint_name_part(entry->path) != PART_MODEL)
        entry->part = PART_SECOND;
    if (known) {
        entry->save = known->save;
        return;
    }
    for (size_t i = c->count; !is_data && i > 0 && c->count - i < CATALOG_SAVE_SPAN; i--) {
        const catalog_entry *other = &c->entries[i - 1];
        if (str_equal(other->series, entry->series) || other->attempt != entry->attempt)
            break;
        if (entry->numbers.number.known && other->kind == KIND_CERTAIN &&
            other->numbers.number.value == entry->numbers.number.value &&
            str_equal(other->line, entry->line))
            entry->save = other->save;
    }
}

static void apply_entry(catalog *c, const json_t *event) {
    catalog_entry fresh = catalog_entry_parse(event);
    catalog_entry *slot = catalog_find(c, fresh.serial);
    c->last_serial = fresh.serial > c->last_serial ? fresh.serial : c->last_serial;
    if (!json_object_get(event, "proof") && fresh.path)
        upgrade(c, &fresh, slot);
    if (slot) {
        fresh.numbered = slot->numbered;
        fresh.memo = slot->memo;
        fresh.memo.ordinal.known &= str_equal(fresh.series, slot->series);
        catalog_entry_free(slot);
    } else {
        slot = ARRAY_ADD(c->entries, c->count);
    }
    *slot = fresh;
    if (!fresh.path || (fresh.place == PLACE_GONE && !fresh.copied)) {
        catalog_entry_free(slot);
        c->count--;
        memmove(slot, slot + 1, (size_t)(c->entries + c->count - slot) * sizeof *slot);
    }
}

static void give_up(catalog *c, const json_t *stamps) {
    for (size_t i = 0; i < json_array_size(stamps); i++)
        for (size_t k = 0; k < c->count; k++)
            if (c->entries[k].shape.stamp == json_integer_value(json_array_get(stamps, i)))
                c->entries[k].proof = PROOF_NONE;
}

void catalog_apply(catalog *c, const json_t *event) {
    event_kind kind = events_kind(event);
    if (kind == EVENT_CHECKPOINT) {
        apply_entry(c, event);
    } else if (kind == EVENT_CHOSEN) {
        c->resumed_serial = jsonx_get_int(event, "serial").value;
    } else if (kind == EVENT_CONTINUED) {
        c->has_resumed = c->is_trusted = json_is_string(json_object_get(event, "checkpoint"));
    } else if (kind == EVENT_RESUMED) {
        c->is_trusted = false;
    } else if (kind == EVENT_MOVE) {
        give_up(c, json_object_get(event, "shared"));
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

/* "resnet50_3.pt", or a "model_42.pt" that is written again, is one of a sequence only if there are
 * others like it. */
static void mark_numbered(catalog *c) {
    size_t doubtful = 0;
    for (size_t i = 0; i < c->count; i++)
        doubtful += !c->entries[i].numbered && c->entries[i].numbers.number.known;
    AUTO_JSON *first_of_series = json_object();
    for (size_t i = 0; doubtful && i < c->count; i++) {
        catalog_entry *entry = &c->entries[i];
        if (!entry->numbers.number.known)
            continue;
        const json_t *first = json_object_get(first_of_series, entry->series);
        catalog_entry *other = first ? &c->entries[json_integer_value(first)] : NULL;
        if (!other)
            json_object_set_new_nocheck(first_of_series, entry->series,
                                        json_integer((json_int_t)i));
        else if (!str_equal(other->path, entry->path))
            entry->numbered = other->numbered = true;
    }
}

static int by_order(const void *left, const void *right) {
    const catalog_entry *a = left, *b = right;
    int order = COMPARE(a->order.era, b->order.era);
    order = order ? order : COMPARE(a->order.time, b->order.time);
    return order ? order : COMPARE(a->serial, b->serial);
}

void catalog_sort(catalog *c) {
    size_t sorted = 1;
    while (sorted < c->count && by_order(&c->entries[sorted - 1], &c->entries[sorted]) < 0)
        sorted++;
    if (sorted < c->count)
        qsort(c->entries, c->count, sizeof *c->entries, by_order);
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

bool catalog_is_listed(const catalog_entry *e) {
    return e->kind != KIND_NONE && e->part != PART_STATE;
}

bool catalog_is_shown(const catalog_entry *e) {
    return catalog_is_listed(e) && !(e->pruned && e->place == PLACE_GONE);
}

size_t catalog_count_listed(const catalog *c) {
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++)
        count += catalog_is_listed(&c->entries[i]);
    return count;
}

bool catalog_is_usable(const catalog_entry *e) {
    return e->health == HEALTH_GOOD && catalog_is_listed(e);
}

bool catalog_may_change(const catalog_entry *e) {
    return e->attempt > 0 && e->proof != PROOF_NONE && e->kind < KIND_GUESSED &&
           (!e->shape.extras || e->shape.extras == e->own_extras);
}

bool catalog_has_diverged(const catalog_entry *e) {
    return e->scores.loss.known && !isfinite(e->scores.loss.value);
}

bool catalog_same_save(const catalog_entry *one, const catalog_entry *other) {
    return one && other && one->save == other->save;
}

catalog_entry *catalog_next_part(const catalog *c, const catalog_entry *of,
                                 const catalog_entry *after) {
    size_t at = (size_t)(of - c->entries);
    size_t first = at > CATALOG_SAVE_SPAN ? at - CATALOG_SAVE_SPAN : 0;
    for (size_t i = after ? (size_t)(after - c->entries) + 1 : first;
         i < c->count && i <= at + CATALOG_SAVE_SPAN; i++)
        if (c->entries[i].save == of->save && c->entries[i].kind != KIND_NONE)
            return &c->entries[i];
    return NULL;
}

char *catalog_private_dir(const char *dir, const char *run_id) {
    return str_format("%s/.runner/%s", dir, run_id);
}

char *catalog_path_at(const catalog *c, const catalog_entry *e, catalog_place place) {
    if (place != PLACE_ASIDE)
        return str_format("%s%s", e->path, place == PLACE_PACKED ? ".gz" : "");
    /* The serial also spoils the extension, for trainers that search subfolders. */
    AUTO_FREE char *private_dir = catalog_private_dir(e->dir, c->run_id);
    return str_format("%s/aside/%.200s.%" PRId64, private_dir, path_name(e->name), e->serial);
}

char *catalog_copy_path(const catalog *c, const catalog_entry *e) {
    AUTO_FREE char *private_dir = catalog_private_dir(e->vault ? e->vault : e->dir, c->run_id);
    return str_format("%s/copies/%" PRId64 "/%s", private_dir, e->serial, path_name(e->name));
}

char *catalog_location(const catalog *c, const catalog_entry *e) {
    return e->place == PLACE_GONE ? catalog_copy_path(c, e) : catalog_path_at(c, e, e->place);
}

bool catalog_is_at(const catalog *c, const catalog_entry *entry, catalog_place place) {
    AUTO_FREE char *path = catalog_path_at(c, entry, place);
    struct stat info;
    if (place != PLACE_PACKED)
        return checkpoint_is_unchanged(path, entry->shape.stamp);
    /* Compressing keeps the time. */
    return file_lstat(path, &info) && file_modified(&info) == entry->shape.modified;
}
