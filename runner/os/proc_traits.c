/* What /proc tells of a process beyond who it is. */
#include "os/proc.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <fcntl.h>
#include <string.h>

/* Of longer files, about this much is looked at. */
enum { TEXT_LIMIT = 4 << 20, ARGUMENTS_LIMIT = 64 << 10 };

bool proc_read_file(pid_t pid, const char *name, size_t limit, buffer *content) {
    AUTO_FREE char *path = str_format("/proc/%d/%s", pid, name);
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && file_read(path, limit, content, NULL);
}

bool proc_user(pid_t pid, uid_t *user) {
    AUTO_FREE char *path = str_format("/proc/%d", pid);
    struct stat info;
    if (stat(path, &info) != 0)
        return false;
    *user = info.st_uid;
    return true;
}

opt_int proc_count_sleeps(pid_t pid) {
    static const char field[] = "\nvoluntary_ctxt_switches:";
    AUTO_BUFFER status = {0};
    proc_read_file(pid, "status", TEXT_LIMIT, &status);
    const char *found = strstr(buffer_text(&status), field);
    return found ? known_int(strtoll(found + strlen(field), NULL, 10)) : (opt_int){0};
}

long proc_inner_pid(pid_t pid) {
    AUTO_BUFFER status = {0};
    proc_read_file(pid, "status", TEXT_LIMIT, &status);
    char *line = status.data ? strstr(status.data, "\nNSpid:") : NULL;
    if (!line)
        return 0;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last ? strtol(last, NULL, 10) : 0;
}

/* `words` has a NUL after each. */
static bool lists(const buffer *words, const char *word) {
    for (size_t at = 0; at < words->length; at += strlen(words->data + at) + 1)
        if (str_equal(words->data + at, word))
            return true;
    return false;
}

static char *read_proc_link(pid_t pid, const char *name) {
    AUTO_FREE char *path = str_format("/proc/%d/%s", pid, name);
    return file_read_link(path);
}

bool proc_has_variable(pid_t pid, const char *assignment) {
    AUTO_BUFFER variables = {0};
    proc_read_file(pid, "environ", TEXT_LIMIT, &variables);
    return lists(&variables, assignment);
}

bool proc_any_has_argument(const char *word) {
    AUTO_PROC_LIST all = proc_list_all();
    for (size_t i = 0; i < all.count; i++) {
        AUTO_BUFFER words = {0};
        proc_read_file(all.items[i].pid, "cmdline", ARGUMENTS_LIMIT, &words);
        if (lists(&words, word))
            return true;
    }
    return false;
}

bool proc_is_shell(pid_t pid) {
    static const char *const shells[] = {"sh",   "bash", "dash", "ash",  "zsh",     "ksh", "ksh93",
                                         "mksh", "csh",  "tcsh", "fish", "busybox", NULL};
    AUTO_FREE char *program = read_proc_link(pid, "exe");
    /* Of another user's, as in a container of root's, only the name shows. */
    proc_info info;
    if (!program)
        return proc_inspect(pid, &info) && str_is_one_of(info.name, shells);
    /* Drops a version, as in "zsh-5.9", and the " (deleted)" of an upgraded program. */
    const char *name = path_name(program);
    AUTO_FREE char *stem = str_ndup(name, strcspn(name, " -"));
    return str_is_one_of(stem, shells);
}

bool proc_script_mentions(pid_t pid, const char *word) {
    AUTO_BUFFER text = {0};
    proc_read_file(pid, "cmdline", TEXT_LIMIT, &text);
    proc_read_file(pid, "fd/255", TEXT_LIMIT, &text); /* where bash keeps its script open */
    return memmem(buffer_text(&text), text.length, word, strlen(word)) != NULL;
}

void proc_arguments(pid_t pid, strvec *words) {
    AUTO_BUFFER text = {0};
    proc_read_file(pid, "cmdline", ARGUMENTS_LIMIT, &text);
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        strvec_add(words, text.data + at);
}

char *proc_pipe_at(pid_t pid, int fd) {
    AUTO_FREE char *name = str_format("fd/%d", fd);
    AUTO_FREE char *target = read_proc_link(pid, name);
    return target && str_starts_with(target, "pipe:") ? TAKE(target) : NULL;
}

/* Appends what each descriptor leads to; and, in the same order, the descriptors' numbers. */
static void list_open_files(pid_t pid, strvec *targets, strvec *numbers) {
    AUTO_FREE char *folder = str_format("/proc/%d/fd", pid);
    file_list(folder, numbers, NULL);
    for (size_t i = 0; i < numbers->count; i++) {
        AUTO_FREE char *link = path_join(folder, numbers->items[i]);
        char *target = file_read_link(link);
        strvec_adopt(targets, target ? target : str_dup(""));
    }
}

int proc_find_open(pid_t pid, const char *path) {
    AUTO_STRVEC targets = {0};
    AUTO_STRVEC numbers = {0};
    list_open_files(pid, &targets, &numbers);
    int64_t fd = -1;
    for (size_t i = 0; i < targets.count; i++)
        if (str_equal(targets.items[i], path))
            number_parse_int(numbers.items[i], &fd);
    return (int)fd;
}

bool proc_has_open(pid_t pid, const char *path) {
    return proc_find_open(pid, path) >= 0;
}

static bool is_open_for_writing(pid_t pid, const char *descriptor) {
    AUTO_FREE char *path = str_format("/proc/%d/fdinfo/%s", pid, descriptor);
    AUTO_FREE char *text = file_read_word(path);
    const char *flags = text ? strstr(text, "flags:") : NULL;
    return flags && (strtol(flags + strlen("flags:"), NULL, 8) & O_ACCMODE) != O_RDONLY;
}

void proc_list_written(pid_t pid, const char *dir, strvec *names) {
    AUTO_STRVEC targets = {0};
    AUTO_STRVEC numbers = {0};
    list_open_files(pid, &targets, &numbers);
    for (size_t i = 0; i < targets.count; i++) {
        const char *name = path_below(targets.items[i], dir);
        if (name && is_open_for_writing(pid, numbers.items[i]))
            strvec_add(names, name);
    }
}
