/* Private to observe/. */
#pragma once

#include "observe/observe.h"

typedef struct {
    char *from, *to;
    observed_moment at;
} folder_move;

enum { REMEMBERED_MOVES = 16 };

typedef struct observe_state {
    /* A folder is an object of its names, and a file its index. So renaming a folder costs only
     * what is in it. */
    json_t *tree;
    json_t *read_index; /* path to index, for this attempt */
    json_t *mounts;   /* a rank and a path in its container to the host's path, for this attempt */
    int64_t *offsets; /* by rank: writes, then reads */
    size_t offset_count;
    int64_t order, refreshes;
    size_t *unsettled; /* files that may yet be renamed without a record */
    size_t unsettled_count;
    folder_move moves[REMEMBERED_MOVES];
    size_t move_count;
} observe_state;

/* Parses what lies between two NULs. The paths are the caller's to free. */
bool observer_record_parse(const char *bytes, size_t length, observer_record *record);

/* Applies a record that changes a file or folder. */
void observed_tree_apply(observation *seen, const observer_record *record);
void observed_tree_rename(observation *seen, size_t index, const char *path);
void observed_tree_remove(observation *seen, size_t index);

/* Finds the files that were renamed without a record. */
void observe_settle(observation *seen);
/* Whether the file at `path` is the one that was observed. */
bool observed_file_is_at(const observed_file *file, const char *path);
