#include "checkpoint/set.h"

#include "base/str.h"
#include "os/path.h"

#include <fnmatch.h>
#include <string.h>

#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

char *checkpoint_member_path(checkpoint_form form, const char *root, const char *member) {
    return form == FORM_FOLDER ? path_join(root, member) : str_format("%s%s", root, member);
}

bool checkpoint_set_is_shard(const char *name) {
    const char *ending = strrchr(name, '.');
    return ending && fnmatch(".data-" FIVE_DIGITS "-of-" FIVE_DIGITS, ending, 0) == 0;
}

char *checkpoint_set_prefix(const char *name) {
    const char *ending = strrchr(name, '.');
    if (!ending || ending <= path_name(name))
        return NULL;
    bool fits = str_equal(ending, CHECKPOINT_SET_INDEX) || str_equal(ending, ".meta") ||
                checkpoint_set_is_shard(ending);
    return fits ? str_ndup(name, (size_t)(ending - name)) : NULL;
}

typedef struct {
    char *prefix;
    const char *ending;
} part;

static int by_prefix_and_ending(const void *left, const void *right) {
    const part *a = left, *b = right;
    int order = strcmp(a->prefix, b->prefix);
    return order ? order : strcmp(a->ending, b->ending);
}

/* Other programs have files called ".index" too, so a shard has to be there as well. */
static void add_if_whole(checkpoint_sets *sets, const part *parts, size_t count) {
    AUTO_STRVEC endings = {0};
    for (size_t i = 0; i < count; i++)
        strvec_add(&endings, parts[i].ending);
    if (!checkpoint_set_is_shard(parts[0].ending) ||
        !strvec_contains(&endings, CHECKPOINT_SET_INDEX))
        return;
    *ARRAY_ADD(sets->items, sets->count) = (checkpoint_set){str_dup(parts[0].prefix), endings};
    endings = (strvec){0};
}

checkpoint_sets checkpoint_sets_among(const strvec *names) {
    AUTO_FREE part *parts = mem_alloc(names->count + 1, sizeof *parts);
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        char *prefix = checkpoint_set_prefix(names->items[i]);
        if (prefix)
            parts[count++] = (part){prefix, names->items[i] + strlen(prefix)};
    }
    qsort(parts, count, sizeof *parts, by_prefix_and_ending);
    checkpoint_sets sets = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && str_equal(parts[end].prefix, parts[first].prefix))
            end++;
        add_if_whole(&sets, parts + first, end - first);
    }
    for (size_t i = 0; i < count; i++)
        free(parts[i].prefix);
    return sets;
}

static int compare_prefix(const void *prefix, const void *set) {
    return strcmp(prefix, ((const checkpoint_set *)set)->prefix);
}

const checkpoint_set *checkpoint_sets_find(const checkpoint_sets *sets, const char *prefix) {
    if (!prefix || !sets->count)
        return NULL;
    return bsearch(prefix, sets->items, sets->count, sizeof *sets->items, compare_prefix);
}

void checkpoint_sets_free(checkpoint_sets *sets) {
    for (size_t i = 0; i < sets->count; i++) {
        free(sets->items[i].prefix);
        strvec_free(&sets->items[i].endings);
    }
    free(sets->items);
    *sets = (checkpoint_sets){0};
}
