#include "launch/container_script.h"

#include "base/str.h"
#include "launch/container.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

enum { SCRIPT_LIMIT = 64 << 10, MOST_SCRIPTS = 16 };

typedef struct {
    const char *dir;
    strvec scripts; /* the files that have been tried */
} search;

static bool is_in_comment(const char *text, const char *at) {
    while (at > text && at[-1] != '\n')
        at--;
    return at[strspn(at, " \t")] == '#';
}

/* `quoted` asks for the name at the start of a string. */
static bool names_an_engine(const char *text, bool quoted) {
    for (const char *const *name = container_programs; *name; name++)
        for (const char *at = text; (at = strstr(at, *name)); at++) {
            const char *before = at > text ? at - 1 : " ";
            if ((quoted ? strchr("\"'", *before) != NULL : !char_is_letter(*before)) &&
                strchr(" \t\n\"'});", at[strlen(*name)]) && !is_in_comment(text, at))
                return true;
        }
    return false;
}

static bool is_shell(const char *program) {
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", NULL};
    return str_is_one_of(path_name(program), shells);
}

static bool has_script_name(const char *word) {
    return str_ends_with(word, ".sh") || str_ends_with(word, ".sif") || str_ends_with(word, ".py");
}

static bool file_leads_to_engine(search *s, const char *name, const char *base, bool is_shell_text);

/* A script that follows a variable, as in "$HERE/inner.sh", is looked for beside this one. */
static bool text_leads_to_engine(search *s, const char *text, const char *folder) {
    AUTO_STRVEC words = {0};
    if (names_an_engine(text, false))
        return true;
    strvec_split(&words, text, " \t\n\"';&|()");
    for (size_t i = 0; i < words.count; i++)
        if (has_script_name(words.items[i]) &&
            (file_leads_to_engine(s, words.items[i], s->dir, false) ||
             file_leads_to_engine(s, path_name(words.items[i]), folder, false)))
            return true;
    return false;
}

/* An image that is run directly starts with a line that names run-singularity. */
static bool file_leads_to_engine(search *s, const char *name, const char *base,
                                 bool is_shell_text) {
    AUTO_FREE char *file = path_absolute(name, base);
    AUTO_FREE char *folder = path_parent(file);
    AUTO_BUFFER content = {0};
    struct stat info;
    if (s->scripts.count >= MOST_SCRIPTS || strvec_contains(&s->scripts, file))
        return false;
    strvec_add(&s->scripts, file);
    if (stat(file, &info) != 0 || !S_ISREG(info.st_mode) ||
        !file_read_range(file, 0, SCRIPT_LIMIT, &content, NULL))
        return false;
    const char *text = buffer_text(&content);
    AUTO_FREE char *line = str_ndup(text, str_starts_with(text, "#!") ? strcspn(text, "\n") : 0);
    if (str_ends_with(file, ".py") || strstr(line, "python"))
        return (strstr(text, "subprocess") || strstr(text, "os.system")) &&
               names_an_engine(text, true);
    return (is_shell_text || *line || str_ends_with(file, ".sh")) &&
           (strstr(line, "run-singularity") || text_leads_to_engine(s, text, folder));
}

static void search_free(search *s) {
    strvec_free(&s->scripts);
}

/* What follows the first script is that script's arguments. */
static bool is_in_script(const strvec *argv, const char *dir, const char *path) {
    AUTO(search_free) search s = {.dir = dir};
    AUTO_FREE char *program = path_find_program(argv->items[0], path, dir);
    bool follows_shell = false;
    if (program && !is_shell(program) && file_leads_to_engine(&s, program, dir, false))
        return true;
    for (size_t i = 0; i < argv->count; i++) {
        const char *word = argv->items[i];
        AUTO_FREE char *file = path_absolute(word, dir);
        if (*word == '-')
            continue;
        if (str_equal(path_name(word), "make"))
            return file_leads_to_engine(&s, "Makefile", dir, true);
        if ((follows_shell || has_script_name(word) || str_starts_with(word, "./")) &&
            file_exists(file))
            return file_leads_to_engine(&s, word, dir, follows_shell);
        if (follows_shell && text_leads_to_engine(&s, word, dir))
            return true;
        follows_shell |= is_shell(word);
    }
    return false;
}

bool container_is_involved(const strvec *argv, const char *dir, const char *path) {
    AUTO_CONTAINER command = container_parse(argv);
    return command.engine ? !container_is_under_sudo(&command) : is_in_script(argv, dir, path);
}
