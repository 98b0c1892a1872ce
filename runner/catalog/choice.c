/* Which of a run's checkpoints is the latest, and which the best. */
#include "base/str.h"
#include "catalog/catalog.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

static int64_t flaws_as_model(const catalog_entry *e) {
    AUTO_FREE char *folder = path_parent(e->path);
    int64_t flaws = 16 * (checkpoint_name_part(folder) != PART_MODEL) + 4 * (int64_t)e->part +
                    2 * (int64_t)e->is_export + !checkpoint_name_tells_of_model(e->name);
    return 4 * flaws + 2 * (int64_t)e->incidental + (e->numbers.rank.value > 0);
}

const catalog_entry *catalog_model_of(const catalog *c, const catalog_entry *member) {
    const catalog_entry *model = NULL;
    for (const catalog_entry *e = NULL; member && (e = catalog_next_part(c, member, e));)
        if (catalog_is_usable(e) && (!model || flaws_as_model(e) < flaws_as_model(model)))
            model = e;
    return model;
}

/* A save stands where its first part does, however late the others come. */
static bool is_late_part(const catalog *c, const catalog_entry *e) {
    for (const catalog_entry *part = e; e->save != e->serial && part > c->entries;) {
        if (catalog_same_save(--part, e) && catalog_is_usable(part) && part->part == e->part &&
            part->is_export == e->is_export)
            return true;
        if (part->serial == e->save)
            break;
    }
    return false;
}

static const catalog_entry *latest_from(const catalog *c, int64_t first_attempt) {
    const catalog_entry *chosen = NULL;
    int fewest_flaws = INT32_MAX;
    for (size_t i = c->count; i > 0 && fewest_flaws > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        int flaws = 16 * (e->is_image != c->prefers_images) + 8 * catalog_has_diverged(e) +
                    4 * e->incidental + 2 * e->is_export + (e->part != PART_MODEL);
        if (catalog_is_usable(e) && catalog_is_shown(e) && e->attempt >= first_attempt &&
            flaws < fewest_flaws && !is_late_part(c, e)) {
            chosen = e;
            fewest_flaws = flaws;
        }
    }
    return catalog_model_of(c, chosen);
}

const catalog_entry *catalog_latest(const catalog *c) {
    return latest_from(c, 0);
}

const catalog_entry *catalog_latest_own(const catalog *c) {
    return latest_from(c, 1);
}

/* A pruned one has lost by its loss already. */
static bool may_be_best(const catalog_entry *e) {
    return catalog_is_usable(e) &&
           (catalog_is_shown(e) || (e->metric && !str_equal(e->metric, "loss"))) &&
           e->attempt > 0 && !catalog_has_diverged(e) && !e->is_image && !e->incidental;
}

static bool has_score(const catalog_entry *e) {
    return e->scores.score.known && isfinite(e->scores.score.value);
}

static bool scores_as_well(const catalog_entry *e, const catalog_entry *other) {
    double score = e->scores.score.value, others = other->scores.score.value;
    return has_score(e) && has_score(other) && str_equal(e->metric, other->metric) &&
           (e->maximise ? score >= others : score <= others);
}

/* The metric is that of the newest, since the first validation score may follow mere losses. */
static const catalog_entry *best_by_score(const catalog *c) {
    const catalog_entry *best = NULL;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        if (may_be_best(e) && has_score(e) && (!best || scores_as_well(e, best)))
            best = e;
    }
    return best;
}

static const catalog_entry *best_by_loss(const catalog *c) {
    const catalog_entry *best = NULL;
    for (size_t i = 0; i < c->count; i++) {
        const catalog_entry *e = &c->entries[i];
        if (e->link == LINK_UNTOLD || e->metric_given)
            return NULL;
        if (may_be_best(e) && e->scores.loss.known &&
            (!best || e->scores.loss.value < best->scores.loss.value))
            best = e;
    }
    return best;
}

const catalog_entry *catalog_best_scored(const catalog *c) {
    const catalog_entry *best = best_by_score(c);
    return catalog_model_of(c, best ? best : best_by_loss(c));
}

bool catalog_names_as_best(const catalog_entry *namer, const catalog_entry *named) {
    size_t folder = (size_t)(path_name(namer->path) - namer->path);
    return namer->names_best && strncmp(namer->path, named->path, folder) == 0 &&
           str_equal(named->path + folder, namer->names_best);
}

static bool share_a_measure(const catalog_entry *e, const catalog_entry *other) {
    return e->best_by && str_equal(e->best_by, other->best_by);
}

static const catalog_entry *named_by(const catalog *c, const catalog_entry *namer) {
    for (size_t i = c->count; i > 0; i--)
        if (may_be_best(&c->entries[i - 1]) && catalog_names_as_best(namer, &c->entries[i - 1]))
            return &c->entries[i - 1];
    return NULL;
}

/* The newest save names the best. But Lightning forgets its best when it resumes into another
 * folder, so an earlier attempt's stands if the trainer's own figure for it is better. */
static const catalog_entry *named_by_trainer(const catalog *c) {
    const catalog_entry *namer = NULL, *best = NULL;
    int64_t heard = 0;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        if (!e->names_best || !may_be_best(e) || e->attempt == heard)
            continue;
        heard = e->attempt;
        bool is_better =
            !namer || (share_a_measure(e, namer) && e->best_merit.value > namer->best_merit.value);
        const catalog_entry *named = is_better ? named_by(c, e) : NULL;
        if (named || !namer) {
            namer = e;
            best = named;
        }
    }
    return best;
}

/* The newest of each series speaks for it. Between series, such as folds or the folders of two
 * attempts, the trainer's own figure decides, or else the score. */
static const catalog_entry *chosen_by_trainer(const catalog *c) {
    const catalog_entry *best = NULL;
    AUTO_JSON *heard = json_object();
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        if (!may_be_best(e) || !(e->is_called_best || e->favoured) ||
            json_object_get(heard, e->series))
            continue;
        json_object_set_new_nocheck(heard, e->series, json_true());
        if (!best || e->part < best->part ||
            (share_a_measure(e, best) ? e->best_merit.value >= best->best_merit.value
                                      : scores_as_well(e, best)))
            best = e;
    }
    return best ? best : named_by_trainer(c);
}

static const catalog_entry *find_best(const catalog *c, best_basis *basis) {
    const catalog_entry *best = best_by_score(c);
    best_basis found = best && best->metric_given ? BEST_BY_METRIC : BEST_BY_SCORE;
    const catalog_entry *chosen = found == BEST_BY_METRIC ? NULL : chosen_by_trainer(c);
    if (chosen || !best) {
        best = chosen ? chosen : best_by_loss(c);
        found = chosen ? BEST_BY_TRAINER : best ? BEST_BY_LOSS : BEST_BY_NOTHING;
    }
    *basis = found;
    return catalog_model_of(c, best);
}

const catalog_entry *catalog_best(const catalog *c) {
    return find_best(c, &(best_basis){0});
}

best_basis catalog_best_basis(const catalog *c) {
    best_basis basis;
    find_best(c, &basis);
    return basis;
}
