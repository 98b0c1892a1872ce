#include "queue/ticket.h"

#include "base/json.h"
#include "base/str.h"

#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

void ticket_free(ticket *t) {
    strvec_free(&t->allowed);
    strvec_free(&t->held);
    *t = (ticket){0};
}

void ticket_list_free(ticket_list *list) {
    for (size_t i = 0; i < list->count; i++)
        ticket_free(&list->items[i]);
    free(list->items);
    *list = (ticket_list){0};
}

void ticket_format(const ticket *t, buffer *out) {
    json_t *counts = json_array();
    for (size_t i = 0; i < t->choices; i++)
        json_array_append_new(counts, json_integer(t->counts[i]));
    AUTO_JSON *object = json_object();
    jsonx_set_int(object, "version", FORMAT_VERSION);
    jsonx_set_text(object, "run", t->run);
    jsonx_set_int(object, "pid", t->pid);
    jsonx_set_real(object, "arrived", t->arrived);
    jsonx_set_int(object, "priority", t->priority);
    jsonx_set(object, "counts", counts);
    jsonx_set(object, "allowed", jsonx_texts(&t->allowed));
    jsonx_set(object, "ordered", json_boolean(t->ordered));
    jsonx_set(object, "needs_peers", json_boolean(t->needs_peers));
    jsonx_set_int(object, "slice", t->slice);
    if (t->spreads)
        jsonx_set(object, "spreads", json_true());
    jsonx_set(object, "held", jsonx_texts(&t->held));
    jsonx_set(object, "yields", json_boolean(t->yields));
    jsonx_set(object, "yielded", json_boolean(t->yielded));
    jsonx_set_int(object, "host_memory", t->host_memory);
    jsonx_dump(out, object);
    buffer_add_char(out, '\n');
}

static int64_t bounded(int64_t value, int64_t most) {
    return value < 0 ? 0 : value > most ? most : value;
}

bool ticket_parse(const char *text, size_t length, ticket *t) {
    /* Far above any card, and small enough that thousands add up without overflow. */
    const int64_t most_bytes = (int64_t)1 << 48;
    const char *end = length ? memchr(text, '\n', length) : NULL;
    AUTO_JSON *object = end ? jsonx_parse(text, (size_t)(end - text), NULL) : NULL;
    opt_real arrived = jsonx_get_real(object, "arrived");
    if (jsonx_get_int(object, "version").value < FORMAT_VERSION || !arrived.known ||
        !isfinite(arrived.value))
        return false;
    AUTO_FREE char *run = jsonx_dup_text(object, "run");
    STR_COPY(t->run, run);
    /* It goes into other users' messages, where it must not start a line of its own. */
    for (char *c = t->run; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    t->pid = (pid_t)bounded(jsonx_get_int(object, "pid").value, INT32_MAX);
    t->arrived = arrived.value;
    t->priority = jsonx_get_int(object, "priority").value;
    const json_t *counts = json_object_get(object, "counts");
    for (size_t i = 0; i < json_array_size(counts) && t->choices < COUNT_OF(t->counts); i++) {
        int64_t count = bounded(json_integer_value(json_array_get(counts, i)), UINT16_MAX);
        if (count)
            t->counts[t->choices++] = (uint16_t)count;
    }
    jsonx_get_texts(object, "allowed", &t->allowed);
    t->ordered = jsonx_get_flag(object, "ordered");
    t->needs_peers = jsonx_get_flag(object, "needs_peers");
    t->slice = bounded(jsonx_get_int(object, "slice").value, most_bytes);
    t->spreads = jsonx_get_flag(object, "spreads");
    jsonx_get_texts(object, "held", &t->held);
    t->yields = jsonx_get_flag(object, "yields");
    t->yielded = jsonx_get_flag(object, "yielded");
    t->host_memory = bounded(jsonx_get_int(object, "host_memory").value, most_bytes);
    return true;
}

bool ticket_is_waiting(const ticket *t) {
    return t->choices && !t->held.count;
}

bool ticket_yields_to(const ticket *t, const ticket *waiter) {
    return t->yields &&
           (t->user == waiter->user ? waiter->priority > t->priority : !waiter->yielded);
}

typedef struct {
    const ticket *waiter;
    double turn;
} place;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_user_and_urgency(const void *left, const void *right) {
    const ticket *a = ((const place *)left)->waiter;
    const ticket *b = ((const place *)right)->waiter;
    int order = COMPARE(a->user, b->user);
    order = order ? order : COMPARE(b->priority, a->priority);
    order = order ? order : COMPARE(a->arrived, b->arrived);
    return order ? order : strcmp(a->name, b->name);
}

static int by_turn(const void *left, const void *right) {
    int order = COMPARE(((const place *)left)->turn, ((const place *)right)->turn);
    return order ? order : by_user_and_urgency(left, right);
}

size_t ticket_sort_by_turn(const ticket **waiters, size_t count) {
    AUTO_FREE place *places = mem_alloc(count + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (place){waiters[i], waiters[i]->arrived};
    qsort(places, count, sizeof *places, by_user_and_urgency);
    for (size_t i = 1; i < count; i++)
        if (places[i].waiter->user == places[i - 1].waiter->user)
            places[i].turn = fmax(places[i].turn, places[i - 1].turn);
    qsort(places, count, sizeof *places, by_turn);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!places[i].waiter->held.count)
            waiters[kept++] = places[i].waiter;
    return kept;
}
