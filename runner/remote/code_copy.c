#include "remote/code_copy.h"

#include "base/str.h"
#include "snapshot/store.h"

#include <string.h>

/* A cut link loses one batch at most. Edits of up to EAGER_BYTES go unasked, to save a round trip.
 */
enum { BATCH_BYTES = 256 << 10, READ_BYTES = 8 << 20, EAGER_BYTES = 64 << 10, MOST_OFFERS = 4 };

typedef struct {
    peer *from, *to;
    const char *sum;
    snapshot code;
    json_t *offer; /* the manifest, as its differences from one that `to` has */
    buffer changes;
    json_t *wanted; /* positions in `code` */
    code_traffic *traffic;
} copy;

static void copy_free(copy *c) {
    snapshot_free(&c->code);
    json_decref(c->offer);
    json_decref(c->wanted);
    buffer_free(&c->changes);
}

bool code_list_files(peer *from, const char *setting, snapshot *code, errinfo *err) {
    AUTO_FREE char *sum = str_ndup(setting, strcspn(setting, ":"));
    AUTO_JSON *fields = json_pack("{ss}", "digest", sum);
    AUTO_MESSAGE answer = {0};
    if (!peer_ask(from, "code_list", fields, NULL, &answer, err))
        return false;
    if (!str_equal(snapshot_digest_of(answer.bytes.data, answer.bytes.length).hex, sum))
        return error_fail(err, "the list of the code's files arrived damaged");
    return snapshot_parse(answer.bytes.data, answer.bytes.length, code, err);
}

static const snapshot_entry *entry_at(const copy *c, const json_t *position) {
    return &c->code.entries[json_integer_value(position)];
}

/* The base is the newest of that host's snapshots which this machine has too. */
static void describe_changes(copy *c, const json_t *found) {
    AUTO_STRVEC recent = {0};
    AUTO_CODE_SNAPSHOT base = {0};
    AUTO_STRVEC paths = {0};
    AUTO_STRVEC removed = {0};
    jsonx_get_texts(found, "recent", &recent);
    c->offer = json_pack("{ss}", "digest", c->sum);
    c->wanted = json_array();
    for (size_t i = 0; i < recent.count && !base.count; i++)
        if (snapshot_load(recent.items[i], &base, NULL) && base.count)
            jsonx_set_text(c->offer, "base", recent.items[i]);
    snapshot_compare(&base, &c->code, &paths);
    AUTO_FREE snapshot_entry *borrowed = mem_alloc(paths.count, sizeof *borrowed);
    snapshot changed = {borrowed, 0};
    int64_t bytes = 0;
    for (size_t i = 0; i < paths.count; i++) {
        const snapshot_entry *entry = snapshot_find(&c->code, paths.items[i]);
        if (!entry) {
            strvec_add(&removed, paths.items[i]);
            continue;
        }
        borrowed[changed.count++] = *entry;
        bytes += entry->size;
        json_array_append_new(c->wanted, json_integer(entry - c->code.entries));
    }
    if (!base.count || bytes > EAGER_BYTES)
        json_array_clear(c->wanted);
    snapshot_sort(&changed);
    snapshot_format(&changed, &c->changes);
    jsonx_set(c->offer, "removed", jsonx_texts(&removed));
}

/* `content` is that of the files at those positions, end to end. */
static bool put_files(copy *c, const json_t *positions, const buffer *content, errinfo *err) {
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(positions);) {
        AUTO_JSON *fields = json_pack("{s[]}", "files");
        buffer batch = {(char *)buffer_text(content) + used, 0, 0};
        for (; i < json_array_size(positions) && batch.length < BATCH_BYTES; i++) {
            const snapshot_entry *entry = entry_at(c, json_array_get(positions, i));
            json_array_append_new(json_object_get(fields, "files"),
                                  json_pack("[sI]", entry->digest.hex, (json_int_t)entry->size));
            batch.length += (size_t)entry->size;
        }
        used += batch.length;
        if (used > content->length)
            return error_fail(err, "a file of the code arrived cut short");
        if (!peer_tell(c->to, "code_put", fields, &batch, err))
            return false;
    }
    return true;
}

static bool send_wanted(copy *c, errinfo *err) {
    for (size_t i = 0; i < json_array_size(c->wanted);) {
        AUTO_JSON *fields = json_pack("{sss[]}", "digest", c->sum, "files");
        AUTO_MESSAGE content = {0};
        json_t *positions = json_object_get(fields, "files");
        int64_t bytes = 0;
        for (; i < json_array_size(c->wanted) && bytes < READ_BYTES; i++) {
            json_array_append(positions, json_array_get(c->wanted, i));
            bytes += entry_at(c, json_array_get(c->wanted, i))->size;
        }
        if (!peer_ask(c->from, "code_read", fields, NULL, &content, err) ||
            !put_files(c, positions, &content.bytes, err))
            return false;
        c->traffic->files += json_array_size(positions);
        c->traffic->bytes += bytes;
    }
    return true;
}

static void note_lacking(copy *c, const json_t *answer) {
    AUTO_JSON *lacking = json_copy(json_object_get(answer, "lacking"));
    json_array_clear(c->wanted);
    for (size_t i = 0; i < c->code.count; i++)
        if (json_object_del(lacking, c->code.entries[i].digest.hex) == 0)
            json_array_append_new(c->wanted, json_integer((json_int_t)i));
}

static bool copy_once(peer *from, peer *to, const char *sum, code_traffic *traffic, errinfo *err) {
    AUTO(copy_free) copy c = {.from = from, .to = to, .sum = sum, .traffic = traffic};
    AUTO_JSON *fields = json_pack("{ss}", "digest", sum);
    AUTO_MESSAGE answer = {0};
    *traffic = (code_traffic){0};
    if (!peer_ask(to, "code_find", fields, NULL, &answer, err))
        return false;
    if (jsonx_get_flag(answer.fields, "stored"))
        return true;
    if (!code_list_files(from, sum, &c.code, err))
        return false;
    describe_changes(&c, answer.fields);
    for (int offers = 0; offers < MOST_OFFERS; offers++) {
        if (!send_wanted(&c, err) || !peer_ask(to, "code_offer", c.offer, &c.changes, &answer, err))
            return false;
        if (jsonx_get_flag(answer.fields, "stored"))
            return true;
        note_lacking(&c, answer.fields);
    }
    return error_fail(err, "the code does not stay whole on %s; check its disk",
                      to->link ? peer_alias(to) : "this machine");
}

bool code_copy(peer *from, peer *to, const char *setting, code_traffic *traffic, errinfo *err) {
    AUTO_FREE char *sum = str_ndup(setting, strcspn(setting, ":"));
    code_traffic unwanted;
    if (!snapshot_is_digest(sum))
        return error_fail(err, "'%.80s' is not the digest of a snapshot", sum);
    while (!copy_once(from, to, sum, traffic ? traffic : &unwanted, err))
        if (!peer_retries(from->link && !from->session.stream ? from : to, err))
            return false;
    return true;
}
