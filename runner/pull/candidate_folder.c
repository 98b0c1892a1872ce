/* Checkpoints in a plain folder, on a host that need not have runner. */
#include "base/str.h"
#include "checkpoint/names.h"
#include "checkpoint/order.h"
#include "checkpoint/scan.h"
#include "os/path.h"
#include "pull/candidate.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    pull_source *source;
    const char *dir;
    const candidate_query *query;
    source_entries all; /* named as below the folder */
} walk;

static void walk_free(walk *w) {
    source_entries_free(&w->all);
}

static checkpoint_name_kind kind_of(const source_entry *entry) {
    if (entry->info.kind == SOURCE_SET)
        return checkpoint_name_is_set(entry->name, NULL) ? NAME_CHECKPOINT : NAME_OTHER;
    bool is_folder = entry->info.kind == SOURCE_FOLDER;
    /* A link such as last.ckpt repeats another, and a bare number may be a seed's folder. */
    if (entry->info.kind == SOURCE_LINK || entry->info.kind == SOURCE_OTHER)
        return NAME_OTHER;
    checkpoint_name_kind kind = checkpoint_name_classify(entry->name, is_folder, NULL);
    return kind == NAME_CHECKPOINT && is_folder && char_is_digit(*path_name(entry->name))
               ? NAME_POSSIBLE
               : kind;
}

/* A set's index comes last, so it stands for the whole. */
static bool add_set(walk *w, const source_entry *entry, const checkpoint_sets *sets, errinfo *err) {
    AUTO_FREE char *prefix = checkpoint_set_prefix(entry->name);
    source_info info = entry->info;
    info.kind = SOURCE_SET;
    return !prefix || !str_ends_with(entry->name, CHECKPOINT_SET_INDEX) ||
           !checkpoint_sets_find(sets, path_name(prefix)) ||
           source_entries_add(&w->all, TAKE(prefix), info, err);
}

static bool search(walk *w, const char *below, int depth, errinfo *err) {
    AUTO_FREE char *dir = *below ? path_join(w->dir, below) : str_dup(w->dir);
    AUTO(source_entries_free) source_entries here = {0};
    if (!w->source->ops->list(w->source, dir, &here, err))
        return depth > 0 && (err->system == ENOENT || err->system == EACCES);
    AUTO_SETS sets = source_entries_sets(&here);
    for (size_t i = 0; i < here.count; i++) {
        source_entry entry = {NULL, here.items[i].info};
        if (checkpoint_name_is_temporary(here.items[i].name))
            continue;
        entry.name = str_format("%s%s%s", below, *below ? "/" : "", here.items[i].name);
        if (!source_entries_add(&w->all, entry.name, entry.info, err) ||
            !add_set(w, &entry, &sets, err))
            return false;
        if (entry.info.kind == SOURCE_FOLDER && kind_of(&entry) != NAME_CHECKPOINT &&
            depth < SCAN_MAX_DEPTH && !search(w, entry.name, depth + 1, err))
            return false;
    }
    return true;
}

static void add_offer(const walk *w, const source_entry *entry, candidate_list *list) {
    candidate *item = ARRAY_ADD(list->items, list->count);
    item->path = path_join(w->dir, entry->name);
    item->version = str_format("%" PRId64 "@%.9f", entry->info.size, entry->info.modified);
    item->name = str_dup(entry->name);
    const char *wanted = w->query->name;
    item->packed = wanted && !candidate_name_matches(item->name, wanted);
    if (item->packed)
        *strrchr(item->name, '.') = '\0';
}

static void candidate_latest(const walk *w, candidate_list *list) {
    AUTO_FREE checkpoint_rank *ranks = mem_alloc(w->all.count + 1, sizeof *ranks);
    size_t count = 0;
    for (int kind = NAME_CHECKPOINT; kind >= NAME_POSSIBLE && count == 0; kind--)
        for (size_t i = 0; i < w->all.count; i++)
            if ((int)kind_of(&w->all.items[i]) == kind)
                ranks[count++] = (checkpoint_rank){w->all.items[i].name,
                                                   w->all.items[i].info.modified, .index = i};
    checkpoint_sort(ranks, count);
    while (count)
        add_offer(w, &w->all.items[ranks[--count].index], list);
}

static int newest_first(const void *left, const void *right) {
    const source_entry *a = left;
    const source_entry *b = right;
    if (a->info.modified != b->info.modified)
        return a->info.modified > b->info.modified ? -1 : 1;
    return str_compare_natural(b->name, a->name);
}

static void candidate_named(walk *w, const char *place, candidate_list *list) {
    const char *wanted = w->query->name;
    AUTO_FREE char *packed = str_format("%s.gz", wanted);
    AUTO_STRVEC names = {0};
    AUTO_STRVEC folders = {0};
    if (w->all.count)
        qsort(w->all.items, w->all.count, sizeof *w->all.items, newest_first);
    for (size_t i = 0; i < w->all.count; i++) {
        const source_entry *entry = &w->all.items[i];
        strvec_add(&names, entry->name);
        if (!candidate_name_matches(entry->name, wanted) &&
            (entry->info.kind != SOURCE_FILE || !candidate_name_matches(entry->name, packed)))
            continue;
        if (!list->count)
            add_offer(w, entry, list);
        strvec_adopt(&folders, path_parent(entry->name));
    }
    list->note = candidate_explain_choice(wanted, &folders, "FOLDER/NAME picks another");
    if (!list->count)
        list->empty = candidate_explain_miss(wanted, place, &names);
}

bool candidates_in_folder(pull_source *s, const char *dir, const candidate_query *query,
                          candidate_list *list, errinfo *err) {
    AUTO_FREE char *narrowed = query->run ? path_join(dir, query->run) : str_dup(dir);
    AUTO_FREE char *place = source_describe(s, narrowed);
    if (query->want == WANT_BEST) {
        error_usage(err, "--best needs a run's scores, and %s is a plain folder", place);
        return error_hint(err, "Use --latest or a name, or pull from a host that has runner.");
    }
    AUTO(walk_free) walk w = {s, narrowed, query, {0}};
    if (query->want == WANT_NAMED) {
        source_entry exact = {.name = (char *)query->name};
        AUTO_FREE char *path = path_join(narrowed, query->name);
        if (s->ops->stat(s, path, &exact.info, err)) {
            add_offer(&w, &exact, list);
            return true;
        }
        if (err->system != ENOENT)
            return false;
    }
    if (!search(&w, "", 0, err))
        return false;
    if (query->want == WANT_NAMED)
        candidate_named(&w, place, list);
    else
        candidate_latest(&w, list);
    if (!list->count && !list->empty)
        list->empty = str_format("there is no checkpoint in %s", place);
    return true;
}
