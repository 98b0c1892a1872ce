#include "cli/output.h"

#include "cli/caller.h"
#include "cli/command.h"
#include "os/file.h"
#include "text/display.h"
#include "text/naming.h"

#include <unistd.h>

static bool progress_is_showing;

view_style output_style(void) {
    return style_of_stream(STDOUT_FILENO);
}

void output_progress(const char *line) {
    view_style style = style_of_stream(STDERR_FILENO);
    if (!style.terminal || (!line && !progress_is_showing))
        return;
    AUTO_BUFFER out = {0};
    buffer_add_char(&out, '\r');
    if (line)
        buffer_add(&out, line, display_fit(line, style.width - 1));
    buffer_add_text(&out, style.colour ? "\033[0m\033[K" : "\033[K");
    file_write_all(STDERR_FILENO, out.data, out.length);
    progress_is_showing = line != NULL;
}

int output_text(const buffer *text) {
    output_progress(NULL);
    if (file_write_all(STDOUT_FILENO, text->data, text->length))
        return EXIT_OK;
    errinfo err;
    error_system(&err, "cannot write the output");
    return output_error(&err);
}

int output_json(const json_t *value) {
    AUTO_BUFFER text = {0};
    caller_label(value);
    jsonx_dump_pretty(&text, value);
    return output_text(&text);
}

static void print(tone how, const char *label, const char *message) {
    view_style style = style_of_stream(STDERR_FILENO);
    AUTO_BUFFER out = {0};
    style_add(&out, &style, how, label);
    display_add_lines(&out, message);
    buffer_add_char(&out, '\n');
    output_progress(NULL);
    file_write_all(STDERR_FILENO, out.data, out.length);
}

void output_line(const char *line) {
    print(TONE_PLAIN, "", line);
}

static void say(tone how, const char *label, const char *message) {
    AUTO_FREE char *named = naming_message(message);
    print(how, label, named);
}

PRINTF_LIKE(3, 0) static void vsay(tone how, const char *label, const char *format, va_list args) {
    AUTO_BUFFER message = {0};
    buffer_vaddf(&message, format, args);
    say(how, label, buffer_text(&message));
}

int output_error(const errinfo *err) {
    say(TONE_BAD, "runner: ", err->text);
    return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

void output_notice(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsay(TONE_PLAIN, "", format, args);
    va_end(args);
}

void output_warning(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsay(TONE_WARNING, "warning: ", format, args);
    va_end(args);
}

void output_warnings(const strvec *warnings) {
    for (size_t i = 0; i < warnings->count; i++)
        output_warning("%s", warnings->items[i]);
}
