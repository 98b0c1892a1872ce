#include "view/style.h"

#include "base/str.h"
#include "text/display.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool locale_is_utf8(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

static struct {
    bool set;
    view_style style;
} overrides[STDERR_FILENO + 1];

void style_override(int fd, view_style style) {
    overrides[fd].set = true;
    overrides[fd].style = style;
}

view_style style_of_stream(int fd) {
    if (fd >= 0 && fd <= STDERR_FILENO && overrides[fd].set)
        return overrides[fd].style;
    view_style style = {.unicode = locale_is_utf8()};
    style.terminal = isatty(fd) && !str_equal(getenv("TERM"), "dumb");
    style.colour = style.terminal && str_is_empty(getenv("NO_COLOR"));
    struct winsize size = {0};
    if (style.terminal)
        style.width = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    return style;
}

void style_add(buffer *out, const view_style *style, tone how, const char *text) {
    static const char *const codes[] = {
        [TONE_BOLD] = "1",     [TONE_DIM] = "2",  [TONE_GOOD] = "32",
        [TONE_WARNING] = "33", [TONE_BAD] = "31", [TONE_ACTIVE] = "36",
    };
    bool painted = style->colour && how != TONE_PLAIN && *text;
    if (painted)
        buffer_addf(out, "\033[%sm", codes[how]);
    display_add(out, text);
    if (painted)
        buffer_add_text(out, "\033[0m");
}

void style_add_bar(buffer *out, const view_style *style, double fraction, size_t width) {
    size_t filled = (size_t)(fmin(fmax(fraction, 0), 1) * (double)width);
    AUTO_BUFFER done = {0};
    AUTO_BUFFER rest = {0};
    buffer_add_repeated(&done, style->unicode ? "━" : "=", filled);
    if (filled < width) {
        const char *track = style->colour ? "━" : "─";
        buffer_add_text(&rest, style->unicode ? "╺" : ">");
        buffer_add_repeated(&rest, style->unicode ? track : ".", width - filled - 1);
    }
    style_add(out, style, TONE_ACTIVE, buffer_text(&done));
    style_add(out, style, TONE_DIM, buffer_text(&rest));
}
