/* Takes off the list what has turned out to be no checkpoint of this run, such as a download. */
#include "base/str.h"
#include "catalog/witness.h"
#include "os/clock.h"
#include "os/path.h"

#include <math.h>

static const timeline_report *first_loss(const surveyor *s) {
    return s->asked->reports && s->asked->reports->first.trains ? &s->asked->reports->first : NULL;
}

bool survey_follows_training(const surveyor *s, size_t rank, opt_int log_length, double touched) {
    const timeline_report *first = first_loss(s);
    return first && (first->offset.known && log_length.known && first->stream == rank
                         ? log_length.value >= first->offset.value
                         : touched > first->earliest);
}

/* With no score to show when training began, a file was fetched for it if the trainer wrote it once
 * and read it, and then saved another or did most of its work. */
static bool is_input_of_silent(const surveyor *s, const catalog_entry *entry, const char *real,
                               const observed_read *read, bool has_later_save) {
    const observed_file *file = observe_find(s->asked->seen, real);
    if (!read || read->last.time < entry->touched || entry->step.known || entry->epoch.known ||
        (file && file->began_before.attempt))
        return false;
    double end = s->attempt->ended.known ? s->attempt->ended.value : clock_now();
    double before = entry->began.time.value - s->attempt->started;
    return has_later_save || end - read->last.time > fmax(1, 4 * before);
}

/* Whether training went on after it was read, and has its saves elsewhere. */
static bool is_stray(const surveyor *s, const catalog_entry *entry, const observed_read *read) {
    const catalog *c = s->catalog;
    const timeline *line = s->asked->reports;
    timeline_moment when = {known_real(read->first.time), read->first.rank,
                            known_int(read->first.log_length)};
    bool trains_on = false, saves_elsewhere = false;
    for (size_t i = (size_t)timeline_place(line, &when).value; i < line->count; i++)
        trains_on |= line->reports[i].trains;
    AUTO_FREE char *folder = path_parent(entry->path);
    for (const catalog_entry *e = c->entries; e < c->entries + c->count; e++) {
        if (e == entry || !catalog_is_listed(e))
            continue;
        AUTO_FREE char *other = path_parent(e->path);
        if (str_equal(other, folder) || str_equal(path_name(e->path), path_name(entry->path)))
            return false;
        saves_elsewhere |= e->rewritten || checkpoint_name_tells_of_training(e->name) ||
                           checkpoint_name_tells_of_model(e->name);
    }
    return trains_on && saves_elsewhere && !entry->step.known && !entry->epoch.known;
}

/* A model or data that the trainer fetched or prepared before it began to train. */
static bool is_input(const surveyor *s, const catalog_entry *entry, bool has_later_save) {
    const timeline_report *first = first_loss(s);
    if (entry->touched == 0 || entry->numbered || s->scope.pattern ||
        checkpoint_name_tells_of_training(entry->name))
        return false;
    checkpoint_site site = scope_site(&s->scope, entry->path, true);
    bool is_late =
        survey_follows_training(s, entry->began.stream, entry->began.offset, entry->touched);
    if (site.expected)
        return false;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    const observed_read *read = observe_find_read(s->asked->seen, entry->attempt, real);
    /* A model for the metrics is fetched when they are first needed. */
    if (is_late)
        return read && !entry->rewritten && read->first.time >= entry->began.time.value &&
               (checkpoint_looks_like_input(site.below) ||
                (has_later_save && is_stray(s, entry, read)));
    if (!first)
        return is_input_of_silent(s, entry, real, read, has_later_save);
    /* Output that was held back says nothing of when training began. */
    bool is_timely = timeline_last(s->asked->reports)->earliest > first->latest;
    if (entry->kind == KIND_GUESSED && !checkpoint_name_tells_of_model(entry->name))
        return true;
    return read ? (is_timely || has_later_save) && read->first.time < first->latest
                : has_later_save;
}

static bool is_save_after_training(const surveyor *s, const catalog_entry *entry) {
    if (!catalog_is_listed(entry))
        return false;
    return first_loss(s) ? survey_follows_training(s, entry->began.stream, entry->began.offset,
                                                   entry->touched)
                         : entry->kind == KIND_CERTAIN;
}

void survey_dismiss(surveyor *s) {
    const catalog *c = s->catalog;
    if (!s->attempt || s->asked->moment == SURVEY_LATER)
        return;
    bool has_certain = false, has_later_save = false;
    bool trusts_record = witness_saw_save(s, s->attempt->number) && !witness_may_miss(s);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = c->count; i > 0; i--) {
            catalog_entry *entry = &c->entries[i - 1];
            if (entry->attempt == 0 || entry->kind == KIND_NONE)
                continue;
            bool is_current = entry->attempt == s->attempt->number;
            bool is_none = pass == 1 ? has_certain && entry->kind != KIND_CERTAIN
                                     : is_current && ((trusts_record && entry->touched == 0) ||
                                                      is_input(s, entry, has_later_save));
            if (is_none)
                survey_touch(s, entry)->kind = KIND_NONE;
            has_certain |= entry->kind == KIND_CERTAIN && entry->part != PART_STATE;
            has_later_save |= is_current && is_save_after_training(s, entry);
        }
    }
}
