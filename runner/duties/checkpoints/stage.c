/* Runs in a worker: puts the chosen save where the trainer wrote it, proves that it is still what
 * it was, and clears away whatever of the run's own a trainer might take instead. */
#include "base/str.h"
#include "catalog/remove.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "duties/checkpoints/ckpt.h"
#include "image/image.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

typedef struct {
    const ckpt_duty *d;
    const catalog *catalog;
    const catalog_entry *chosen; /* may be NULL */
    char *path;                  /* to hand over */
    json_t *sums;
    strvec notes;
    int64_t damaged; /* a serial */
    errinfo trouble;
} staging;

checkpoint_pointers ckpt_pointers_near(const ckpt_duty *d, const char *path) {
    checkpoint_pointers found = {0};
    AUTO_FREE char *folder = path_parent(path);
    checkpoint_pointers_find(folder, true, &found);
    if (!str_equal(folder, d->dir) && path_below(folder, d->dir))
        checkpoint_pointers_find(d->dir, true, &found);
    AUTO_FREE char *above = path_parent(folder);
    if (!path_below(folder, d->dir) && !str_equal(above, folder))
        checkpoint_pointers_find(above, true, &found);
    return found;
}

/* Where the observer saw the checkpoint written, it saw the trainer's pointers too. */
static bool is_own_pointer(const ckpt_duty *d, const checkpoint_pointer *pointer,
                           const catalog_entry *named) {
    AUTO_FREE char *place = path_place(pointer->path);
    return observe_find(&d->seen, place) ||
           (named->proof == PROOF_FOLDER &&
            (pointer->target || checkpoint_pointer_is_named(place)));
}

void ckpt_redirect(const ckpt_duty *d, const checkpoint_pointers *pointers,
                   const catalog_entry *from, const catalog_entry *to, strvec *notes) {
    const catalog_entry *like = to;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(&d->catalog, to, part));)
        like = str_equal(part->series, from->series) ? part : like;
    AUTO_FREE char *old_place = path_place(from->path);
    AUTO_FREE char *new_place = path_place(like->path);
    for (size_t i = 0; !str_equal(old_place, new_place) && i < pointers->count; i++) {
        const checkpoint_pointer *pointer = &pointers->items[i];
        errinfo trouble = {.text = "this run did not write it"};
        if (!checkpoint_pointer_names(pointer, old_place))
            continue;
        if (is_own_pointer(d, pointer, from) &&
            checkpoint_pointer_redirect(pointer, old_place, new_place, &trouble))
            strvec_addf(notes, "pointed %s at %s", path_name(pointer->path), like->name);
        else
            strvec_addf(notes, "%s still names %s: %s", path_name(pointer->path), from->name,
                        trouble.text);
    }
}

/* With nothing to point at, a pointer goes along, or the trainer would fail to start afresh. */
static void take_pointers_along(staging *s, const checkpoint_pointers *pointers,
                                const catalog_entry *entry, const char *aside) {
    AUTO_FREE char *place = path_place(entry->path);
    for (size_t i = 0; i < pointers->count; i++) {
        const checkpoint_pointer *pointer = &pointers->items[i];
        AUTO_FREE char *to = str_format("%s.%.40s", aside, path_name(pointer->path));
        if (checkpoint_pointer_names(pointer, place) && is_own_pointer(s->d, pointer, entry) &&
            disk_rename(pointer->path, to, NULL))
            strvec_addf(&s->notes, "moved %s aside with it", path_name(pointer->path));
    }
}

