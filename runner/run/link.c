#include "run/link.h"

#include "base/str.h"

static const char *const names[] = {[GIVEN_BEST] = "best", [GIVEN_LATEST] = "latest"};

bool run_link_is_pending(const run_link *link, const settings *s) {
    const char *wanted = settings_text(s, AFTER_KEY);
    return wanted && !str_equal(wanted, link->runs);
}

void run_link_add_to(const run_link *link, json_t *event) {
    jsonx_set_text(event, "runs", link->runs);
    jsonx_set_text(event, "source", link->source);
    for (size_t i = 0; i < GIVEN_COUNT; i++)
        jsonx_set(event, names[i],
                  json_pack("{sosI}", "path", jsonx_text(link->given[i].path), "stamp",
                            (json_int_t)link->given[i].stamp));
}

run_link run_link_from_event(const json_t *event) {
    run_link link = {.runs = jsonx_dup_text(event, "runs"),
                     .source = jsonx_dup_text(event, "source")};
    for (size_t i = 0; i < GIVEN_COUNT; i++) {
        const json_t *given = json_object_get(event, names[i]);
        link.given[i] =
            (given_checkpoint){jsonx_dup_text(given, "path"), jsonx_get_int(given, "stamp").value};
    }
    return link;
}

void run_link_free(run_link *link) {
    free(link->runs);
    free(link->source);
    for (size_t i = 0; i < GIVEN_COUNT; i++)
        free(link->given[i].path);
    *link = (run_link){0};
}
