#include "scores/series/tracker.h"

#include <string.h>

enum { HEADING_LINES = 12, LONGEST_TIMER_NAME = 200 };
/* A larger label is the time. */
enum { LARGEST_LABEL = 1000000000 };

tracker tracker_new(score_detail detail) {
    return (tracker){.ledger.detail = detail, .course.at = NOWHERE};
}

tracker_context tracker_context_new(void) {
    return (tracker_context){.at = NOWHERE, .labelled = NOWHERE};
}

static bool has(const counters *c, plan_role role) {
    return !isnan(c->of[role]);
}

static course_share share_at(const counters *c, plan_role role) {
    return (course_share){c->of[role], has(c, role + 1) ? c->of[role + 1] : 0};
}

static bool is_complete(course_share share) {
    return share.total > 0 && share.done >= share.total;
}

static void forget_steps(tracker *t, tracker_context *context) {
    ledger_forget_steps(&t->ledger);
    context->at.step = t->course.at.step = -1;
}

/* "100: loss 0.9" gives a step, but srun puts a rank there, which soon repeats or falls. */
static void read_label(tracker *t, tracker_context *context, const reading *r, counters *c) {
    const line_plan *plan = r->plan;
    context->labels_are_ranks |= plan_has(plan, ROLE_RANK);
    if (!plan_has(plan, ROLE_LABEL) || plan->loss == PLAN_NONE || context->labels_are_ranks)
        return;
    bool counted_otherwise =
        (context->at.step >= 0 && context->at.step != context->labelled.step) ||
        (t->ledger.loss && t->ledger.loss->origin != ORIGIN_SUMMARY);
    if (counted_otherwise)
        return;
    double label = numeral_value(&r->numbers[plan->roles[ROLE_LABEL]]);
    bool new_epoch = context->at.epoch > context->labelled.epoch;
    if (label >= 0 && label < LARGEST_LABEL &&
        (new_epoch || label > (double)context->labelled.step)) {
        c->of[ROLE_STEP] = label;
        context->labelled = (score_position){context->at.epoch, (int64_t)label};
        return;
    }
    context->labels_are_ranks = true;
    if (context->labelled.step >= 0)
        forget_steps(t, context);
}

static void take_timer(tracker *t, const reading *r) {
    const numeral *seconds = &r->numbers[r->plan->roles[ROLE_SECONDS]];
    const char *start = r->line.text;
    const char *end = seconds->text;
    while (start < end && (*start == '#' || char_is_space(*start)))
        start++;
    while (start < end && (end[-1] == ':' || char_is_space(end[-1])))
        end--;
    if (start == end || end - start > LONGEST_TIMER_NAME)
        return;
    opt_real joules = {0};
    if (plan_has(r->plan, ROLE_JOULES))
        joules = known_real(numeral_value(&r->numbers[r->plan->roles[ROLE_JOULES]]));
    ledger_add_timer(&t->ledger, start, (size_t)(end - start), numeral_value(seconds), joules);
    t->format = t->format ? t->format : r->plan->format;
}

/* The held-out phase that a heading puts this line in, or 0. */
static word_traits phase_by_heading(const tracker *t, const tracker_context *context,
                                    const reading *r) {
    bool like_training = r->outline_hash == context->loss_outline && !context->heads_training;
    if (context->heading != HEADING_HELD_OUT || !t->ledger.loss || like_training ||
        plan_has_counter(r->plan) || (r->plan->phase & WORD_TRAIN))
        return 0;
    return context->heading_phase;
}

/* A bar of another length after the epoch's own has filled is an evaluation's, as Keras draws. */
static word_traits phase_by_bar(const tracker_context *context, const line_plan *plan,
                                const counters *c) {
    bool follows = plan->bar && is_complete(context->bar) && !has(c, ROLE_EPOCH) &&
                   has(c, ROLE_BATCHES) && c->of[ROLE_BATCHES] != context->bar.total;
    return follows && !plan->phase && !plan->validates ? WORD_TEST : 0;
}

