#include "gpu/filter.h"

#include "base/str.h"
#include "base/strvec.h"

#include <fnmatch.h>
#include <string.h>

enum { NAME_LIMIT = 96 };

bool gpu_filter_is_set(gpu_filter filter) {
    return filter.min_memory > 0 || !str_is_empty(filter.models);
}

static bool is_word_character(char c) {
    return char_is_letter(c) || char_is_digit(c);
}

static bool matches_words(const char *glob, const char *name) {
    char words[NAME_LIMIT];
    size_t length = strnlen(name, sizeof words - 1);
    for (size_t from = 0; from < length; from++) {
        if (from && is_word_character(name[from - 1]))
            continue;
        for (size_t to = from + 1; to <= length; to++) {
            str_copy(words, to - from + 1, name + from);
            if (!is_word_character(name[to]) && fnmatch(glob, words, FNM_CASEFOLD) == 0)
                return true;
        }
    }
    return false;
}

bool gpu_filter_accepts(gpu_filter filter, const char *name, opt_int memory) {
    const int64_t gib = (int64_t)1 << 30;
    if (filter.min_memory > 0 &&
        (memory.value <= 0 || (memory.value - 1) / gib < (filter.min_memory - 1) / gib))
        return false;
    AUTO_STRVEC globs = {0};
    strvec_split(&globs, filter.models ? filter.models : "", ",");
    for (size_t i = 0; i < globs.count; i++)
        if (matches_words(globs.items[i], name))
            return true;
    return !globs.count;
}
