#include "snapshot/ignore.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

struct ignore_rule {
    strvec parts; /* between the slashes */
    bool anchored, negated, folders_only;
    /* The last part's plain start and end, which spare most names the call of fnmatch. */
    size_t head, tail;
    const char *tail_text;
};

static void find_plain_ends(ignore_rule *rule) {
    const char *last = rule->parts.items[rule->parts.count - 1];
    size_t length = strlen(last);
    rule->head = strcspn(last, "*?[\\");
    while (rule->tail < length && !strchr("*?]\\", last[length - 1 - rule->tail]))
        rule->tail++;
    rule->tail_text = last + length - rule->tail;
}

static void add_rule(ignore_list *list, const char *line, size_t length) {
    length -= length && line[length - 1] == '\r';
    while (length && line[length - 1] == ' ' && !(length > 1 && line[length - 2] == '\\'))
        length--;
    if (!length || *line == '#' || length > PATH_MAX || list->count == IGNORE_MAX_RULES)
        return;
    ignore_rule rule = {.negated = *line == '!', .folders_only = line[length - 1] == '/'};
    AUTO_FREE char *text = str_ndup(line + rule.negated, length - rule.negated - rule.folders_only);
    rule.anchored = strchr(text, '/');
    char *rest = NULL;
    for (char *part = strtok_r(text, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        strvec_add(&rule.parts, part);
    if (!rule.parts.count)
        return;
    /* At the end it means what is inside, and not the folder itself. */
    if (rule.anchored && str_equal(rule.parts.items[rule.parts.count - 1], "**"))
        strvec_add(&rule.parts, "*");
    find_plain_ends(&rule);
    *ARRAY_ADD(list->rules, list->count) = rule;
}

void ignore_parse(ignore_list *list, const char *text) {
    text += str_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0;
    while (*text) {
        size_t length = strcspn(text, "\n");
        add_rule(list, text, length);
        text += length + (text[length] == '\n');
    }
}

static bool read_regular(const char *path, buffer *text) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           file_read_range(path, 0, IGNORE_MAX_BYTES, text, NULL);
}

void ignore_read(ignore_list *list, const char *path) {
    AUTO_BUFFER text = {0};
    if (read_regular(path, &text))
        ignore_parse(list, buffer_text(&text));
}

static void find_excludes_file(const char *config, char **found) {
    static const char key[] = "excludesfile";
    AUTO_BUFFER text = {0};
    AUTO_STRVEC lines = {0};
    if (read_regular(config, &text))
        strvec_split(&lines, buffer_text(&text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC value = {0};
        if (strncasecmp(lines.items[i], key, strlen(key)) == 0)
            strvec_split(&value, lines.items[i] + strlen(key), "=\"");
        if (value.count)
            str_replace(found, value.items[0]);
    }
}

void ignore_read_personal(ignore_list *list) {
    AUTO_FREE char *configs = path_xdg("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *weaker = path_join(configs, "git/config");
    AUTO_FREE char *stronger = path_join(path_home(), ".gitconfig");
    AUTO_FREE char *name = path_join(configs, "git/ignore");
    find_excludes_file(weaker, &name);
    find_excludes_file(stronger, &name);
    AUTO_FREE char *path = path_absolute(name, path_home());
    ignore_read(list, path);
}

void ignore_free(ignore_list *list) {
    for (size_t i = 0; i < list->count; i++)
        strvec_free(&list->rules[i].parts);
    free(list->rules);
    *list = (ignore_list){0};
}

static bool matches_part(const char *pattern, const char *path) {
    char part[NAME_MAX + 1];
    size_t length = strcspn(path, "/");
    if (length > NAME_MAX)
        return false;
    memcpy(part, path, length);
    part[length] = '\0';
    return fnmatch(pattern, part, 0) == 0;
}

static const char *next_part(const char *path) {
    path += strcspn(path, "/");
    return path + (*path == '/');
}

/* Only the latest ** is ever widened, so the cost is at most parts times parts. */
static bool matches_path(char *const *parts, const char *path) {
    char *const *after_stars = NULL;
    const char *swallowed = path;
    while (*path) {
        if (str_equal(*parts, "**")) {
            after_stars = ++parts;
            swallowed = path;
        } else if (*parts && matches_part(*parts, path)) {
            parts++;
            path = next_part(path);
        } else if (after_stars) {
            parts = after_stars;
            path = swallowed = next_part(swallowed);
        } else {
            return false;
        }
    }
    return !*parts;
}

static bool has_plain_ends(const ignore_rule *rule, const char *name, size_t length) {
    const char *last = rule->parts.items[rule->parts.count - 1];
    return length >= rule->head && length >= rule->tail && (!rule->head || *last == *name) &&
           memcmp(name + length - rule->tail, rule->tail_text, rule->tail) == 0 &&
           memcmp(name, last, rule->head) == 0;
}

ignore_verdict ignore_match(const ignore_list *list, const char *path, bool is_folder) {
    if (!list->count)
        return IGNORE_SILENT;
    const char *name = path_name(path);
    size_t length = strlen(name);
    for (size_t i = list->count; i-- > 0;) {
        const ignore_rule *rule = &list->rules[i];
        if ((is_folder || !rule->folders_only) && has_plain_ends(rule, name, length) &&
            (rule->anchored ? matches_path(rule->parts.items, path)
                            : fnmatch(rule->parts.items[0], name, 0) == 0))
            return rule->negated ? IGNORE_NEGATED : IGNORE_MATCHED;
    }
    return IGNORE_SILENT;
}

bool ignore_leads_into(const ignore_list *list, const char *folder) {
    for (size_t i = 0; i < list->count; i++) {
        char *const *parts = list->rules[i].parts.items;
        const char *path = folder;
        for (; *path && *parts && !str_equal(*parts, "**") && matches_part(*parts, path); parts++)
            path = next_part(path);
        if (list->rules[i].anchored && *parts && (!*path || str_equal(*parts, "**")))
            return true;
    }
    return false;
}
