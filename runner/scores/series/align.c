#include "scores/series/align.h"

#include "base/memory.h"

#include <string.h>

static score_position first_of(const series *s) {
    return s->samples[0].at;
}

static score_position last_of(const series *s) {
    return series_last(s)->at;
}

/* What to add to the file's count. A first value from before any training is also numbered 0, but
 * then the two end alike. */
static double shift_between(double file_first, double file_last, double log_first,
                            double log_last) {
    if (file_first == 0 && log_first == 1 && file_last < log_last)
        return 1;
    return file_first == 1 && log_first == 0 && file_last > log_last ? -1 : 0;
}

epoch_rule align_epochs(const series *from_file, const series *guide) {
    if (!series_last(from_file) || !series_last(guide))
        return (epoch_rule){0};
    double log_first = first_of(guide).epoch;
    double log_last = last_of(guide).epoch;
    if (log_first != floor(log_first) || log_last != floor(log_last))
        return (epoch_rule){0};
    score_position first = first_of(from_file);
    score_position last = last_of(from_file);
    if (!isnan(last.epoch))
        return (epoch_rule){EPOCHS_OWN,
                            shift_between(first.epoch, last.epoch, log_first, log_last)};
    double epochs = log_last - log_first + 1;
    bool consecutive = first.step >= 0 && last.step - first.step + 1 == from_file->total;
    if (consecutive && fabs((double)first.step - log_first) <= 1 &&
        (double)from_file->total <= epochs + 1)
        return (epoch_rule){EPOCHS_FROM_STEPS, shift_between((double)first.step, (double)last.step,
                                                             log_first, log_last)};
    bool one_each = (double)from_file->total == epochs && first.step > 0;
    return one_each ? (epoch_rule){EPOCHS_FROM_INDEX, log_first} : (epoch_rule){0};
}

score_position align_position(epoch_rule rule, score_position at, int64_t index) {
    if (rule.basis != EPOCHS_OWN)
        at.epoch = (double)(rule.basis == EPOCHS_FROM_STEPS ? at.step : index);
    at.epoch += rule.shift;
    at.step = rule.basis == EPOCHS_FROM_STEPS ? -1 : at.step;
    return at;
}

static score_position aligned(const series *s, size_t index, epoch_rule rule) {
    return align_position(rule, s->samples[index].at, s->samples[index].index);
}

static void copy_series(series *to, const series *from) {
    score_sample *samples = to->samples;
    size_t capacity = to->capacity;
    if (capacity < from->count) {
        capacity = from->capacity;
        samples = mem_resize(samples, capacity, sizeof *samples);
    }
    *to = *from;
    to->capacity = capacity;
    to->samples = memcpy(samples, from->samples, from->count * sizeof *samples);
}

/* A log may show a validation score more often than it was measured. */
static bool log_covers_more(const series *from_file, const series *from_log, epoch_rule rule) {
    bool same_epochs =
        ceil(aligned(from_file, 0, rule).epoch) <= ceil(first_of(from_log).epoch) &&
        ceil(aligned(from_file, from_file->count - 1, rule).epoch) >= ceil(last_of(from_log).epoch);
    return from_log->total > from_file->total && !(from_log->validation && same_epochs);
}

static bool has_one_each_epoch(double first, double last, int64_t total) {
    return last - first + 1 >= (double)total;
}

static void overlay(series *merged, const series *from_file, epoch_rule rule) {
    score_position first = aligned(from_file, 0, rule);
    score_position last = aligned(from_file, from_file->count - 1, rule);
    bool by_epoch =
        has_one_each_epoch(first.epoch, last.epoch, from_file->total) &&
        has_one_each_epoch(first_of(merged).epoch, last_of(merged).epoch, merged->total);
    if (!by_epoch &&
        (first.step < 0 || first_of(merged).step < 0 || merged->steps == STEPS_RESTART))
        return;
    double shift = shift_between((double)first.step, (double)last.step,
                                 (double)first_of(merged).step, (double)last_of(merged).step);
    for (size_t i = 0, j = 0; i < merged->count && j < from_file->count;) {
        score_position own = merged->samples[i].at;
        score_position other = aligned(from_file, j, rule);
        double ahead = by_epoch ? own.epoch - other.epoch : (double)(own.step - other.step) - shift;
        if (ahead == 0)
            merged->samples[i].value = from_file->samples[j].value;
        i += !(ahead > 0);
        j += !(ahead < 0);
    }
}

/* Where both have every point, the log says where each lies, as checkpoints are tied to the log. */
static void take_places(series *merged, const series *from_log) {
    for (size_t i = 0; i < merged->count; i++) {
        const score_sample *logged = &from_log->samples[i];
        score_sample *own = &merged->samples[i];
        own->at.epoch = isnan(logged->at.epoch) ? own->at.epoch : logged->at.epoch;
        own->at.step = logged->at.step < 0 ? own->at.step : logged->at.step;
        own->serial = logged->serial;
    }
    if (last_of(from_log).step >= 0) {
        merged->steps = from_log->steps;
        merged->highest_step = from_log->highest_step;
    }
}

/* Puts each sample in order after the last of the guide's that is not later. */
static void take_order(series *merged, const series *guide) {
    size_t passed = 0;
    for (score_sample *own = merged->samples; own < merged->samples + merged->count; own++) {
        for (; passed < guide->count; passed++) {
            score_position next = guide->samples[passed].at;
            bool by_step = guide->steps != STEPS_RESTART && next.step >= 0 && own->at.step >= 0;
            if (!(by_step ? next.step <= own->at.step : next.epoch <= own->at.epoch))
                break;
        }
        own->serial = passed ? guide->samples[passed - 1].serial : own->serial;
    }
}

void align_merge(series *merged, const series *from_file, const series *from_log, epoch_rule rule,
                 const series *guide) {
    if (from_log && log_covers_more(from_file, from_log, rule)) {
        copy_series(merged, from_log);
        overlay(merged, from_file, rule);
        return;
    }
    copy_series(merged, from_file);
    for (size_t i = 0; i < merged->count; i++)
        merged->samples[i].at = aligned(from_file, i, rule);
    if (from_log && from_log->total == merged->total && from_log->count == merged->count &&
        (int64_t)merged->count == merged->total)
        take_places(merged, from_log);
    else if (guide)
        take_order(merged, guide);
}

static double distance(score_position a, score_position b) {
    double steps = a.step < 0 || b.step < 0 ? 0 : fabs((double)(a.step - b.step));
    return fmax(fabs(a.epoch - b.epoch), 0) + steps / (steps + 1);
}

double align_exact(const series *merged, const series *from_log, score_position at, double value) {
    const score_sample *logged = NULL;
    for (const score_sample *each = from_log->samples; each < from_log->samples + from_log->count;
         each++)
        if (each->value == value && distance(each->at, at) < 1 &&
            (!logged || distance(each->at, at) <= distance(logged->at, at)))
            logged = each;
    for (size_t i = logged ? merged->count : 0; i-- > 0;) {
        const score_sample *own = &merged->samples[i];
        bool same_place = logged->at.step >= 0 ? own->at.step == logged->at.step
                                               : own->at.epoch == logged->at.epoch;
        if (merged->total == from_log->total ? own->index == logged->index : same_place)
            return own->value;
    }
    return value;
}
