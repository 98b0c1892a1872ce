#include "history/logfile.h"

#include "base/str.h"
#include "os/file.h"
#include "scores/meaning/parser.h"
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

/* Reads far enough to tell whether returns alone end the lines, as in some spreadsheets' CSV. A
 * line that is redrawn would start with one and not end with one, or get a line feed in time. */
static bool read_opening(gzip_input *input, buffer *out, bool *by_returns, errinfo *err) {
    for (size_t before = SIZE_MAX; out->length != before && out->length < OPENING;) {
        before = out->length;
        if (!gzip_read(input, out, err))
            return false;
    }
    const char *text = buffer_text(out);
    bool whole = out->length < OPENING;
    size_t length = whole ? out->length : OPENING;
    *by_returns =
        !memchr(text, '\n', length) && (*text != '\r' || (whole && text[length - 1] == '\r') ||
                                        !is_one_line_redrawn(text, length));
    return true;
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
    bool by_returns = false;
    if (!read_opening(input, newer, &by_returns, err))
        return false;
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

bool logfile_read(const char *path, score_reader *reader, logfile_ending *ending, errinfo *err) {
    bool piped = str_equal(path, "-");
    AUTO_CLOSE int fd = piped ? -1 : file_open(path, err);
    if (!piped && fd < 0)
        return false;
    AUTO_GZIP *input = gzip_open(piped ? STDIN_FILENO : fd, piped ? "standard input" : path, err);
    AUTO_BUFFER tail = {0};
    AUTO_BUFFER rest = {0};
    if (!input || !read_all(input, reader, &tail, &rest, err))
        return false;
    ending->cut_short = gzip_was_cut_short(input);
    /* The cut may have fallen in the middle of a number. */
    if (!ending->cut_short)
        score_reader_finish(reader);
    buffer_add(&tail, buffer_text(&rest), rest.length);
    ending->failure = diagnose(buffer_text(&tail), tail.length, (opt_int){0}, 0);
    return true;
}
