/* Calls pruned saves back for a trainer that has failed for want of one. */
#include "base/str.h"
#include "duties/checkpoints/ckpt.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

enum { LAST_BYTES = 8 << 10, MOST_LOGS = 8 };

static void add_complaints(const char *log, strvec *complaints) {
    static const char *const phrases[] = {"no such file", "notfound",  "not found",
                                          "not exist",    "n't exist", "not find"};
    AUTO_BUFFER tail = {0};
    AUTO_STRVEC lines = {0};
    int64_t size = file_size(log);
    file_read_range(log, size > LAST_BYTES ? size - LAST_BYTES : 0, LAST_BYTES, &tail, NULL);
    strvec_split(&lines, buffer_text(&tail), "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        for (size_t k = 0; k < COUNT_OF(phrases); k++)
            if (strcasestr(lines.items[i], phrases[k]))
                strvec_add(complaints, lines.items[i]);
}

static bool is_named_in(const strvec *lines, const catalog_entry *entry) {
    const char *name = path_name(entry->name);
    for (size_t i = 0; i < lines->count; i++) {
        const char *named = strstr(lines->items[i], name);
        if (named && !char_is_digit(named[strlen(name)]))
            return true;
    }
    return false;
}

/* NULL if the end of its logs misses none. */
static const catalog_entry *missed_save(const ckpt_duty *d) {
    AUTO_STRVEC complaints = {0};
    for (size_t i = 0; i < d->logs.count && i < MOST_LOGS; i++)
        add_complaints(d->logs.items[i], &complaints);
    for (size_t i = 0; complaints.count && i < d->catalog.count; i++) {
        const catalog_entry *entry = &d->catalog.entries[i];
        if (entry->pruned && !entry->needed && is_named_in(&complaints, entry))
            return entry;
    }
    return NULL;
}

bool ckpt_recall_pruned(ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    const catalog *c = &d->catalog;
    bool has_failed = last->motive == STOP_NONE && !run_exit_is_success(last->exit_code);
    const catalog_entry *missed =
        has_failed && settings_is_given(supervisor_resolved(d->sup), "checkpoint.keep")
            ? missed_save(d)
            : NULL;
    if (missed)
        supervisor_note(d->sup, NOTE_ATTENTION,
                        "the trainer needs %s, which checkpoint.keep had pruned; the saves that "
                        "were still held are put back, and stay",
                        missed->name);
    bool is_due = false;
    for (catalog_entry *entry = c->entries; entry < c->entries + c->count; entry++) {
        if (missed && entry->attempt > 0 && entry->kind != KIND_NONE && !entry->is_image) {
            entry->needed = true;
            ckpt_record_entry(d, entry);
        }
        is_due |= entry->needed && entry->pruned;
    }
    return is_due;
}
