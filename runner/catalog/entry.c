/* An entry of the catalogue as an event, and back. Fields that release 0.1.0 did not have are left
 * out where they hold what its entries are read as. */
#include "base/str.h"
#include "catalog/catalog.h"
#include "os/path.h"
#include "run/events.h"

static const char *const place_names[] = {"original", "compressed", "aside", "gone"};
static const char *const proof_names[] = {"none", "folder", "observed"};
static const char *const kind_names[] = {"", "possible", "guessed", "none"};
static const char *const part_names[] = {"", "second", "state"};
static const char *const content_names[] = {"", "text", "data", "arrays", "state", "model"};
static const char *const link_names[] = {"open", "", "untold"};

const char *catalog_place_name(catalog_place place) {
    return place_names[place];
}

/* The last name stands for any other. */
static size_t index_of(const char *name, const char *const *names, size_t count) {
    size_t i = 0;
    while (i + 1 < count && !str_equal(name, names[i]))
        i++;
    return i;
}

#define INDEX_OF(event, key, names) index_of(jsonx_word(event, key), names, COUNT_OF(names))

static void set_word(json_t *event, const char *key, const char *word) {
    if (!str_is_empty(word))
        jsonx_set_text(event, key, word);
}

static void set_flag(json_t *event, const char *key, bool flag) {
    if (flag)
        jsonx_set(event, key, json_true());
}

static void set_number(json_t *event, const char *key, opt_int number) {
    if (number.known)
        jsonx_set_int(event, key, number.value);
}

static void add_evidence(json_t *event, const catalog_entry *e) {
    jsonx_set_text(event, "proof", proof_names[e->proof]);
    set_number(event, "extras", (opt_int){e->shape.extras != 0, e->shape.extras});
    set_number(event, "own_extras", (opt_int){e->own_extras != 0, e->own_extras});
    set_word(event, "vault", e->vault);
    set_word(event, "kind", kind_names[e->kind]);
    set_word(event, "part", part_names[e->part]);
    set_word(event, "holds", content_names[e->holds]);
    set_flag(event, "incidental", e->incidental);
    jsonx_set_int(event, "era", e->order.era);
    jsonx_set_real(event, "order", e->order.time);
    set_number(event, "save", (opt_int){e->save != e->serial, e->save});
    set_flag(event, "pinned", e->pinned);
    set_flag(event, "favoured", e->favoured);
    set_number(event, "rank_token", (opt_int){e->rank_token > 0, (int64_t)e->rank_token});
    set_flag(event, "folder_counts", e->folder_counts);
    set_flag(event, "rewritten", e->rewritten);
    set_flag(event, "held", e->held);
    jsonx_set(event, "began", jsonx_real(e->began.time));
    set_number(event, "rank", (opt_int){e->began.stream > 0, (int64_t)e->began.stream});
    set_number(event, "log_length", e->began.offset);
    set_number(event, "log_tail", (opt_int){e->log_tail != 0, e->log_tail});
    jsonx_set_real(event, "touched", e->touched);
    set_number(event, "inner_epoch", e->epoch);
    set_number(event, "inner_step", e->step);
    set_word(event, "names_best", e->names_best);
    set_word(event, "best_by", e->best_by);
    if (e->best_merit.known)
        jsonx_set_real(event, "best_merit", e->best_merit.value);
    set_word(event, "link", link_names[e->link]);
    set_flag(event, "metric_given", e->metric_given);
    set_flag(event, "score_guessed", e->score_guessed);
    set_flag(event, "praised", e->praised);
    set_flag(event, "pruned", e->pruned);
    set_flag(event, "needed", e->needed);
    set_flag(event, "spared", e->spared);
}

json_t *catalog_entry_event(const catalog_entry *e) {
    json_t *event = events_checkpoint(e->serial);
    jsonx_set_text(event, "dir", e->dir);
    jsonx_set_text(event, "name", e->name);
    jsonx_set_int(event, "attempt", e->attempt);
    jsonx_set(event, "folder", json_boolean(e->shape.is_folder));
    jsonx_set_int(event, "size", e->shape.size);
    jsonx_set_int(event, "members", e->shape.members);
    jsonx_set_real(event, "modified", e->shape.modified);
    jsonx_set_int(event, "stamp", e->shape.stamp);
    jsonx_set_text(event, "place", catalog_place_name(e->place));
    jsonx_set(event, "copied", json_boolean(e->copied));
    jsonx_set_text(event, "health", checkpoint_health_name(e->health));
    jsonx_set_text(event, "reason", e->reason);
    jsonx_set_text(event, "format", e->format);
    jsonx_set(event, "verified", json_boolean(e->verified));
    jsonx_set(event, "open", json_boolean(e->open));
    jsonx_set_text(event, "sha256", e->sha256.hex);
    jsonx_set(event, "epoch", jsonx_real(e->scores.epoch));
    jsonx_set(event, "step", jsonx_int(e->scores.step));
    jsonx_set(event, "loss", jsonx_real(e->scores.loss));
    jsonx_set(event, "score", jsonx_real(e->scores.score));
    jsonx_set_text(event, "metric", e->metric);
    jsonx_set(event, "maximise", json_boolean(e->maximise));
    add_evidence(event, e);
    return event;
}

