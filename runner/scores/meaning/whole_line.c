#include "scores/meaning/whole_line.h"

#include "base/str.h"

#include <string.h>

enum {
    LONGEST_HEADING = 6,
    MOST_UNKNOWN_WORDS = 2,
    MOST_COUNTS = 2,
    LONGEST_PART_NAME = 3,
    MOST_LABELLED_LOSSES = 8,
    LITERALS_OF_A_DUMP = 3
};

/* "0: " and "[0] " before a line that counts for itself are a launcher's labels. Before another,
 * only the lines that follow can tell. */
static void take_label(walk *w) {
    bool bracket = token_is_sign(w->first, "[");
    const token *number = w->first + bracket;
    if (bracket && token_is_sign(number + 1, ",") && token_is_sign(number + 4, "<"))
        number += 2;
    if (number->kind != TOKEN_WHOLE || !token_is_sign(number + 1, bracket ? "]" : ":") ||
        token_starts_clock(number) || w->map->roles[ROLE_STEP] == number->number)
        return;
    number_role role = field_map_has_counter(w->map) ? ROLE_RANK : ROLE_LABEL;
    field_map_set_counter(w->map, role, number->number, NO_INDEX);
}

/* As a sentence has that a model generated, and that happens to say "test". */
static bool has_many_unknown_words(const walk *w) {
    size_t unknown = 0;
    for (const token *t = w->first; t < w->end; t++) {
        if (t->kind != TOKEN_WORD && !token_is_sign(t, ".,-"))
            return false;
        unknown += t->traits == WORD_UNKNOWN;
    }
    return unknown > MOST_UNKNOWN_WORDS && !token_is_sign(w->end - 2, ".");
}

/* The phase of a line such as "Epoch 3 validation time: 2 min", or 0. */
static word_traits timed_phase(const field_map *map) {
    bool times = map->field_count == 1 && field_map_has(map, ROLE_EPOCH) &&
                 !field_map_has(map, ROLE_STEP) && !field_map_has(map, ROLE_BATCH) &&
                 str_ends_with(map->fields[0].name, "_time");
    return times ? map->fields[0].phase : 0;
}

/* "Validation: 500 samples", or a logger's "[line:12]". "Val samples: 500" is a set's size. */
static bool only_counts(const walk *w) {
    for (size_t i = 0; i < w->map->field_count; i++)
        if (!w->map->fields[i].whole || w->done ||
            names_mention(w->map->fields[i].name, "time took every samples examples images size"))
            return false;
    return w->map->field_count <= MOST_COUNTS;
}

/* "Testing the best model" looks back, but new scores follow it. */
static bool evaluates_record(const walk *w) {
    bool evaluates = false;
    for (const token *t = w->first; t < w->end; t++) {
        if (t->kind == TOKEN_REAL || token_starts_aside(t))
            return false;
        evaluates |= token_is_word(t, "evaluating evaluate testing");
    }
    return evaluates && (w->phase & WORD_HELD_OUT);
}

static heading_kind heading_of(const walk *w) {
    bool announces = token_is_sign(w->end - 1, ":") && !w->map->verdict;
    if (w->map->verdict == VERDICT_LOOKS_BACK && evaluates_record(w)) {
        w->map->phase = w->phase;
        return HEADING_HELD_OUT;
    }
    if (w->map->scored || (w->words > LONGEST_HEADING && !announces))
        return HEADING_NONE;
    if (w->map->verdict == VERDICT_LOOKS_BACK || w->map->verdict == VERDICT_MESSAGE)
        return token_is_sign(w->end - 1, ":") ? HEADING_RECAP : HEADING_NONE;
    if ((!only_counts(w) && !timed_phase(w->map)) || !(w->map->phase & WORD_PHASE) ||
        has_many_unknown_words(w))
        return HEADING_NONE;
    return w->map->phase & WORD_TRAIN ? HEADING_TRAINING : HEADING_HELD_OUT;
}

static bool heads_part(const walk *w) {
    if (!w->words || w->words > LONGEST_PART_NAME ||
        !(token_is_sign(w->end - 1, ":") || token_is_sign(w->first, "-=#*[<") ||
          w->map->verdict == VERDICT_ONE_CLASS))
        return false;
    for (const token *t = w->first; t < w->end; t++)
        if (t->kind == TOKEN_REAL || (t->kind == TOKEN_WORD && t->traits != WORD_UNKNOWN))
            return false;
    return !field_map_has_counter(w->map);
}

/* Settings show by their many None, True and False, which a report has only beside a counter and a
 * plain loss. */
