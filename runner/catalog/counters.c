/* Tells "run_10/model.pt" and "run_20/model.pt" of one training from those of two. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "os/path.h"

enum { NEAR_ENTRIES = 64 };

typedef struct {
    opt_int number; /* unknown unless the log was at that step or epoch */
    const timeline_report *report;
    bool is_before_print; /* of its very step */
} folder_count;

static bool is_at(const timeline_report *report, int64_t number) {
    opt_int step = report->scores.step, epoch = timeline_epoch_of(&report->scores);
    return (step.known && llabs(step.value - number) <= 1) ||
           (epoch.known && llabs(epoch.value - number) <= 1);
}

static folder_count count_of(const timeline *line, const catalog_entry *entry,
                             const char *counted) {
    opt_int number = checkpoint_name_numbers(counted).number;
    size_t place = (size_t)timeline_place(line, &entry->began).value;
    const timeline_report *report = place ? &line->reports[place - 1] : NULL;
    const timeline_report *next = place < line->count ? &line->reports[place] : NULL;
    bool is_before_print = next && number.value > 2 && next->scores.step.value == number.value;
    number.known &= report && is_at(report, number.value);
    return (folder_count){number, report, is_before_print};
}

static bool follows(const timeline *line, const catalog_entry *entry, const catalog_entry *before) {
    AUTO_FREE char *counted = checkpoint_name_with_counter(entry->path);
    AUTO_FREE char *earlier = checkpoint_name_with_counter(before->path);
    AUTO_FREE char *series = checkpoint_name_series(counted);
    AUTO_FREE char *earlier_series = checkpoint_name_series(earlier);
    if (!str_equal(series, earlier_series) || before->rewritten ||
        (before->numbers.number.known && !before->folder_counts))
        return false;
    folder_count now = count_of(line, entry, counted), then = count_of(line, before, earlier);
    if (before->folder_counts || then.is_before_print)
        return now.number.value > then.number.value;
    return now.number.known && then.number.known && before->attempt == entry->attempt &&
           now.number.value > then.number.value && now.report->fold == then.report->fold &&
           timeline_is_behind(&then.report->scores, &now.report->scores);
}

static void tell_folder(surveyor *s, catalog_entry *first, const catalog_entry *member) {
    const catalog *c = s->catalog;
    AUTO_FREE char *folder = path_parent(member->path);
    for (catalog_entry *e = first; e < c->entries + c->count && e < member + NEAR_ENTRIES; e++) {
        AUTO_FREE char *own = path_parent(e->path), *dir = str_dup(e->dir);
        if (e->numbers.number.known || !str_equal(own, folder))
            continue;
        survey_touch(s, e)->folder_counts = true;
        catalog_entry_set_dir(e, dir);
    }
}

void survey_find_counters(surveyor *s) {
    const catalog *c = s->catalog;
    const timeline *line = s->asked->reports;
    for (size_t i = 0; line && i < c->count; i++) {
        catalog_entry *entry = &c->entries[i];
        catalog_entry *first = i > NEAR_ENTRIES ? entry - NEAR_ENTRIES : c->entries;
        const char *name = path_name(entry->path);
        if (entry->save || entry->numbers.number.known || entry->rewritten ||
            name - entry->path < 2 || !char_is_digit(name[-2]))
            continue;
        for (const catalog_entry *e = entry; e > first && !entry->folder_counts;) {
            if (!follows(line, entry, --e))
                continue;
            tell_folder(s, first, e);
            tell_folder(s, first, entry);
        }
    }
}
