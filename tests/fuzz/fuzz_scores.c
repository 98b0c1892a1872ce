/* Any bytes must read without a fault, and the same whether they come at once or in pieces. */
#include "base/str.h"
#include "support/score_digest.h"
#include "view/explanation.h"

#include <string.h>

static void check_point(void *context, const score_point *point) {
    if (point->offset > *(const int64_t *)context)
        abort();
}

/* As a supervisor would: two ranks, a restart, and a clock. */
static void follow(const char *bytes, size_t size, const char *pattern) {
    int64_t length = (int64_t)size;
    score_options options = {.pattern = pattern, .on_point = check_point, .context = &length};
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&options, NULL);
    for (size_t part = 0; part < 4; part++) {
        score_reader_feed(reader, part % 2, bytes + part * size / 4, size / 4);
        score_reader_set_time(reader, (double)part);
        score_reader_progress(reader);
        if (part == 1)
            score_reader_restart(reader);
    }
}

static void compare_pieces_with_whole(const char *bytes, size_t size) {
    AUTO_FREE char *whole = score_digest(bytes, size, SIZE_MAX);
    AUTO_FREE char *cut = score_digest(bytes, size, 1 + size % 7);
    if (!str_equal(whole, cut))
        abort();
}

static void explain(const char *bytes, size_t size) {
    AUTO(explanation_free) score_explanation explanation = {0};
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&(score_options){0}, NULL);
    score_reader_explain(reader, &explanation);
    score_reader_feed(reader, 0, bytes, size);
    score_progress progress = score_reader_progress(reader);
    AUTO_BUFFER out = {0};
    explanation_render(&out, &(view_style){0}, &explanation, &progress);
    json_decref(explanation_json(&explanation));
}

static void find_failure(const char *bytes, size_t size) {
    diagnose(bytes, size, known_int(1), 0);
    const char *end = memchr(bytes, '\n', size);
    diagnose_is_trouble(bytes, end ? (size_t)(end - bytes) : size);
}

/* Each way reads the whole input, so its length picks one: mutations soon bring it to the others.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    if (size % 4 == 0)
        compare_pieces_with_whole(bytes, size);
    else if (size % 4 == 1)
        find_failure(bytes, size);
    else if (size % 8 == 3)
        explain(bytes, size);
    else
        follow(bytes, size, size % 16 == 2 ? "(?<step>\\d+).*?loss(?<loss>.{1,9})" : NULL);
    return 0;
}
