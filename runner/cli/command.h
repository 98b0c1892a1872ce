/* A command is one row: its options drive parsing, help, the man page and completion. */
#pragma once

#include "base/strvec.h"

#include <stdint.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_STOPPED = 3 };
enum { CLI_ANY_NUMBER = INT32_MAX };

typedef struct {
    const char *name;  /* after "--"; NULL ends a list */
    char letter;       /* after "-", or 0 */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
} cli_option;

typedef struct cli_command cli_command;
/* Ends with NULL. */
typedef const cli_command *const *cli_table;

typedef struct {
    const cli_command *command;
    cli_table all;  /* for the commands that describe the others */
    strvec options; /* NAME=VALUE; a flag's value is empty */
    strvec words;   /* what is no option */
    strvec tail;    /* what follows "--" in a command that takes a tail */
    strvec remote;  /* remote.KEY=VALUE words, kept apart where they say how to reach a host */
} cli_args;

struct cli_command {
    const char *name;
    const char *usage;   /* the words after the name */
    const char *summary; /* one line; NULL hides an internal command */
    const char *details; /* paragraphs, already wrapped; may be NULL */
    const cli_option *options;
    size_t min_words, max_words;
    bool reports;      /* takes --json */
    bool takes_tail;   /* "-- COMMAND..." is kept apart from the words */
    bool handles_host; /* acts on --host itself, instead of being run on that host */
    int (*run)(const cli_args *args);
};

/* Only main names it, and passes it on. */
extern const cli_command *const cli_commands[];
/* NULL, with the nearest name in the error, if there is none. */
const cli_command *cli_find_command(cli_table commands, const char *name, errinfo *err);

/* The command's own options, then --json, --host and --help; NULL past the last. */
const cli_option *cli_option_at(const cli_command *command, size_t index);
/* argv is what follows the command's name and ends with NULL. */
bool cli_parse(const cli_command *command, char *const *argv, cli_args *args, errinfo *err);
void cli_args_free(cli_args *args);

bool cli_flag(const cli_args *args, const char *name);
/* NULL if not given. */
const char *cli_value(const cli_args *args, const char *name);
/* A whole number from 0 up. *value keeps its default if the option is not given. */
bool cli_count(const cli_args *args, const char *name, int64_t *value, errinfo *err);
/* NULL past the last. */
const char *cli_word(const cli_args *args, size_t index);
/* For [RUN] [KEY=VALUE...]: returns RUN or NULL, and appends the rest. */
const char *cli_run_and_assignments(const cli_args *args, strvec *assignments);
