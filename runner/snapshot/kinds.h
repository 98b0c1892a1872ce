/* What a name says of a file or folder in a project. Pure functions of a path's last part. */
#pragma once

#include <stdbool.h>

typedef enum {
    KIND_SOURCE,
    KIND_CONFIG,
    KIND_OTHER, /* .txt and .json can be anything */
    KIND_TABLE, /* lines that runs append: .csv, .jsonl, .log */
    KIND_WEIGHTS,
    KIND_DATA,
    KIND_SECRET,
    KIND_LITTER, /* of editors, interpreters and runner */
} file_kind;

file_kind kind_of_file(const char *path);

static inline bool kind_is_data(file_kind kind) {
    return kind == KIND_TABLE || kind == KIND_WEIGHTS || kind == KIND_DATA;
}

typedef enum {
    FOLDER_CODE,
    FOLDER_CONFIGS, /* in which "data" and "models" hold configs too */
    FOLDER_DATA,    /* these three may still hold source files, as models/resnet.py */
    FOLDER_MODELS,
    FOLDER_OUTPUT,
    FOLDER_RECORDS, /* an experiment tracker's, with copies of the source */
    FOLDER_ENVIRONMENT,
    FOLDER_LITTER,
} folder_kind;

folder_kind kind_of_folder(const char *path);
