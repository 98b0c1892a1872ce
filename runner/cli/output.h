/* Results go to stdout; progress, warnings and errors to stderr. Messages are made safe for a
 * terminal here, and name runs as the user can type them (text/naming.h). */
#pragma once

#include "base/json.h"
#include "view/style.h"

view_style output_style(void);
/* Each returns the exit status: EXIT_OK unless stdout cannot be written. */
int output_text(const buffer *text);
int output_json(const json_t *value);

/* Prints the error and returns the exit status that goes with it. */
int output_error(const errinfo *err);
void output_notice(const char *format, ...) PRINTF_LIKE(1, 2);
/* Like a notice, for words that may be the trainer's, in which no run is named. */
void output_line(const char *line);
void output_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void output_warnings(const strvec *warnings);

/* Draws a rendered line on stderr in place of the last one, if stderr is a terminal. Any other
 * output, or NULL, wipes it. */
void output_progress(const char *line);
