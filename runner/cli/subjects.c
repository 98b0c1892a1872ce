#include "cli/subjects.h"

#include "base/str.h"
#include "cli/output.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "status/find.h"
#include "status/status.h"
#include "store/store.h"
#include "view/runs.h"

#include <fcntl.h>
#include <unistd.h>

bool subjects_resolve(const strvec *words, strvec *named, errinfo *err) {
    for (size_t i = 0; i < words->count || i == 0; i++) {
        AUTO_FREE char *id = run_resolve(words->count ? words->items[i] : NULL, err);
        if (!id)
            return false;
        if (!strvec_contains(named, id))
            strvec_add(named, id);
    }
    return true;
}

static bool pick_the_active_run(const char *verb, strvec *ids, errinfo *err) {
    AUTO_SUMMARY_LIST active = status_of_runs(STATUS_ACTIVE);
    if (!status_is_complete(&active, err))
        return false;
    /* Oldest first, so that a sweep is there before its trials, which it stands for. */
    for (size_t i = active.count; i-- > 0;)
        if (!active.items[i].sweep || !strvec_contains(ids, active.items[i].sweep))
            strvec_add(ids, active.items[i].id);
    AUTO_FREE char *names = strvec_join(ids, ", ");
    if (!active.count)
        return error_usage(err, "no run is active, so there is nothing to %s", verb);
    return ids->count == 1 ||
           error_usage(err, "%zu runs are active; say which to %s: %s", ids->count, verb, names);
}

bool subjects_resolve_active(const cli_args *args, strvec *named, errinfo *err) {
    return args->words.count ? subjects_resolve(&args->words, named, err)
                             : pick_the_active_run(args->command->name, named, err);
}

void subjects_expand(const strvec *named, strvec *ids) {
    AUTO_STRVEC found = {0};
    for (size_t i = 0; i < named->count; i++)
        if (!status_list_trials(named->items[i], &found))
            strvec_add(&found, named->items[i]);
    AUTO_JSON *seen = json_object();
    for (size_t i = 0; i < found.count; i++) {
        if (!json_object_get(seen, found.items[i]) && store_has_run(found.items[i]))
            strvec_add(ids, found.items[i]);
        json_object_set_new_nocheck(seen, found.items[i], json_true());
    }
}

bool subjects_or_recent(const strvec *words, strvec *ids, errinfo *err) {
    AUTO_STRVEC named = {0};
    AUTO_SUMMARY_LIST recent = words->count ? (summary_list){0} : status_of_runs(STATUS_RECENT);
    if (words->count ? !subjects_resolve(words, &named, err) : !status_is_complete(&recent, err))
        return false;
    for (size_t i = 0; i < recent.count; i++)
        strvec_add(&named, recent.items[i].id);
    subjects_expand(&named, ids);
    return true;
}

bool subjects_have_ended(const strvec *named) {
    AUTO_SUMMARY_LIST runs = status_of_these(named);
    for (size_t i = 0; i < runs.count; i++)
        if (!run_status_has_ended(runs.items[i].status))
            return false;
    return true;
}

int subjects_print_json(const strvec *ids, int status) {
    AUTO_SUMMARY_LIST runs = status_of_these(ids);
    AUTO_JSON *report = json_pack("{so}", "runs", runs_to_json(&runs));
    int printed = output_json(report);
    return status == EXIT_OK ? printed : status;
}

bool subjects_write(const char *path, const buffer *content, errinfo *err) {
    if (str_equal(path, "-"))
        return file_write_all(STDOUT_FILENO, content->data, content->length) ||
               error_system(err, "cannot write the output");
    struct stat info;
    if (!*path || file_is_dir(path) || str_ends_with(path, "/"))
        return error_usage(err, "'%s' is not the name of a file", path);
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT | O_TRUNC, DISK_SHARED, err);
        return fd >= 0 && disk_write(fd, path, content->data, content->length, err);
    }
    AUTO_FREE char *folder = path_parent(path);
    return disk_make_dirs(folder, DISK_SHARED_DIR, err) &&
           disk_write_file(path, content->data, content->length, DISK_SHARED, DISK_CACHED, err);
}