static bool move_aside(staging *s, const catalog_entry *entry, const char *why) {
    AUTO_FREE char *to = catalog_path_at(s->catalog, entry, PLACE_ASIDE);
    AUTO_FREE char *shown = path_for_display(to);
    if (!catalog_is_at(s->catalog, entry, PLACE_ORIGINAL))
        return true;
    if (!catalog_may_change(entry)) {
        strvec_addf(&s->notes, "left %s in place, as it is not proved to be this run's, though %s",
                    entry->name, why);
        return true;
    }
    AUTO_POINTERS pointers = ckpt_pointers_near(s->d, entry->path);
    /* The pointers go first, so that a kill between the two leaves none that leads nowhere. */
    AUTO_STRVEC mended = {0};
    if (s->chosen)
        ckpt_redirect(s->d, &pointers, entry, s->chosen, &mended);
    if (!checkpoint_move(entry->path, to, &s->trouble) ||
        (!s->chosen && !checkpoint_list_fetch(to, entry->path, &s->trouble)))
        return false;
    strvec_addf(&s->notes, "moved %s aside to %s: %s", entry->name, shown, why);
    strvec_extend(&s->notes, &mended);
    if (!s->chosen)
        take_pointers_along(s, &pointers, entry, to);
    return true;
}

static bool occupies(const staging *s, const catalog_entry *entry) {
    for (const catalog_entry *part = NULL;
         s->chosen && (part = catalog_next_part(s->catalog, s->chosen, part));)
        if (part != entry && part->place != PLACE_ORIGINAL && str_equal(part->path, entry->path))
            return true;
    return false;
}

/* A trainer that comes from an image loads no model, and counts on those that it has written. */
static bool clear_the_way(staging *s) {
    bool newer = true;
    for (size_t i = s->catalog->count; i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        newer &= !catalog_same_save(entry, s->chosen);
        if (entry->place != PLACE_ORIGINAL || entry->kind == KIND_NONE ||
            (!newer && entry->numbered) || (s->chosen && s->chosen->is_image && !entry->is_image))
            continue;
        if ((entry->health != HEALTH_GOOD || occupies(s, entry)) &&
            !move_aside(s, entry,
                        entry->reason ? entry->reason : "another version takes its place"))
            return false;
    }
    return true;
}

static bool sum_is_right(staging *s, const catalog_entry *entry, const digest_text *sum) {
    s->damaged =
        entry->sha256.hex[0] && !str_equal(sum->hex, entry->sha256.hex) ? entry->serial : 0;
    if (!s->damaged)
        json_array_append_new(
            s->sums, json_pack("{sI ss}", "serial", (json_int_t)entry->serial, "sha256", sum->hex));
    return !s->damaged;
}

static bool prove(staging *s, const catalog_entry *entry, const char *path) {
    digest_text sum;
    return checkpoint_hash(path, &sum, &s->trouble) && sum_is_right(s, entry, &sum);
}

/* Another's file has taken its name, so the trainer is given runner's copy where that lies. */
static bool use_copy(staging *s, const catalog_entry *entry, const char *copy) {
    strvec_addf(&s->notes,
                "%s is no longer the file that this run wrote, so it stays, and the trainer is "
                "given runner's copy",
                entry->name);
    if (entry == s->chosen)
        str_replace(&s->path, copy);
    return prove(s, entry, copy);
}

static bool restore(staging *s, const catalog_entry *entry, const char *from,
                    checkpoint_copy_mode mode) {
    digest_text sum;
    if (mode == COPY_PLAIN && checkpoint_exists(entry->path))
        return use_copy(s, entry, from);
    if (!checkpoint_copy(from, entry->path, mode, &sum, &s->trouble)) {
        s->damaged = s->trouble.system == EBADMSG ? entry->serial : 0;
        return false;
    }
    if (!sum_is_right(s, entry, &sum)) {
        checkpoint_remove(entry->path, NULL);
        return false;
    }
    if (mode == COPY_PLAIN)
        strvec_addf(&s->notes, "restored %s from runner's copy", entry->name);
    return mode == COPY_PLAIN || !catalog_may_change(entry) || disk_remove(from, &s->trouble);
}

/* A trainer that finds its checkpoint itself tends to repeat that epoch and save it again, and one
 * that has never been seen to resume may start afresh. */
