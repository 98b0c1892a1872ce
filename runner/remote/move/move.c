#include "remote/move/move.h"

#include "base/str.h"
#include "config/transplant.h"
#include "remote/code_copy.h"
#include "remote/move/fields.h"

typedef enum { STEP_CHECKING, STEP_STOPPING, STEP_STOPPED, STEP_LEAVING } move_step;

typedef struct {
    move *move;
    const move_request *asked;
    peer *source, *target;
    peer *last_asked;
    strvec told; /* the notes that the user has had */
    move_step step;
} mover;

static void mover_free(mover *m) {
    strvec_free(&m->told);
}

void move_free(move *m) {
    message_free(&m->offer);
    free(m->from);
    free(m->id);
    free(m->folder);
}

static char *name_on(const peer *p, const char *id) {
    return peer_alias(p) ? str_format("%s:%s", peer_alias(p), id) : str_dup(id);
}

static bool ask(mover *m, peer *p, const char *name, const json_t *fields, const buffer *bytes,
                message *answer, errinfo *err) {
    AUTO_STRVEC notes = {0};
    m->last_asked = p;
    if (!peer_ask(p, name, fields, bytes, answer, err))
        return false;
    jsonx_get_texts(answer->fields, "notes", &notes);
    for (size_t i = 0; i < notes.count; i++) {
        AUTO_FREE char *note = str_format("%s%s%s", peer_alias(p) ? peer_alias(p) : "",
                                          peer_alias(p) ? ": " : "", notes.items[i]);
        if (strvec_contains(&m->told, note))
            continue;
        m->asked->observer.notice(note);
        strvec_adopt(&m->told, TAKE(note));
    }
    return true;
}

static json_t *about_run(const move_request *asked, const char *word) {
    return json_pack("{so so}", "run", jsonx_text(word), "assignments",
                     jsonx_texts(asked->assignments));
}

bool move_begin(move *m, const move_request *asked, peer *source, errinfo *err) {
    AUTO_JSON *fields = about_run(asked, asked->run);
    if (!peer_ask(source, "move_describe", fields, NULL, &m->offer, err))
        return false;
    m->from = name_on(source, jsonx_word(m->offer.fields, "id"));
    return true;
}

static json_t *about_offer(const mover *m) {
    json_t *offer = m->move->offer.fields;
    AUTO_FREE char *from = peer_alias(m->source)
                               ? str_dup(m->move->from)
                               : str_format("%s:%s", jsonx_word(offer, "host"), m->move->from);
    json_t *fields = json_pack("{sO so so so sb}", "offer", offer, "from", jsonx_text(from),
                               "alias", jsonx_text(peer_alias(m->target)), "assignments",
                               jsonx_texts(m->asked->assignments), "force", m->asked->force);
    jsonx_set(fields, "client", settings_for_move(m->asked->client));
    if (peer_alias(m->target) && !settings_is_given(m->target->settings, "remote.dir"))
        json_object_set(fields, "usual_folder",
                        json_object_get(json_object_get(offer, "settings"), "below_home"));
    return fields;
}

static bool copy_code(const mover *m, errinfo *err) {
    const char *code = jsonx_word(json_object_get(m->move->offer.fields, "code"), "snapshot");
    return !*code || code_copy(m->source, m->target, code, NULL, err);
}

static bool check(mover *m, errinfo *err) {
    AUTO_JSON *fields = about_offer(m);
    AUTO_MESSAGE answer = {0};
    if (!copy_code(m, err) || !ask(m, m->target, "move_check", fields, NULL, &answer, err))
        return false;
    str_replace(&m->move->id, jsonx_word(answer.fields, "id"));
    free(m->move->folder);
    m->move->folder = jsonx_dup_text(answer.fields, "folder");
    return true;
}

/* The same pieces, as each end knows them. */
typedef struct {
    json_t *from, *to;
    int64_t bytes;
} batch;

static void batch_free(batch *b) {
    json_decref(b->from);
    json_decref(b->to);
}

static bool carry_batch(mover *m, batch *b, int64_t total, errinfo *err) {
    AUTO_JSON *reading = json_pack("{sO}", "pieces", b->from);
    AUTO_JSON *writing = json_pack("{sO}", "pieces", b->to);
    AUTO_MESSAGE content = {0};
    if (!ask(m, m->source, "move_read", reading, NULL, &content, err))
        return false;
    m->last_asked = m->target;
    if (!peer_tell(m->target, "move_write", writing, &content.bytes, err))
        return false;
    m->move->bytes += b->bytes;
    m->asked->observer.progress(m->asked->observer.context, m->move->from, m->move->bytes, total);
    json_array_clear(b->from);
    json_array_clear(b->to);
    b->bytes = 0;
    return true;
}

/* The offer's file that an item of "wanted" means; *offset and *end get the stretch that lacks. */
static json_t *wanted_file(const mover *m, const json_t *item, int64_t *offset, int64_t *end) {
    json_t *file = json_array_get(json_object_get(m->move->offer.fields, "files"),
                                  (size_t)json_integer_value(json_array_get(item, 0)));
    *offset = json_integer_value(json_array_get(item, 1));
    *end = jsonx_get_int(file, "size").value;
    if (*offset < 0 || *offset > *end || *end > INT64_MAX >> 24)
        *offset = *end = 0;
    return file;
}

