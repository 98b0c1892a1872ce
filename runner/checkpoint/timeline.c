#include "checkpoint/timeline.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

const timeline_report *timeline_last(const timeline *line) {
    return line->count ? &line->reports[line->count - 1] : NULL;
}

opt_int timeline_epoch_of(const checkpoint_scores *scores) {
    bool sane = scores->epoch.known && fabs(scores->epoch.value) < INT32_MAX;
    return sane ? known_int((int64_t)ceil(scores->epoch.value)) : (opt_int){0};
}

static bool is_landmark(const timeline *line, size_t index) {
    const timeline_report *report = &line->reports[index];
    return (line->validates && report->scores.score.known) ||
           timeline_epoch_of(&report->scores).value != timeline_epoch_of(&report[1].scores).value;
}

static void thin(timeline *line) {
    size_t half = line->count / 2, kept = 0;
    for (size_t i = 0; i < half; i++) {
        if (i == 0 || is_landmark(line, i))
            line->reports[kept++] = line->reports[i];
        else
            line->reports[kept - 1].before_gap = true;
    }
    size_t dropped = kept > half * 3 / 4 ? half / 4 : 0;
    line->truncated |= dropped > 0;
    memmove(line->reports, line->reports + dropped, (kept - dropped) * sizeof *line->reports);
    kept -= dropped;
    memmove(line->reports + kept, line->reports + half,
            (line->count - half) * sizeof *line->reports);
    line->count = kept + line->count - half;
}

/* Only training counts: a validation score may come late, and another stream may lag. */
static void follow_training(timeline *line, timeline_report *report) {
    const timeline_report *before = timeline_last(line);
    while (before > line->reports && !before->trains)
        before--;
    if (!before->trains || before->stream != report->stream)
        return;
    const checkpoint_scores *now = &report->scores, *then = &before->scores;
    bool steps_back = now->step.known && now->step.value < then->step.value;
    bool epochs_back = now->epoch.known && now->epoch.value < then->epoch.value;
    report->fold += now->epoch.known ? epochs_back : steps_back;
    line->steps_restart |= steps_back && now->epoch.known && !epochs_back;
}

bool timeline_is_behind(const checkpoint_scores *one, const checkpoint_scores *other) {
    opt_int epoch = timeline_epoch_of(one), others = timeline_epoch_of(other);
    if (epoch.known && others.known && epoch.value != others.value)
        return epoch.value < others.value;
    return one->step.known && other->step.known && one->step.value < other->step.value;
}

/* What a report's missing numbers are taken from: the last one or, for a score from another stream
 * than the losses', which may come late, the training that it is about. */
static const timeline_report *report_before(const timeline *line, const timeline_report *report) {
    bool is_apart = report->scores.score.known && !report->trains && line->first.trains &&
                    line->first.stream != report->stream;
    for (size_t i = is_apart ? line->count : 0; i > 0; i--) {
        const timeline_report *each = &line->reports[i - 1];
        if (each->trains && !timeline_is_behind(&report->scores, &each->scores))
            return each;
    }
    return timeline_last(line);
}

/* A bar's last drawing is reported only once the next bar has a line, which may by then have been
 * seen unfinished. That is no new fold. */
static void drop_early_bars(timeline *line, const timeline_report *report) {
    for (const timeline_report *last; (last = timeline_last(line)) && last->unfinished &&
                                      !report->unfinished && last->stream == report->stream &&
                                      timeline_is_behind(&report->scores, &last->scores);)
        line->count--;
}

void timeline_add(timeline *line, timeline_report report) {
    checkpoint_scores *now = &report.scores;
    opt_int epoch = timeline_epoch_of(now);
    report.trains = now->loss.known;
    if (report.trains) {
        drop_early_bars(line, &report);
        line->trained = *now;
        line->piles_recur |= line->piled > 1;
        line->piled = 0;
    } else if (now->score.known) {
        bool has_moved =
            timeline_is_behind(&line->validated, now) || timeline_is_behind(now, &line->validated);
        line->piled = has_moved ? 1 : line->piled + 1;
        line->validations++;
        line->validated = *now;
        line->validates_late |= timeline_is_behind(now, &line->trained);
    }
    if (line->count) {
        const timeline_report *before = report_before(line, &report);
        now->epoch = now->epoch.known ? now->epoch : before->scores.epoch;
        now->step = now->step.known ? now->step : before->scores.step;
        now->loss = now->loss.known ? now->loss : before->scores.loss;
        report.fold = timeline_last(line)->fold;
        if (report.trains)
            follow_training(line, &report);
    }
    if (now->score.known && !line->unscored.known)
        line->unscored = known_int(line->added);
    if (report.trains && !line->first.trains)
        line->first = report;
    if (epoch.known && !line->first_epoch.known)
        line->first_epoch = epoch;
    if (epoch.known && (!line->lowest_epoch.known || epoch.value < line->lowest_epoch.value))
        line->lowest_epoch = epoch;
    if (line->count == TIMELINE_LENGTH)
        thin(line);
    if (!line->reports)
        line->reports = mem_resize(NULL, TIMELINE_LENGTH, sizeof *line->reports);
    line->reports[line->count++] = report;
    line->added++;
}

void timeline_restart(timeline *line) {
    *line = (timeline){line->reports, .validates = line->validates,
                       .validates_late = line->validates_late, .lowest_epoch = line->lowest_epoch};
}

void timeline_free(timeline *line) {
    free(line->reports);
    *line = (timeline){0};
}

void timeline_forget_scores(timeline *line) {
    for (size_t i = 0; i < line->count; i++)
        line->reports[i].scores.score = (opt_real){0};
    line->validations = line->piled = 0;
    line->unscored = (opt_int){0};
}

opt_int timeline_place(const timeline *line, const timeline_moment *moment) {
    bool compared = line->count == 0;
    for (size_t i = line->count; i > 0; i--) {
        const timeline_report *report = &line->reports[i - 1];
        bool by_offset =
            moment->offset.known && report->offset.known && report->stream == moment->stream;
        if (!by_offset && !moment->time.known)
            continue;
        compared = true;
        /* A bar that may be from after the save would hide the lines that are from before. */
        if (by_offset            ? report->offset.value <= moment->offset.value
            : report->unfinished ? report->latest < moment->time.value
                                 : report->earliest < moment->time.value + FILE_TIME_LAG)
            return known_int((int64_t)i);
    }
    return (opt_int){compared && !line->truncated, 0};
}
