#include "observe/observe.h"

#include "base/str.h"
#include "observe/internal.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/path.h"

#include <string.h>

enum { MOST_NAMED = 64, CHUNK = 1 << 16, LONGEST_RECORD = RECORD_PATHS_LIMIT + 256 };

/* One file of records, of which `next` is the earliest not yet applied. */
typedef struct {
    char *path;
    int64_t *offset;
    int64_t size;
    size_t rank;
    bool is_of_reads;
    buffer bytes;
    size_t used;
    bool has_next;
    observer_record next;
} source;

static void name_once(strvec *names, const char *name) {
    if (names->count < MOST_NAMED && !strvec_contains(names, name))
        strvec_add(names, name);
}

static void note_overflow(observation *seen, bool is_of_reads, const char *path) {
    strvec *folders = is_of_reads ? &seen->crowded_reads : &seen->crowded;
    AUTO_FREE char *folder =
        path && folders->count < MOST_NAMED - 1 ? path_parent(path) : str_dup("/");
    *(is_of_reads ? &seen->reads_overflowed : &seen->overflowed) = true;
    name_once(folders, folder);
}

static bool read_more(source *s) {
    buffer_consume(&s->bytes, s->used);
    s->used = 0;
    size_t had = s->bytes.length;
    int64_t from = *s->offset + (int64_t)had;
    return from < s->size && file_read_range(s->path, from, CHUNK, &s->bytes, NULL) &&
           s->bytes.length > had;
}

static void advance(observation *seen, source *s) {
    for (s->has_next = false; !s->has_next;) {
        const char *start = buffer_text(&s->bytes) + s->used;
        size_t left = s->bytes.length - s->used;
        size_t length = left ? strlen(start + 1) : 0;
        bool is_last = length + 1 >= left && length <= LONGEST_RECORD;
        if (is_last && read_more(s))
            continue;
        start = buffer_text(&s->bytes) + s->used;
        s->has_next = left && observer_record_parse(start + 1, length, &s->next);
        /* The rest of the last one may be on its way. */
        if (!s->has_next && is_last)
            return;
        if (!s->has_next && length)
            note_overflow(seen, s->is_of_reads, NULL);
        s->used += length + 1;
        *s->offset += (int64_t)length + 1;
    }
    s->next.is_of_reads = s->is_of_reads;
    s->next.at.rank = s->rank;
}

static void apply_read(observation *seen, const observer_record *record) {
    json_t *index = json_object_get(seen->state->read_index, record->path);
    if (!index) {
        index = json_integer((json_int_t)seen->read_count);
        json_object_set_new_nocheck(seen->state->read_index, record->path, index);
        *ARRAY_ADD(seen->reads, seen->read_count) = (observed_read){
            .path = str_dup(record->path), .inode = record->inode, .first = record->at};
    }
    seen->reads[json_integer_value(index)].last = record->at;
}

static void apply_mount(observation *seen, const observer_record *record) {
    AUTO_FREE char *key = str_format("%zu%s", record->at.rank, record->path);
    json_object_set_new_nocheck(seen->state->mounts, key, json_string_nocheck(record->second));
}

/* By the innermost mount. */
static void name_as_host_does(const observation *seen, size_t rank, char **path) {
    if (!*path || !json_object_size(seen->state->mounts))
        return;
    AUTO_FREE char *key = str_format("%zu%s", rank, *path);
    size_t whole = strlen(key);
    for (char *end = key + whole; end; end = strrchr(key, '/')) {
        *end = '\0';
        const char *outside = json_string_value(json_object_get(seen->state->mounts, key));
        if (!outside)
            continue;
        AUTO_FREE char *named =
            str_format("%s%s", outside, *path + strlen(*path) - (whole - (size_t)(end - key)));
        str_replace(path, named);
        return;
    }
}

static void apply_change(observation *seen, const observer_record *record) {
    if (seen->on_record)
        seen->on_record(seen->context, record);
    observed_tree_apply(seen, record);
}

static void apply(observation *seen, observer_record *record) {
    record->at.attempt = seen->attempt;
    record->at.order = ++seen->state->order;
    seen->loaded = true;
    if (record->kind != RECORD_MOUNTED) {
        name_as_host_does(seen, record->at.rank, &record->path);
        name_as_host_does(seen, record->at.rank, &record->second);
    }
    if (record->kind == RECORD_MOUNTED)
        apply_mount(seen, record);
    else if (record->kind == RECORD_READ)
        apply_read(seen, record);
    else if (record->kind == RECORD_OVERFLOW)
        note_overflow(seen, record->is_of_reads, record->path);
    else if (record->kind == RECORD_UNSEEN)
        name_once(&seen->unseen, record->path);
    else
        apply_change(seen, record);
    free(record->path);
    free(record->second);
}

static char *records_beside(const char *log, const char *ending) {
    size_t stem = strlen(log) - (str_ends_with(log, OBSERVER_LOG) ? strlen(OBSERVER_LOG) : 0);
    return str_format("%.*s%s", (int)stem, log, ending);
}

char *observe_writes_path(const char *log) {
    return records_beside(log, OBSERVER_WRITES);
}

bool observe_log_ends_with(const char *log, int64_t length, int64_t tail) {
    int64_t count = tail & RECORD_TAIL_LIMIT;
    AUTO_BUFFER bytes = {0};
    return length >= count && file_read_range(log, length - count, (size_t)count, &bytes, NULL) &&
           record_tail(buffer_text(&bytes), bytes.length) == (uint64_t)tail;
}

