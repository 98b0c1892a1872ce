/* Patterns as in .gitignore, matched without git. */
#pragma once

#include "base/memory.h"

enum { IGNORE_MAX_BYTES = 1 << 20, IGNORE_MAX_RULES = 10000 };

typedef struct ignore_rule ignore_rule;

/* {0} has none. */
typedef struct {
    ignore_rule *rules;
    size_t count;
} ignore_list;

typedef enum { IGNORE_SILENT, IGNORE_MATCHED, IGNORE_NEGATED } ignore_verdict;

/* Adds the lines of text; later ones win. */
void ignore_parse(ignore_list *list, const char *text);
/* The same for a file, if it can be read. */
void ignore_read(ignore_list *list, const char *path);
/* The user's own file: core.excludesFile, or git's default for it. */
void ignore_read_personal(ignore_list *list);
void ignore_free(ignore_list *list);

/* `path` is relative to the folder that the patterns are for. Its parents are not looked at. */
ignore_verdict ignore_match(const ignore_list *list, const char *path, bool is_folder);
/* Whether a pattern with a slash in it could match something below that folder. */
bool ignore_leads_into(const ignore_list *list, const char *folder);