static void parse_evidence(const json_t *event, catalog_entry *e) {
    opt_int era = jsonx_get_int(event, "era"), save = jsonx_get_int(event, "save");
    const char *proof = jsonx_word(event, "proof");
    e->proof = str_equal(proof, proof_names[PROOF_OBSERVED]) ? PROOF_OBSERVED
               : str_equal(proof, proof_names[PROOF_FOLDER]) ? PROOF_FOLDER
                                                             : PROOF_NONE;
    e->kind = (checkpoint_kind)INDEX_OF(event, "kind", kind_names);
    e->part = (checkpoint_part)INDEX_OF(event, "part", part_names);
    e->holds = (content_kind)INDEX_OF(event, "holds", content_names);
    e->incidental = jsonx_get_flag(event, "incidental");
    /* Release 0.1.0 gave serials in the order in which it found them. */
    e->order = era.known ? (catalog_order){era.value, jsonx_get_real(event, "order").value}
                         : (catalog_order){e->attempt, (double)e->serial};
    e->save = save.known ? save.value : e->serial;
    e->shape.extras = jsonx_get_int(event, "extras").value;
    e->own_extras = jsonx_get_int(event, "own_extras").value;
    e->pinned = jsonx_get_flag(event, "pinned");
    e->favoured = jsonx_get_flag(event, "favoured");
    e->rank_token = (size_t)jsonx_get_int(event, "rank_token").value;
    e->folder_counts = jsonx_get_flag(event, "folder_counts");
    e->rewritten = jsonx_get_flag(event, "rewritten");
    e->held = jsonx_get_flag(event, "held");
    e->began = (timeline_moment){jsonx_get_real(event, "began"),
                                 (size_t)jsonx_get_int(event, "rank").value,
                                 jsonx_get_int(event, "log_length")};
    e->log_tail = jsonx_get_int(event, "log_tail").value;
    e->touched = jsonx_get_real(event, "touched").value;
    e->epoch = jsonx_get_int(event, "inner_epoch");
    e->step = jsonx_get_int(event, "inner_step");
    e->vault = jsonx_dup_text(event, "vault");
    e->names_best = jsonx_dup_text(event, "names_best");
    e->best_by = jsonx_dup_text(event, "best_by");
    e->best_merit = jsonx_get_real(event, "best_merit");
    e->link = (link_state)INDEX_OF(event, "link", link_names);
    e->metric_given = jsonx_get_flag(event, "metric_given");
    e->score_guessed = era.known ? jsonx_get_flag(event, "score_guessed")
                                 : e->scores.score.known || e->scores.loss.known;
    e->praised = jsonx_get_flag(event, "praised");
    e->pruned = jsonx_get_flag(event, "pruned");
    e->needed = jsonx_get_flag(event, "needed");
    e->spared = jsonx_get_flag(event, "spared");
}

catalog_entry catalog_entry_parse(const json_t *event) {
    catalog_entry e = {
        .serial = jsonx_get_int(event, "serial").value,
        .name = jsonx_dup_text(event, "name"),
        .attempt = jsonx_get_int(event, "attempt").value,
        .shape = {jsonx_get_flag(event, "folder"), jsonx_get_int(event, "size").value,
                  jsonx_get_int(event, "members").value, jsonx_get_real(event, "modified").value,
                  jsonx_get_int(event, "stamp").value},
        .place = (catalog_place)INDEX_OF(event, "place", place_names),
        .copied = jsonx_get_flag(event, "copied"),
        .health = checkpoint_health_parse(jsonx_word(event, "health")),
        .reason = jsonx_dup_text(event, "reason"),
        .format = jsonx_dup_text(event, "format"),
        .verified = jsonx_get_flag(event, "verified"),
        .open = jsonx_get_flag(event, "open"),
        .scores = {jsonx_get_real(event, "epoch"), jsonx_get_int(event, "step"),
                   jsonx_get_real(event, "loss"), jsonx_get_real(event, "score")},
        .metric = jsonx_dup_text(event, "metric"),
        .maximise = jsonx_get_flag(event, "maximise")};
    STR_COPY(e.sha256.hex, jsonx_word(event, "sha256"));
    parse_evidence(event, &e);
    AUTO_FREE char *dir = jsonx_dup_text(event, "dir");
    if (dir && e.name)
        catalog_entry_set_dir(&e, dir);
    return e;
}

void catalog_entry_set_dir(catalog_entry *e, const char *dir) {
    str_replace(&e->dir, dir);
    free(e->path);
    free(e->series);
    free(e->line);
    free(e->all_ranks);
    e->path = str_format("%s/%s", str_equal(e->dir, "/") ? "" : e->dir, e->name);
    AUTO_FREE char *counted =
        e->folder_counts ? checkpoint_name_with_counter(e->path) : str_dup(e->path);
    AUTO_FREE char *told = checkpoint_name_with_rank(counted, e->rank_token);
    e->series = checkpoint_name_series(told);
    e->line = checkpoint_name_line(told);
    e->is_image = checkpoint_name_is_image(e->name);
    e->numbers = e->is_image ? (checkpoint_numbers){0} : checkpoint_name_numbers(told);
    e->all_ranks = e->numbers.rank.known ? checkpoint_name_of_all_ranks(told) : NULL;
    if (e->is_image)
        str_replace(&e->line, e->series);
    e->is_called_best = checkpoint_name_is_best(e->path);
    e->is_export = e->is_called_best || checkpoint_name_is_export(e->name);
    e->numbered |= (e->numbers.counts && !e->rewritten) || e->is_image;
}

void catalog_entry_free(catalog_entry *e) {
    char *texts[] = {e->dir,  e->name,   e->reason, e->format, e->metric,    e->names_best,
                     e->path, e->series, e->line,   e->vault,  e->all_ranks, e->best_by};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
