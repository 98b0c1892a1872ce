/* Takes off the list what has turned out to be no checkpoint of this run, such as a download. */
#include "base/str.h"
#include "catalog/mention.h"
#include "catalog/witness.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

/* Seconds by which a file server's clock may be behind. */
#define MOST_SKEW 86400.0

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

static bool is_late(const surveyor *s, const catalog_entry *entry) {
    return survey_follows_training(s, entry->began.stream, entry->began.offset, entry->touched);
}

static bool trains_after(const surveyor *s, const observed_moment *moment) {
    const timeline *line = s->asked->reports;
    timeline_moment when = {known_real(moment->time), moment->rank, known_int(moment->log_length)};
    for (size_t i = (size_t)timeline_place(line, &when).value; i < line->count; i++)
        if (line->reports[i].trains)
            return true;
    return false;
}

/* The networks that FID, LPIPS and their like are measured with. */
static bool is_named_for_metric(const char *path) {
    static const char *const names[] = {"inception", "lpips", "i3d", "dists", "niqe"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasestr(path_name(path), names[i]))
            return true;
    return false;
}

/* As PyTorch's and Hugging Face's hubs fetch: "vgg16-397923af.pth", or by way of such a draft. */
static bool looks_fetched(const surveyor *s, const char *real) {
    const observed_file *file = observe_find(s->asked->seen, real);
    const char *draft = file && file->former_path ? file->former_path : "";
    const char *sum = strrchr(path_name(real), '-');
    size_t digits = sum ? strspn(sum + 1, "0123456789abcdef") : 0;
    return !checkpoint_name_tells_of_model(real) &&
           ((digits == 8 && sum[9] == '.' && strspn(sum + 1, "0123456789") < 8) ||
            str_ends_with(draft, ".partial") || str_ends_with(draft, ".incomplete"));
}

/* The log says so, or it has its server's time, as wget and archives leave it. A result may have
 * the name of the model that was fetched for it. */
static bool was_fetched(const surveyor *s, const catalog_entry *entry) {
    bool is_old = entry->shape.modified < s->asked->run->state.attempts[0].started - MOST_SKEW;
    bool may_be_result = is_late(s, entry) && checkpoint_name_tells_of_model(entry->name);
    return (is_old && !entry->shape.is_folder) ||
           (!may_be_result && mention_of(s, entry) == MENTION_FETCHED);
}

/* Written once and read, beside a training whose own saves are unlike it. Once that has begun, it
 * may as well be an earlier stage's model, unless more speaks against that. */
static bool is_stray(const surveyor *s, const catalog_entry *entry, const observed_read *read) {
    const catalog *c = s->catalog;
    AUTO_FREE char *folder = path_parent(entry->path);
    bool is_fetched =
        !checkpoint_name_tells_of_training(entry->name) && looks_fetched(s, read->path);
    bool has_others = false;
    if (entry->is_called_best ||
        (is_late(s, entry) && !is_fetched && !is_named_for_metric(entry->path)) ||
        (is_late(s, entry) && checkpoint_name_tells_of_model(entry->name)) || entry->step.known ||
        entry->epoch.known || !(is_fetched || trains_after(s, &read->first)))
        return false;
    for (const catalog_entry *e = c->entries; e < c->entries + c->count; e++) {
        if (e == entry || !catalog_is_listed(e))
            continue;
        AUTO_FREE char *other = path_parent(e->path);
        if ((!is_fetched && str_equal(other, folder)) || str_equal(e->series, entry->series) ||
            str_equal(path_name(e->path), path_name(entry->path)))
            return false;
        has_others |=
            is_late(s, e) && (e->rewritten || checkpoint_name_tells_of_training(e->name) ||
                              checkpoint_name_tells_of_model(e->name));
    }
    return has_others;
}

/* Output that was held back says nothing of when training began. */
static bool is_log_timely(const surveyor *s, const catalog_entry *entry) {
    const timeline_report *first = first_loss(s);
    return timeline_last(s->asked->reports)->earliest > first->latest ||
           (s->asked->reports->count > 1 && entry->began.time.value - s->attempt->started < 1 &&
            !checkpoint_name_tells_of_model(entry->name));
}

static const observed_read *read_of(const surveyor *s, const catalog_entry *entry) {
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    return observe_find_read(s->asked->seen, entry->attempt, real);
}

