/* Finds the command that was typed, or says which one was meant. */
#include "base/str.h"
#include "cli/command.h"
#include "os/file.h"

#include <string.h>

/* What other tools call the same thing. */
static const char *own_word_for(const char *typed) {
    static const struct {
        const char *own, *others[6];
    } words[] = {
        {"train", {"run", "start", "submit", "launch"}},
        {"status", {"ls", "list", "ps", "queue", "show"}},
        {"logs", {"tail", "attach"}},
        {"stop", {"kill", "cancel", "abort"}},
        {"resume", {"restart", "continue"}},
        {"rm", {"remove", "delete"}},
        {"pull", {"fetch", "get", "download"}},
        {"--version", {"version", "-v"}},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is_one_of(typed, words[i].others))
            return words[i].own;
    return NULL;
}

const cli_command *cli_find_command(cli_table commands, const char *name, errinfo *err) {
    const cli_command *near = NULL;
    size_t least = strlen(name) > 4 ? 3 : 2;
    for (cli_table each = commands; *each; each++) {
        if (str_equal((*each)->name, name))
            return *each;
        bool begun = strlen(name) > 2 && str_starts_with((*each)->name, name);
        size_t distance = begun ? 1 : str_edit_distance((*each)->name, name);
        if ((*each)->summary && distance < least) {
            least = distance;
            near = *each;
        }
    }
    error_usage(err, "there is no command '%s'", name);
    const char *meant = own_word_for(name);
    if (meant || near)
        error_hint(err, "Did you mean `runner %s`?", meant ? meant : near->name);
    else if (file_exists(name) && !file_is_dir(name))
        error_hint(err, "`runner train CONFIG` starts a run, and `runner help` lists the rest.");
    else
        error_hint(err, "`runner help` lists the commands.");
    return NULL;
}