static bool may_be_overwritten(const staging *s, const catalog_entry *entry) {
    return !entry->numbered || !s->catalog->is_trusted ||
           !settings_is_given(supervisor_resolved(s->d->sup), "trainer.resumeArgs");
}

/* One reading serves both the proof and, where the trainer may write over it, the copy. */
static bool prove_in_place(staging *s, const catalog_entry *entry) {
    digest_text sum;
    if (entry->is_image) {
        bool is_whole = image_verify(entry->path, &s->trouble);
        s->damaged = !is_whole && s->trouble.system == EBADMSG ? entry->serial : 0;
        return is_whole;
    }
    if (!entry->copied && may_be_overwritten(s, entry)) {
        if (ckpt_make_copy(s->d, entry, &sum, &s->trouble))
            return sum_is_right(s, entry, &sum);
        strvec_addf(&s->notes, "%s is not protected against being overwritten: %s", entry->name,
                    s->trouble.text);
    }
    return prove(s, entry, entry->path);
}

static bool put_in_place(staging *s, const catalog_entry *entry) {
    AUTO_FREE char *location = catalog_location(s->catalog, entry);
    AUTO_FREE char *copy = catalog_copy_path(s->catalog, entry);
    if (entry->place == PLACE_PACKED || entry->place == PLACE_GONE)
        return restore(s, entry, location, entry->place == PLACE_PACKED ? COPY_UNPACK : COPY_PLAIN);
    if (entry->place == PLACE_ASIDE && !checkpoint_move(location, entry->path, &s->trouble))
        return false;
    if (prove_in_place(s, entry))
        return true;
    return s->damaged && entry->copied &&
           move_aside(s, entry, "its content has changed since it was written") &&
           restore(s, entry, copy, COPY_PLAIN);
}

static bool put_save_in_place(staging *s) {
    bool changed = false;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(s->catalog, s->chosen, part));)
        if (part->health == HEALTH_GOOD && !put_in_place(s, part))
            return false;
    if (catalog_may_change(s->chosen) &&
        !checkpoint_list_point_at(s->chosen->path, &changed, &s->trouble))
        return false;
    if (changed)
        strvec_addf(&s->notes, "pointed TensorFlow's file \"checkpoint\" at %s", s->chosen->name);
    return true;
}

/* A trainer that starts afresh writes over the oldest first, perhaps before its log gives it away.
 */
static void take_precautions(const staging *s) {
    const catalog_entry *best = catalog_best(s->catalog);
    int64_t bytes = 0, count = 0;
    for (size_t i = 0; !s->catalog->is_trusted && i < s->catalog->count; i++) {
        const catalog_entry *entry = &s->catalog->entries[i];
        if (entry->health != HEALTH_GOOD || entry->kind == KIND_NONE ||
            entry->place != PLACE_ORIGINAL || entry->copied || entry->is_image ||
            catalog_same_save(entry, s->chosen))
            continue;
        bytes += entry->shape.size;
        if (catalog_same_save(entry, best) ||
            (bytes <= PRECAUTION_BYTES && ++count <= PRECAUTION_COUNT))
            ckpt_make_copy(s->d, entry, &(digest_text){0}, NULL);
    }
}

json_t *ckpt_stage_work(void *duty) {
    const ckpt_duty *d = duty;
    staging s = {d, &d->catalog, catalog_find(&d->catalog, d->staged_serial), .sums = json_array()};
    s.path = s.chosen ? str_dup(s.chosen->path) : NULL;
    catalog_remove_drafts(s.catalog);
    bool ok = clear_the_way(&s) && (!s.chosen || put_save_in_place(&s));
    if (ok && s.chosen)
        take_precautions(&s);
    json_t *result = json_pack("{so so}", "notes", jsonx_texts(&s.notes), "sums", s.sums);
    if (ok)
        jsonx_set_text(result, "path", s.path);
    else if (s.damaged)
        jsonx_set_int(result, "damaged", s.damaged);
    else
        jsonx_set_text(result, "error", s.trouble.text);
    return result;
}
