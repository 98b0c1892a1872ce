/* One name can be that of several models' or classes' scores. Nothing tells which of them is the
 * run's, so none is reported. */
#pragma once

#include "scores/series/series_set.h"

/* For a federated client's line. Whether the log has several clients; on finding that out, it drops
 * what the first has given. The scores of their common model stay. */
bool owners_is_one_client(series_set *set, const line_entry *entry);
/* For a line that has a subject, before its loss is recorded in `loss`, which may be NULL. Whether
 * models take turns in this log; on finding that out, it drops all that their lines have given.
 * Models that follow one another are stages or replays instead. */
bool owners_take_turns(series_set *set, series *loss, const line_entry *entry, double value);
/* For a line under a part's heading, before a score is recorded in `s`. Whether the same evaluation
 * has given it already, as a whole or for another part; that part's value is then dropped too. */
bool owners_is_one_part(const series_set *set, series *s, const line_entry *entry, double value);
