/* Which of a project's files are its code: those that git would not ignore, without data, outputs,
 * environments, secrets and large files. Shallow folders and the trainer's own come first, and the
 * search stops at the limits below. It writes nothing. */
#pragma once

#include "base/strvec.h"

#include <sys/stat.h>

enum {
    SELECT_MAX_NAMES = 100000,    /* looked at in all */
    SELECT_MAX_DATA_NAMES = 5000, /* of those, in search of source among data and outputs */
    SELECT_MAX_FOLDER_NAMES = 20000,
    SELECT_MAX_FILES = 20000,
    SELECT_MAX_BYTES = 128 << 20,
    SELECT_MAX_SECONDS = 10,
    SELECT_LARGE_BYTES = 1 << 20,
    SELECT_LARGE_CODE_BYTES = 8 << 20, /* for source, and for what git tracks */
    SELECT_CROWD = 1000,               /* a folder of more files, and no source, is data */
};

/* Whether a run wrote what that file holds. The path is absolute. */
typedef bool (*output_test)(void *context, const char *path);

/* Paths are canonical, and lists may be empty. */
typedef struct {
    const char *root;
    const char *work;        /* trainer.dir */
    strvec programs;         /* files that the command runs, which count whatever git says */
    strvec named;            /* other paths in the command */
    strvec outputs;          /* files and folders known to be written to */
    strvec include, exclude; /* patterns as in .gitignore, from the root */
    output_test is_output;   /* may be NULL */
    void *context;
} select_rules;

void select_rules_free(select_rules *rules);

typedef struct {
    char *path;      /* below the root; a folder's ends with a slash */
    const char *why; /* "data", "ignored by git" */
} omission;

typedef struct {
    omission *omitted; /* the first thousand */
    size_t omitted_count;
    size_t more_omitted;
    char *warning; /* if code may be missing: what was done, and the cure */
} select_report;

void select_report_free(select_report *report);

/* Gets the path below the root, and its lstat. False if the file cannot be read. */
typedef bool (*select_visitor)(void *context, const char *path, const struct stat *info);
void select_files(const select_rules *rules, select_visitor visit, void *context,
                  select_report *report);

/* The canonical root of the project that holds that folder: its git checkout, else the nearest
 * folder with a pyproject.toml or setup.py, else the folder itself. No search passes home. */
NEVER_NULL char *select_find_root(const char *work);
