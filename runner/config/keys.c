#include "config/keys.h"

#include "base/str.h"

#include <string.h>
#include <strings.h>

const char *const keys_when_prefixes[WHEN_COUNT] = {"when.sli.", "when.single.", "when.resume."};

#define UPPER_CASE_WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool is_variable_name(const char *name) {
    return *name && !char_is_digit(*name) &&
           !name[strspn(name, UPPER_CASE_WORD "abcdefghijklmnopqrstuvwxyz")];
}

const key_spec *keys_find(const char *key) {
    const char *variable = str_after(key, KEYS_ENV_PREFIX);
    if (variable && is_variable_name(variable))
        key = KEYS_ENV_PREFIX "NAME";
    else if (str_starts_with(key, KEYS_VARY_PREFIX))
        key = KEYS_VARY_PREFIX "KEY";
    for (size_t i = 0; i < keys_count; i++) {
        if (*key == *keys_table[i].name && strcmp(key, keys_table[i].name) == 0)
            return &keys_table[i];
    }
    return NULL;
}

const char *keys_branch_target(const char *key) {
    for (size_t i = 0; *key == 'w' && i < WHEN_COUNT; i++) {
        const char *target = str_after(key, keys_when_prefixes[i]);
        if (target)
            return target;
    }
    return NULL;
}

const char *keys_host_target(const char *key) {
    enum { MOST_DOTS = 8 };
    const char *alias = str_after(key, KEYS_HOST_PREFIX);
    const char *first = alias && *alias != '.' ? strchr(alias, '.') : NULL;
    const char *dot = first;
    for (int i = 0; dot && i < MOST_DOTS; i++, dot = strchr(dot + 1, '.'))
        if (keys_find(dot + 1) || keys_branch_target(dot + 1) ||
            str_starts_with(dot + 1, KEYS_PASS_PREFIX))
            return dot + 1;
    return first ? first + 1 : NULL;
}

const char *keys_unconditional(const char *key) {
    const char *target = keys_host_target(key);
    key = target ? target : key;
    target = keys_branch_target(key);
    return target ? target : key;
}

const char *keys_target(const char *key) {
    const char *target = keys_branch_target(key);
    if (!target)
        target = str_after(key, KEYS_VARY_PREFIX);
    return target ? target : key;
}

bool keys_is_supplied(const char *key) {
    static const char *const names[] = {"id",       "dir",      "config",     "attempt",
                                        "gpuCount", "gpuUuids", "checkpoint", NULL};
    const char *name = str_after(key, "run.");
    return name && str_is_one_of(name, names);
}

/* Linear in the length, since it runs for every key of a file against every row. */
static bool is_one_slip_from(const char *typed, const char *meant) {
    while (*typed && char_lower(*typed) == char_lower(*meant)) {
        typed++;
        meant++;
    }
    if (!*typed || !*meant)
        return strnlen(typed, 2) + strnlen(meant, 2) <= 1;
    if (char_lower(typed[0]) == char_lower(meant[1]) &&
        char_lower(typed[1]) == char_lower(meant[0]) && strcasecmp(typed + 2, meant + 2) == 0)
        return true;
    return strcasecmp(typed + 1, meant + 1) == 0 || strcasecmp(typed + 1, meant) == 0 ||
           strcasecmp(typed, meant + 1) == 0;
}

const key_spec *keys_near_miss(const key_spec *table, size_t count, const char *key) {
    const key_spec *found = NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_family = table[i].type == KEY_VERBATIM;
        if (!is_family && is_one_slip_from(key, table[i].name) &&
            (!found || strcasecmp(key, table[i].name) == 0))
            found = &table[i];
    }
    return found;
}

/* What follows a misspelt prefix, or NULL. */
static const char *after_slipped(const char *key, const char *prefix) {
    char head[32];
    size_t length = strlen(prefix);
    for (size_t cut = length - 1; cut <= length + 1; cut++) {
        if (strnlen(key, cut + 1) <= cut || key[cut - 1] != '.')
            continue;
        str_copy(head, cut + 1, key);
        if (is_one_slip_from(head, prefix))
            return key + cut;
    }
    return NULL;
}

