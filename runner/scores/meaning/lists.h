/* Several names before their values: "train/val loss: 0.9/0.8", "loss, acc = (0.3, 0.9)". */
#pragma once

#include "scores/meaning/field_map.h"
#include "scores/meaning/tokens.h"

/* If such a list of values starts at `number`, adds them to the map and returns the last one;
 * otherwise NULL. If the names and the values do not pair up, the map's verdict says so. `phase` is
 * that of names which have none. */
const token *lists_read(field_map *map, const token *number, word_traits phase);
