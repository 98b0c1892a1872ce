#include "sched/parse.h"

#include "base/str.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    sched_phase phase;
    sched_cause cause;
} slurm_state;

static const slurm_state STATES[] = {
    {"PENDING", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"CONFIGURING", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"EXPEDITING", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"POWER_UP_NODE", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"REQUEUE", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"RESV_DEL_HOLD", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"SPECIAL_EXIT", SCHED_WAITING, SCHED_CAUSE_UNKNOWN},
    {"RUNNING", SCHED_RUNNING, SCHED_CAUSE_UNKNOWN},
    {"RESIZING", SCHED_RUNNING, SCHED_CAUSE_UNKNOWN},
    {"SIGNALING", SCHED_RUNNING, SCHED_CAUSE_UNKNOWN},
    {"SUSPENDED", SCHED_SUSPENDED, SCHED_CAUSE_UNKNOWN},
    {"STOPPED", SCHED_SUSPENDED, SCHED_CAUSE_UNKNOWN},
    {"COMPLETING", SCHED_ENDING, SCHED_CAUSE_UNKNOWN},
    {"STAGE_OUT", SCHED_ENDING, SCHED_CAUSE_UNKNOWN},
    {"COMPLETED", SCHED_ENDED, SCHED_EXITED},
    {"FAILED", SCHED_ENDED, SCHED_EXITED},
    {"CANCELLED", SCHED_ENDED, SCHED_CANCELLED},
    {"TIMEOUT", SCHED_ENDED, SCHED_TIMED_OUT},
    {"OUT_OF_MEMORY", SCHED_ENDED, SCHED_OUT_OF_MEMORY},
    {"NODE_FAIL", SCHED_ENDED, SCHED_NODE_FAILED},
    {"BOOT_FAIL", SCHED_ENDED, SCHED_NODE_FAILED},
    {"PREEMPTED", SCHED_ENDED, SCHED_PREEMPTED},
    {"DEADLINE", SCHED_ENDED, SCHED_ABORTED},
};

/* By prefix, as in "CANCELLED by 1000". A state of a later release tells nothing. */
static slurm_state state_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(STATES); i++)
        if (str_starts_with(name, STATES[i].name))
            return STATES[i];
    return (slurm_state){name, SCHED_UNANSWERED, SCHED_CAUSE_UNKNOWN};
}

/* Cuts a line at its bars, in place. The last field takes the rest. */
static bool cut_fields(char *line, char **fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!line)
            return false;
        fields[i] = str_trim(i + 1 < count ? strsep(&line, "|") : line);
    }
    return true;
}

/* Another line may yet tell more about the same job. */
static void note_unclear_state(sched_job *entry, const char *state) {
    if (entry->phase != SCHED_UNANSWERED)
        return;
    if (str_equal(state, "REVOKED"))
        STR_COPY(entry->reason, SLURM_ON_SIBLING);
    else
        snprintf(entry->reason, sizeof entry->reason, "runner does not know the job's state, %.60s",
                 state);
}

bool slurm_parse_queue(const char *text, sched_roster *roster) {
    enum { ID, STATE, LIMIT, USED, NAME, REASON, FIELDS };
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    bool has_jobs = false;
    bool has_other_text = false;
    for (size_t i = 0; i < lines.count; i++) {
        char *field[FIELDS];
        if (!cut_fields(lines.items[i], field, FIELDS)) {
            has_other_text |= !str_starts_with(lines.items[i], "CLUSTER: ");
            continue;
        }
        has_jobs = true;
        sched_job *entry = sched_roster_find(roster, field[ID], field[NAME]);
        if (!entry)
            continue;
        slurm_state state = state_named(field[STATE]);
        if (state.phase == SCHED_UNANSWERED) {
            note_unclear_state(entry, field[STATE]);
            continue;
        }
        entry->phase = state.phase;
        entry->cause = state.cause;
        entry->time_limit = sched_parse_time(field[LIMIT]);
        entry->time_used = sched_parse_time(field[USED]);
        STR_COPY(entry->reason, str_equal(field[REASON], "None") ? "" : field[REASON]);
    }
    return has_jobs || !has_other_text;
}

