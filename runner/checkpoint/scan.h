/* Finding checkpoints on this host's disks. Links to folders are never followed. */
#pragma once

#include "base/strvec.h"
#include "checkpoint/verify.h"

enum { SCAN_MAX_DEPTH = 16, SCAN_MAX_ENTRIES = 1000000 };

/* A checkpoint as it is at one moment. A set is no folder, but has several members. */
typedef struct {
    bool is_folder;
    int64_t size;    /* of all its files */
    int64_t members; /* how many those are */
    double modified; /* the latest among them */
    int64_t stamp;   /* changes with any name, size or time in it, but survives a move or a copy */
    int64_t extras;  /* a stamp of its links, empty folders and special files; 0 without any */
} checkpoint_shape;

typedef struct {
    checkpoint_form form;
    checkpoint_shape shape;
    checkpoint_member *members; /* in strcmp order */
    size_t member_count;
    strvec extras; /* named as members are; a link to a file is both */
} checkpoint_tree;

#define AUTO_TREE AUTO(checkpoint_tree_free) checkpoint_tree

bool checkpoint_tree_read(const char *path, checkpoint_tree *tree, errinfo *err);
/* The same for a set whose files are known, which saves listing their folder. */
bool checkpoint_tree_read_set(const char *prefix, const strvec *endings, checkpoint_tree *tree,
                              errinfo *err);
void checkpoint_tree_free(checkpoint_tree *tree);
/* Appends the paths of its files; none if it cannot be read. */
void checkpoint_list_files(const char *root, strvec *paths);
/* Whether it is there and has that stamp. */
bool checkpoint_is_unchanged(const char *path, int64_t stamp);
/* Gives up on a gzip file, as unreadable, once clock_steady passes `deadline`; 0 sets none. */
checkpoint_check checkpoint_verify_path(const char *path, double deadline);

typedef struct {
    char *name; /* below the folder that was scanned */
    checkpoint_shape shape;
} checkpoint_found;

typedef struct {
    checkpoint_found *items; /* what may be one by its name, in no order */
    size_t count;
    strvec folders; /* the paths of those searched */
    strvec links;   /* the names of symbolic links, such as last.ckpt: these are no checkpoints */
    strvec data_folders; /* the paths of subfolders with a thousand files and no checkpoint */
} checkpoint_listing;

#define AUTO_LISTING AUTO(checkpoint_listing_free) checkpoint_listing

/* Any field may be left zero. */
typedef struct {
    const char *pattern;
    bool (*excludes)(const void *context, const char *path); /* a subfolder not to search */
    const void *context;
} scan_options;

/* Searches a folder, which need not exist, and its subfolders, except Python's environments. */
bool checkpoint_scan(const char *dir, const scan_options *options, checkpoint_listing *listing,
                     errinfo *err);
void checkpoint_listing_free(checkpoint_listing *listing);
