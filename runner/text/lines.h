/* Cuts a trainer's raw output into clean lines. Bytes may come in pieces of any size; the lines do
 * not depend on where the pieces were cut. Every drawing of a redrawn line is one of them: for only
 * what stays on the screen, see text/display.h. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Of a longer line, half of this is kept from its start and half from its end. */
enum { LINES_LIMIT = 64 * 1024 };

/* Without its ending, escape sequences, or control characters other than tabs. The text does not
 * end with NUL, and lasts until the splitter's next call. */
typedef struct {
    const char *text;
    size_t length;
    int64_t end;  /* how many bytes of the stream had been taken when it ended */
    bool redrawn; /* a carriage return or backspace ended it, so the next is drawn over it */
} text_line;

/* {0} is one at the start of a stream. */
typedef struct {
    buffer held; /* the line so far */
    buffer clean;
    int64_t offset;
    bool returned;  /* a return has ended the held line; a line feed may still follow */
    bool overdraws; /* the held line is being drawn over another */
} line_splitter;

void lines_free(line_splitter *splitter);
/* Takes bytes from the front of *bytes until a line is complete; false once all are taken. */
bool lines_next(line_splitter *splitter, const char **bytes, size_t *count, text_line *line);
/* Counts `size` bytes of whole lines as taken, which the caller has dealt with itself. */
void lines_pass(line_splitter *splitter, const char **bytes, size_t *count, size_t size);
/* At the end of the stream: the last line, if it had no ending. */
bool lines_last(line_splitter *splitter, text_line *line);
/* The unfinished line, if it is a redrawing: those are written whole and ended only by the next. */
bool lines_peek(line_splitter *splitter, text_line *line);
