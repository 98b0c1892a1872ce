#include "text/regex.h"

#include "base/utf8.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Far more than a sane pattern needs on one line, and some milliseconds for one that is not. */
enum { MATCH_STEPS = 1000000, MATCH_HEAP_KIB = 16 * 1024 };
/* Of a pattern in a message, so that there is room for what is wrong with it. */
enum { SHOWN_LENGTH = 120 };

struct regex {
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    const char *subject;
    /* Each entry is the group's number in two bytes, then its name. */
    PCRE2_SPTR names;
    uint32_t name_count, name_entry_size;
};

/* Matching bytes is quicker, and differs only where the pattern itself is not ASCII. */
static uint32_t encoding_options(const char *pattern) {
#ifdef PCRE2_MATCH_INVALID_UTF
    for (const char *at = pattern; *at; at++)
        if (*at & 0x80)
            return utf8_is_valid(at, strlen(at)) ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0;
#endif
    return 0;
}

regex *regex_new(const char *pattern, errinfo *err) {
    int problem = 0;
    PCRE2_SIZE where = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_DUPNAMES | encoding_options(pattern), &problem, &where, NULL);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(problem, message, sizeof message);
        error_record(err, ERROR_USAGE, 0, "`%.*s%s` is no regular expression: %s, at character %zu",
                     SHOWN_LENGTH, pattern, strlen(pattern) > SHOWN_LENGTH ? "..." : "",
                     (const char *)message, (size_t)where);
        return NULL;
    }
    /* Where this fails, as on a system that forbids executable memory, PCRE2 interprets. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    regex *expression = mem_alloc(1, sizeof *expression);
    expression->code = code;
    expression->match = pcre2_match_data_create_from_pattern(code, NULL);
    expression->limits = pcre2_match_context_create(NULL);
    if (!expression->match || !expression->limits)
        abort();
    pcre2_set_match_limit(expression->limits, MATCH_STEPS);
    pcre2_set_heap_limit(expression->limits, MATCH_HEAP_KIB);
    pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, &expression->names);
    pcre2_pattern_info(code, PCRE2_INFO_NAMECOUNT, &expression->name_count);
    pcre2_pattern_info(code, PCRE2_INFO_NAMEENTRYSIZE, &expression->name_entry_size);
    return expression;
}

void regex_free(regex **expression) {
    if (!*expression)
        return;
    pcre2_match_data_free((*expression)->match);
    pcre2_match_context_free((*expression)->limits);
    pcre2_code_free((*expression)->code);
    mem_release(expression);
}

static int attempt(regex *expression, size_t length, uint32_t options) {
    return pcre2_match(expression->code, (PCRE2_SPTR)expression->subject, length, 0, options,
                       expression->match, expression->limits);
}

bool regex_matches(regex *expression, const char *text, size_t length) {
    expression->subject = length ? text : "";
    int groups = attempt(expression, length, 0);
    if (groups == PCRE2_ERROR_JIT_STACKLIMIT)
        groups = attempt(expression, length, PCRE2_NO_JIT);
    return groups > 0;
}

size_t regex_name_count(const regex *expression) {
    return expression->name_count;
}

static PCRE2_SPTR name_entry(const regex *expression, size_t index) {
    return expression->names + index * expression->name_entry_size;
}

const char *regex_name(const regex *expression, size_t index) {
    return (const char *)name_entry(expression, index) + 2;
}

regex_span regex_named_group(const regex *expression, size_t index) {
    PCRE2_SPTR entry = name_entry(expression, index);
    size_t group = (size_t)entry[0] << 8 | entry[1];
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(expression->match) + 2 * group;
    if (bounds[0] == PCRE2_UNSET || bounds[1] < bounds[0])
        return (regex_span){0};
    return (regex_span){expression->subject + bounds[0], bounds[1] - bounds[0]};
}
