#include "checkpoint/save_series.h"

#include <math.h>

const save_sample *save_series_sample(const save_series *series, int64_t ordinal) {
    bool kept =
        ordinal >= 0 && ordinal < series->count && ordinal >= series->count - SERIES_SAMPLES;
    return kept ? &series->recent[ordinal % SERIES_SAMPLES] : NULL;
}

static int64_t count_scores(const timeline *line, int64_t place) {
    int64_t count = 0;
    bool has_trained = !line->first.trains;
    for (const timeline_report *r = line->reports; r < line->reports + place; r++) {
        has_trained |= r->trains;
        count += has_trained && r->scores.score.known &&
                 !(r->scores.step.known && r->scores.step.value == 0);
    }
    return count;
}

static bool starts_late(const save_series *series, int64_t lead) {
    return series->gap > 0 && lead > series->gap && !series->first.facts.is_rewrite;
}

/* Scores between two samples' places. */
static int64_t scores_between(const timeline *line, int64_t from, int64_t to) {
    int64_t dropped = line->added - (int64_t)line->count, count = 0;
    for (int64_t i = from > dropped ? from - dropped : 0; i < to - dropped; i++)
        count += line->reports[i].scores.score.known;
    return count;
}

static int64_t owed_at(const timeline *line, const save_sample *before, int64_t place) {
    if (!before)
        return scores_between(line, 0, place) == 0;
    /* Its first validation may have come only since. */
    int64_t owed = before->facts.ordinal ? before->owed : owed_at(line, NULL, before->place);
    owed += 1 - scores_between(line, before->place, place);
    return owed > 0 ? owed : 0;
}

static bool is_queued(const save_sample *before, const save_facts *save,
                      const timeline_report *anchor) {
    return before && anchor->scores.score.known && anchor->latest < before->facts.ended &&
           anchor->earliest > before->facts.began.time.value &&
           fabs(save->began.time.value - before->facts.ended) < APART;
}

bool save_series_add(save_series *series, const timeline *line, save_facts *save) {
    opt_int place = timeline_place(line, &save->began);
    const save_sample *before = save_series_sample(series, series->count - 1);
    if (before && save->folder.known && before->facts.folder.known &&
        save->folder.value == before->facts.folder.value) {
        series->unreported -= before->place == 0;
        before = save_series_sample(series, --series->count - 1);
    }
    save->ordinal = series->count;
    save_sample sample = {.facts = *save};
    if (place.value) {
        const timeline_report *anchor = &line->reports[place.value - 1];
        sample.is_queued = is_queued(before, save, anchor);
        sample.log_epoch = timeline_epoch_of(&anchor->scores);
        sample.log_step = anchor->scores.step;
        sample.place = line->added - (int64_t)line->count + place.value;
    }
    bool repeated = series->repeats;
    series->is_piped |= save->is_piped;
    sample.owed = series->is_piped ? owed_at(line, before, sample.place) : 0;
    series->unreported += place.value == 0;
    series->repeats |= before && before->place == sample.place;
    series->in_turn |= before && save->number.value < before->facts.number.value &&
                       sample.log_epoch.value >= before->log_epoch.value &&
                       (sample.log_epoch.known || sample.log_step.value >= before->log_step.value);
    if (series->count == 0) {
        series->first = sample;
        series->precedes_scores = true;
        for (int64_t i = 0; i < place.value; i++)
            series->precedes_scores &= !line->reports[i].scores.score.known;
    }
    series->recent[series->count++ % SERIES_SAMPLES] = sample;
    if (series->count == 2) {
        series->second_place = sample.place;
        series->lead = count_scores(line, timeline_place(line, &series->first.facts.began).value);
        series->gap = count_scores(line, place.value) - series->lead;
    }
    return (series->count == 2 || series->repeats != repeated) &&
           starts_late(series, series->lead + 1);
}

/* A writer that runs behind shows in a first save that came later than the others' pace. One that
 * skips its first turn looks the same, but then saves as soon as it has a score. */
static bool may_be_late(const save_series *series, const timeline *line, const save_facts *save,
                        size_t place, const timeline_report *scored) {
    int64_t lead = series->lead + (scored >= line->reports + place);
    if (!starts_late(series, lead) || (!line->validates && series->gap > 1))
        return false;
    return lead == 2 || series->repeats || scored >= line->reports + place ||
           save->began.time.value - scored->latest > APART;
}

/* A pipe only ever puts a save too early among the reports. */
static bool may_be_overtaken(const save_series *series, const timeline *line,
                             const save_facts *save, size_t place, const timeline_report *scored) {
    const timeline_report *next = &line->reports[place];
    const save_sample *own = save_series_sample(series, save->ordinal);
    int64_t owed = !own            ? series->unreported || series->repeats
                   : save->ordinal ? own->owed
                                   : owed_at(line, NULL, own->place);
    if (owed > 1 || (owed && (!scored || scored < next)))
        return true;
    if (!scored || place == 0)
        return false;
    /* No later save shows whether the scores that followed at once were on their way. */
    const timeline_report *last = timeline_last(line);
    if (save->ordinal == series->count - 1 && timeline_is_behind(&scored->scores, &last->scores) &&
        last->earliest - save->began.time.value < APART)
        return true;
    double since = save->began.time.value - next[-1].latest;
    double until = next->earliest - save->began.time.value;
    return line->validates && since > APART && until > APART && since > until / 4;
}

bool save_series_doubts(const save_series *series, const timeline *line, const save_facts *save,
                        size_t place, const timeline_report *scored) {
    const save_sample *own = save_series_sample(series, save->ordinal);
    if (place == line->count && save->ordinal == series->count - 1)
        return false;
    return (own && own->is_queued) || (scored && may_be_late(series, line, save, place, scored)) ||
           (series->is_piped && place < line->count &&
            may_be_overtaken(series, line, save, place, scored));
}
