/* TensorBoard's event files, joined with a log. A fuzzer cannot make checksums, so the input is
 * read both as it is and cut into sound records. */
#include "scores/history.h"
#include "scores/sources.h"
#include "scores/tensorboard/format.h"

#include "base/buffer.h"

#include <endian.h>
#include <string.h>

static void add_checksummed(buffer *out, const void *bytes, size_t count) {
    uint32_t checksum = htole32(tfevents_checksum(bytes, count));
    buffer_add(out, bytes, count);
    buffer_add(out, &checksum, sizeof checksum);
}

static void check_point(void *context, const score_point *point) {
    (void)context;
    for (size_t i = 0; i < point->value_count; i++)
        if (!*point->values[i].name)
            abort();
}

/* Each piece is a byte that says where it goes, a byte of length, and so many more. */
static void feed_pieces(score_sources *sources, const uint8_t *data, size_t size) {
    static const char *const parts[] = {"", "train", "validation", "loss_val"};
    for (size_t at = 0; at + 2 <= size;) {
        unsigned kind = data[at];
        size_t length = data[at + 1] < size - at - 2 ? data[at + 1] : size - at - 2;
        const char *piece = (const char *)data + at + 2;
        at += length + 2;
        AUTO_BUFFER record = {0};
        add_checksummed(&record, &(uint64_t){htole64(length)}, RECORD_LENGTH);
        add_checksummed(&record, piece, length);
        score_file file = {kind & 8 ? "table" : NULL, parts[kind & 3], kind & 7, 0};
        if (kind & 16)
            score_reader_feed(score_sources_log(sources), 0, piece, length);
        else
            score_sources_feed(sources, &file, file.table ? piece : record.data,
                               file.table ? length : record.length);
        if (kind & 32) {
            score_sources_flush(sources, false);
            score_progress now = score_reader_progress(score_sources_log(sources));
            score_sources_exact(sources, now.epoch, now.step, now.latest.value);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(score_sources_free) score_sources *sources =
        score_sources_new(&(score_options){.on_point = check_point}, NULL);
    score_sources_feed(sources, &(score_file){.part = "", .stream = 8}, (const char *)data, size);
    feed_pieces(sources, data, size);
    score_sources_flush(sources, true);
    AUTO_HISTORY history = score_reader_history(score_sources_log(sources));
    AUTO(score_rows_free) score_rows rows = score_rows_new(&history, false);
    while (score_rows_next(&rows))
        continue;
    return 0;
}
