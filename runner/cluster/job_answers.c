#include "cluster/job_answers.h"

#include "base/str.h"
#include "os/clock.h"

#include <inttypes.h>
#include <math.h>

static const double SHORTEST_MEMORY = 1, LONGEST_MEMORY = 30;

typedef struct {
    sched_job answer;
    double first_asked, last_asked; /* clock_steady */
} memory;

static struct {
    json_t *index;
    memory *items;
    size_t count;
} remembered;

/* A job that has been submitted or has started since is a new question. */
static memory *memory_of(const job_question *question) {
    const run_job *entry = question->about;
    AUTO_FREE char *key = str_format("%s %s %d %" PRId64, entry->ref.tag, entry->ref.id,
                                     question->in_flight, entry->owner);
    if (!remembered.index)
        remembered.index = json_object();
    if (!json_object_get(remembered.index, key)) {
        json_object_set_new_nocheck(remembered.index, key,
                                    json_integer((json_int_t)remembered.count));
        ARRAY_ADD(remembered.items, remembered.count)->first_asked = clock_steady();
    }
    return &remembered.items[json_integer_value(json_object_get(remembered.index, key))];
}

static bool is_stale(const job_question *question) {
    const memory *known = memory_of(question);
    double span = fmin((known->last_asked - known->first_asked) / 10, LONGEST_MEMORY);
    return known->last_asked == 0 ||
           clock_steady() - known->last_asked > fmax(span, SHORTEST_MEMORY);
}

/* Asks about every job that shares a cluster with the first, and marks them as asked. */
static void ask_cluster(const job_question *questions, size_t count, const run_job *first,
                        bool *asked) {
    AUTO_FREE sched_job *batch = mem_alloc(count, sizeof *batch);
    AUTO_FREE size_t *origins = mem_alloc(count, sizeof *origins);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const run_job *entry = questions[i].about;
        if (entry->ops != first->ops || !str_equal(entry->ref.cluster, first->ref.cluster))
            continue;
        asked[i] = true;
        origins[size] = i;
        batch[size++].ref = entry->ref;
    }
    sched_query(first->ops, batch, size);
    for (size_t i = 0; i < size; i++) {
        memory *known = memory_of(&questions[origins[i]]);
        known->answer = batch[i];
        known->last_asked = clock_steady();
    }
}

void job_answers_get(job_question *questions, size_t count) {
    AUTO_FREE bool *asked = mem_alloc(count, sizeof *asked);
    for (size_t i = 0; i < count; i++)
        if (!asked[i] && is_stale(&questions[i]))
            ask_cluster(questions, count, questions[i].about, asked);
    for (size_t i = 0; i < count; i++)
        questions[i].answer = memory_of(&questions[i])->answer;
}
