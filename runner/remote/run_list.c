#include "remote/run_list.h"

#include "base/str.h"
#include "text/naming.h"

#include <string.h>

json_t *run_entry_of(const run_summary *s) {
    AUTO_BUFFER text = {0};
    summary_format(s, &text);
    return json_pack("{soso}", "summary", jsonx_text(text.data), "json", summary_to_json(s));
}

json_t *listed_run_json(const listed_run *r) {
    json_t *object = json_object();
    json_object_update(object, json_object_get(r->entry, "json"));
    jsonx_set_text(object, "remote", r->alias);
    return object;
}

char *run_list_qualify(const char *alias, const char *name) {
    return str_format("%s%s%s", alias ? alias : "", alias ? ":" : "", name);
}

static void qualify(const char *alias, char **name) {
    AUTO_FREE char *plain = TAKE(*name);
    *name = plain ? run_list_qualify(alias, plain) : NULL;
}

/* `places` has the position of each run so far. */
static void add_run(run_list *list, const host_pool *pool, size_t host, const json_t *entry,
                    json_t *places) {
    AUTO_FREE char *text = jsonx_dup_text(entry, "summary");
    listed_run r = {.entry = entry, .alias = pool->hosts[host].alias, .host = host};
    if (!text || !summary_parse(text, strlen(text), &r.summary))
        return;
    AUTO_FREE char *key = r.summary.created.known
                              ? str_format("%s %.17g", r.summary.id, r.summary.created.value)
                              : run_list_qualify(r.alias, r.summary.id);
    opt_int place = jsonx_get_int(places, key);
    qualify(r.alias, &r.summary.id);
    qualify(r.alias, &r.summary.sweep);
    qualify(r.alias, &r.summary.leader);
    AUTO_FREE char *reason = TAKE(r.summary.reason);
    r.summary.reason = reason ? naming_advice_of(r.alias, reason) : NULL;
    if (!place.known || !list->items) {
        json_object_set_new_nocheck(places, key, json_integer((json_int_t)list->count));
        *ARRAY_ADD(list->items, list->count) = r;
        return;
    }
    listed_run *known = &list->items[place.value];
    bool is_better =
        str_equal(jsonx_word(pool->hosts[host].answer, "host"), r.summary.host) &&
        !str_equal(jsonx_word(pool->hosts[known->host].answer, "host"), r.summary.host);
    summary_free(is_better ? &known->summary : &r.summary);
    if (is_better)
        *known = r;
}

static int newest_first(const void *a, const void *b) {
    const run_summary *p = &((const listed_run *)a)->summary;
    const run_summary *q = &((const listed_run *)b)->summary;
    int order = (p->created.value < q->created.value) - (p->created.value > q->created.value);
    return order ? order : str_compare_natural(q->id, p->id);
}

run_list run_list_of(const host_pool *pool) {
    run_list list = {0};
    AUTO_JSON *places = json_object();
    for (size_t host = 0; host < pool->count; host++) {
        const json_t *runs = json_object_get(pool->hosts[host].answer, "runs");
        for (size_t i = 0; i < json_array_size(runs); i++)
            add_run(&list, pool, host, json_array_get(runs, i), places);
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, newest_first);
    return list;
}

void run_list_free(run_list *list) {
    for (size_t i = 0; i < list->count; i++)
        summary_free(&list->items[i].summary);
    free(list->items);
    *list = (run_list){0};
}

summary_list run_list_take_summaries(run_list *list) {
    summary_list runs = {.items = mem_alloc(list->count, sizeof(run_summary)),
                         .count = list->count};
    for (size_t i = 0; i < list->count; i++) {
        runs.items[i] = list->items[i].summary;
        list->items[i].summary = (run_summary){0};
    }
    return runs;
}
