#include "catalog/survey.h"

#include "catalog/surveyor.h"
#include "os/disk.h"

static json_t *free_space(const char *path) {
    int64_t bytes = disk_free_bytes(path);
    return jsonx_int((opt_int){bytes >= 0, bytes});
}

static json_t *result_of(const surveyor *s) {
    const catalog *c = s->catalog;
    json_t *result = json_object();
    if (s->trouble.text[0])
        jsonx_set_text(result, "error", s->trouble.text);
    jsonx_set(result, "entries", survey_changes(s));
    jsonx_set(result, "again", jsonx_texts(&s->again));
    jsonx_set(result, "searched", json_boolean(s->searched));
    jsonx_set(result, "folders", jsonx_texts(&s->listing.folders));
    jsonx_set(result, "data_folders", jsonx_texts(&s->listing.data_folders));
    jsonx_set(result, "restless", json_boolean(s->restless));
    jsonx_set_int(result, "growing", s->growing);
    jsonx_set_text(result, "rival", s->rival);
    jsonx_set(result, "free", free_space(c->count ? c->entries[c->count - 1].dir : s->scope.dir));
    jsonx_set(result, "log_free", free_space(s->asked->run->dir));
    return result;
}

static void surveyor_free(surveyor *s) {
    json_t *maps[] = {s->roots, s->holders, s->priors, s->before, s->due};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        json_decref(maps[i]);
    scope_free(&s->scope);
    checkpoint_listing_free(&s->listing);
    strvec_free(&s->again);
    free(s->rival);
    strvec_free(&s->open_names);
}

json_t *ckpt_survey(const survey_request *asked, catalog *c) {
    AUTO(surveyor_free)
    surveyor s = {asked,
                  c,
                  scope_of(asked->resolved, asked->run->id),
                  run_state_last_attempt(&asked->run->state),
                  .roots = json_object(),
                  .holders = json_object(),
                  .priors = json_object(),
                  .before = json_object(),
                  .due = json_object()};
    survey_find_roots(&s);
    survey_locate(&s);
    survey_admit(&s);
    catalog_sort(c);
    survey_dismiss(&s);
    survey_sort_out_extras(&s);
    survey_find_counters(&s);
    survey_group(&s);
    survey_judge(&s);
    survey_yield(&s);
    survey_judge_saves(&s);
    if (asked->thorough && !s.trouble.text[0])
        survey_find_pins(&s);
    return result_of(&s);
}
