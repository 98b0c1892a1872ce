/* What a trainer writes beside its saves, and what shows only in comparison with them. */
#include "base/str.h"
#include "catalog/mention.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

/* So many files of a series with no output between them are not so many saves. */
enum { BURST = 3 };
/* With its optimizer's moments and an average, a save is up to this many times its weights. */
enum { MOST_COPIES = 4 };

static bool is_current(const surveyor *s, const catalog_entry *e) {
    return e->attempt == s->attempt->number && e->touched > 0 && catalog_is_listed(e);
}

static bool share_a_folder(const catalog_entry *a, const catalog_entry *b) {
    AUTO_FREE char *one = path_parent(a->path), *other = path_parent(b->path);
    return str_equal(one, other);
}

static bool may_hold_same_model(const catalog_entry *a, const catalog_entry *b) {
    double one = (double)a->shape.size, other = (double)b->shape.size;
    double ratio = fmax(one, other) / fmax(1, fmin(one, other));
    return round(ratio) <= MOST_COPIES && fabs(ratio / round(ratio) - 1) < 0.1;
}

/* The last save of another name before it, or NULL. */
static const catalog_entry *save_before(const surveyor *s, const catalog_entry *entry) {
    for (const catalog_entry *e = entry; e > s->catalog->entries && entry - e < CATALOG_SAVE_SPAN;)
        if (is_current(s, --e) && !e->incidental && !str_equal(e->path, entry->path))
            return e;
    return NULL;
}

/* Written once, with no sign of training in or on it, where the save before holds all that has been
 * learnt or is of another model. */
static bool is_incidental(const surveyor *s, const catalog_entry *entry) {
    const timeline *line = s->asked->reports;
    if (entry->numbered || entry->rewritten || entry->step.known || entry->epoch.known ||
        checkpoint_name_tells_of_training(entry->name) || entry->is_called_best)
        return false;
    const catalog_entry *before = save_before(s, entry);
    if (!before)
        return false;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    bool is_read = observe_find_read(s->asked->seen, entry->attempt, real) != NULL;
    bool lacks_weights = before->holds == CONTENT_MODEL && entry->holds != CONTENT_MODEL;
    int signs = (is_read || lacks_weights) + !share_a_folder(entry, before) +
                !checkpoint_name_tells_of_model(entry->name) - before->is_export;
    bool has_trained = !line->first.trains, began_again = false;
    size_t end = (size_t)timeline_place(line, &entry->began).value;
    for (size_t i = (size_t)timeline_place(line, &before->began).value; i < end; i++) {
        has_trained |= line->reports[i].trains;
        began_again |= i > 0 && line->reports[i].fold != line->reports[i - 1].fold;
    }
    bool is_settled =
        before->numbered || before->rewritten || checkpoint_name_tells_of_training(before->name);
    if (has_trained &&
        (!is_read || !is_settled || began_again || may_hold_same_model(entry, before)))
        return false;
    return signs > 1 && mention_of(s, entry) != MENTION_SAVED;
}

static bool says_nothing(const catalog_entry *e) {
    return !e->is_called_best && !e->step.known && !e->epoch.known && !e->shape.is_folder &&
           e->part == PART_MODEL && !checkpoint_name_tells_of_model(e->name);
}

/* "val_epoch3.pt", with bare tensors, where the trainer's saves name their weights. */
static bool is_output(const catalog_entry *entry, const catalog_entry *model) {
    if (entry->holds != CONTENT_ARRAYS || model->holds != CONTENT_MODEL || model->shape.is_folder)
        return false;
    return model->numbered || model->rewritten ||
           str_equal(strrchr(path_name(entry->path), '.'), strrchr(path_name(model->path), '.'));
}

/* "emb/17.pt": one of a burst, whose numbers are said to count neither steps nor epochs. */
static bool is_sample(const surveyor *s, const catalog_entry *entry, const catalog_entry *model,
                      json_t *by_series) {
    const catalog *c = s->catalog;
    if (!entry->numbered || entry->numbers.step.known || entry->numbers.epoch.known ||
        entry->numbers.rank.known)
        return false;
    if (json_object_get(by_series, entry->series))
        return json_is_true(json_object_get(by_series, entry->series));
    /* Held-back output puts the model's own saves at one place too. */
    const catalog_entry *last = NULL;
    size_t burst = 0;
    for (const catalog_entry *e = c->entries; burst < BURST && e < c->entries + c->count; e++) {
        if (str_equal(e->series, model->series))
            burst = 0;
        if (e->attempt != entry->attempt || !str_equal(e->series, entry->series))
            continue;
        burst = last && last->began.offset.value == e->began.offset.value ? burst + 1 : 1;
        last = e;
    }
    jsonx_set(by_series, entry->series, json_boolean(burst == BURST));
    return burst == BURST;
}

/* The newest whose contents, or else whose name, show it to be the run's model; or NULL. */
static const catalog_entry *surest_model(const surveyor *s) {
    const catalog_entry *named = NULL;
    for (size_t i = s->catalog->count; i > 0; i--) {
        const catalog_entry *e = &s->catalog->entries[i - 1];
        if (!is_current(s, e) || e->kind != KIND_CERTAIN || e->incidental ||
            (named && e->holds != CONTENT_MODEL) ||
            !survey_follows_training(s, e->began.stream, e->began.offset, e->touched))
            continue;
        bool tells = checkpoint_name_tells_of_model(e->name) || e->numbers.epoch.known ||
                     e->numbers.step.known;
        if (e->holds == CONTENT_MODEL &&
            (tells || e->numbered || e->rewritten || checkpoint_name_tells_of_training(e->name)))
            return e;
        named = named || !tells ? named : e;
    }
    return named;
}

void survey_sort_out_extras(surveyor *s) {
    const catalog *c = s->catalog;
    if (!s->attempt || s->asked->moment == SURVEY_LATER || s->scope.pattern)
        return;
    const catalog_entry *model = surest_model(s);
    AUTO_JSON *samples = json_object();
    for (catalog_entry *e = c->entries; e < c->entries + c->count; e++) {
        if (!is_current(s, e))
            continue;
        if (model && e->holds != CONTENT_MODEL && !str_equal(e->series, model->series) &&
            says_nothing(e) && (is_output(e, model) || is_sample(s, e, model, samples)))
            survey_touch(s, e)->kind = KIND_NONE;
        else if (s->asked->reports && is_incidental(s, e) != e->incidental)
            survey_touch(s, e)->incidental ^= true;
    }
}
