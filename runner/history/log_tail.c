#include "history/log_tail.h"

#include "os/file.h"

#include <string.h>

enum { CHUNK = 128 << 10, LONGEST_LINE = 1 << 20 };

void log_tail_free(log_tail *tail) {
    free(tail->file);
    free(tail->path);
    buffer_free(&tail->unfinished);
    *tail = (log_tail){0};
}

static void open_attempt(log_tail *tail, const run *r, size_t index) {
    AUTO_STRVEC logs = {0};
    if (!tail->file)
        run_list_logs(r, r->state.attempts[index].number, &logs);
    const char *of_rank = tail->rank < logs.count ? logs.items[tail->rank] : "";
    str_replace(&tail->path, tail->file ? tail->file : of_rank);
    tail->attempt_index = index;
    tail->offset = 0;
}

static size_t part_count(const log_tail *tail, const run *r) {
    return tail->file ? 1 : r->state.attempt_count;
}

/* Goes back over up to *lines lines of the open file, and counts them off. */
static void seek_in_file(log_tail *tail, int64_t *lines) {
    int64_t size = file_size(tail->path);
    tail->offset = size > 0 ? size : 0;
    if (size <= 0 || *lines == 0)
        return;
    /* The last byte belongs to the last line, whether it ends it or not. */
    for (int64_t end = size - 1; end > 0;) {
        int64_t start = end > CHUNK ? end - CHUNK : 0;
        AUTO_BUFFER chunk = {0};
        file_read_range(tail->path, start, (size_t)(end - start), &chunk, NULL);
        for (size_t i = chunk.length; i-- > 0;) {
            if (chunk.data[i] == '\n' && --*lines == 0) {
                tail->offset = start + (int64_t)i + 1;
                return;
            }
        }
        end = start;
    }
    tail->offset = 0;
    --*lines;
}

void log_tail_seek_back(log_tail *tail, const run *r, int64_t lines) {
    for (size_t index = part_count(tail, r); index-- > 0;) {
        open_attempt(tail, r, index);
        seek_in_file(tail, &lines);
        if (lines == 0)
            return;
    }
}

json_t *log_tail_place(const log_tail *tail) {
    int64_t offset = tail->offset - (int64_t)tail->unfinished.length;
    return json_pack("[II]", (json_int_t)tail->attempt_index, (json_int_t)offset);
}

void log_tail_go_to(log_tail *tail, const run *r, const json_t *place) {
    size_t index = (size_t)json_integer_value(json_array_get(place, 0));
    int64_t offset = json_integer_value(json_array_get(place, 1));
    if (index >= part_count(tail, r) || offset < 0)
        return;
    open_attempt(tail, r, index);
    tail->offset = offset;
}

static bool ends_mid_line(const log_tail *tail) {
    AUTO_BUFFER last = {0};
    return tail->offset && file_read_range(tail->path, tail->offset - 1, 1, &last, NULL) &&
           last.length && last.data[0] != '\n';
}

bool log_tail_read(log_tail *tail, const run *r, buffer *bytes) {
    if (!tail->path && part_count(tail, r))
        open_attempt(tail, r, 0);
    size_t before = bytes->length;
    while (tail->path && bytes->length == before) {
        int64_t size = file_size(tail->path);
        /* An attempt's log is cut back after its end, to where an image goes on from. */
        if (size < tail->offset)
            tail->offset =
                !tail->file && size > 0 && r->state.attempts[tail->attempt_index].ended.known ? size
                                                                                              : 0;
        if (size > tail->offset)
            file_read_range(tail->path, tail->offset, CHUNK, bytes, NULL);
        tail->offset += (int64_t)(bytes->length - before);
        if (bytes->length > before || tail->attempt_index + 1 >= part_count(tail, r))
            break;
        if (ends_mid_line(tail))
            buffer_add_char(bytes, '\n');
        open_attempt(tail, r, tail->attempt_index + 1);
    }
    return bytes->length > before;
}

static void bound_unfinished(buffer *line, log_line_visitor visit, void *context) {
    if (line->length < LONGEST_LINE)
        return;
    /* A bar that has been redrawn for hours needs only its last few states. */
    size_t older = line->length - CHUNK;
    const char *redraw = memchr(line->data + older, '\r', CHUNK / 2);
    if (!redraw)
        visit(context, line->data, line->length);
    buffer_consume(line, redraw ? (size_t)(redraw - line->data) : line->length);
}

bool log_tail_read_lines(log_tail *tail, const run *r, log_line_visitor visit, void *context) {
    buffer *text = &tail->unfinished;
    size_t searched = text->length;
    if (!log_tail_read(tail, r, text))
        return false;
    size_t start = 0;
    for (const char *end; (end = memchr(text->data + searched, '\n', text->length - searched));) {
        searched = (size_t)(end - text->data) + 1;
        visit(context, text->data + start, searched - start - 1);
        start = searched;
    }
    buffer_consume(text, start);
    bound_unfinished(text, visit, context);
    return true;
}
