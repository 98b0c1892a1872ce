#include "scores/tensorboard/scalars.h"

#include "base/str.h"
#include "base/strvec.h"
#include "scores/tensorboard/records.h"

#include <string.h>

/* Further tags are classed anew for each value. A longer one is known by its start. */
enum { MOST_TAGS = 1024, LONGEST_TAG = 200 };

typedef struct {
    char text[LONGEST_TAG];
    size_t length;
    const char *part;
    field_map map;      /* its one field, or the epoch's role */
    bool counts_epochs; /* its steps are epochs from 0, as Keras has them */
    size_t file;        /* that wrote its last value */
    bool is_waiting;
} known_tag;

typedef struct {
    record_reader records;
    const char *part;
} event_file;

struct scalar_reader {
    tracker *tracker;
    scalar_visitor visit;
    void *context;
    event_file *files;
    size_t file_count, file; /* the one being read */
    strvec parts;
    known_tag *tags[MOST_TAGS + 1];
    size_t tag_count, next_tag;
    score_position last_epoch; /* the latest value of an "epoch" tag, with its step */
    /* The values of the step that is being read. */
    score_position at;
    double written;
    struct {
        known_tag *tag;
        double value;
    } waiting[MOST_FIELDS];
    size_t waiting_count;
    record_result result;
};

scalar_reader *scalars_new(tracker *t, scalar_visitor visit, void *context) {
    scalar_reader *reader = mem_alloc(1, sizeof *reader);
    reader->tracker = t;
    reader->visit = visit;
    reader->context = context;
    reader->last_epoch = NOWHERE;
    return reader;
}

void scalars_free(scalar_reader **reader) {
    if (!*reader)
        return;
    for (size_t i = 0; i < (*reader)->file_count; i++)
        records_free(&(*reader)->files[i].records);
    for (size_t i = 0; i < (*reader)->tag_count; i++) {
        field_map_free(&(*reader)->tags[i]->map);
        free((*reader)->tags[i]);
    }
    free((*reader)->files);
    strvec_free(&(*reader)->parts);
    mem_release(reader);
}

word_traits scalars_phase_of(const char *folder) {
    word_traits traits = names_traits(folder, strlen(folder));
    return traits & ~(word_traits)(WORD_PHASE | WORD_NEUTRAL) ? 0 : traits & WORD_PHASE;
}

/* add_scalars writes each curve of a chart under the chart's tag, in a folder named after both. */
static char *name_in_part(const char *tag, const char *part, word_traits phase) {
    if (!*part || phase)
        return str_dup(tag);
    AUTO_FREE char *flat = str_substitute(tag, "/", "_");
    return str_starts_with(part, flat) ? str_dup(part) : str_format("%s/%s", part, tag);
}

static void classify(known_tag *tag) {
    AUTO_FREE char *text = str_ndup(tag->text, tag->length);
    word_traits phase = scalars_phase_of(tag->part);
    bool is_keras = str_equal(tag->part, "train") || str_equal(tag->part, "validation");
    const char *bare = is_keras ? str_after(text, "epoch_") : NULL;
    tag->counts_epochs = bare != NULL;
    /* Ultralytics' "metrics/" are of the validation set; "(B)" is for boxes, "(M)" for masks. */
    if (str_starts_with(text, "metrics/") &&
        (str_ends_with(text, "(B)") || str_ends_with(text, "(M)")))
        phase = WORD_VALID;
    AUTO_FREE char *name = name_in_part(bare ? bare : text, tag->part, phase);
    tag->map = field_map_new();
    tag->map.format = "tensorboard";
    field_map_set_counter(&tag->map, ROLE_STEP, 0, NO_INDEX);
    if (field_map_role_named(name, strlen(name)) == ROLE_EPOCH)
        field_map_set_counter(&tag->map, ROLE_EPOCH, 0, NO_INDEX);
    else
        field_map_add_field(&tag->map, name, strlen(name), phase, 0);
    field_map_settle(&tag->map);
}

