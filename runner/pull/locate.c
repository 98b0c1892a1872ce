#include "pull/locate.h"

#include "base/str.h"
#include "checkpoint/names.h"
#include "os/path.h"
#include "pull/host.h"
#include "pull/inventory.h"
#include "text/quote.h"

#include <string.h>

static char *without_last_slashes(const char *typed) {
    size_t length = strlen(typed);
    while (length > 1 && typed[length - 1] == '/')
        length--;
    return length ? str_ndup(typed, length) : str_dup(".");
}

/* SFTP starts in the home folder and knows no `~`. */
static char *sftp_path(const char *typed) {
    if (str_equal(typed, "~") || str_starts_with(typed, "~/"))
        typed += 1 + strspn(typed + 1, "/");
    return without_last_slashes(typed);
}

locator locator_new(const settings *s, pull_source *from, const pull_request *request,
                    void (*notice)(const char *text)) {
    locator l = {s, from, request->query, .search_own_runs = request->search_own_runs,
                 .notice = notice};
    l.may_start_at_root = request->path && request->path_is_from_url;
    locator_keep_to(&l, request->query.run);
    if (request->query.name) {
        const char *plain = str_after(request->query.name, "./");
        l.query.name = l.name = without_last_slashes(plain ? plain : request->query.name);
    }
    const char *models = settings_text(s, "remote.models");
    if (request->path && request->query.want != WANT_NAMED)
        l.folder = sftp_path(request->path);
    else if (request->path)
        l.path = sftp_path(request->path);
    else if (from->alias && !str_is_empty(models))
        l.folder = sftp_path(models);
    return l;
}

void locator_free(locator *l) {
    free(l->name);
    free(l->run);
    free(l->path);
    free(l->folder);
}

void locator_keep_to(locator *l, const char *run) {
    str_replace(&l->run, run);
    l->query.run = l->run;
}

static bool suggest_neighbours(const locator *l, errinfo *err) {
    AUTO_FREE char *parent = path_parent(l->path);
    AUTO(source_entries_free) source_entries entries = {0};
    errinfo ignored;
    if (err->system != ENOENT || !l->source->ops->list(l->source, parent, &entries, &ignored))
        return false;
    AUTO_STRVEC names = {0};
    for (size_t i = 0; i < entries.count; i++)
        if (!checkpoint_name_is_temporary(entries.items[i].name))
            strvec_add(&names, entries.items[i].name);
    candidate_add_near_names(err, path_name(l->path), &names);
    return false;
}

/* scp takes the path of a URL to start in the home folder, and most people in the root. */
static bool find_from_root(locator *l, errinfo *err) {
    char **path = l->path ? &l->path : &l->folder;
    AUTO_FREE char *absolute = path_join("/", *path);
    source_info info;
    *err = (errinfo){0};
    if (!inventory_stat(l->source, *path, &info, err) && err->system == ENOENT &&
        inventory_stat(l->source, absolute, &info, err))
        str_replace(path, absolute);
    else if (connection_was_lost(err))
        return false;
    l->may_start_at_root = false;
    return true;
}

static bool find_at_path(locator *l, candidate_list *list, errinfo *err) {
    source_info info;
    if (!inventory_stat(l->source, l->path, &info, err))
        return suggest_neighbours(l, err);
    /* To follow a folder of checkpoints is to take each new one in it. */
    if (l->query.follows && info.kind == SOURCE_FOLDER &&
        checkpoint_name_classify(path_name(l->path), true, NULL) != NAME_CHECKPOINT) {
        l->folder = TAKE(l->path);
        l->query = (candidate_query){.want = WANT_LATEST, .follows = true};
        return locator_find(l, list, err);
    }
    AUTO_INVENTORY content = {0};
    if (l->query.follows && !inventory_take(l->source, l->path, &content, err))
        return false;
    *ARRAY_ADD(list->items, list->count) = (candidate){
        .name = str_dup(l->path), .path = str_dup(l->path), .version = str_dup(content.stamp.hex)};
    return true;
}

static void add_question(buffer *script, const candidate_query *query) {
    AUTO_STRVEC words = {0};
    if (query->run)
        strvec_addf(&words, "--run=%s", query->run);
    if (query->follows)
        strvec_add(&words, "--follow");
    if (query->want == WANT_BEST)
        strvec_add(&words, "--best");
    if (query->want == WANT_NAMED)
        strvec_addf(&words, "--name=%s", query->name);
    buffer_add_text(script, "exec \"$runner\" " LOCATE_COMMAND " ");
    quote_shell_words(script, &words);
}

