#include "scores/series/fast_path.h"

#include "scores/series/counts.h"

#include <string.h>

/* What a stretch's lines must have in common with the one before it. */
typedef struct {
    const line_plan *plan;
    int step; /* which number it is */
    struct {
        int number;
        uint64_t digits;
        int32_t exponent;
    } fixed[ROLE_COUNT];
    size_t fixed_count;
} stretch;

/* Whether every value of the last line was added to its series as a new, final sample. */
static bool went_plainly(const ledger *l, const line_plan *plan) {
    if (plan->loss == PLAN_NONE || plan->fields[plan->loss].series != l->loss || !l->loss ||
        l->loss->not_finite)
        return false;
    for (size_t i = 0; i < plan->field_count; i++) {
        const series *s = plan->fields[i].series;
        if (!series_last(s) || series_last(s)->serial != l->serial || s->open ||
            plan->fields[i].divisor != PLAN_NONE || plan->fields[i].addends)
            return false;
    }
    return true;
}

static bool begin_stretch(stretch *s, const reading *last) {
    const line_plan *plan = last->plan;
    s->plan = plan;
    s->step = plan->roles[plan_has(plan, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH];
    s->fixed_count = 0;
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        int number = plan->roles[role];
        if (number == PLAN_NONE || number == s->step)
            continue;
        const numeral *value = &last->numbers[number];
        if (!value->plain || value->negative)
            return false;
        s->fixed[s->fixed_count].number = number;
        s->fixed[s->fixed_count].digits = value->digits;
        s->fixed[s->fixed_count++].exponent = value->exponent;
    }
    return s->step != PLAN_NONE && !plan->ends_epoch && !plan->may_recall &&
           counts_multiplier(last, &last->numbers[s->step]) == 1;
}

static bool goes_on(const stretch *s, const numeral *numbers, int64_t last_step) {
    for (size_t i = 0; i < s->fixed_count; i++) {
        const numeral *value = &numbers[s->fixed[i].number];
        if (!value->plain || value->negative || value->digits != s->fixed[i].digits ||
            value->exponent != s->fixed[i].exponent)
            return false;
    }
    const numeral *step = &numbers[s->step];
    return step->whole && step->plain && !step->negative && step->digits <= COUNTS_LARGEST &&
           (int64_t)step->digits > last_step;
}

size_t sprint_ahead(ledger *l, const reading *last, shape *scratch, const char *bytes,
                    size_t count) {
    stretch s;
    if (!went_plainly(l, last->plan) || !begin_stretch(&s, last))
        return 0;
    score_position at = series_last(l->loss)->at;
    if (!goes_on(&s, last->numbers, at.step - 1) ||
        (int64_t)last->numbers[s.step].digits != at.step)
        return 0;
    const plan_field *fields = s.plan->fields;
    const size_t field_count = s.plan->field_count;
    double values[PLAN_MOST_FIELDS];
    const char *end = bytes + count;
    const char *held = bytes; /* the line whose values wait until the next proves to go on too */
    for (const char *line = bytes, *next = NULL;; held = line, line = next) {
        next = shape_fit_raw(scratch, last->mould, line, end);
        if (!next || next - line > LINES_LIMIT || !goes_on(&s, scratch->numbers, at.step))
            break;
        if (line > bytes) {
            if (!isfinite(values[s.plan->loss]))
                break;
            l->serial++;
            for (size_t i = 0; i < field_count; i++)
                series_append(fields[i].series, at, values[i], l->serial);
        }
        at.step = (int64_t)scratch->numbers[s.step].digits;
        for (size_t i = 0; i < field_count; i++)
            values[i] = numeral_value(&scratch->numbers[fields[i].number]);
    }
    return (size_t)(held - bytes);
}