/* Tags come round in the same order, so the search starts after the last one found. */
static known_tag *find_tag(scalar_reader *reader, const char *text, size_t length) {
    const char *part = reader->files[reader->file].part;
    length = length < LONGEST_TAG ? length : LONGEST_TAG;
    for (size_t tried = 0; tried < reader->tag_count; tried++) {
        reader->next_tag = reader->next_tag < reader->tag_count ? reader->next_tag : 0;
        known_tag *tag = reader->tags[reader->next_tag++];
        if (tag->length == length && tag->part == part && memcmp(tag->text, text, length) == 0)
            return tag;
    }
    if (reader->tag_count <= MOST_TAGS)
        reader->tags[reader->tag_count++] = mem_alloc(1, sizeof(known_tag));
    known_tag *tag = reader->tags[reader->tag_count - 1];
    if (tag->is_waiting)
        scalars_flush(reader);
    field_map_free(&tag->map);
    *tag = (known_tag){.length = length, .part = part, .file = reader->file};
    memcpy(tag->text, text, length);
    classify(tag);
    return tag;
}

static void drop_from(series *s, int64_t step) {
    size_t kept = s->count;
    while (kept && s->samples[kept - 1].at.step >= step)
        kept--;
    series_truncate(s, kept, step);
}

static void drop_with_mean(series *s, int64_t step) {
    drop_from(s, step);
    if (s->mean)
        drop_from(s->mean, step);
}

/* Makes way for a value. False if it adds nothing: it comes from a file that another has taken
 * over from, as one rank's from another's, or it is written twice. */
static bool admit(scalar_reader *reader, known_tag *tag, series *s, double value) {
    const score_sample *last = series_last(s);
    int64_t step = reader->at.step;
    if (last && step <= last->at.step) {
        if (reader->file < tag->file)
            return false;
        if (reader->file > tag->file)
            drop_with_mean(s, step);
        else if (step && step == last->at.step && value == last->value)
            return false;
        else if (step < last->at.step && s == reader->tracker->set.loss)
            reader->tracker->set.stage_start = reader->tracker->set.serial;
    }
    tag->file = reader->file;
    return true;
}

static bool has_broken_gradient(const scalar_reader *reader) {
    for (size_t i = 0; i < reader->waiting_count; i++)
        if (!isfinite(reader->waiting[i].value) &&
            names_is_gradient_norm(reader->waiting[i].tag->map.fields->name))
            return true;
    return false;
}

/* Whether its steps count the batches or episodes of an evaluation, with no training between. */
static bool goes_on_evaluating(const scalar_reader *reader, const known_tag *tag, const series *s) {
    const score_sample *last = series_last(s), *trained = series_last(reader->tracker->set.loss);
    return s->validation && !*tag->part && last && trained && trained->serial < last->serial &&
           reader->at.step == last->at.step + 1 && reader->at.step < trained->at.step;
}

static void record(scalar_reader *reader, known_tag *tag, double value) {
    series_set *set = &reader->tracker->set;
    parsed_line line = {.map = &tag->map};
    line_entry entry = {.line = &line, .at = reader->at, .own_step = true};
    series *s = series_set_find(set, &entry, tag->map.fields);
    if (!s || !admit(reader, tag, s, value))
        return;
    s->steps = STEPS_RUN_ON;
    s->per_batch |= s->total == 1 && goes_on_evaluating(reader, tag, s);
    bool hides_nan = s->origin && value == 0 && has_broken_gradient(reader);
    s->hides_nan |= hides_nan;
    record_append(set, s, &entry, hides_nan ? NAN : value, &reader->result);
}

static void move_progress(progress_state *now, const score_point *point, bool has_loss) {
    if (point->epoch.known) {
        now->epoch_over &= now->at.epoch == point->epoch.value;
        now->at.epoch = point->epoch.value;
        now->from_zero |= now->at.epoch == 0;
        now->fractional |= now->at.epoch != floor(now->at.epoch);
        for (size_t i = 0; i < point->value_count; i++)
            now->epoch_over |= point->values[i].validation;
    }
    if (point->loss.known || (!has_loss && point->step.value > now->at.step)) {
        now->steps_done += fmax(0, (double)point->step.value - (double)now->at.step);
        now->at.step = point->step.value;
    }
}