static bool is_dump(const walk *w) {
    const field_map *map = w->map;
    bool has_loss = false;
    for (size_t i = 0; i < map->field_count; i++)
        has_loss |= map->fields[i].kind >= NAME_SOME_LOSS && !map->fields[i].whole;
    return (w->literals >= LITERALS_OF_A_DUMP || w->configures) &&
           !(has_loss && field_map_has_counter(map));
}

/* Settings chained with no space, as in "lr:0.1-Epoch:100-Batch:64", name a run. */
static bool names_run(const walk *w) {
    for (const token *t = w->first; !w->reported && w->map->field_count && t < w->end; t++) {
        const token *name = t + 3 + token_is_sign(t + 3, "-");
        bool chained = t->kind == TOKEN_WORD && token_is_sign(t + 1, ":=") &&
                       token_is_number(t + 2) && !t[2].spaces && !t[3].spaces &&
                       name->kind == TOKEN_WORD && (name > t + 3 || *name->text == '_') &&
                       !name->spaces && token_is_sign(name + 1, ":=");
        if (chained)
            return true;
    }
    return false;
}

/* "Step 1/3: prepare the data" is no step of training. */
static bool is_instruction(const walk *w) {
    return !w->map->field_count && !w->map->bar && !field_map_has(w->map, ROLE_EPOCH) && !w->done &&
           !(w->phase & WORD_HELD_OUT) && w->words > w->words_at_counter;
}

/* Whether the line has a score both as it is and as a record: "best_loss 0.5 loss 2.5". */
static bool has_score_and_record(const field_map *map) {
    const mapped_field *end = map->fields + map->field_count;
    const mapped_field *record = map->fields;
    while (record < end && !(names_traits(record->name, strlen(record->name)) & WORD_RECORD))
        record++;
    for (const mapped_field *field = record; field < end; field++)
        if (field->kind >= NAME_HIGHER && str_ends_with(record->name, field->name))
            return true;
    return false;
}

/* Why the line gives no scores; VERDICT_NO_SCORE if nothing speaks against them. */
static line_verdict objection_to(const walk *w) {
    const field_map *map = w->map;
    if (map->verdict)
        return map->verdict;
    if (map->may_recall ? !field_map_has_counter(map) : w->has_record && !has_score_and_record(map))
        return VERDICT_LOOKS_BACK;
    if (w->warned && !field_map_has_counter(map))
        return VERDICT_MESSAGE;
    if (w->has_list && !w->reported)
        return VERDICT_AMBIGUOUS;
    if (is_dump(w) || names_run(w))
        return VERDICT_SETTINGS;
    /* A few losses may be those of labelled parts; many are records whose line ends were lost. */
    return map->repeated_losses > (w->has_labels ? MOST_LABELLED_LOSSES : 0) && !map->bar
               ? VERDICT_AMBIGUOUS
               : VERDICT_NO_SCORE;
}

static bool speaks_of_frame(const walk *w) {
    for (const token *t = w->first; t < w->end; t++)
        if (t->kind == TOKEN_WORD && str_starts_with(t->text, "File \""))
            return true;
    return false;
}

static bool speaks_of_server(const walk *w) {
    for (const token *t = w->first; t < w->end && w->map->client_number == NO_INDEX; t++)
        if (token_is_word(t, "global server round aggregated aggregating aggregation"))
            return true;
    return false;
}

void whole_line_judge(walk *w) {
    field_map *map = w->map;
    take_label(w);
    map->phase = w->phase;
    map->ends_epoch = w->done && field_map_has(map, ROLE_EPOCH) &&
                      !field_map_has(map, ROLE_STEPS) && !field_map_has(map, ROLE_BATCH);
    /* tqdm draws no bar when it does not know the total, and a rule is no bar. */
    map->bar |= tokens_stand_for_bar(w->first, w->end);
    map->bar &= field_map_has(map, ROLE_BATCH) || field_map_has(map, ROLE_STEP) || w->scored.first;
    if (is_instruction(w) || (w->sets_interval && !w->reported))
        map->roles[ROLE_STEP] = map->roles[ROLE_STEPS] = NO_INDEX;
    line_verdict objection = objection_to(w);
    if (objection)
        field_map_reject(map, objection);
    field_map_settle(map);
    map->phase |= timed_phase(map);
    map->heading = heading_of(w);
    map->heads_part = heads_part(w);
    map->introduces = token_is_sign(w->end - 1, ":");
    map->opens_stage = w->staged;
    map->is_frame = speaks_of_frame(w);
    map->of_server = speaks_of_server(w);
}