static bool carry(mover *m, const json_t *wanted, errinfo *err) {
    AUTO(batch_free) batch b = {json_array(), json_array(), 0};
    int64_t total = m->move->bytes, offset = 0, end = 0;
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        wanted_file(m, json_array_get(wanted, i), &offset, &end);
        total += end - offset;
    }
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const json_t *item = json_array_get(wanted, i);
        json_t *file = wanted_file(m, item, &offset, &end);
        for (int64_t length = 0; offset < end; offset += length) {
            length = end - offset < PIECES_BYTES - b.bytes ? end - offset : PIECES_BYTES - b.bytes;
            json_array_append_new(b.from,
                                  piece_to_json(json_object_get(file, "path"), offset, length));
            json_array_append_new(b.to, piece_to_json(json_array_get(item, 2), offset, length));
            if ((b.bytes += length) == PIECES_BYTES && !carry_batch(m, &b, total, err))
                return false;
        }
    }
    return !b.bytes || carry_batch(m, &b, total, err);
}

static bool leave(mover *m, const json_t *copy, errinfo *err) {
    json_t *offer = m->move->offer.fields;
    const char *host = peer_alias(m->target) ? peer_alias(m->target) : jsonx_word(copy, "host");
    AUTO_FREE char *to = str_format("%s:%s", host, jsonx_word(copy, "id"));
    AUTO_JSON *fields = json_pack("{ss ss ss so}", "run", jsonx_word(offer, "id"), "version",
                                  jsonx_word(offer, "version"), "key", jsonx_word(copy, "key"),
                                  "to", jsonx_text(to));
    AUTO_MESSAGE answer = {0};
    json_object_set(fields, "shared", json_object_get(copy, "shared"));
    m->step = STEP_LEAVING;
    if (!ask(m, m->source, "move_leave", fields, NULL, &answer, err))
        return false;
    jsonx_set_text(offer, "key", jsonx_word(copy, "key"));
    return true;
}

static bool has_left(const mover *m) {
    return json_object_get(m->move->offer.fields, "key") != NULL;
}

static bool stop(mover *m, errinfo *err) {
    AUTO_JSON *fields = about_run(m->asked, jsonx_word(m->move->offer.fields, "id"));
    AUTO_MESSAGE final = {0};
    m->step = m->step < STEP_STOPPING ? STEP_STOPPING : m->step;
    if (!ask(m, m->source, "move_stop", fields, NULL, &final, err))
        return false;
    m->step = m->step < STEP_STOPPED ? STEP_STOPPED : m->step;
    message_free(&m->move->offer);
    m->move->offer = final;
    final = (message){0};
    return true;
}

static bool hand_over(mover *m, errinfo *err) {
    AUTO_JSON *fields = about_offer(m);
    AUTO_MESSAGE plan = {0};
    AUTO_MESSAGE copy = {0};
    return copy_code(m, err) && ask(m, m->target, "move_plan", fields, NULL, &plan, err) &&
           carry(m, json_object_get(plan.fields, "wanted"), err) &&
           ask(m, m->target, "move_unpack", fields, &m->move->offer.bytes, &copy, err) &&
           leave(m, copy.fields, err);
}

static bool start(mover *m, errinfo *err) {
    const json_t *offer = m->move->offer.fields;
    AUTO_JSON *fields = json_pack("{ss ss}", "identity", jsonx_word(offer, "identity"), "key",
                                  jsonx_word(offer, "key"));
    AUTO_MESSAGE answer = {0};
    if (!ask(m, m->target, "move_start", fields, NULL, &answer, err))
        return false;
    str_replace(&m->move->id, jsonx_word(answer.fields, "id"));
    if (*m->move->id)
        return true;
    m->step = STEP_CHECKING;
    error_fail(err, "%s has been %s", m->move->from, jsonx_word(offer, "reason"));
    return error_hint(err,
                      "Move that run instead. If it is gone for good, `runner resume --force %s` "
                      "goes on from what stayed behind.",
                      m->move->from);
}

static bool try_steps(mover *m, errinfo *err) {
    if (!has_left(m) && m->step == STEP_CHECKING && !check(m, err))
        return false;
    if (m->asked->dry_run)
        return !has_left(m) || error_fail(err, "%s has been %s", m->move->from,
                                          jsonx_word(m->move->offer.fields, "reason"));
    return (has_left(m) || stop(m, err)) && (has_left(m) || hand_over(m, err)) && start(m, err);
}

bool move_finish(move *m, const move_request *asked, peer *source, peer *target, errinfo *err) {
    AUTO(mover_free) mover work = {m, asked, source, target, .last_asked = target};
    while (!try_steps(&work, err)) {
        if (peer_retries(work.last_asked, err))
            continue;
        if (work.step == STEP_CHECKING)
            return !has_left(&work) && error_hint(err, "%s is as it was.", m->from);
        if (work.step == STEP_LEAVING)
            return error_hint(err,
                              "The same command finishes the move, if anything is left of it.");
        return error_hint(err,
                          "%s %s stopped. The same command goes on with the move, and `runner "
                          "resume %s` with the run where it is.",
                          m->from, work.step == STEP_STOPPED ? "has" : "may have", m->from);
    }
    return true;
}