void slurm_parse_account(const char *text, sched_roster *roster) {
    enum { ID, STATE, EXIT, NAME, FIELDS };
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *field[FIELDS];
        /* 12.batch is a step of job 12. */
        if (!cut_fields(lines.items[i], field, FIELDS) || strchr(field[ID], '.'))
            continue;
        sched_job *entry = sched_roster_find(roster, field[ID], NULL);
        /* Ids start again when a cluster is set up anew. */
        if (!entry || entry->phase != SCHED_ENDED || !str_equal(field[NAME], entry->ref.tag))
            continue;
        entry->cause = state_named(field[STATE]).cause;
    }
}

/* While a job's processes are being removed its state reads COMPLETING, whatever ended it. */
sched_cause slurm_parse_ending(const char *text, int64_t restarts) {
    AUTO_STRVEC pairs = {0};
    strvec_split(&pairs, text, " \n");
    const char *count = strvec_lookup(&pairs, "Restarts");
    const char *preempted = strvec_lookup(&pairs, "PreemptTime");
    const char *reason = strvec_lookup(&pairs, "Reason");
    const char *state = strvec_lookup(&pairs, "JobState");
    int64_t now = 0;
    if (count && number_parse_int(count, &now) && now > restarts)
        return SCHED_REQUEUED;
    if (preempted && char_is_digit(*preempted))
        return SCHED_PREEMPTED;
    if (str_equal(reason, "TimeLimit"))
        return SCHED_TIMED_OUT;
    if (str_equal(reason, "NodeDown"))
        return SCHED_NODE_FAILED;
    return state ? state_named(state).cause : SCHED_CAUSE_UNKNOWN;
}

/* Since 19.05 a job that cannot be preempted has no PreemptTime at all. One from before the job's
 * start is that of an earlier start; both are in ISO form. */
sched_preemption slurm_parse_preemption(const char *text) {
    AUTO_STRVEC pairs = {0};
    strvec_split(&pairs, text, " \n");
    const char *preempted = strvec_lookup(&pairs, "PreemptTime");
    const char *started = strvec_lookup(&pairs, "StartTime");
    if (!preempted)
        return strvec_lookup(&pairs, "JobState") ? SCHED_PREEMPTION_UNANNOUNCED
                                                 : SCHED_PREEMPTION_UNANSWERED;
    bool begun = char_is_digit(*preempted) && (!started || strcmp(preempted, started) >= 0);
    return begun ? SCHED_PREEMPTION_BEGUN : SCHED_PREEMPTION_POSSIBLE;
}

/* For the caller to free; "" past the end of the line. */
static char *field_at(const char *line, size_t column) {
    for (; column > 0 && *line; line++)
        column -= *line == '|';
    return str_ndup(line, strcspn(line, "|"));
}

static opt_int column_named(const char *heading, const char *name) {
    AUTO_FREE char *copy = str_dup(heading);
    char *rest = copy;
    for (int64_t column = 0; rest; column++)
        if (str_equal(strsep(&rest, "|"), name))
            return known_int(column);
    return (opt_int){0};
}

opt_real slurm_parse_energy(const char *text, const strvec *job_ids) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    const char *heading = lines.count ? lines.items[0] : "";
    opt_int id_column = column_named(heading, "JobID");
    opt_int joules_column = column_named(heading, "ConsumedEnergyRaw");
    AUTO_STRVEC counted = {0};
    double total = 0;
    for (size_t i = 1; id_column.known && joules_column.known && i < lines.count; i++) {
        AUTO_FREE char *id = field_at(lines.items[i], (size_t)id_column.value);
        AUTO_FREE char *figure = field_at(lines.items[i], (size_t)joules_column.value);
        int64_t joules = 0;
        /* A missing figure shows as 0, as nothing, or as a number beyond 63 bits. */
        if (!strvec_contains(job_ids, id) || !number_parse_int(figure, &joules) || joules <= 0)
            continue;
        total += (double)joules;
        if (!strvec_contains(&counted, id))
            strvec_add(&counted, id);
    }
    return counted.count == job_ids->count ? known_real(total) : (opt_real){0};
}
