#include "cli/sources.h"

#include "base/str.h"
#include "cli/output.h"
#include "control/provenance.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

static void refuse_word(const cli_args *args, size_t index, const char *config, errinfo *err) {
    const char *word = cli_word(args, index);
    const char *next = cli_word(args, index + 1);
    if (next && *next == '=') {
        error_usage(err, "'%s' has no value; write KEY=VALUE without spaces", word);
        return;
    }
    if (provenance_is_script_name(word))
        error_usage(err, "'%s' is a script, not a config", word);
    else
        error_usage(err, "'%s' is not KEY=VALUE, and '%s' is the CONFIG already", word, config);
    error_hint(err, "A command goes after --, as in `runner %s -- python train.py`.",
               args->command->name);
}

/* The example that the manual calls props/NAME, where runner is installed. */
static char *installed_example(const char *typed) {
    AUTO_FREE char *name = str_format("../share/runner/%s", typed);
    AUTO_FREE char *found = str_starts_with(typed, "props/") ? path_bundled(name) : NULL;
    return found ? path_canonical(found) : NULL;
}

/* The file beside it whose name is one slip away, or only adds an extension. */
static char *similar_file(const char *typed) {
    AUTO_FREE char *folder = path_parent(typed);
    AUTO_STRVEC names = {0};
    const char *name = path_name(typed);
    file_list(folder, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *rest = str_after(names.items[i], name);
        if (((rest && *rest == '.') || str_edit_distance(names.items[i], name) == 1) &&
            !provenance_is_script_name(names.items[i]))
            return str_format("%.*s%s", (int)(name - typed), typed, names.items[i]);
    }
    return NULL;
}

static void suggest_config(const char *typed, errinfo *err) {
    AUTO_FREE char *meant = installed_example(typed);
    if (meant || (meant = similar_file(typed)))
        error_hint(err, "Did you mean %s?", meant);
}

settings *sources_load_quietly(const cli_args *args, strvec *warnings, errinfo *err) {
    AUTO_STRVEC assignments = {0};
    settings_sources sources = {.assignments = &assignments,
                                .command = args->tail.count ? &args->tail : NULL};
    for (size_t i = 0; i < args->words.count; i++) {
        const char *word = args->words.items[i];
        if (strchr(word, '=') && (sources.config || !file_exists(word))) {
            strvec_add(&assignments, word);
        } else if (!sources.config && !provenance_is_script_name(word)) {
            sources.config = word;
        } else {
            refuse_word(args, i, sources.config, err);
            return NULL;
        }
    }
    settings *loaded = settings_load(&sources, warnings, err);
    if (!loaded && sources.config && !file_exists(sources.config))
        suggest_config(sources.config, err);
    return loaded;
}

settings *sources_load(const cli_args *args, errinfo *err) {
    AUTO_STRVEC warnings = {0};
    settings *loaded = sources_load_quietly(args, &warnings, err);
    output_warnings(&warnings);
    return loaded;
}
