/* The digests of a project's files, remembered by inode, size and times, so that an unchanged file
 * is not read again. It is a cache: any trouble with it only costs time. */
#pragma once

#include "snapshot/manifest.h"

#include <sys/stat.h>

typedef struct hash_cache hash_cache;
#define AUTO_HASH_CACHE AUTO(hash_cache_free) hash_cache

NEVER_NULL hash_cache *hash_cache_open(const char *root);
/* Sets the mode, size and digest of the entry, whose path is given and whose lstat is `info`. False
 * if it cannot be read, or is neither a file nor a link. */
bool hash_cache_describe(hash_cache *cache, const struct stat *info, snapshot_entry *entry);
/* Keeps what was asked for since it was opened, if any of that was new. */
void hash_cache_save(hash_cache *cache);
void hash_cache_free(hash_cache **cache);

/* Appends what the entry's file below `root` holds now, up to the entry's size. */
bool hashes_read_entry(const char *root, const snapshot_entry *entry, buffer *content,
                       errinfo *err);