void scalars_flush(scalar_reader *reader) {
    tracker *t = reader->tracker;
    if (!reader->waiting_count)
        return;
    if (isnan(reader->at.epoch) && reader->at.step == reader->last_epoch.step)
        reader->at.epoch = reader->last_epoch.epoch;
    t->set.serial++;
    reader->result.count = 0;
    score_point point = {score_epoch(reader->at), score_step(reader->at), .stream = reader->file,
                         .written = {reader->written > 0, reader->written}};
    for (size_t i = 0; i < reader->waiting_count; i++) {
        reader->result.loss = NULL;
        reader->waiting[i].tag->is_waiting = false;
        record(reader, reader->waiting[i].tag, reader->waiting[i].value);
        if (reader->result.loss && reader->result.loss == t->set.loss)
            point.loss = known_real(reader->result.loss_value);
    }
    reader->waiting_count = 0;
    point.values = reader->result.values;
    point.value_count = reader->result.count;
    if (!point.value_count)
        return;
    t->format = "tensorboard";
    move_progress(&t->progress, &point, t->set.loss != NULL);
    if (reader->visit)
        reader->visit(reader->context, &point);
}

/* Lightning and Hugging Face write the epoch as one more tag, after the values that it is for. */
static void take_epoch(scalar_reader *reader, int64_t step, double epoch) {
    if (!(epoch >= 0 && epoch <= INT32_MAX))
        return;
    reader->last_epoch = (score_position){epoch, step};
    series_set *set = &reader->tracker->set;
    for (size_t i = 0; !reader->waiting_count && i < set->count; i++) {
        score_sample *last = series_last(set->series[i]);
        if (last && last->serial == set->serial && last->at.step == step && isnan(last->at.epoch))
            last->at.epoch = epoch;
    }
    scalars_flush(reader);
}

static void take_scalar(void *context, event_moment at, const char *text, size_t length,
                        double value) {
    scalar_reader *reader = context;
    int64_t step = at.step < 0 ? 0 : at.step < COUNTS_LARGEST ? at.step : (int64_t)COUNTS_LARGEST;
    known_tag *tag = find_tag(reader, text, length);
    double epoch = tag->counts_epochs ? (double)step + 1 : NAN;
    if (step != reader->at.step || tag->is_waiting || reader->waiting_count == MOST_FIELDS ||
        !isnan(epoch) != !isnan(reader->at.epoch))
        scalars_flush(reader);
    if (field_map_has(&tag->map, ROLE_EPOCH))
        take_epoch(reader, step, value);
    if (!tag->map.field_count)
        return;
    reader->at = (score_position){epoch, step};
    reader->written = at.time;
    tag->is_waiting = true;
    reader->waiting[reader->waiting_count].tag = tag;
    reader->waiting[reader->waiting_count++].value = value;
}

static void take_restart(void *context, int64_t step) {
    scalar_reader *reader = context;
    scalars_flush(reader);
    for (size_t i = 0; i < reader->tag_count; i++) {
        const known_tag *tag = reader->tags[i];
        if (tag->part == reader->files[reader->file].part && tag->file <= reader->file &&
            tag->map.field_count && tag->map.fields->series)
            drop_with_mean(tag->map.fields->series, step);
    }
    reader->tracker->set.serial++;
    reader->tracker->set.revision++;
}

/* Equal parts share one text, so that tags are told apart by its address. */
static const char *shared_part(scalar_reader *reader, const char *part) {
    for (size_t i = 0; i < reader->parts.count; i++)
        if (str_equal(reader->parts.items[i], part))
            return reader->parts.items[i];
    strvec_add(&reader->parts, part);
    return reader->parts.items[reader->parts.count - 1];
}

void scalars_feed(scalar_reader *reader, size_t file, const char *part, const char *bytes,
                  size_t count) {
    if (file != reader->file)
        scalars_flush(reader);
    while (file >= reader->file_count)
        ARRAY_ADD(reader->files, reader->file_count)->part = NULL;
    reader->file = file;
    if (!reader->files[file].part)
        reader->files[file].part = shared_part(reader, part);
    records_feed(&reader->files[file].records, bytes, count,
                 &(record_visitor){take_scalar, take_restart, reader});
}

int64_t scalars_damaged(const scalar_reader *reader) {
    int64_t damaged = 0;
    for (size_t i = 0; i < reader->file_count; i++)
        damaged += reader->files[i].records.damaged;
    return damaged;
}
