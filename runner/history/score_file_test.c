#include "history/score_file_test.h"

#include "base/str.h"
#include "base/strvec.h"
#include "os/file.h"
#include "os/path.h"
#include "scores/reader.h"
#include "scores/tensorboard/format.h"

#include <string.h>
#include <strings.h>

enum { OPENING = 64 << 10 };
/* Lightning gives one step a row for the batch, one for validation and one for the epoch. */
enum { MOST_ROWS_A_PLACE = 4 };

static bool has_extension(const char *path, const char *const *extensions) {
    const char *dot = strrchr(path_name(path), '.');
    for (; dot && *extensions; extensions++)
        if (strcasecmp(dot + 1, *extensions) == 0)
            return true;
    return false;
}

static bool is_about_samples(const char *line) {
    static const char *const columns[] = {
        "id",     "idx",      "sample", "sample_id",  "image", "image_id",
        "file",   "filename", "pred",   "prediction", "label", "target",
        "prompt", "text",     "class",  "class_id",   "trial", NULL};
    AUTO_STRVEC cells = {0};
    strvec_split(&cells, line, ",;\t:\"{}");
    for (size_t i = 0; i < cells.count; i++) {
        for (char *at = cells.items[i]; *at; at++)
            *at = char_lower(*at);
        if (str_is_one_of(cells.items[i], columns))
            return true;
    }
    return false;
}

typedef struct {
    int64_t places;
    opt_real epoch;
    opt_int step;
} place_count;

static void count_place(void *context, const score_point *point) {
    place_count *count = context;
    count->places += !opt_real_equal(point->epoch, count->epoch) ||
                     point->step.known != count->step.known ||
                     point->step.value != count->step.value;
    count->epoch = point->epoch;
    count->step = point->step;
}

static score_file_kind test_rows(const buffer *opening, int64_t least_rows) {
    place_count count = {0};
    AUTO(score_reader_free) score_reader *reader =
        score_reader_new(&(score_options){.on_point = count_place, .context = &count}, NULL);
    score_reader_feed(reader, 0, opening->data, opening->length);
    int64_t rows = 0;
    for (size_t i = 0; i < opening->length; i++)
        rows += opening->data[i] == '\n';
    if (count.places && rows >= least_rows && score_reader_progress(reader).format)
        return rows <= MOST_ROWS_A_PLACE * count.places + least_rows ? SCORE_FILE_TABLE
                                                                     : SCORE_FILE_NO;
    return opening->length < OPENING ? SCORE_FILE_NOT_YET : SCORE_FILE_NO;
}

score_file_kind score_file_test(const char *path) {
    static const char *const separated[] = {"csv", "tsv", NULL};
    static const char *const records[] = {"jsonl", "ndjson", NULL};
    /* Detectron2's metrics.json and DeiT's log.txt are JSON lines. */
    static const char *const others[] = {"json", "txt", "log", NULL};
    bool is_events = tfevents_is_file_name(path_name(path));
    bool is_separated = has_extension(path, separated);
    bool is_other = has_extension(path, others);
    struct stat info;
    if (!(is_events || is_separated || is_other || has_extension(path, records)) ||
        stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return SCORE_FILE_NO;
    if (is_events)
        return SCORE_FILE_EVENTS;
    AUTO_BUFFER opening = {0};
    if (!file_read_range(path, 0, OPENING, &opening, NULL) || !opening.length)
        return SCORE_FILE_NOT_YET;
    size_t start = str_starts_with(opening.data, "\xEF\xBB\xBF") ? 3 : 0;
    size_t length = strcspn(opening.data + start, "\r\n");
    bool is_whole = start + length < opening.length;
    AUTO_FREE char *first = str_ndup(opening.data + start, length);
    if (!is_separated && (*first != '{' || (is_whole && first[length - 1] != '}')))
        return SCORE_FILE_NO;
    /* One object in a .json file is a summary or a config. */
    return is_whole && is_about_samples(first) ? SCORE_FILE_NO
                                               : test_rows(&opening, is_other ? 2 : 1);
}
