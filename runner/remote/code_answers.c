/* The store's side of code_copy.h. */
#include "base/str.h"
#include "remote/questions.h"
#include "snapshot/receive.h"
#include "snapshot/store.h"

/* {digest} -> {stored}, and if not, {recent: [digests]} */
bool answer_code_find(const question *q, message *answer, errinfo *err) {
    (void)err;
    AUTO_STRVEC recent = {0};
    bool is_stored = snapshot_hold(jsonx_word(q->fields, "digest"), NULL, NULL);
    if (!is_stored)
        snapshot_list_recent(&recent);
    jsonx_set(answer->fields, "stored", json_boolean(is_stored));
    jsonx_set(answer->fields, "recent", jsonx_texts(&recent));
    return true;
}

/* {digest} -> its manifest */
bool answer_code_list(const question *q, message *answer, errinfo *err) {
    AUTO_CODE_SNAPSHOT code = {0};
    if (!snapshot_load(jsonx_word(q->fields, "digest"), &code, err))
        return false;
    snapshot_format(&code, &answer->bytes);
    return true;
}

/* {digest, files: [positions in the manifest]} -> their contents */
bool answer_code_read(const question *q, message *answer, errinfo *err) {
    AUTO_CODE_SNAPSHOT code = {0};
    if (!snapshot_load(jsonx_word(q->fields, "digest"), &code, err))
        return false;
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(&code);
    const json_t *files = json_object_get(q->fields, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        size_t position = (size_t)json_integer_value(json_array_get(files, i));
        if (position >= code.count || answer->bytes.length > MESSAGE_MAX_BYTES)
            return error_fail(err, "more was asked for than the snapshot has");
        if (!snapshot_read(reader, &code.entries[position], &answer->bytes, err))
            return false;
    }
    return true;
}

/* {files: [[digest, size]]} and their contents */
bool answer_code_put(const question *q, message *answer, errinfo *err) {
    (void)answer;
    const json_t *files = json_object_get(q->fields, "files");
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        size_t size = (size_t)json_integer_value(json_array_get(file, 1));
        if (size > q->bytes->length - used)
            return error_fail(err, "a file of the code arrived cut short");
        if (!snapshot_accept_object(json_string_value(json_array_get(file, 0)),
                                    buffer_text(q->bytes) + used, size, err))
            return error_wrap(err, "cannot keep the code");
        used += size;
    }
    return true;
}

/* Adds the base's files, but for those that were changed or removed. */
static bool add_unchanged(const question *q, snapshot *code, errinfo *err) {
    AUTO_CODE_SNAPSHOT base = {0};
    AUTO_STRVEC removed = {0};
    AUTO_JSON *is_removed = json_object();
    const char *sum = jsonx_word(q->fields, "base");
    if (*sum && !snapshot_load(sum, &base, err))
        return false;
    jsonx_get_texts(q->fields, "removed", &removed);
    for (size_t i = 0; i < removed.count; i++)
        json_object_set_new_nocheck(is_removed, removed.items[i], json_true());
    size_t changed = code->count;
    for (size_t i = 0; i < base.count; i++) {
        snapshot_entry *entry = &base.entries[i];
        if (json_object_get(is_removed, entry->path) ||
            snapshot_find(&(snapshot){code->entries, changed}, entry->path))
            continue;
        *ARRAY_ADD(code->entries, code->count) = *entry;
        entry->path = NULL;
    }
    snapshot_sort(code);
    return true;
}

/* The whole is parsed once more, since a link and a path through it may come from either part. */
static bool read_offer(const question *q, snapshot *code, errinfo *err) {
    AUTO_CODE_SNAPSHOT merged = {0};
    AUTO_BUFFER manifest = {0};
    if (!snapshot_parse(buffer_text(q->bytes), q->bytes->length, &merged, err) ||
        !add_unchanged(q, &merged, err))
        return false;
    snapshot_format(&merged, &manifest);
    if (!str_equal(snapshot_digest_of(manifest.data, manifest.length).hex,
                   jsonx_word(q->fields, "digest")))
        return error_fail(err, "the list of its files arrived damaged");
    return snapshot_parse(manifest.data, manifest.length, code, err);
}

/* {digest, base, removed: [paths]} and a manifest of the rest -> {stored, lacking: {digest: true}}
 */
bool answer_code_offer(const question *q, message *answer, errinfo *err) {
    AUTO_CODE_SNAPSHOT code = {0};
    AUTO_STRVEC lacking = {0};
    digest_text sum;
    if (!read_offer(q, &code, err))
        return error_wrap(err, "cannot take the code");
    snapshot_list_lacking(&code, &lacking);
    if (!lacking.count && !snapshot_assemble(&code, &sum, err)) {
        /* Arrivals that proved damaged have been dropped. */
        snapshot_list_lacking(&code, &lacking);
        if (!lacking.count)
            return error_wrap(err, "cannot keep the code");
    }
    json_t *set = json_object();
    for (size_t i = 0; i < lacking.count; i++)
        jsonx_set(set, lacking.items[i], json_true());
    jsonx_set(answer->fields, "lacking", set);
    jsonx_set(answer->fields, "stored", json_boolean(!lacking.count));
    return true;
}
