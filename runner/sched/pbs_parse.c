#include "sched/parse.h"

#include "base/str.h"

#include <string.h>

enum { SIGNAL_BASE = 256 };

static sched_phase phase_of(const char *state) {
    static const struct {
        const char *letters;
        sched_phase phase;
    } PHASES[] = {{"QHWT", SCHED_WAITING},
                  {"RBM", SCHED_RUNNING},
                  {"SU", SCHED_SUSPENDED},
                  {"E", SCHED_ENDING},
                  {"FCX", SCHED_ENDED}};
    for (size_t i = 0; state && strlen(state) == 1 && i < COUNT_OF(PHASES); i++)
        if (strchr(PHASES[i].letters, *state))
            return PHASES[i].phase;
    return SCHED_UNANSWERED;
}

/* The dialects give different meanings to the same negative codes. */
static sched_cause cause_of_code(int64_t code, bool torque) {
    static const struct {
        bool torque;
        int32_t code;
        sched_cause cause;
    } CODES[] = {
        {false, -29, SCHED_TIMED_OUT},     {false, -27, SCHED_OUT_OF_MEMORY},
        {false, -26, SCHED_OUT_OF_MEMORY}, {false, -14, SCHED_NODE_FAILED},
        {false, -11, SCHED_NODE_FAILED},   {false, -4, SCHED_NODE_FAILED},
        {true, -11, SCHED_TIMED_OUT},      {true, -10, SCHED_OUT_OF_MEMORY},
        {true, -4, SCHED_NODE_FAILED},
    };
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i].torque == torque && CODES[i].code == code)
            return CODES[i].cause;
    if (code == SIGNAL_BASE + 15)
        return SCHED_CANCELLED;
    return code < 0 ? SCHED_ABORTED : code < SIGNAL_BASE ? SCHED_EXITED : SCHED_CAUSE_UNKNOWN;
}

static sched_cause cause_of_comment(const char *comment) {
    if (strstr(comment, "exceeded resource walltime"))
        return SCHED_TIMED_OUT;
    if (strcasestr(comment, "preempted"))
        return SCHED_PREEMPTED;
    return strstr(comment, " and terminated") ? SCHED_CANCELLED : SCHED_CAUSE_UNKNOWN;
}

static opt_real time_named(const strvec *attributes, const char *name) {
    const char *text = strvec_lookup(attributes, name);
    return text ? sched_parse_time(text) : (opt_real){0};
}

static void read_ending(const strvec *attributes, sched_job *entry) {
    const char *torque_status = strvec_lookup(attributes, "exit_status");
    const char *status = torque_status ? torque_status : strvec_lookup(attributes, "Exit_status");
    int64_t code = 0;
    if (entry->cause != SCHED_CAUSE_UNKNOWN || !status || !number_parse_int(status, &code))
        return;
    entry->cause = cause_of_code(code, torque_status != NULL);
    /* Older servers report the signal that enforced the walltime. */
    if (code > SIGNAL_BASE && entry->time_limit.known &&
        entry->time_used.value >= entry->time_limit.value)
        entry->cause = SCHED_TIMED_OUT;
}

/* A job that went to a peer server keeps the state M in this one's history, also after its end. */
static bool ended_elsewhere(const strvec *attributes) {
    const char *comment = strvec_lookup(attributes, "comment");
    return str_equal(strvec_lookup(attributes, "job_state"), "M") &&
           (str_equal(strvec_lookup(attributes, "substate"), "92") ||
            (comment && str_starts_with(comment, "Job finished at")));
}

static void take_record(const char *id, const strvec *attributes, sched_roster *roster) {
    sched_job *entry = sched_roster_find(roster, id, strvec_lookup(attributes, "Job_Name"));
    if (!entry)
        return;
    const char *state = strvec_lookup(attributes, "job_state");
    const char *comment = strvec_lookup(attributes, "comment");
    *entry = (sched_job){
        .ref = entry->ref,
        .phase = ended_elsewhere(attributes) ? SCHED_ENDED : phase_of(state),
        .time_limit = time_named(attributes, "Resource_List.walltime"),
        .time_used = time_named(attributes, "resources_used.walltime"),
    };
    if (entry->phase == SCHED_UNANSWERED) {
        STR_COPY(entry->reason, "qstat's answer has no state that runner knows");
    } else if (entry->phase != SCHED_WAITING) {
        entry->cause = comment ? cause_of_comment(comment) : SCHED_CAUSE_UNKNOWN;
        read_ending(attributes, entry);
    } else if (str_equal(state, "H") && !comment) {
        STR_COPY(entry->reason, strvec_lookup(attributes, "depend") ? "Dependency" : "Held");
    } else {
        STR_COPY(entry->reason, comment);
    }
}

/* Reads one line with its continuations, which start with a tab, and returns what follows. */
static const char *read_line(const char *text, buffer *line) {
    buffer_truncate(line, 0);
    for (;;) {
        size_t length = strcspn(text, "\n");
        buffer_add(line, text, length - (length > 0 && text[length - 1] == '\r'));
        text += length + (text[length] != '\0');
        if (*text != '\t')
            return text;
        text++;
    }
}

void pbs_parse_jobs(const char *text, sched_roster *roster) {
    AUTO_BUFFER line = {0};
    AUTO_STRVEC attributes = {0};
    AUTO_FREE char *id = str_dup("");
    while (*text) {
        text = read_line(text, &line);
        const char *content = buffer_text(&line);
        const char *next_id = str_after(content, "Job Id:");
        const char *equals = strstr(content, " = ");
        if (next_id) {
            take_record(str_trim(id), &attributes, roster);
            strvec_free(&attributes);
            str_replace(&id, next_id);
        } else if (equals && str_starts_with(content, "    ") && equals > content + 4) {
            strvec_addf(&attributes, "%.*s=%s", (int)(equals - content - 4), content + 4,
                        equals + 3);
        }
    }
    take_record(str_trim(id), &attributes, roster);
}

void pbs_parse_absent(const char *text, sched_roster *roster, strvec *in_history) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        bool finished = strstr(lines.items[i], "Job has finished") != NULL;
        if (!finished && !strstr(lines.items[i], "Unknown Job Id"))
            continue;
        AUTO_STRVEC words = {0};
        strvec_split(&words, lines.items[i], " ");
        for (size_t w = 0; w < words.count; w++) {
            sched_job *entry = sched_roster_find(roster, words.items[w], NULL);
            if (!entry || entry->phase != SCHED_UNANSWERED)
                continue;
            entry->phase = SCHED_ENDED;
            if (finished)
                strvec_add(in_history, entry->ref.id);
        }
    }
}
