#include "history/logfile.h"

#include "base/str.h"
#include "failure/ending.h"
#include "os/file.h"
#include "os/path.h"
#include "scores/meaning/parser.h"
#include "scores/reader_parts.h"
#include "scores/tensorboard/format.h"
#include "scores/tensorboard/scalars.h"
#include "text/gzip.h"

#include <string.h>
#include <unistd.h>

/* A file with no line feed in so many bytes has none. */
enum { OPENING = 64 * 1024 };

/* Whether the lines, bars and bare counters apart, could all be drawings of one. */
static bool is_one_line_redrawn(const char *text, size_t length) {
    AUTO(parser_free) parser *p = parser_new(NULL, NULL);
    AUTO(lines_free) line_splitter splitter = {0};
    parser_context context = {0};
    AUTO_FREE char *first = NULL;
    bool alike = true;
    for (text_line line; alike && lines_next(&splitter, &text, &length, &line);) {
        const field_map *map = parser_read(p, &context, &line).map;
        if (map->bar || (!map->scored && field_map_has_counter(map)))
            continue;
        const char *name = map->scored ? map->fields[0].name : "";
        first = first ? first : str_dup(name);
        alike = str_equal(first, name);
    }
    buffer_free(&context.header);
    return alike;
}

static bool read_opening(gzip_input *input, buffer *out, errinfo *err) {
    for (size_t before = SIZE_MAX; out->length != before && out->length < OPENING;) {
        before = out->length;
        if (!gzip_read(input, out, err))
            return false;
    }
    return true;
}

/* As in some spreadsheets' CSV. A line that is redrawn would start with a return and not end with
 * one, or get a line feed in time. */
static bool ends_lines_by_returns(const buffer *opening) {
    const char *text = buffer_text(opening);
    bool whole = opening->length < OPENING;
    size_t length = whole ? opening->length : OPENING;
    return !memchr(text, '\n', length) && (*text != '\r' || (whole && text[length - 1] == '\r') ||
                                           !is_one_line_redrawn(text, length));
}

static void feed(score_reader *reader, char *bytes, size_t count, bool by_returns) {
    for (size_t i = 0; by_returns && i < count; i++)
        if (bytes[i] == '\r')
            bytes[i] = '\n';
    score_reader_feed(reader, 0, bytes, count);
}

/* The end of the log is left in the two buffers. They take turns, so that nothing is ever moved. */
static bool read_all(gzip_input *input, score_reader *reader, buffer *older, buffer *newer,
                     errinfo *err) {
    bool by_returns = ends_lines_by_returns(newer);
    feed(reader, newer->data, newer->length, by_returns);
    for (;;) {
        if (newer->length >= DIAGNOSE_TAIL / 2) {
            buffer spare = *older;
            *older = *newer;
            *newer = spare;
            buffer_truncate(newer, 0);
        }
        size_t start = newer->length;
        if (!gzip_read(input, newer, err))
            return false;
        if (newer->length == start)
            return true;
        feed(reader, newer->data + start, newer->length - start, by_returns);
    }
}

static bool holds_events(const char *path, const buffer *opening) {
    uint64_t length = 0;
    return str_starts_with(path_name(path), "events.out.tfevents.") ||
           (opening->length >= RECORD_HEADER && tfevents_is_header(opening->data, &length));
}

/* `bytes` holds the opening. */
static bool read_events(gzip_input *input, const char *path, buffer *bytes, score_reader *reader,
                        logfile_ending *ending, errinfo *err) {
    AUTO_FREE char *absolute = path_canonical(path);
    AUTO_FREE char *part =
        str_equal(path, "-") ? str_dup("") : event_files_part(absolute, &(strvec){0});
    AUTO(scalars_free) scalar_reader *scalars =
        scalars_new(score_reader_tracker(reader), NULL, NULL);
    while (bytes->length) {
        scalars_feed(scalars, 0, part, bytes->data, bytes->length);
        buffer_truncate(bytes, 0);
        if (!gzip_read(input, bytes, err))
            return false;
    }
    scalars_flush(scalars);
    ending->cut_short = gzip_was_cut_short(input);
    ending->events.damaged = scalars_damaged(scalars);
    return true;
}

bool logfile_read(const char *path, score_reader *reader, logfile_ending *ending, errinfo *err) {
    bool piped = str_equal(path, "-");
    if (!piped && file_is_dir(path))
        return event_files_read(path, reader, &ending->events, err);
    AUTO_CLOSE int fd = piped ? -1 : file_open(path, err);
    if (!piped && fd < 0)
        return false;
    AUTO_GZIP *input = gzip_open(piped ? STDIN_FILENO : fd, piped ? "standard input" : path, err);
    AUTO_BUFFER tail = {0};
    AUTO_BUFFER rest = {0};
    if (!input || !read_opening(input, &rest, err))
        return false;
    if (holds_events(path, &rest))
        return read_events(input, path, &rest, reader, ending, err);
    if (!read_all(input, reader, &tail, &rest, err))
        return false;
    ending->cut_short = gzip_was_cut_short(input);
    /* The cut may have fallen in the middle of a number. */
    if (!ending->cut_short)
        score_reader_finish(reader);
    buffer_add(&tail, buffer_text(&rest), rest.length);
    ending->failure = ending_of_log(buffer_text(&tail), tail.length);
    return true;
}
