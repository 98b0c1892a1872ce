/* Runs in a job: puts the chosen checkpoint where the trainer wrote it, proves that it is still
 * what it was, and clears away whatever a trainer might take instead. */
#include "base/str.h"
#include "catalog/existing.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "duties/checkpoints/ckpt.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>

typedef struct {
    const ckpt_duty *d;
    const catalog *catalog;
    const catalog_entry *chosen; /* may be NULL */
    char *path;                  /* the chosen one's own */
    digest_text sum;
    strvec notes;
    strvec moved; /* canonical paths that were cleared */
    bool damaged;
    errinfo trouble;
} staging;

/* TensorFlow's list goes along where it would be left naming what is gone. */
static bool move(const char *from, const char *to, bool with_list, errinfo *err) {
    return checkpoint_move(from, to, err) && (!with_list || checkpoint_list_fetch(to, from, err));
}

static bool move_aside(staging *s, const catalog_entry *entry, const char *why) {
    AUTO_FREE char *from = catalog_path_at(s->catalog, entry, PLACE_ORIGINAL);
    AUTO_FREE char *to = catalog_path_at(s->catalog, entry, PLACE_ASIDE);
    AUTO_FREE char *shown = path_for_display(to);
    if (!catalog_is_at(s->catalog, entry, PLACE_ORIGINAL))
        return true;
    strvec_adopt(&s->moved, path_canonical(from));
    if (!move(from, to, !s->chosen, &s->trouble))
        return false;
    strvec_addf(&s->notes, "moved %s aside to %s: %s", entry->name, shown, why);
    return true;
}

static bool clear_the_way(staging *s) {
    bool newer = true;
    for (size_t i = s->catalog->count; i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        bool is_chosen = entry->serial == s->d->staged_serial;
        newer &= !is_chosen;
        bool occupies = s->chosen && !is_chosen && str_equal(entry->name, s->chosen->name);
        bool misleads = entry->health != HEALTH_GOOD && (newer || !entry->numbered);
        if (entry->place == PLACE_ORIGINAL && str_equal(entry->dir, s->d->dir) &&
            (occupies || misleads) &&
            !move_aside(s, entry,
                        entry->reason ? entry->reason : "another version takes its place"))
            return false;
    }
    return true;
}

static bool sum_is_right(staging *s) {
    s->damaged = s->chosen->sha256.hex[0] && !str_equal(s->sum.hex, s->chosen->sha256.hex);
    return !s->damaged;
}

static bool restore(staging *s, const char *from, checkpoint_copy_mode mode) {
    if (!checkpoint_copy(from, s->path, mode, &s->sum, &s->trouble)) {
        s->damaged = s->trouble.system == EBADMSG;
        return false;
    }
    if (!sum_is_right(s)) {
        checkpoint_remove(s->path, NULL);
        return false;
    }
    if (mode == COPY_PLAIN)
        strvec_addf(&s->notes, "restored %s from runner's copy", s->chosen->name);
    return mode == COPY_PLAIN || disk_remove(from, &s->trouble);
}

/* One reading serves both the proof and, where the trainer may write over it, the copy. */
static bool prove_in_place(staging *s) {
    const catalog_entry *chosen = s->chosen;
    if (!chosen->copied && ckpt_may_overwrite(s->d, chosen)) {
        if (ckpt_make_copy(s->d, chosen, &s->sum, &s->trouble))
            return sum_is_right(s);
        strvec_addf(&s->notes, "%s is not protected against being overwritten: %s", chosen->name,
                    s->trouble.text);
    }
    return checkpoint_hash(s->path, &s->sum, &s->trouble) && sum_is_right(s);
}

static bool put_in_place(staging *s) {
    const catalog_entry *chosen = s->chosen;
    AUTO_FREE char *location = catalog_location(s->catalog, chosen);
    AUTO_FREE char *copy = catalog_copy_path(s->catalog, chosen);
    if (chosen->place == PLACE_PACKED || chosen->place == PLACE_GONE)
        return restore(s, location, chosen->place == PLACE_PACKED ? COPY_UNPACK : COPY_PLAIN);
    if (chosen->place == PLACE_ASIDE && !checkpoint_move(location, s->path, &s->trouble))
        return false;
    if (prove_in_place(s))
        return true;
    return s->damaged && chosen->copied &&
           move_aside(s, chosen, "its content has changed since it was written") &&
           restore(s, copy, COPY_PLAIN);
}

