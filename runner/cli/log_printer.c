#include "cli/log_printer.h"

#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "failure/diagnose.h"
#include "os/clock.h"
#include "text/display.h"

void log_printer_free(log_printer *printer) {
    regex_free(&printer->pattern);
    strvec_free(&printer->held);
    buffer_free(&printer->line);
    buffer_free(&printer->shown);
    buffer_free(&printer->out);
}

static const char *clean(log_printer *printer, const char *raw, size_t length) {
    buffer_truncate(&printer->line, 0);
    display_add_log_line(&printer->line, raw, length);
    return buffer_text(&printer->line);
}

/* Prints only what is new of a line that grew, and starts again for one that was redrawn. */
static void continue_line(log_printer *printer, const char *text) {
    const char *added = str_after(text, buffer_text(&printer->shown));
    if (!added)
        buffer_add_text(&printer->out, output_style().terminal ? "\r\033[K" : "\n");
    buffer_add_text(&printer->out, added ? added : text);
    buffer_truncate(&printer->shown, 0);
}

static void hold_line(log_printer *printer, const char *text) {
    size_t most = (size_t)printer->hold.value;
    if (printer->held.count < most)
        strvec_add(&printer->held, text);
    else if (most)
        str_replace(&printer->held.items[printer->held_total % most], text);
    printer->held_total++;
}

void log_printer_line(void *printer, const char *raw, size_t length) {
    log_printer *p = printer;
    const char *text = clean(p, raw, length);
    if ((p->pattern && !regex_matches(p->pattern, text, p->line.length)) ||
        (p->only_trouble && !diagnose_is_trouble(text, p->line.length)))
        return;
    if (p->hold.known) {
        hold_line(p, text);
        return;
    }
    continue_line(p, text);
    buffer_add_char(&p->out, '\n');
}

void log_printer_unfinished(log_printer *printer, const char *raw, size_t length) {
    if (printer->pattern || printer->only_trouble || clock_steady() < printer->next_unfinished)
        return;
    printer->next_unfinished = clock_steady() + 0.5;
    const char *text = clean(printer, raw, length);
    continue_line(printer, text);
    buffer_add_text(&printer->shown, text);
}

void log_printer_release_held(log_printer *printer) {
    for (size_t i = 0; i < printer->held.count; i++)
        buffer_addf(&printer->out, "%s\n",
                    printer->held.items[(printer->held_total + i) % printer->held.count]);
    strvec_free(&printer->held);
    printer->hold.known = false;
}

bool log_printer_flush(log_printer *printer) {
    printer->failed = printer->failed || output_text(&printer->out) != EXIT_OK;
    buffer_truncate(&printer->out, 0);
    return !printer->failed;
}
