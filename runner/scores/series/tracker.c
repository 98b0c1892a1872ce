#include "scores/series/tracker.h"

#include "scores/series/metric.h"

#include <string.h>

enum {
    HEADING_LINES = 12,
    LONGEST_TIMER_NAME = 200,
    WIDEST_RANK = 5,
    FIRST_LINE_END = 8,
    WIDEST_INDENT = 16
};
/* A larger label is the time. */
enum { LARGEST_LABEL = 1000000000 };

tracker tracker_new(score_detail detail) {
    return (tracker){.set.detail = detail, .progress.at = NOWHERE};
}

tracker_context tracker_context_new(void) {
    return (tracker_context){.at = NOWHERE, .summed_epoch = NAN, .labelled = NOWHERE};
}

static bool has(const counters *c, number_role role) {
    return !isnan(c->of[role]);
}

static progress_share share_at(const counters *c, number_role role) {
    return (progress_share){c->of[role], has(c, role + 1) ? c->of[role + 1] : 0};
}

static bool is_complete(progress_share share) {
    return share.total > 0 && share.done >= share.total;
}

static void forget_steps(tracker *t, tracker_context *context) {
    series_set_forget_steps(&t->set);
    context->at.step = t->progress.at.step = -1;
}

/* "100: loss 0.9" gives a step, but srun puts a rank there, which soon repeats or falls. */
static void read_label(tracker *t, tracker_context *context, const parsed_line *r, counters *c) {
    const field_map *map = r->map;
    context->labels_are_ranks |= field_map_has(map, ROLE_RANK);
    if (!field_map_has(map, ROLE_LABEL) || map->loss == NO_INDEX || context->labels_are_ranks)
        return;
    bool counted_otherwise =
        (context->at.step >= 0 && context->at.step != context->labelled.step) ||
        (t->set.loss && t->set.loss->origin != ORIGIN_SUMMARY);
    if (counted_otherwise)
        return;
    double label = numeral_value(&r->numbers[map->roles[ROLE_LABEL]]);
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

/* Samples that are counted as the batch's number times its size fall back at an epoch's last batch,
 * which is smaller. The percentage beside them does not. */
static bool is_short_last_batch(const tracker_context *context, const parsed_line *r,
                                const counters *c) {
    if (r->map->percent_number == NO_INDEX || c->of[ROLE_EPOCH] != context->at.epoch ||
        c->of[ROLE_BATCH] >= (double)context->at.step)
        return false;
    double hundredth = c->of[ROLE_BATCHES] / 100;
    double done = numeral_value(&r->numbers[r->map->percent_number]) * hundredth;
    return done + hundredth > (double)context->at.step && done - hundredth > c->of[ROLE_BATCH];
}

static void take_timer(tracker *t, const parsed_line *r) {
    const numeral *seconds = &r->numbers[r->map->roles[ROLE_SECONDS]];
    const char *start = r->line.text;
    const char *end = seconds->text;
    while (start < end && (*start == '#' || char_is_space(*start)))
        start++;
    while (start < end && (end[-1] == ':' || char_is_space(end[-1])))
        end--;
    if (start == end || end - start > LONGEST_TIMER_NAME)
        return;
    opt_real joules = {0};
    if (field_map_has(r->map, ROLE_JOULES))
        joules = known_real(numeral_value(&r->numbers[r->map->roles[ROLE_JOULES]]));
    series_set_add_timer(&t->set, start, (size_t)(end - start), numeral_value(seconds), joules);
    t->format = t->format ? t->format : r->map->format;
}

/* Whether the counters cannot be the training's next: they have a total that is not its own, or
 * name an epoch or a step whose loss it has given already. */
static bool counts_evaluation(const tracker *t, const tracker_context *context, const counters *c) {
    if (c->of[ROLE_EPOCH] > context->at.epoch)
        return false;
    number_role role = has(c, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH;
    double total = role == ROLE_STEP ? t->progress.steps.total : t->progress.batch.total;
    const score_sample *last = series_last(t->set.loss);
    if (!has(c, role))
        return context->summed_epoch == c->of[ROLE_EPOCH];
    if (!has(c, role + 1))
        return last && c->of[role] == (double)last->at.step;
    if (total > 0)
        return c->of[role + 1] != total;
    return last && context->scored_epoch == context->at.epoch &&
           (role == ROLE_BATCH || last->at.step < 0);
}

/* Whether the log has one uncounted loss an epoch, and this epoch's has come. */
static bool has_had_loss(const tracker *t, const tracker_context *context) {
    return context->summed_epoch == context->at.epoch && !context->epoch_over && t->set.loss &&
           !t->set.loss->lingers;
}

/* The held-out phase that a heading puts this line in, or 0. */
static word_traits phase_by_heading(const tracker *t, const tracker_context *context,
                                    const parsed_line *r, const counters *c) {
    const field_map *map = r->map;
    /* Before the first score, most headings are about loading the data. */
    bool believed = t->format || context->introduced;
    if (context->heading != HEADING_HELD_OUT || !believed || (map->phase & WORD_TRAIN) ||
        (map->validates && map->loss != NO_INDEX))
        return 0;
    bool trains_on = r->template_hash == context->loss_template && t->set.loss &&
                     field_map_inner(map, r->numbers) > t->set.loss->inner;
    if (field_map_has_counter(map))
        return !trains_on && counts_evaluation(t, context, c) ? context->heading_phase : 0;
    bool has_trained = r->template_hash == context->loss_template ||
                       (context->names_held_out && map->loss != NO_INDEX &&
                        (map->fields[map->loss].series || !t->set.loss));
    bool like_training = has_trained && !context->repeats_epoch &&
                         (context->evaluated || !has_had_loss(t, context)) &&
                         (!context->heads_training || context->names_held_out);
    return like_training ? 0 : context->heading_phase;
}

/* A bar of another length after the epoch's own has filled is an evaluation's, as Keras draws. */
static word_traits phase_by_bar(const tracker_context *context, const field_map *map,
                                const counters *c) {
    bool is_other = has(c, ROLE_BATCHES) ? c->of[ROLE_BATCHES] != context->bar.total
                                         : context->count_follows && !isnan(context->at.epoch);
    bool follows = map->bar && is_complete(context->bar) && !has(c, ROLE_EPOCH) && is_other;
    return follows && !map->phase && !map->validates ? WORD_TEST : 0;
}

/* A logger or a run with "test" in its name that gives the first loss is the training's. */
static word_traits phase_by_hint(const tracker *t, const tracker_context *context,
                                 const field_map *map) {
    bool opens_training = !t->set.loss && map->loss != NO_INDEX;
    return context->hint_trains || opens_training || map->phase ? 0 : map->hint;
}

static bool is_bare_report(const field_map *map) {
    return map->scored && !map->phase && !map->validates && !map->bar && !map->label &&
           !field_map_has_counter(map);
}

/* Whether that is how the log names a score of training, or the lines above have given it. */
static bool is_taken(const tracker *t, const tracker_context *context, const mapped_field *field) {
    bool is_loss = field->kind > NAME_LOWER;
    if (field->phase || (is_loss && !(t->set.loss && t->set.loss->phase == WORD_TRAIN)))
        return true;
    for (size_t i = 0; field->kind >= NAME_HIGHER && i < t->set.count; i++) {
        const series *s = t->set.series[i];
        if (s->count && (s->validation ? series_last(s)->serial >= context->carried_since &&
                                             names_likeness(field->name, s->name)
                                       : (is_loss || !context->lists_training) &&
                                             str_equal(field->name, s->name)))
            return true;
    }
    return false;
}

/* "Accuracy: 0.9" right below "Validation loss: 0.3" goes on with it. Below a validation's
 * batches it sums them up, if the training has had its own sum. */
static word_traits phase_by_line_above(const tracker *t, const tracker_context *context,
                                       const field_map *map) {
    if (!(context->carried & WORD_HELD_OUT) || !is_bare_report(map))
        return 0;
    if (context->carried_batches)
        return has_had_loss(t, context) ? context->carried : 0;
    for (size_t i = 0; i < map->field_count; i++)
        if (is_taken(t, context, &map->fields[i]))
            return 0;
    return context->carried;
}

static void follow_phases(const tracker *t, tracker_context *context, const line_entry *entry) {
    const field_map *map = entry->line->map;
    bool of_training = context->carried == WORD_TRAIN && map->loss == NO_INDEX;
    if ((of_training || entry->held_out) && is_bare_report(map)) {
        context->lists_training |= of_training;
        context->carried_batches = false;
        return;
    }
    context->carried_batches = map->bar || (field_map_has(map, ROLE_BATCHES) && !entry->own_step);
    bool names_phase = map->scored && (map->validates || (map->phase == WORD_TRAIN && !map->bar));
    context->carried = names_phase ? map->phase & WORD_PHASE : 0;
    context->carried_since = t->set.serial + 1;
}

/* A heading holds for a few lines, and for any number of bare bars, or of scores that are indented
 * or counted. */
static void follow_headings(tracker_context *context, const parsed_line *r, bool held_out) {
    const field_map *map = r->map;
    context->introduced = map->heading && map->introduces;
    /* The time that an evaluation took heads nothing if its scores have come already. */
    if (map->heading && map->field_count && context->evaluated) {
        context->heading = HEADING_NONE;
    } else if (map->heading) {
        context->heading = map->heading;
        context->names_held_out = context->repeats_epoch = context->evaluated = false;
        context->heading_phase = map->phase & WORD_HELD_OUT;
        context->retests = context->heading_phase == WORD_TEST && context->validated &&
                           !context->tests_to_validate;
        context->heading_lines = map->heading == HEADING_RECAP ? 1 : HEADING_LINES;
        context->heads_training |= map->heading == HEADING_TRAINING;
    } else if (context->heading) {
        context->names_held_out |= map->validates;
        context->tests_to_validate |=
            map->validates && context->heading_phase == WORD_TEST && !context->retests;
        context->repeats_epoch |= held_out && field_map_has(map, ROLE_EPOCH) && !map->scored;
        bool trains = !held_out && (map->loss != NO_INDEX || field_map_has(map, ROLE_EPOCH));
        bool listed = map->scored
                          ? held_out && (char_is_space(*r->line.text) || field_map_has_counter(map))
                          : map->bar;
        if (trains || (!listed && !--context->heading_lines))
            context->heading = HEADING_NONE;
    }
}

/* A part's heading holds for the scores right below it. */
static void follow_parts(tracker_context *context, const parsed_line *r) {
    if (r->map->heads_part)
        context->part =
            r->template_hash + (r->number_count ? r->numbers[r->number_count - 1].digits : 0);
    else if (context->part && (!r->map->field_count || field_map_has_counter(r->map)))
        context->part = 0;
}

/* A program that starts again prints its first line again, perhaps with other settings. "Stage 2"
 * is not "Stage 1". */
static void follow_first_line(tracker *t, tracker_context *context, const parsed_line *r) {
    if ((context->first_line && context->first_line != r->template_hash) ||
        r->line.length < FIRST_LINE_END)
        return;
    const char *end = r->line.text + r->line.length - FIRST_LINE_END;
    uint64_t ending = field_map_hash(end, FIRST_LINE_END);
    if (!context->first_line) {
        bool opens = !t->set.serial && !field_map_has_counter(r->map) && !r->map->scored &&
                     !r->map->heading && memcmp(end, end + 1, FIRST_LINE_END - 1) != 0;
        context->first_line = opens ? r->template_hash : t->set.serial != 0;
        context->first_ending = ending;
    } else if (ending == context->first_ending || r->map->verdict == VERDICT_SETTINGS ||
               r->map->verdict == VERDICT_MESSAGE) {
        t->set.reopened = t->set.serial + 1;
    }
}

static int64_t client_of(const parsed_line *r) {
    return (int64_t)(r->numbers[r->map->client_number].digits % INT32_MAX) + 1;
}

/* A line that only names a client holds for those below it, until one names the server or a round.
 */
static void follow_clients(tracker_context *context, const parsed_line *r) {
    if (r->map->of_server)
        context->client = 0;
    else if (r->map->client_number != NO_INDEX)
        context->client = r->map->scored ? 0 : client_of(r);
}

static bool evaluates(const line_entry *entry) {
    const field_map *map = entry->line->map;
    return entry->held_out ||
           (map->loss == NO_INDEX && (map->validates || (map->phase & WORD_HELD_OUT)));
}

static bool trains(const line_entry *entry) {
    return entry->line->map->loss != NO_INDEX && !entry->held_out;
}

/* Where the line stands: by its own counters, else where the lines before it did. An evaluation
 * counts batches of its own, which say nothing about that. */
static void locate(const tracker *t, const tracker_context *context, const counters *c,
                   line_entry *entry) {
    entry->at = context->at;
    entry->own_epoch = has(c, ROLE_EPOCH);
    entry->headed = context->epoch_template == context->header_template;
    if (entry->own_epoch)
        entry->at.epoch = c->of[ROLE_EPOCH];
    else if (trains(entry) &&
             (context->epoch_over ||
              (context->epoch_with_loss && c->of[ROLE_BATCH] < (double)context->at.step)))
        entry->at.epoch++;
    if (entry->at.epoch > context->at.epoch && series_set_steps(&t->set) == STEPS_RESTART)
        entry->at.step = -1;
    number_role role = has(c, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH;
    progress_share count = share_at(c, role);
    bool may_go_back = !t->set.loss && !entry->line->map->episodic;
    if (evaluates(entry))
        entry->own_step =
            role == ROLE_STEP && (count.done >= (double)entry->at.step || may_go_back) &&
            (count.total == 0 || !t->set.loss || count.total == t->progress.steps.total);
    else
        entry->own_step = has(c, role) && (role == ROLE_STEP || entry->line->map->scored);
    entry->names_step_zero = c->of[ROLE_STEP] == 0;
    if (entry->own_step)
        entry->at.step = (int64_t)count.done;
    bool last_epoch = isnan(entry->at.epoch) || is_complete(share_at(c, ROLE_EPOCH)) ||
                      is_complete((progress_share){entry->at.epoch, t->progress.epochs});
    entry->count_complete = is_complete(count);
    entry->at_end = last_epoch && (entry->count_complete || !isnan(entry->at.epoch));
}

/* A rank is never padded to a width such as that of "[005930]". */
static uint64_t subject_of(const parsed_line *r) {
    int number = r->map->subject_number;
    int rank = r->map->roles[ROLE_RANK];
    if (rank != NO_INDEX && r->numbers[rank].length > WIDEST_RANK && *r->numbers[rank].text == '0')
        number = rank;
    return r->map->subject + (number == NO_INDEX ? 0 : r->numbers[number].digits + 1);
}

static line_entry entry_for(const tracker *t, const tracker_context *context, size_t stream,
                            const parsed_line *r, const counters *c) {
    line_entry entry = {
        .line = r, .writer.stream = stream, .subject = subject_of(r), .part = context->part};
    entry.client = r->map->client_number == NO_INDEX ? context->client : client_of(r);
    entry.writer.rank = has(c, ROLE_RANK) ? (int64_t)c->of[ROLE_RANK] : -1;
    if (r->map->field_count)
        entry.held_out = phase_by_heading(t, context, r, c);
    entry.retests = context->retests && entry.held_out;
    if (r->map->field_count && !entry.held_out)
        entry.held_out = phase_by_bar(context, r->map, c) | phase_by_hint(t, context, r->map);
    if (context->carried && !entry.held_out)
        entry.held_out = phase_by_line_above(t, context, r->map);
    locate(t, context, c, &entry);
    return entry;
}

static void move_epoch(progress_state *now, const counters *c, const line_entry *entry) {
    double epoch = entry->at.epoch;
    if (epoch != now->at.epoch) {
        now->batch.done = now->steps.done = 0;
        now->epoch_over = false;
    }
    now->at.epoch = epoch;
    now->from_zero |= epoch == 0;
    now->fractional |= epoch != floor(epoch);
    if (has(c, ROLE_EPOCHS))
        now->epochs = c->of[ROLE_EPOCHS];
    const field_map *map = entry->line->map;
    bool counts_within = has(c, ROLE_BATCH) || has(c, ROLE_STEP);
    now->epoch_over |= map->ends_epoch || (map->scored && !counts_within) ||
                       (map->validates && !has(c, ROLE_BATCHES) && !has(c, ROLE_STEPS));
}

static void move_step(progress_state *now, const counters *c, int64_t step) {
    if (now->at.step >= 0)
        now->steps_done += (double)(step >= now->at.step ? step - now->at.step : 0);
    else
        now->steps_done++;
    now->at.step = step;
    if (has(c, ROLE_STEP))
        now->steps = share_at(c, ROLE_STEP);
}

/* Of several bare bars, the training's is the one that is under way when losses come. */
static void move_bar(const tracker *t, progress_state *now, progress_share bar) {
    if (bar.total == now->bar.total) {
        now->bar_restarts |= bar.done < now->bar.done && is_complete(now->bar) && t->set.loss;
        if (bar.done >= now->bar.done || !t->set.loss || !is_complete(now->bar))
            now->bar = bar;
    } else if (now->bar.total == 0 || (is_complete(now->bar) && !t->set.loss)) {
        now->bar = bar;
    }
}

/* A closing evaluation or message may name the epoch of an earlier model. Training goes back only
 * with a loss, a total or a fresh start. */
static bool recalls_epoch(const tracker *t, const progress_state *now, const counters *c,
                          const line_entry *entry) {
    const series *loss = t->set.loss;
    if (!loss->count || series_last(loss)->at.epoch != now->at.epoch || has(c, ROLE_BATCH) ||
        has(c, ROLE_STEP))
        return false;
    return evaluates(entry) || (entry->at.epoch > 1 && !has(c, ROLE_EPOCHS) &&
                                t->set.reopened <= series_last(loss)->serial);
}

/* `counted` says that the line's loss was taken. Other lines move the progress only if they come
 * from the rank whose losses are recorded, and its step only if the losses have none. */
static void move_progress(const tracker *t, progress_state *now, const counters *c,
                          const line_entry *entry, bool counted) {
    const field_map *map = entry->line->map;
    const series *loss = t->set.loss;
    if (has(c, ROLE_SET_EPOCHS))
        now->set_epochs = c->of[ROLE_SET_EPOCHS];
    if (has(c, ROLE_SET_STEPS))
        now->set_steps = c->of[ROLE_SET_STEPS];
    bool current = loss && loss->attempt == t->set.attempt;
    bool behind = current && (loss->writer.stream != entry->writer.stream ||
                              loss->writer.rank != entry->writer.rank);
    if (!counted && (trains(entry) || (behind && !(entry->at.epoch > now->at.epoch))))
        return;
    bool goes_back = entry->at.epoch < now->at.epoch;
    if (goes_back && !counted && current && recalls_epoch(t, now, c, entry))
        return;
    if (entry->own_epoch || (goes_back && counted))
        move_epoch(now, c, entry);
    if (entry->own_step && (counted || !current || loss->origin == ORIGIN_SUMMARY))
        move_step(now, c, entry->at.step);
    if (!has(c, ROLE_BATCH) || evaluates(entry))
        return;
    if (map->scored || entry->own_epoch)
        now->batch = share_at(c, ROLE_BATCH);
    else if (map->bar && (!map->labelled || (map->phase & WORD_TRAIN)))
        move_bar(t, now, share_at(c, ROLE_BATCH));
}

static void move_context(tracker *t, tracker_context *context, const counters *c,
                         const line_entry *entry) {
    const field_map *map = entry->line->map;
    if (entry->own_epoch && entry->at.epoch != context->at.epoch)
        context->bar = (progress_share){0};
    if (map->ends_epoch && entry->own_epoch && isnan(context->at.epoch))
        series_set_name_epoch(&t->set, entry->at.epoch);
    if (entry->own_epoch || trains(entry)) {
        context->epoch_over = map->ends_epoch;
        context->epoch_with_loss = entry->own_epoch && trains(entry);
    }
    if (entry->own_epoch)
        context->epoch_template = entry->line->template_hash;
    context->at = entry->at;
    if (map->scored) {
        context->evaluated = map->validates;
        context->validated = map->validates || entry->held_out;
    }
    if (map->loss != NO_INDEX && !map->bar && !has(c, ROLE_STEP) && !has(c, ROLE_BATCH))
        context->summed_epoch = trains(entry) ? entry->at.epoch : NAN;
    if (trains(entry)) {
        context->loss_template = entry->line->template_hash;
        context->header_template = context->epoch_template;
        context->hint_trains = map->hint;
        context->count_follows = map->bar && !has(c, ROLE_BATCHES);
        if (map->bar)
            context->bar = share_at(c, ROLE_BATCH);
    } else if (context->count_follows && !is_complete(context->bar) && has(c, ROLE_BATCHES) &&
               !map->bar && entry->line->number_count == 2) {
        context->bar = share_at(c, ROLE_BATCH);
    }
}

static double loss_of(const parsed_line *r) {
    return field_map_value(&r->map->fields[r->map->loss], r->numbers);
}

/* Numbers that are no scores are worth keeping if a counter or a heading says when they held. A bar
 * at 0 still shows the values from before, unless it is one over all epochs, during the first. */
static bool has_values(const tracker *t, const counters *c, const line_entry *entry) {
    const field_map *map = entry->line->map;
    if (!map->field_count || (map->tentative && !t->format))
        return false;
    const score_sample *last = series_last(t->set.loss);
    if (map->bar && c->of[ROLE_BATCH] == 0)
        return trains(entry) && isnan(entry->at.epoch) && isfinite(loss_of(entry->line)) &&
               loss_of(entry->line) != 0 && (!last || last->at.step == 0);
    return map->scored || (map->tentative && entry->held_out && !map->bar) ||
           (t->format && !map->bar && (entry->own_step || entry->own_epoch));
}

/* Whether a line that is marked as the best brings nothing that has not been passed already. */
static bool looks_back(const tracker *t, const tracker_context *context, const counters *c,
                       const line_entry *entry) {
    double later = c->of[ROLE_EPOCH] - context->at.epoch;
    if (later < 0 || (!(later > 0) && c->of[ROLE_STEP] < (double)context->at.step))
        return true;
    /* Until there has been a loss, the best one is infinite. */
    return trains(entry) &&
           (!series_set_is_past_loss(&t->set, entry->at) || !isfinite(loss_of(entry->line)));
}

/* Batches that are counted afresh within an epoch, up to a smaller total, may be a validation's. */
static bool may_be_evaluation(const tracker *t, const tracker_context *context, const counters *c,
                              const line_entry *entry) {
    if (entry->at.step >= context->at.step || entry->at.epoch != context->at.epoch ||
        !trains(entry) || !entry->own_step)
        return false;
    const field_map *map = entry->line->map;
    return !map->bar && !map->phase && !map->validates && !t->set.stage_announced &&
           (entry->own_epoch || entry->line->template_hash == context->loss_template) &&
           (has(c, ROLE_STEP) ? c->of[ROLE_STEPS] < t->progress.steps.total
                              : c->of[ROLE_BATCHES] < t->progress.batch.total);
}

/* Indented JSON that goes back to an earlier epoch, where training named its epochs otherwise. */
static bool is_in_record(tracker_context *context, const counters *c, const parsed_line *r) {
    const char *text = r->line.text;
    bool opens = c->of[ROLE_EPOCH] < context->at.epoch && text[strspn(text, " \t")] == '"' &&
                 r->template_hash != context->epoch_template;
    return context->in_record = (opens || context->in_record) && char_is_space(*text);
}

/* Whether the line is about an earlier moment. That is so of the one after "Best model:", and of
 * all the indented ones there. */
static bool is_recap(const tracker *t, tracker_context *context, const counters *c,
                     const line_entry *entry) {
    const parsed_line *r = entry->line;
    bool first = context->heading == HEADING_RECAP && !r->map->heading;
    context->in_recap = (first || context->in_recap) && char_is_space(*r->line.text) &&
                        !field_map_has_counter(r->map);
    return is_in_record(context, c, r) || (r->map->scored && (first || context->in_recap)) ||
           (r->map->may_recall && looks_back(t, context, c, entry));
}

/* "otter: precision 0.5" just after a line with the same names is about one class of many. */
static bool is_one_class(tracker_context *context, const field_map *map) {
    if (map->label && map->label != context->last_label && map->loss == NO_INDEX &&
        map->name_bits && !(map->name_bits & ~context->last_name_bits))
        return true;
    context->last_label = map->label;
    context->last_name_bits = map->name_bits;
    return false;
}

/* With no score beside it, the number after "epoch" may be a setting, or the 0.05 of "rate for the
 * next epoch: 0.05". A heading may count from 1 where the losses count from 0. */
static bool is_no_epoch(const tracker *t, const tracker_context *context, const field_map *map,
                        double epoch) {
    if (map->scored || field_map_has(map, ROLE_EPOCHS))
        return false;
    return (map->may_be_setting && !t->format && isnan(context->at.epoch) && epoch > 1) ||
           (epoch > floor(epoch) && !t->progress.fractional) ||
           (context->epoch_with_loss && epoch == context->at.epoch + 2 && !map->field_count);
}

/* Whether a line without a loss shows that an epoch has been got through since the last one. */
static bool passes_epoch(const tracker *t, const line_entry *entry) {
    const score_sample *last = series_last(t->set.loss);
    if (!entry->own_epoch || !last || t->set.loss->not_finite)
        return false;
    bool ends = entry->line->map->ends_epoch;
    return entry->at.epoch + ends > last->at.epoch + 1 || (ends && isnan(last->at.epoch));
}

static line_verdict verdict_on(const field_map *map, const record_result *result) {
    if (result->disputed)
        return VERDICT_AMBIGUOUS;
    if (result->count)
        return VERDICT_SCORES;
    if (map->verdict)
        return map->verdict;
    if (map->scored && !map->tentative && !map->bar)
        return VERDICT_REPEAT;
    if (map->heading)
        return VERDICT_HEADING;
    return field_map_has_counter(map) && (map->bar || !map->field_count) ? VERDICT_COUNTER
                                                                         : VERDICT_NO_SCORE;
}

static bool is_source_code(tracker_context *context, const parsed_line *r) {
    bool quoted =
        context->under_frame &&
        memmem(r->line.text, r->line.length < WIDEST_INDENT ? r->line.length : WIDEST_INDENT,
               "    ", 4);
    context->under_frame = r->map->is_frame;
    return quoted;
}

static void clear_result(record_result *result) {
    result->count = 0;
    result->loss = NULL;
    result->redraws = result->concludes = result->advances = result->repeats = false;
    result->disputed = false;
}

static void read_counters(tracker *t, tracker_context *context, const parsed_line *r, counters *c) {
    bool trusted_steps = !context->style.doubtful;
    counts_read(c, &context->style, r, context->at.step);
    if (context->style.doubtful && trusted_steps && context->at.step >= 0 &&
        context->loss_template == r->template_hash)
        forget_steps(t, context);
    if (is_no_epoch(t, context, r->map, c->of[ROLE_EPOCH]))
        c->of[ROLE_EPOCH] = NAN;
    if (is_short_last_batch(context, r, c))
        c->of[ROLE_BATCH] = c->of[ROLE_BATCHES];
    read_label(t, context, r, c);
}

bool tracker_take(tracker *t, tracker_context *context, size_t stream, const parsed_line *r,
                  record_result *result, score_point *point) {
    const field_map *map = r->map;
    clear_result(result);
    result->verdict = VERDICT_MESSAGE;
    if (is_source_code(context, r))
        return false;
    if (field_map_has(map, ROLE_SECONDS))
        take_timer(t, r);
    result->verdict = field_map_has(map, ROLE_SECONDS) ? VERDICT_TIMER : VERDICT_ONE_CLASS;
    if (result->verdict == VERDICT_TIMER || is_one_class(context, map))
        return false;
    t->set.stage_announced |= map->opens_stage;
    counters c;
    read_counters(t, context, r, &c);
    follow_first_line(t, context, r);
    follow_parts(context, r);
    follow_clients(context, r);
    line_entry entry = entry_for(t, context, stream, r, &c);
    bool recap = is_recap(t, context, &c, &entry);
    follow_headings(context, r, entry.held_out);
    if (context->carried || map->phase)
        follow_phases(t, context, &entry);
    result->verdict = VERDICT_LOOKS_BACK;
    if (recap)
        return false;
    result->verdict = VERDICT_AMBIGUOUS;
    if (may_be_evaluation(t, context, &c, &entry))
        return false;
    bool moves_on =
        map->scored && (entry.at.step > context->at.step || entry.at.epoch > context->scored_epoch);
    context->scored_epoch = map->scored ? entry.at.epoch : context->scored_epoch;
    move_context(t, context, &c, &entry);
    if (has_values(t, &c, &entry))
        record_line(&t->set, &entry, result);
    result->verdict = verdict_on(map, result);
    if (result->repeats)
        return false;
    double epoch_before = t->progress.at.epoch;
    bool counted = result->loss && (!t->set.loss || t->set.loss->writer.stream == stream ||
                                    t->set.loss->attempt != t->set.attempt);
    move_progress(t, &t->progress, &c, &entry, counted || result->disputed);
    if (!t->format && result->count && metric_has_scores(&t->set))
        t->format = map->format;
    moves_on |= entry.own_epoch && epoch_before >= 0 && t->progress.at.epoch > epoch_before;
    if (result->loss ? result->advances : t->set.loss ? passes_epoch(t, &entry) : moves_on)
        t->advanced_at = r->line.end;
    bool new_epoch = entry.own_epoch && t->progress.at.epoch != epoch_before;
    bool takes_turn = result->disputed && (t->set.models_take_turns || entry.client);
    if (!result->count && !((new_epoch || takes_turn) && !map->bar))
        return false;
    *point = (score_point){.epoch = score_epoch(entry.at),
                           .step = score_step(entry.at),
                           .values = result->values,
                           .value_count = result->count,
                           .names_place = entry.own_epoch || entry.own_step,
                           .stream = stream,
                           .offset = r->line.end};
    if (result->loss && result->loss == t->set.loss)
        point->loss = known_real(result->loss_value);
    return true;
}

opt_real tracker_preview(const tracker *t, const tracker_context *context, size_t stream,
                         const parsed_line *r, progress_state *ahead) {
    counters c;
    counter_style style = context->style;
    counts_read(&c, &style, r, context->at.step);
    line_entry entry = entry_for(t, context, stream, r, &c);
    const series *loss = t->set.loss;
    if (loss && loss->attempt == t->set.attempt && loss->writer.stream != stream)
        return (opt_real){0};
    bool counted = trains(&entry) && has_values(t, &c, &entry);
    move_progress(t, ahead, &c, &entry, counted);
    if (!counted)
        return (opt_real){0};
    return known_real(loss_of(r));
}
