/* Keeps the live view supplied from several hosts. A child for each puts the question "watch" to
 * its host again and again; one that loses its link or hangs is replaced. */
#pragma once

#include "remote/pool.h"

#include <poll.h>

typedef struct watch_hosts watch_hosts;

/* Both must outlive it. Each host's latest answer, or trouble, is kept in the pool. */
NEVER_NULL watch_hosts *watch_hosts_new(host_pool *pool, const settings *s, double interval);
void watch_hosts_free(watch_hosts **hosts);
/* Never blocks. The runs are ALIAS:ID, or NULL. */
void watch_hosts_update(watch_hosts *hosts, const char *pinned, const char *subject, size_t metric);
/* Fills in one item for each host: readable when it has news. */
void watch_hosts_list_sources(const watch_hosts *hosts, struct pollfd *sources);
