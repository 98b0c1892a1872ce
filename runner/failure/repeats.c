#include "failure/repeats.h"

#include "base/str.h"
#include "failure/signs.h"
#include "text/lines.h"

#include <zlib.h>

enum { REMEMBERED = 128 };

static const char retry_signs[] =
    "retry|trying again|try again|reconnect|network error|connection refused|connection reset|"
    "connection*timed out|connection*error|failed to connect|unable to connect|could not connect|"
    "backing off|unreachable|still waiting|waiting*elapsed|waiting*so "
    "far|failed*attempt|attempt*failed";
static const char trouble_signs[] =
    "error|exception|warn|fail|waiting|timeout|timed out|unavailable|refused|not ready";

/* The length of a time of day such as 12:00:07,250 that starts there, or 0. */
static size_t time_length(const char *at) {
    size_t length = 0;
    for (bool has_colon = false;; length++) {
        bool joins = length && char_is_digit(at[length + 1]) &&
                     (at[length] == ':' || (has_colon && (at[length] == '.' || at[length] == ',')));
        if (!char_is_digit(at[length]) && !joins)
            return has_colon ? length : 0;
        has_colon |= at[length] == ':';
    }
}

static uint32_t fingerprint(const folded_line *line, bool without_numbers) {
    char kept[sizeof line->text];
    size_t count = 0;
    for (size_t at = 0; at < line->length; at++) {
        if (!at || !char_is_digit(line->text[at - 1]))
            at += time_length(line->text + at);
        if (!without_numbers || !char_is_digit(line->text[at]))
            kept[count++] = line->text[at];
    }
    return (uint32_t)crc32(0, (const Bytef *)kept, (uInt)count);
}

output_kind repeats_judge(const char *output, size_t length, size_t fresh) {
    int64_t fresh_from = (int64_t)length - (int64_t)fresh;
    uint32_t seen[REMEMBERED];
    size_t count = 0;
    bool in_trouble = false;
    AUTO(lines_free) line_splitter splitter = {0};
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line)) {
        folded_line folded;
        signs_fold(&folded, line.text, line.length);
        bool retries = signs_find(&folded, retry_signs) >= 0;
        uint32_t print = fingerprint(&folded, retries);
        bool is_repeat = !line.length;
        for (size_t i = 0; i < count && i < REMEMBERED; i++)
            is_repeat |= seen[i] == print;
        if (!is_repeat && line.end > fresh_from)
            return OUTPUT_NEW;
        if (!is_repeat)
            seen[count++ % REMEMBERED] = print;
        in_trouble =
            is_repeat && (in_trouble || retries || signs_find(&folded, trouble_signs) >= 0);
    }
    return in_trouble ? OUTPUT_RETRIES : OUTPUT_REPEATS;
}
