#include "remote/move/areas.h"

#include "base/str.h"
#include "control/code.h"
#include "os/path.h"
#include "store/store.h"

#include <string.h>
#include <sys/stat.h>

static const char *const names[AREA_COUNT] = {"checkpoints", "work", "project", "attempts",
                                              "carried"};

const char *area_name(area which) {
    return names[which];
}

areas areas_of(const settings *resolved, const char *id, const char *former_id) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *project = settings_path(resolved, "trainer.dir");
    AUTO_FREE char *work = settings_work_dir(resolved);
    AUTO_RUN_CODE code = {0};
    code_load(resolved, project, &code, NULL);
    areas a = {.folders = {settings_path(resolved, "checkpoint.dir"), path_canonical(work),
                           str_dup(code.root), path_join(dir, names[AREA_ATTEMPTS]),
                           path_join(dir, names[AREA_CARRIED])},
               .id = str_dup(id),
               .former_id = str_dup(former_id)};
    for (area i = 0; i < AREA_COUNT; i++)
        a.real[i] = path_canonical(a.folders[i]);
    return a;
}

void areas_free(areas *a) {
    for (area i = 0; i < AREA_COUNT; i++) {
        free(a->folders[i]);
        free(a->real[i]);
    }
    free(a->id);
    free(a->former_id);
    *a = (areas){0};
}

char *areas_name(const areas *a, const char *real) {
    const char *shortest = NULL, *name = NULL;
    for (area i = 0; i < AREA_COUNT; i++) {
        const char *below = path_below(real, a->real[i]);
        if (below && (!shortest || strlen(below) < strlen(shortest))) {
            shortest = below;
            name = names[i];
        }
    }
    return !shortest ? NULL : *shortest ? path_join(name, shortest) : str_dup(name);
}

static bool is_word_at(const char *text, const char *at, size_t length) {
    return (at == text || (!char_is_letter(at[-1]) && !char_is_digit(at[-1]))) &&
           !char_is_digit(at[length]);
}

static void add_renamed(const areas *a, const char *text, buffer *out) {
    size_t length = a->former_id ? strlen(a->former_id) : 0;
    for (const char *at = text; *at;) {
        bool is_id =
            length && strncmp(at, a->former_id, length) == 0 && is_word_at(text, at, length);
        buffer_add(out, is_id ? a->id : at, is_id ? strlen(a->id) : 1);
        at += is_id ? length : 1;
    }
}

static bool stays_below(const char *path) {
    for (const char *part = path;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") >= length)
            return false;
        if (!part[length])
            return true;
    }
}

static char *refuse(const char *name, errinfo *err) {
    error_fail(err, "the other host names a file '%.200s', which is outside the run's folders",
               name ? name : "");
    return NULL;
}

char *areas_relative(const areas *a, const char *path, errinfo *err) {
    AUTO_BUFFER renamed = {0};
    add_renamed(a, path ? path : "", &renamed);
    return stays_below(buffer_text(&renamed)) ? buffer_take(&renamed) : refuse(path, err);
}

char *areas_path(const areas *a, const char *name, area *which, errinfo *err) {
    for (area i = 0; name && i < AREA_COUNT; i++) {
        const char *rest = str_after(name, names[i]);
        if (!rest || (*rest && *rest != '/'))
            continue;
        if (which)
            *which = i;
        AUTO_FREE char *below = *rest ? areas_relative(a, rest + 1, err) : NULL;
        return below ? str_format("%s/%s", a->folders[i], below)
                     : str_dup(*rest ? NULL : a->folders[i]);
    }
    return refuse(name, err);
}

static json_int_t inode_of(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? (json_int_t)(info.st_ino & INT64_MAX) : 0;
}

json_t *areas_to_json(const areas *a) {
    json_t *stored = json_object();
    for (area i = 0; i < AREA_COUNT; i++)
        jsonx_set(stored, names[i],
                  json_pack("[ooI]", jsonx_text(a->folders[i]), jsonx_text(a->real[i]),
                            inode_of(a->real[i])));
    return stored;
}

bool areas_overlap(const areas *a, const json_t *former) {
    for (area i = 0; i < AREA_COUNT; i++) {
        const json_t *stored = json_object_get(former, names[i]);
        AUTO_FREE char *real = jsonx_dup(json_array_get(stored, 1));
        json_int_t inode = json_integer_value(json_array_get(stored, 2));
        if (inode && str_equal(real, a->real[i]) && inode == inode_of(real))
            return true;
    }
    return false;
}

char *areas_former_folder(const json_t *former, area which) {
    return jsonx_dup(json_array_get(json_object_get(former, names[which]), 1));
}

/* The length of the longest former folder that text starts with; *here gets its counterpart. */
static size_t match_folder(const areas *a, const json_t *former, const char *text,
                           const char **here) {
    size_t longest = 0;
    for (size_t i = 0; *text == '/' && i < (size_t)2 * AREA_COUNT; i++) {
        AUTO_FREE char *folder =
            jsonx_dup(json_array_get(json_object_get(former, names[i / 2]), i % 2));
        const char *rest = folder ? str_after(text, folder) : NULL;
        if (rest && *rest == '/' && strlen(folder) > longest) {
            longest = strlen(folder);
            *here = a->folders[i / 2];
        }
    }
    return longest;
}

char *areas_translate(const areas *a, const json_t *former, const char *text) {
    buffer out = {0};
    while (*text) {
        const char *here = "";
        text += match_folder(a, former, text, &here);
        size_t length = strcspn(text, " \t\n\"'");
        AUTO_FREE char *word = str_ndup(text, length ? length : 1);
        buffer_add_text(&out, here);
        add_renamed(a, word, &out);
        text += strlen(word);
    }
    return buffer_take(&out);
}