/* The key with its misspelt prefix mended, or NULL. `env.` and `pass.` are so short that words
 * such as `end.` and `mass.` are one edit away, so those two need more evidence. */
static char *mend_prefix(const char *key) {
    const char *rest = NULL;
    for (size_t i = 0; i < WHEN_COUNT; i++) {
        if ((rest = after_slipped(key, keys_when_prefixes[i])))
            return str_format("%s%s", keys_when_prefixes[i], rest);
    }
    if ((rest = after_slipped(key, KEYS_VARY_PREFIX)))
        return str_format(KEYS_VARY_PREFIX "%s", rest);
    rest = after_slipped(key, KEYS_ENV_PREFIX);
    if (rest && strlen(rest) > 2 && char_is_letter(*rest) && !rest[strspn(rest, UPPER_CASE_WORD)])
        return str_format(KEYS_ENV_PREFIX "%s", rest);
    if (strncasecmp(key, KEYS_PASS_PREFIX, strlen(KEYS_PASS_PREFIX)) == 0)
        return str_format(KEYS_PASS_PREFIX "%s", key + strlen(KEYS_PASS_PREFIX));
    return NULL;
}

static bool check_unknown(const char *key, const char *origin, strvec *warnings, errinfo *err) {
    const key_spec *near = keys_near_miss(keys_table, keys_count, key);
    AUTO_FREE char *meant = near ? str_dup(near->name) : mend_prefix(key);
    if (near && near->flags & KEY_LATER) {
        strvec_addf(warnings, "%s: %s goes to the trainer; did you mean %s?", origin, key, meant);
    } else if (meant) {
        error_record(err, ERROR_USAGE, 0, "unknown key %s; did you mean %s?", key, meant);
        return error_hint(err, "If it is the trainer's own key, write pass.%s.", key);
    } else if (str_starts_with(key, "when.")) {
        strvec_addf(warnings,
                    "%s: %s goes to the trainer: the conditions are when.sli, when.single and "
                    "when.resume",
                    origin, key);
    }
    return true;
}

static bool check_prefixed(const char *key, const char *target, errinfo *err) {
    const key_spec *spec = keys_find(target);
    bool is_branch = keys_branch_target(key);
    if (!*target)
        return error_usage(err, "%s needs a key after it", key);
    if (is_branch && keys_branch_target(target))
        return error_usage(err, "%s has two conditions; a key takes one", key);
    if (keys_host_target(target))
        return error_usage(err, "%s: on.ALIAS comes first in a key", key);
    if (is_branch && spec && spec->flags & KEY_FIXED)
        return error_usage(err,
                           "%s is not allowed: %s is needed to place the run, before any "
                           "condition is known; set it without when.*",
                           key, target);
    if (!is_branch && (str_starts_with(target, "sweep.") || str_equal(target, "run.name") ||
                       str_equal(target, "run.extends")))
        return error_usage(err, "%s cannot differ between the trials of a sweep", target);
    return true;
}

static bool check_for_host(const char *key, const char *target, errinfo *err) {
    static const char *const before_any_host[] = {"run.extends", "remote.alias", "remote.pool",
                                                  "remote.host", NULL};
    if (!*target)
        return error_usage(err, "%s needs a key after it", key);
    if (str_is_one_of(target, before_any_host))
        return error_usage(err, "%s cannot differ by host; set it without on.ALIAS", target);
    return true;
}

bool keys_check(const char *key, const char *origin, strvec *warnings, errinfo *err) {
    const char *for_host = keys_host_target(key);
    if (for_host && !check_for_host(key, for_host, err))
        return false;
    key = for_host ? for_host : key;
    for (const char *target = NULL; (target = keys_target(key)) != key; key = target) {
        if (!check_prefixed(key, target, err))
            return false;
    }
    if (keys_is_supplied(key)) {
        error_record(err, ERROR_USAGE, 0, "%s cannot be set: runner supplies it as ${%s}", key,
                     key);
        return error_hint(err, "If it is the trainer's own key, write pass.%s.", key);
    }
    if (str_equal(key, KEYS_PASS_PREFIX))
        return error_usage(err, "%s needs a key after it", key);
    return keys_find(key) || str_starts_with(key, KEYS_PASS_PREFIX) ||
           check_unknown(key, origin, warnings, err);
}
