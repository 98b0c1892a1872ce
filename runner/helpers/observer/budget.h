/* Keeps a trainer that opens millions of files from filling the record, without losing the saves
 * that it makes meanwhile. Files are alike if they have one extension and their folders differ
 * only in numbers. Each such family has an allowance in each process, which grows back slowly. */
#pragma once

#include "helpers/observer/record.h"

#include <stdbool.h>

typedef enum {
    BUDGET_GRANTED,
    BUDGET_LAST, /* refused, and the record should say so */
    BUDGET_REFUSED,
} budget_answer;

budget_answer budget_ask(record_kind kind, const char *path);
/* Whether a read is sure to be refused. It spends nothing and asks the kernel nothing. */
bool budget_is_spent(const char *path);
/* Makes the allowances for writes smaller, once the record is large. */
void budget_tighten(void);
