/* What to do after an attempt: a pure function of the state and the restart.* keys. */
#pragma once

#include "config/settings.h"
#include "run/state.h"

typedef enum {
    POLICY_END,
    POLICY_RESTART,
    POLICY_SHRINK,
    POLICY_ROLL_BACK,
    POLICY_GROW
} policy_action;

typedef struct {
    int64_t max_restarts;
    bool shrink_on_oom;
    bool batch_size_reaches_trainer;
    int64_t min_batch_size;
    opt_int accumulation;
    bool roll_back_on_nan;
} policy_rules;

typedef struct {
    policy_action action;
    run_status ending;                /* for POLICY_END */
    const char *failure;              /* borrowed from the state, or static */
    double delay;                     /* before the next attempt */
    opt_int batch_size, accumulation; /* for POLICY_SHRINK */
    int64_t slice;                    /* for POLICY_GROW */
    char text[600];
} policy_decision;

/* The remedies that act whatever restart.max is give up after this many tries in a row that bring
 * no further checkpoint. */
enum { POLICY_REMEDY_LIMIT = 3 };

policy_rules policy_rules_of(const settings *written, const settings *resolved);
/* For a state whose last attempt has exited. */
policy_decision policy_decide(const run_state *state, const policy_rules *rules);
const char *policy_action_name(policy_action action);
/* Why an attempt ended, in a few words: "out of GPU memory at batch size 256". */
void policy_describe_exit(const run_attempt *attempt, buffer *out);
