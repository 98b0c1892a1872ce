#include "scores/meaning/counter_roles.h"

/* "Epochs: 3", "iter_num 70" and "E3" could be settings, but are counters if a loss follows
 * closely. */
static number_role role_before_loss(const token *word, const token *number) {
    if (!token_precedes_loss(number) || token_starts_clock(number + 1))
        return ROLE_COUNT;
    if (token_is_word(word, "epochs epoch_num epoch_i i_epoch n_epoch e pass"))
        return ROLE_EPOCH;
    if (token_is_word(word, "b s") && token_is_word(word - 2 - token_is_sign(word - 2, ":="), "e"))
        return token_is_word(word, "b") ? ROLE_BATCH : ROLE_STEP;
    if (token_is_word(word, "batch_num batch_count batch_i i_batch"))
        return ROLE_BATCH;
    return token_is_word(word, "steps iters num_steps n_iter iter_num step_num step_count i_iter "
                               "iter_i i_step step_i n_step")
               ? ROLE_STEP
               : ROLE_COUNT;
}

/* A step may be written 500.0, but "step 0.5" after other numbers is more likely its time. */
static bool is_step_with_point(const walk *w, const token *word) {
    bool first = !w->map->field_count && !field_map_has(w->map, ROLE_BATCH);
    return token_is_word(word, "step iter iteration global_step") && word == w->name.first &&
           (first || word->text[word->length] == '"' || word->text[word->length] == '\'') &&
           !field_map_has(w->map, ROLE_STEP) && !tokens_name_whole_step(word);
}

static bool is_ordinal(const token *ending) {
    return token_is_word(ending, "st nd rd th");
}

/* "since epoch 4" is another moment, and "time for the epoch: 12 s" is none. */
static bool counts_otherwise(const walk *w, const token *word, const token *number) {
    if (token_is_word(word - 1, "since until"))
        return true;
    bool last = number[1 + token_is_unit(number + 1)].kind == TOKEN_END;
    const token *place = word - 1 - !token_means(word - 1, WORD_PLACE);
    return w->linked && last && token_means(place, WORD_PLACE) && token_is_word(place - 1, "time");
}

/* A counter goes by its last word, unless one before says otherwise: "warmup step 100". */
number_role counter_role_by_name(const walk *w, const token *number) {
    const phrase *name = &w->name;
    if (!name->first)
        return ROLE_COUNT;
    const token *last = name->end - 1;
    number_role role = field_map_role_named(name->first->text, phrase_length(name));
    if (role == ROLE_COUNT && last > name->first && !(last[-1].traits & WORD_SETTING) &&
        !(name->traits & WORD_RECORD))
        role = field_map_role_named(last->text, last->length);
    if (role == ROLE_COUNT && token_is_word(last, "steps iters") && last == name->first &&
        w->linked && !(w->bracketed && token_is_sign(number + 1, ",")))
        role = ROLE_STEP;
    if (role == ROLE_COUNT && token_is_word(last, "sample") && token_is_sign(number + 1, ",/") &&
        !w->reported)
        role = ROLE_BATCH;
    if (token_is_word(last, "number num nr") && last > name->first &&
        token_means(last - 1, WORD_COUNTER) && token_precedes_loss(number))
        role = field_map_role_named(last[-1].text, last[-1].length);
    number_role counter = last == name->first ? role_before_loss(last, number) : ROLE_COUNT;
    if (counter != ROLE_COUNT && !field_map_has(w->map, counter))
        role = counter;
    if ((token_starts_clock(number) && token_starts_clock(number + 2)) ||
        counts_otherwise(w, last, number))
        return ROLE_COUNT;
    if (token_is_shortened(number))
        return role == ROLE_STEP || role == ROLE_SET_STEPS ? role : ROLE_COUNT;
    if (number->kind == TOKEN_REAL &&
        (w->waiting.first || (role != ROLE_EPOCH && !is_step_with_point(w, last))))
        return ROLE_COUNT;
    bool measured =
        token_is_sign(number + 1, "%") || (token_is_unit(number + 1) && !is_ordinal(number + 1) &&
                                           (!number[1].spaces || number->kind == TOKEN_REAL));
    return measured || (role == ROLE_RANK && w->scored.first) ? ROLE_COUNT : role;
}

/* "0-epoch (10/900)", or "100 steps, loss 0.3" at the start of a line or of a part of it. */
static const token *unit_that_counts(const walk *w, const token *number) {
    bool ends_time = token_is_sign(number - 1, ",.") && !number->spaces;
    if (token_is_sign(number + 1, "-") && !number[1].spaces && !number[2].spaces)
        return token_means(number + 2, WORD_COUNTER) && !ends_time ? number + 2 : NULL;
    const token *unit = number + 1;
    bool opens = number == w->first || (number->spaces && token_is_sign(number - 1, "]|-:"));
    bool counts =
        token_means(unit, WORD_COUNTER) || token_is_word(unit, "epochs steps iters iterations");
    bool has_own_number =
        token_is_number(unit + 1) || token_is_sign(unit + 1, "[(#") || token_is_number(unit + 2);
    bool closed = token_is_sign(unit + 1, ",:|-") || names_is_score(unit[1].traits);
    return opens && counts && closed && !w->reported &&
                   !(has_own_number && !names_is_score(unit[1].traits)) && token_precedes_loss(unit)
               ? unit
               : NULL;
}

number_role counter_role_by_unit(const walk *w, const token *number, const token **unit_taken) {
    const token *unit = number + 1 + token_is_shortened(number);
    if ((number->kind != TOKEN_WHOLE && !token_is_shortened(number)) || w->name.first)
        return ROLE_COUNT;
    if (token_is_word(unit, "epochs") && token_is_word(number - 1, "for"))
        return w->phase == WORD_TRAIN ? ROLE_SET_EPOCHS : ROLE_COUNT;
    bool ordinal = is_ordinal(unit);
    if (ordinal || (token_is_sign(number - 1, "[") && token_is_sign(unit + 1, "]")))
        return unit[ordinal].kind == TOKEN_WORD
                   ? field_map_role_named(unit[ordinal].text, unit[ordinal].length)
                   : ROLE_COUNT;
    if (!w->waiting.first && !token_is_word(number - 1, "after")) {
        if (!(unit = *unit_taken = unit_that_counts(w, number)))
            return ROLE_COUNT;
        if (token_means(unit, WORD_BATCH))
            return ROLE_BATCH;
    }
    if (token_is_word(unit, "epoch epochs"))
        return ROLE_EPOCH;
    bool steps = token_is_word(unit, "steps iters iterations batches") ||
                 token_means(unit, WORD_STEP | WORD_TRAIN);
    return steps ? ROLE_STEP : ROLE_COUNT;
}