static bool ask_host(const locator *l, candidate_list *list, errinfo *err) {
    const char *alias = l->source->alias;
    AUTO_BUFFER script = {0};
    host_add_prologue(&script, l->settings);
    add_question(&script, &l->query);
    AUTO_SPAWN_RESULT result = {0};
    if (!l->source->ops->run(l->source, script.data, NULL, &result, err) ||
        !host_explain(l->settings, alias, result.status, result.errors.length > 0, err))
        return false;
    if (result.status != 0) {
        const char *said = result.errors.data ? str_trim(result.errors.data) : "runner failed";
        const char *plain = str_after(said, "runner: ");
        error_fail(err, "%s: %s", alias, plain ? plain : said);
        return result.status == ERROR_USAGE && error_as_usage(err);
    }
    AUTO_JSON *answer = jsonx_parse(buffer_text(&result.output), result.output.length, err);
    return (answer && candidate_list_from_json(answer, list, err)) ||
           error_wrap(err, "cannot understand the runner on %s", alias);
}

bool locator_find_digest(locator *l, const char *path, char **sha256, errinfo *err) {
    if (l->lacks_runner)
        return true;
    AUTO_BUFFER script = {0};
    host_add_prologue(&script, l->settings);
    buffer_addf(&script, "exec \"$runner\" " LOCATE_COMMAND " --digest=%s",
                path[0] == '/' ? "" : "\"$HOME\"/");
    quote_shell(&script, path);
    AUTO_SPAWN_RESULT result = {0};
    bool ran = l->source->ops->run(l->source, script.data, NULL, &result, err);
    if (!ran && connection_was_lost(err))
        return false;
    AUTO_JSON *answer = jsonx_parse(buffer_text(&result.output), result.output.length, NULL);
    l->lacks_runner = !ran || result.status != 0 || !answer;
    *sha256 = jsonx_dup_text(answer, "sha256");
    return true;
}

/* Runs save below models/ unless told otherwise, and SFTP alone can search that. */
static bool fall_back_on_folder(locator *l, errinfo *err) {
    AUTO_FREE char *dir = sftp_path(settings_is_given(l->settings, "remote.dir")
                                        ? settings_text(l->settings, "remote.dir")
                                        : "~");
    AUTO_FREE char *folder = str_equal(dir, ".") ? str_dup("models") : path_join(dir, "models");
    source_info info;
    errinfo trouble = {0};
    if (l->query.want == WANT_BEST || !l->source->ops->stat(l->source, folder, &info, &trouble)) {
        if (connection_was_lost(&trouble))
            *err = trouble;
        return l->query.want != WANT_BEST &&
               error_hint(err, "To pull without it, set remote.models to the checkpoints' folder.");
    }
    AUTO_FREE char *text =
        str_format("There is no runner to ask on %s, so looking in its folder %s "
                   "(remote.models names another).",
                   l->source->alias, folder);
    l->notice(text);
    l->lacks_runner = true;
    l->folder = TAKE(folder);
    return true;
}

/* "~ann/models" is in another account's home folder, which the host's shell knows. Where that names
 * no account, or there is no shell, it stays as it is. */
static bool expand_account(pull_source *s, char **path, errinfo *err) {
    if (!*path || **path != '~')
        return true;
    const char *rest = *path + 1;
    while (char_is_letter(*rest) || char_is_digit(*rest) || (*rest && strchr("._-", *rest)))
        rest++;
    if (*rest != '/' || !char_is_letter((*path)[1]))
        return true;
    AUTO_FREE char *script = str_format("printf %%s %.*s", (int)(rest - *path), *path);
    AUTO_SPAWN_RESULT result = {0};
    if (!s->ops->run(s, script, NULL, &result, err))
        return err->system == ENOEXEC;
    AUTO_FREE char *full = str_format("%s%s", buffer_text(&result.output), rest);
    if (result.status == 0)
        str_replace(path, full);
    return true;
}

bool locator_find(locator *l, candidate_list *list, errinfo *err) {
    if (!expand_account(l->source, l->path ? &l->path : &l->folder, err) ||
        (l->may_start_at_root && !find_from_root(l, err)))
        return false;
    if (l->path)
        return find_at_path(l, list, err);
    if (l->folder)
        return candidates_in_folder(l->source, l->folder, &l->query, list, err);
    if (!l->source->alias)
        return l->search_own_runs(&l->query, list, err);
    if (ask_host(l, list, err))
        return true;
    return err->system == ENOEXEC && fall_back_on_folder(l, err) && locator_find(l, list, err);
}