/* "prep/part_3.pt": one of several that were all written before training, and read for it. */
static bool is_prepared_data(const surveyor *s, const catalog_entry *entry, json_t *by_series) {
    const catalog *c = s->catalog;
    if (json_object_get(by_series, entry->series))
        return json_is_true(json_object_get(by_series, entry->series));
    size_t reads = 0;
    bool has_late = false;
    for (const catalog_entry *e = c->entries; !has_late && e < c->entries + c->count; e++) {
        if (e->attempt != entry->attempt || !str_equal(e->series, entry->series))
            continue;
        has_late = is_late(s, e);
        reads += reads < 2 && read_of(s, e);
    }
    jsonx_set(by_series, entry->series, json_boolean(!has_late && reads == 2));
    return !has_late && reads == 2;
}

/* An earlier stage's model, whose loss the log does not give. */
static bool was_trained(const surveyor *s, const catalog_entry *entry) {
    const timeline *line = s->asked->reports;
    int64_t place = line ? timeline_place(line, &entry->began).value : 0;
    if (place > 1 &&
        line->reports[place - 1].scores.epoch.value > line->reports[0].scores.epoch.value)
        return entry->kind == KIND_CERTAIN;
    return entry->holds == CONTENT_MODEL && mention_of(s, entry) == MENTION_SAVED;
}

/* A model or data that the trainer fetched or prepared. */
static bool is_input(const surveyor *s, const catalog_entry *entry, bool has_later_save,
                     json_t *by_series) {
    const timeline_report *first = first_loss(s);
    bool is_telling = checkpoint_name_tells_of_training(entry->name);
    if (entry->touched == 0 || s->scope.pattern ||
        ((entry->numbered || is_telling) && (!first || is_late(s, entry))))
        return false;
    checkpoint_site site = scope_site(&s->scope, entry->path, true);
    if (site.expected)
        return false;
    const observed_read *read = read_of(s, entry);
    bool is_read_back = read && !entry->rewritten && read->first.time >= entry->began.time.value;
    if (is_read_back && was_fetched(s, entry))
        return true;
    if (is_telling && !(entry->numbered && char_is_digit(*path_name(entry->name))))
        return is_read_back && has_later_save && is_stray(s, entry, read);
    if (entry->numbered)
        return !entry->step.known && !entry->epoch.known &&
               (has_later_save || is_log_timely(s, entry)) && is_prepared_data(s, entry, by_series);
    /* A model for the metrics is fetched when they are first needed. */
    if (is_late(s, entry))
        return is_read_back &&
               (checkpoint_looks_like_input(site.below) || is_stray(s, entry, read));
    if (was_trained(s, entry) && !checkpoint_looks_like_input(site.below))
        return false;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    if (!first)
        return is_input_of_silent(s, entry, real, read, has_later_save);
    if (entry->kind == KIND_GUESSED && !checkpoint_name_tells_of_model(entry->name))
        return true;
    return read ? (is_log_timely(s, entry) || has_later_save) && read->first.time < first->latest
                : has_later_save;
}

/* Another's file that the trainer has opened for writing, and left as it was. */
static bool is_only_opened(const surveyor *s, const catalog_entry *entry) {
    if (entry->proof != PROOF_NONE || entry->touched == 0)
        return false;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    const observed_file *file = observe_find(s->asked->seen, real);
    struct stat info;
    return file && (file->origin == OBSERVED_APPENDED || file->origin == OBSERVED_MODIFIED) &&
           stat(real, &info) == 0 && file_modified(&info) < s->attempt->started &&
           info.st_ctim.tv_sec * INT64_C(1000000000) + info.st_ctim.tv_nsec == file->stamp;
}

static bool is_save_after_training(const surveyor *s, const catalog_entry *entry) {
    if (!catalog_is_listed(entry))
        return false;
    return first_loss(s) ? is_late(s, entry) : entry->kind == KIND_CERTAIN;
}

void survey_dismiss(surveyor *s) {
    const catalog *c = s->catalog;
    if (!s->attempt || s->asked->moment == SURVEY_LATER)
        return;
    AUTO_JSON *prepared = json_object();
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
                                                      is_only_opened(s, entry) ||
                                                      is_input(s, entry, has_later_save, prepared));
            if (is_none)
                survey_touch(s, entry)->kind = KIND_NONE;
            has_certain |=
                entry->kind == KIND_CERTAIN && entry->part != PART_STATE && !entry->incidental;
            has_later_save |= is_current && is_save_after_training(s, entry);
        }
    }
}
