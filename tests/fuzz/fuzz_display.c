/* No bytes from a log may come out as something that a terminal would act on. */
#include "base/utf8.h"
#include "text/display.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER line = {0};
    display_add_log_line(&line, (const char *)data, size);
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)line.data[i] < ' ' && line.data[i] != '\t')
            abort();
    if (!utf8_is_valid(buffer_text(&line), line.length) ||
        display_fit(buffer_text(&line), display_width(buffer_text(&line))) != line.length)
        abort();
    AUTO_BUFFER log = {0};
    AUTO_STRVEC last = {0};
    buffer_add(&log, data, size);
    display_last_log_lines(&log, size % 4, &last);
    if (last.count > size % 4)
        abort();
    return 0;
}