/* A link such as last.ckpt follows the choice. */
static void mend_links(staging *s, const strvec *links, const strvec *targets) {
    for (size_t i = 0; s->chosen && i < links->count; i++) {
        AUTO_FREE char *link = path_join(s->d->dir, links->items[i]);
        AUTO_FREE char *parent = path_parent(link);
        const char *nearby = path_below(s->path, parent);
        if (strvec_contains(&s->moved, targets->items[i]) && file_size(link) < 0 &&
            disk_remove(link, NULL) && disk_symlink(nearby ? nearby : s->path, link, NULL))
            strvec_addf(&s->notes, "pointed %s at %s", links->items[i], s->chosen->name);
    }
}

static bool mend_list(staging *s) {
    bool changed = false;
    if (!checkpoint_list_point_at(s->path, &changed, &s->trouble))
        return false;
    if (changed)
        strvec_addf(&s->notes, "pointed TensorFlow's file \"checkpoint\" at %s", s->chosen->name);
    return true;
}

static json_t *result_of(const staging *s, bool ok) {
    json_t *result = json_object();
    jsonx_set(result, "notes", jsonx_texts(&s->notes));
    if (ok)
        jsonx_set_text(result, "sha256", s->sum.hex);
    else if (s->damaged)
        jsonx_set(result, "damaged", json_true());
    else
        jsonx_set_text(result, "error", s->trouble.text);
    return result;
}

json_t *ckpt_stage_work(void *duty) {
    const ckpt_duty *d = duty;
    staging s = {d, &d->catalog, catalog_find(&d->catalog, d->staged_serial), .path = NULL};
    AUTO_FREE char *path = s.chosen ? catalog_path_at(s.catalog, s.chosen, PLACE_ORIGINAL) : NULL;
    s.path = path;
    AUTO_LISTING found = {0};
    AUTO_STRVEC targets = {0};
    ckpt_scan_folder(supervisor_resolved(d->sup), supervisor_run(d->sup)->id, &found, NULL);
    for (size_t i = 0; i < found.links.count; i++) {
        AUTO_FREE char *link = path_join(d->dir, found.links.items[i]);
        strvec_adopt(&targets, path_canonical(link));
    }
    catalog_remove_drafts(s.catalog);
    bool ok = clear_the_way(&s) && (!s.chosen || (put_in_place(&s) && mend_list(&s)));
    mend_links(&s, &found.links, &targets);
    return result_of(&s, ok);
}

json_t *ckpt_archive_work(void *duty) {
    const ckpt_duty *d = duty;
    staging s = {.d = d};
    AUTO_LISTING found = {0};
    AUTO_FREE char *archive =
        str_format("%s/.runner/before-%s", d->dir, supervisor_run(d->sup)->id);
    AUTO_FREE char *shown = path_for_display(archive);
    AUTO_STRVEC names = {0};
    bool ok = ckpt_scan_folder(supervisor_resolved(d->sup), supervisor_run(d->sup)->id, &found,
                               &s.trouble);
    for (size_t i = 0; i < found.links.count; i++)
        if (checkpoint_name_classify(found.links.items[i], false, NULL) == NAME_CHECKPOINT)
            strvec_add(&names, found.links.items[i]);
    for (size_t i = 0; i < found.count; i++)
        strvec_add(&names, found.items[i].name);
    for (size_t i = 0; ok && found.count && i < names.count; i++) {
        AUTO_FREE char *from = path_join(d->dir, names.items[i]);
        AUTO_FREE char *to = path_join(archive, names.items[i]);
        ok = move(from, to, true, &s.trouble);
    }
    if (ok && found.count)
        strvec_addf(&s.notes, "archived %zu earlier checkpoint%s in %s", found.count,
                    found.count == 1 ? "" : "s", shown);
    return result_of(&s, ok);
}