static void open_source(observation *seen, source *s, const char *log, size_t number) {
    bool is_of_reads = number % 2;
    int64_t limit = is_of_reads ? RECORD_READS_LIMIT : RECORD_WRITES_LIMIT;
    *s = (source){
        .path = records_beside(log, is_of_reads ? OBSERVER_READS : OBSERVER_WRITES),
        .offset = &seen->state->offsets[number],
        .rank = number / 2,
        .is_of_reads = is_of_reads,
    };
    struct stat info;
    if (!file_stat(s->path, &info))
        return;
    seen->enabled = true;
    if (info.st_size >= limit || (info.st_mode & ACCESSPERMS) == RECORD_LOSSY_MODE)
        note_overflow(seen, is_of_reads, NULL);
    s->size = info.st_size < limit ? info.st_size : limit;
    /* Whoever learns of a file goes on to look at it. */
    if (*s->offset < s->size && hang_servers_answer())
        advance(seen, s);
}

static void begin_attempt(observation *seen, int64_t attempt) {
    seen->attempt = attempt;
    seen->enabled = seen->loaded = seen->overflowed = seen->reads_overflowed = false;
    strvec_free(&seen->crowded);
    strvec_free(&seen->crowded_reads);
    strvec_free(&seen->unseen);
    json_object_clear(seen->state->read_index);
    json_object_clear(seen->state->mounts);
    mem_release(&seen->state->offsets);
    seen->state->offset_count = 0;
}

static source *earliest(source *sources, size_t count) {
    source *first = NULL;
    for (source *s = sources; s < sources + count; s++)
        if (s->has_next && (!first || s->next.nanoseconds < first->next.nanoseconds))
            first = s;
    return first;
}

bool observe_refresh(observation *seen, int64_t attempt, const strvec *logs) {
    if (!seen->state) {
        seen->state = mem_alloc(1, sizeof *seen->state);
        seen->state->tree = json_object();
        seen->state->read_index = json_object();
        seen->state->mounts = json_object();
    }
    observe_state *state = seen->state;
    if (attempt != seen->attempt)
        begin_attempt(seen, attempt);
    size_t count = 2 * logs->count;
    while (state->offset_count < count)
        (void)ARRAY_ADD(state->offsets, state->offset_count);
    state->refreshes++;
    mem_release(&seen->changed);
    seen->changed_count = 0;
    int64_t order = state->order;
    AUTO_FREE source *sources = mem_alloc(count + 1, sizeof *sources);
    for (size_t i = 0; i < count; i++)
        open_source(seen, &sources[i], logs->items[i / 2], i);
    for (source *s; (s = earliest(sources, count)); advance(seen, s))
        apply(seen, &s->next);
    for (size_t i = 0; i < count; i++) {
        free(sources[i].path);
        buffer_free(&sources[i].bytes);
    }
    if (state->unsettled_count && hang_servers_answer())
        observe_settle(seen);
    return state->order != order || seen->changed_count;
}

void observe_free(observation *seen) {
    for (size_t i = 0; i < seen->file_count; i++) {
        free(seen->files[i].path);
        free(seen->files[i].former_path);
    }
    for (size_t i = 0; i < seen->read_count; i++)
        free(seen->reads[i].path);
    if (seen->state) {
        begin_attempt(seen, 0);
        json_decref(seen->state->tree);
        json_decref(seen->state->read_index);
        json_decref(seen->state->mounts);
        free(seen->state->unsettled);
        for (size_t i = 0; i < REMEMBERED_MOVES; i++) {
            free(seen->state->moves[i].from);
            free(seen->state->moves[i].to);
        }
    }
    free(seen->files);
    free(seen->changed);
    free(seen->reads);
    free(seen->state);
    *seen = (observation){0};
}

bool observe_is_complete(const observation *seen) {
    return seen->loaded && !seen->overflowed && !seen->unseen.count;
}

char *observe_explain_gap(const observation *seen) {
    if (!seen->enabled)
        return str_dup("it ran without trainer.observe");
    if (!seen->loaded)
        return str_dup("its program did not load the observer, as a static one cannot");
    if (seen->unseen.count)
        return str_format(
            "the observer cannot follow %s (a static or Go program, a container, another "
            "host, or LD_PRELOAD replaced)",
            seen->unseen.items[0]);
    if (!seen->overflowed)
        return NULL;
    if (strvec_contains(&seen->crowded, "/"))
        return str_dup("the record of its files ran out of room");
    return str_format("it wrote too many files in %s to note them all", seen->crowded.items[0]);
}

const observed_read *observe_find_read(const observation *seen, int64_t attempt, const char *path) {
    for (size_t i = 0; i < seen->read_count; i++)
        if (seen->reads[i].first.attempt == attempt && path_below(seen->reads[i].path, path))
            return &seen->reads[i];
    return NULL;
}

bool observe_may_miss_read(const observation *seen, const char *path) {
    AUTO_FREE char *folder = path_parent(path);
    for (size_t i = 0; i < seen->crowded_reads.count; i++) {
        const char *crowded = seen->crowded_reads.items[i];
        if (str_equal(crowded, "/") || str_equal(crowded, folder) || path_below(crowded, path))
            return true;
    }
    return !seen->loaded || seen->unseen.count;
}
