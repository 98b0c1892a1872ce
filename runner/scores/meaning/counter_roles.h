/* Whether a number in a sentence is an epoch, a step or another counter. */
#pragma once

#include "scores/meaning/walk.h"

/* By the name before it: "epoch 3". ROLE_COUNT if it is none. */
number_role counter_role_by_name(const walk *w, const token *number);
/* By the word after it: "3rd epoch", "0-epoch", "after 100 steps". If that word could pass for the
 * next number's name, `*unit_taken` is set to it. */
number_role counter_role_by_unit(const walk *w, const token *number, const token **unit_taken);
