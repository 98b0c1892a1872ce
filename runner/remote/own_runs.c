/* The checkpoints of this machine's runs. */
#include "remote/own_runs.h"
#include "base/str.h"
#include "catalog/survey.h"
#include "checkpoint/move.h"
#include "os/path.h"
#include "pull/candidate.h"
#include "status/find.h"
#include "status/status.h"
#include "store/store.h"

#include <inttypes.h>

/* Older runs are read only to tell the user that they have the name too. */
enum { RUNS_AFTER_A_MATCH = 50 };
enum { RUNS_SEARCHED_BY_PATH = 200 };

typedef struct {
    const candidate_query *query;
    candidate_list *list;
    strvec names;      /* of all checkpoints seen */
    strvec places;     /* the runs that have the wanted name */
    strvec paths;      /* and where */
    char *overwritten; /* a run that was searched, and that another has saved over */
} search;

static void search_free(search *s) {
    strvec_free(&s->names);
    strvec_free(&s->places);
    strvec_free(&s->paths);
    free(s->overwritten);
}

static candidate *add_offer(candidate_list *list, const catalog *c, const char *name, char *path) {
    candidate *item = ARRAY_ADD(list->items, list->count);
    *item = (candidate){.run = str_dup(c->run_id), .name = str_dup(name), .path = path};
    return item;
}

static void candidate_entry(candidate_list *list, const catalog *c, const catalog_entry *entry,
                            bool ended) {
    candidate *item = add_offer(list, c, entry->name, catalog_location(c, entry));
    item->version = str_format("%" PRId64, entry->shape.stamp);
    item->packed = entry->place == PLACE_PACKED;
    bool changed = entry->place == PLACE_ORIGINAL && !catalog_is_at(c, entry, PLACE_ORIGINAL);
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    if (changed && ended && checkpoint_is_unchanged(copy, entry->shape.stamp)) {
        str_replace(&item->path, copy);
        changed = false;
    }
    /* A live trainer may write a name again. Once it has ended, a change is damage or another run's
     * file, which no digest of this run's matches. */
    if (changed && !ended)
        return;
    item->finished = !changed && catalog_is_usable(entry);
    item->sha256 = *entry->sha256.hex ? str_dup(entry->sha256.hex)
                   : changed          ? str_format("%064d", 0)
                                      : NULL;
}

static const catalog_entry *find_named(search *s, const catalog *c) {
    const catalog_entry *found = NULL;
    for (size_t i = 0; i < c->count; i++) {
        const catalog_entry *entry = &c->entries[i];
        if (entry->kind == KIND_NONE)
            continue;
        strvec_add(&s->names, entry->name);
        bool is_elsewhere = !strvec_contains(&c->folders, entry->dir);
        if (!candidate_name_matches(is_elsewhere ? entry->path : entry->name, s->query->name))
            continue;
        AUTO_FREE char *path = catalog_location(c, entry);
        if (checkpoint_exists(path) &&
            (!found || catalog_is_usable(entry) || !catalog_is_usable(found)))
            found = entry;
    }
    return found;
}

/* A link such as last.ckpt, or a file that the supervisor has not come to yet. */
static char *find_unlisted(const search *s, const catalog *c) {
    for (size_t i = c->folders.count; i-- > 0;) {
        AUTO_FREE char *path = path_join(c->folders.items[i], s->query->name);
        if (checkpoint_exists(path))
            return TAKE(path);
    }
    return NULL;
}

static void search_named(search *s, const catalog *c, bool ended) {
    const catalog_entry *entry = find_named(s, c);
    AUTO_FREE char *path = entry ? catalog_location(c, entry) : find_unlisted(s, c);
    if (!path || strvec_contains(&s->paths, path))
        return;
    strvec_add(&s->paths, path);
    strvec_add(&s->places, c->run_id);
    if (s->list->count)
        return;
    if (entry) {
        candidate_entry(s->list, c, entry, ended);
        return;
    }
    AUTO_TREE tree = {0};
    checkpoint_tree_read(path, &tree, NULL);
    add_offer(s->list, c, s->query->name, TAKE(path))->version =
        str_format("%" PRId64, tree.shape.stamp);
}

static void name_other_parts(candidate_list *list, const catalog *c, const catalog_entry *model) {
    const char *first = NULL;
    size_t count = 0;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(c, model, part));)
        if (part != model && count++ == 0)
            first = part->name;
    if (count)
        list->note = str_format("%s was saved with %zu more file%s, such as %s; pull %s by name.",
                                model->name, count, count == 1 ? "" : "s", first,
                                count == 1 ? "it" : "them");
}

static void search_latest(search *s, const catalog *c, bool ended) {
    const catalog_entry *latest = catalog_latest_own(c);
    if (!latest)
        return;
    candidate_entry(s->list, c, latest, ended);
    name_other_parts(s->list, c, latest);
    AUTO_JSON *offered = json_object();
    json_object_set_new_nocheck(offered, latest->path, json_true());
    for (size_t i = c->count; i-- > 0;) {
        const catalog_entry *entry = &c->entries[i];
        if (!catalog_is_usable(entry) || entry->attempt == 0 ||
            json_object_get(offered, entry->path) ||
            (!s->query->follows && entry->part != latest->part))
            continue;
        json_object_set_new_nocheck(offered, entry->path, json_true());
        candidate_entry(s->list, c, entry, ended);
    }
}

