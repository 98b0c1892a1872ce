#include "checkpoint/shortfall.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/str.h"
#include "checkpoint/recognise.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

/* How many files it has of each name, with the numbers left out. Orbax keeps its arrays in
 * subfolders, in ever different numbers of files. */
static json_t *count_kinds(const checkpoint_tree *tree) {
    json_t *counts = json_object();
    bool is_orbax = false;
    for (size_t i = 0; i < tree->member_count; i++)
        is_orbax |= str_equal(tree->members[i].name, "_CHECKPOINT_METADATA");
    for (size_t i = 0; i < tree->member_count; i++) {
        const char *name = tree->members[i].name;
        AUTO_BUFFER kind = {0};
        if (checkpoint_is_by_product(name) || (is_orbax && strchr(name, '/')))
            continue;
        for (const char *at = name; *at; at++)
            if (!char_is_digit(*at))
                buffer_add_char(&kind, *at);
        int64_t count = jsonx_get_int(counts, buffer_text(&kind)).value;
        json_object_set_new_nocheck(counts, buffer_text(&kind), json_integer(count + 1));
    }
    return counts;
}

checkpoint_shortfall checkpoint_lacks(const checkpoint_tree *tree, const checkpoint_tree *before) {
    AUTO_JSON *present = count_kinds(tree);
    AUTO_JSON *wanted = count_kinds(before);
    checkpoint_shortfall worst = LACKS_NOTHING;
    const char *kind;
    json_t *count;
    json_object_foreach(wanted, kind, count) {
        int64_t found = jsonx_get_int(present, kind).value;
        if (found > 0 && found < json_integer_value(count))
            return LACKS_RANK;
        worst = found == 0 ? LACKS_PART : worst;
    }
    return worst;
}

bool checkpoint_is_half_rewritten(const char *path, const checkpoint_tree *tree, double began,
                                  double ended) {
    bool has_new = false, has_old = false;
    for (size_t i = 0; i < tree->member_count; i++) {
        const char *name = tree->members[i].name;
        AUTO_FREE char *member = path_join(path, name);
        struct stat info;
        if (checkpoint_is_by_product(name) || strstr(path_name(name), "config") ||
            stat(member, &info) != 0)
            continue;
        has_new |= file_modified(&info) > ended && !str_ends_with(name, ".json");
        has_old |= file_modified(&info) >= began && file_modified(&info) <= ended;
    }
    return has_new && has_old;
}