/* A heading holds for a few lines, and for any number of indented scores. */
static void follow_headings(tracker_context *context, const reading *r, bool held_out) {
    const line_plan *plan = r->plan;
    if (plan->heading) {
        context->heading = plan->heading;
        context->heading_phase = plan->phase & WORD_HELD_OUT;
        context->heading_lines = plan->heading == HEADING_RECAP ? 1 : HEADING_LINES;
        context->heads_training |= plan->heading == HEADING_TRAINING && plan->field_count == 0;
    } else if (context->heading) {
        bool trains = !held_out && (plan->loss != PLAN_NONE || plan_has(plan, ROLE_EPOCH));
        bool listed = held_out && plan->scored && char_is_space(*r->line.text);
        if (trains || (!listed && !--context->heading_lines))
            context->heading = HEADING_NONE;
    }
}

static bool evaluates(const ledger_entry *entry) {
    const line_plan *plan = entry->reading->plan;
    return entry->held_out ||
           (plan->loss == PLAN_NONE && (plan->validates || (plan->phase & WORD_HELD_OUT)));
}

static bool trains(const ledger_entry *entry) {
    return entry->reading->plan->loss != PLAN_NONE && !entry->held_out;
}

/* Where the line stands: by its own counters, else where the lines before it did. An evaluation
 * counts batches of its own, which say nothing about that. */