static void search_best(search *s, const catalog *c, bool ended) {
    const catalog_entry *best = catalog_best(c);
    if (!best)
        return;
    candidate_entry(s->list, c, best, ended);
    name_other_parts(s->list, c, best);
}

/* Among several runs, the best of a sweep's trials stands for each of them. */
static void search_run(search *s, const run_summary *summary, bool among_several) {
    AUTO_RUN r = {0};
    AUTO_CATALOG c = {0};
    bool by_sweep = s->query->want == WANT_BEST && summary->sweep && among_several;
    if (summary->kind || !run_find_training(&r, by_sweep ? summary->sweep : summary->id, NULL))
        return;
    /* Only a lost run has checkpoints that nobody recorded. For any other, a fresh survey would
     * take a file that was damaged since for a new one. */
    if (summary->status == RUN_LOST)
        catalog_read_current(&r, &c, NULL);
    else
        catalog_read(&r, &c);
    if (run_state_was_written_over(&r.state))
        str_replace(&s->overwritten, r.id);
    bool ended = run_status_has_ended(summary->status);
    if (s->query->want == WANT_NAMED)
        search_named(s, &c, ended);
    else if (s->query->want == WANT_BEST)
        search_best(s, &c, ended);
    else
        search_latest(s, &c, ended);
}

/* One run, a sweep and its trials, or all. The sweep itself lasts from one trial to the next. */
static bool choose_runs(const candidate_query *query, summary_list *runs, char **chosen,
                        errinfo *err) {
    if (!query->run && !query->follows) {
        *runs = status_of_runs(STATUS_ALL);
        return status_is_complete(runs, err);
    }
    *chosen = run_resolve(query->run, err);
    if (!*chosen)
        return false;
    AUTO_STRVEC ids = {0};
    strvec_add(&ids, *chosen);
    status_list_trials(*chosen, &ids);
    *runs = status_of_these(&ids);
    return true;
}

static const char *family_of(const run_summary *summary) {
    return summary->sweep ? summary->sweep : summary->id;
}

static void explain(const search *s, const summary_list *runs) {
    const candidate_query *query = s->query;
    candidate_list *list = s->list;
    const char *place = list->run ? list->run : "any run";
    if (!runs->count)
        list->empty = str_dup("there are no runs\n  To pull from another host, give --host ALIAS.");
    else if (!list->count && query->want == WANT_NAMED && store_has_run(query->name))
        list->empty =
            str_format("%s is a run, not a checkpoint\n  For its newest, write: --latest --run %s",
                       query->name, query->name);
    else if (!list->count && query->want == WANT_NAMED)
        list->empty = candidate_explain_miss(query->name, place, &s->names);
    else if (!list->count && s->overwritten)
        list->empty = str_format(
            "another run has written over the checkpoints of %s\n"
            "  `runner rerun %s trainer.workspace=own` trains it again in a folder of its own.",
            s->overwritten, s->overwritten);
    else if (!list->count)
        list->empty = str_format(
            "there is no %s in %s%s",
            query->want == WANT_BEST ? "checkpoint with a score" : "good checkpoint",
            list->run ? list->run : family_of(&runs->items[0]),
            list->run || runs->count == 1 ? "" : ", the newest run\n  --run picks another.");
    else if (query->want == WANT_NAMED)
        list->note = candidate_explain_choice(query->name, &s->places, "--run picks another");
}

bool candidates_in_runs(const candidate_query *query, candidate_list *list, errinfo *err) {
    AUTO_SUMMARY_LIST runs = {0};
    if (!choose_runs(query, &runs, &list->run, err))
        return false;
    AUTO(search_free) search s = {.query = query, .list = list};
    size_t further = query->want == WANT_NAMED ? RUNS_AFTER_A_MATCH : 0;
    for (size_t i = 0; i < runs.count && (!list->count || further-- > 0); i++)
        /* An earlier run's model must not pass for the newest run's. */
        if (query->want == WANT_NAMED ||
            str_equal(family_of(&runs.items[i]), family_of(&runs.items[0])))
            search_run(&s, &runs.items[i], runs.count > 1);
    list->ended = true;
    for (size_t i = 0; i < runs.count; i++)
        list->ended = list->ended && run_status_has_ended(runs.items[i].status);
    explain(&s, &runs);
    return true;
}

static char *digest_in_run(const char *id, const char *canonical) {
    AUTO_RUN r = {0};
    AUTO_CATALOG c = {0};
    if (!run_open(&r, id, NULL))
        return NULL;
    catalog_read(&r, &c);
    for (size_t i = 0; i < c.count; i++) {
        const catalog_entry *entry = &c.entries[i];
        if (!*entry->sha256.hex || !str_equal(path_name(entry->name), path_name(canonical)))
            continue;
        AUTO_FREE char *recorded = catalog_path_at(&c, entry, PLACE_ORIGINAL);
        AUTO_FREE char *place = path_canonical(recorded);
        if (str_equal(place, canonical) && catalog_is_at(&c, entry, PLACE_ORIGINAL))
            return str_dup(entry->sha256.hex);
    }
    return NULL;
}

char *candidate_recorded_digest(const char *path) {
    AUTO_FREE char *canonical = path_canonical(path);
    AUTO_SUMMARY_LIST runs = status_of_runs(STATUS_ALL);
    char *found = NULL;
    for (size_t i = 0; !found && i < runs.count && i < RUNS_SEARCHED_BY_PATH; i++)
        found = digest_in_run(runs.items[i].id, canonical);
    return found;
}