static void locate(const tracker *t, const tracker_context *context, const counters *c,
                   ledger_entry *entry) {
    entry->at = context->at;
    entry->own_epoch = has(c, ROLE_EPOCH);
    if (entry->own_epoch)
        entry->at.epoch = c->of[ROLE_EPOCH];
    else if (context->epoch_over && trains(entry))
        entry->at.epoch++;
    if (entry->at.epoch > context->at.epoch && ledger_steps(&t->ledger) == STEPS_RESTART)
        entry->at.step = -1;
    plan_role role = has(c, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH;
    course_share count = share_at(c, role);
    if (evaluates(entry))
        entry->own_step =
            role == ROLE_STEP && (count.done >= (double)entry->at.step || !t->ledger.loss) &&
            (count.total == 0 || !t->ledger.loss || count.total == t->course.steps.total);
    else
        entry->own_step = has(c, role) && (role == ROLE_STEP || entry->reading->plan->scored);
    if (entry->own_step)
        entry->at.step = (int64_t)count.done;
    bool last_epoch = isnan(entry->at.epoch) || is_complete(share_at(c, ROLE_EPOCH)) ||
                      is_complete((course_share){entry->at.epoch, t->course.epochs});
    entry->count_complete = is_complete(count);
    entry->at_end = last_epoch && (entry->count_complete || !isnan(entry->at.epoch));
}

static ledger_entry entry_for(const tracker *t, const tracker_context *context, size_t stream,
                              const reading *r, const counters *c) {
    ledger_entry entry = {.reading = r, .source.stream = stream};
    entry.source.rank = has(c, ROLE_RANK) ? (int64_t)c->of[ROLE_RANK] : -1;
    if (r->plan->field_count)
        entry.held_out = phase_by_heading(t, context, r) | phase_by_bar(context, r->plan, c);
    locate(t, context, c, &entry);
    return entry;
}

static void move_epoch(course *now, const counters *c, const ledger_entry *entry) {
    double epoch = c->of[ROLE_EPOCH];
    if (epoch != now->at.epoch) {
        now->batch.done = now->steps.done = 0;
        now->epoch_over = false;
    }
    now->at.epoch = epoch;
    now->from_zero |= epoch == 0;
    now->fractional |= epoch != floor(epoch);
    if (has(c, ROLE_EPOCHS))
        now->epochs = c->of[ROLE_EPOCHS];
    const line_plan *plan = entry->reading->plan;
    bool counts_within = has(c, ROLE_BATCH) || has(c, ROLE_STEP);
    now->epoch_over |= plan->ends_epoch || (plan->scored && !counts_within) ||
                       (plan->validates && !has(c, ROLE_BATCHES) && !has(c, ROLE_STEPS));
}

static void move_step(course *now, const counters *c, int64_t step) {
    if (now->at.step >= 0)
        now->steps_walked += (double)(step >= now->at.step ? step - now->at.step : 0);
    else
        now->steps_walked++;
    now->at.step = step;
    if (has(c, ROLE_STEP))
        now->steps = share_at(c, ROLE_STEP);
}

/* Of several bare bars, the training's is the one that is under way when losses come. */
static void move_bar(const tracker *t, course *now, course_share bar) {
    if (bar.total == now->bar.total) {
        now->bar_restarts |= bar.done < now->bar.done && is_complete(now->bar) && t->ledger.loss;
        if (bar.done >= now->bar.done || !t->ledger.loss || !is_complete(now->bar))
            now->bar = bar;
    } else if (now->bar.total == 0 || (is_complete(now->bar) && !t->ledger.loss)) {
        now->bar = bar;
    }
}

/* `counted` says that the line's loss was taken. Other lines move the course only if they come
 * from the rank that is listened to, and its step only if the losses have none. */
static void move_course(const tracker *t, course *now, const counters *c, const ledger_entry *entry,
                        bool counted) {
    const line_plan *plan = entry->reading->plan;
    const series *loss = t->ledger.loss;
    if (has(c, ROLE_SET_EPOCHS))
        now->set_epochs = c->of[ROLE_SET_EPOCHS];
    if (has(c, ROLE_SET_STEPS))
        now->set_steps = c->of[ROLE_SET_STEPS];
    bool current = loss && loss->attempt == t->ledger.attempt;
    bool behind = current && (loss->source.stream != entry->source.stream ||
                              loss->source.rank != entry->source.rank);
    if (!counted && (trains(entry) || (behind && !(entry->at.epoch > now->at.epoch))))
        return;
    if (entry->own_epoch)
        move_epoch(now, c, entry);
    if (entry->own_step && (counted || !current || loss->origin == ORIGIN_SUMMARY))
        move_step(now, c, entry->at.step);
    if (!has(c, ROLE_BATCH) || evaluates(entry))
        return;
    if (plan->scored || entry->own_epoch)
        now->batch = share_at(c, ROLE_BATCH);
    else if (plan->bar && (!plan->labelled || (plan->phase & WORD_TRAIN)))
        move_bar(t, now, share_at(c, ROLE_BATCH));
}

static void move_context(tracker *t, tracker_context *context, const counters *c,
                         const ledger_entry *entry) {
    const line_plan *plan = entry->reading->plan;
    if (entry->own_epoch && entry->at.epoch != context->at.epoch)
        context->bar = (course_share){0};
    if (plan->ends_epoch && entry->own_epoch && isnan(context->at.epoch))
        ledger_name_epoch(&t->ledger, entry->at.epoch);
    if (entry->own_epoch || trains(entry))
        context->epoch_over = plan->ends_epoch;
    context->at = entry->at;
    if (trains(entry)) {
        context->loss_outline = entry->reading->outline_hash;
        if (plan->bar)
            context->bar = share_at(c, ROLE_BATCH);
    }
}

/* Numbers that are no scores are worth keeping if a counter or a heading says when they held. A bar
 * at 0 still shows the values from before. */
static bool has_values(const tracker *t, const counters *c, const ledger_entry *entry) {
    const line_plan *plan = entry->reading->plan;
    if (!plan->field_count || (plan->bar && c->of[ROLE_BATCH] == 0))
        return false;
    return plan->scored || (t->format && !plan->bar && (entry->own_step || entry->own_epoch));
}

static double loss_of(const reading *r) {
    return plan_value(&r->plan->fields[r->plan->loss], r->numbers);
}

/* Whether a line that is marked as the best brings nothing that has not been passed already. */
static bool looks_back(const tracker *t, const tracker_context *context, const counters *c,
                       const ledger_entry *entry) {
    double later = c->of[ROLE_EPOCH] - context->at.epoch;
    if (later < 0 || (!(later > 0) && c->of[ROLE_STEP] < (double)context->at.step))
        return true;
    /* Until there has been a loss, the best one is infinite. */
    return trains(entry) &&
           (!ledger_is_past_loss(&t->ledger, entry->at) || !isfinite(loss_of(entry->reading)));
}

/* Whether the line is about an earlier moment. That is so of the one after "Best model:", and of
 * all the indented ones there. */
static bool is_recap(const tracker *t, tracker_context *context, const counters *c,
                     const ledger_entry *entry) {
    const reading *r = entry->reading;
    bool first = context->heading == HEADING_RECAP && !r->plan->heading;
    context->in_recap =
        (first || context->in_recap) && char_is_space(*r->line.text) && !plan_has_counter(r->plan);
    return (r->plan->scored && (first || context->in_recap)) ||
           (r->plan->may_recall && looks_back(t, context, c, entry));
}

bool tracker_take(tracker *t, tracker_context *context, size_t stream, const reading *r,
                  ledger_receipt *receipt, score_point *point) {
    const line_plan *plan = r->plan;
    if (plan_has(plan, ROLE_SECONDS)) {
        take_timer(t, r);
        return false;
    }
    t->ledger.stage_announced |= plan->opens_stage;
    counters c;
    bool trusted_steps = !context->habits.doubtful;
    counts_read(&c, &context->habits, r, context->at.step);
    if (context->habits.doubtful && trusted_steps && context->at.step >= 0 &&
        context->loss_outline == r->outline_hash)
        forget_steps(t, context);
    read_label(t, context, r, &c);
    ledger_entry entry = entry_for(t, context, stream, r, &c);
    bool recap = is_recap(t, context, &c, &entry);
    follow_headings(context, r, entry.held_out);
    if (recap)
        return false;
    move_context(t, context, &c, &entry);
    receipt->count = 0;
    receipt->loss = NULL;
    receipt->redraws = receipt->concludes = receipt->advances = false;
    if (has_values(t, &c, &entry))
        ledger_record(&t->ledger, &entry, receipt);
    double epoch_before = t->course.at.epoch;
    bool counted = receipt->loss && (!t->ledger.loss || t->ledger.loss->source.stream == stream ||
                                     t->ledger.loss->attempt != t->ledger.attempt);
    move_course(t, &t->course, &c, &entry, counted);
    if (!t->format && receipt->count && ledger_metric(&t->ledger, NULL))
        t->format = plan->format;
    if (receipt->loss && receipt->advances)
        t->advanced_at = r->line.end;
    bool new_epoch = entry.own_epoch && t->course.at.epoch != epoch_before;
    if (!receipt->count && !(new_epoch && !plan->bar))
        return false;
    *point = (score_point){.epoch = score_epoch(entry.at),
                           .step = score_step(entry.at),
                           .values = receipt->values,
                           .value_count = receipt->count,
                           .stream = stream,
                           .offset = r->line.end};
    if (receipt->loss && receipt->loss == t->ledger.loss)
        point->loss = known_real(receipt->loss_value);
    return true;
}

opt_real tracker_preview(const tracker *t, const tracker_context *context, size_t stream,
                         const reading *r, course *ahead) {
    counters c;
    count_habits habits = context->habits;
    counts_read(&c, &habits, r, context->at.step);
    ledger_entry entry = entry_for(t, context, stream, r, &c);
    const series *loss = t->ledger.loss;
    if (loss && loss->attempt == t->ledger.attempt && loss->source.stream != stream)
        return (opt_real){0};
    bool counted = trains(&entry) && has_values(t, &c, &entry);
    move_course(t, ahead, &c, &entry, counted);
    if (!counted)
        return (opt_real){0};
    return known_real(loss_of(r));
}
