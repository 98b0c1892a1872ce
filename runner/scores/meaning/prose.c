#include "scores/meaning/prose.h"

#include "base/memory.h"
#include "base/str.h"
#include "scores/meaning/counter_roles.h"
#include "scores/meaning/lists.h"
#include "scores/meaning/whole_line.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 4, LONGEST_ARROW = 6 };

static void take_phase(walk *w, const phrase *p) {
    for (const token *t = p->first; t && t < p->end; t++) {
        if (token_means(t, WORD_PHASE) || token_names_set(t))
            w->phase = (t->traits & WORD_PHASE) | (w->phase & WORD_SHADOW);
        else if (!w->reported && !phrase_is_score(p) && token_hints_at_set(t))
            w->map->hint = t->traits & WORD_VALID ? WORD_VALID : WORD_TEST;
        if (token_means(t, WORD_SHADOW) && !phrase_is_score(p))
            w->phase |= WORD_SHADOW;
    }
}

/* The line gives no scores, unless it has given some already. */
static void reject_rest(walk *w, line_verdict reason) {
    if (!w->reported && !w->map->verdict)
        w->map->verdict = reason;
}

static void clear_name(walk *w) {
    w->name = (phrase){0};
    w->linked = w->bracketed = false;
}

static void add_to_subject(walk *w, const token *t) {
    if (!w->reported)
        w->map->subject = 31 * w->map->subject + field_map_hash(t->text, t->length);
}

static void add_name_to_subject(walk *w) {
    for (const token *t = w->name.first; t && t < w->name.end; t++)
        if (t->traits == WORD_UNKNOWN)
            add_to_subject(w, t);
}

/* Words that got no number still tell what the next ones are about: "Test set: ...". */
static void retire_name(walk *w) {
    take_phase(w, &w->name);
    add_name_to_subject(w);
    if (w->name.traits & WORD_RECORD)
        reject_rest(w, VERDICT_LOOKS_BACK);
    w->has_labels |= w->name.first && w->reported;
    clear_name(w);
}

static void extend_name(walk *w, const token *word) {
    if (!w->name.first)
        w->name.first = word;
    w->name.end = word + 1;
    bool keeps_record =
        (w->name.first->traits & WORD_RECORD) && word - w->name.first < 2 * LONGEST_NAME;
    while (w->name.end - w->name.first > LONGEST_NAME && !keeps_record) {
        take_phase(w, &(phrase){w->name.first, w->name.first + 1, 0});
        w->name.first++;
    }
    w->name.traits = 0;
    for (const token *t = w->name.first; t < w->name.end; t++)
        w->name.traits |= t->traits;
}

static void take_word(walk *w, const token *word) {
    if (token_is_unit(word) || token_only_sounds_of_training(word) ||
        (w->name.first && (word->traits & WORD_WRAPPER) && token_is_sign(word + 1, "(")))
        return;
    if (!w->reported && token_names_test_logger(word)) {
        w->map->hint = WORD_TEST;
        return;
    }
    w->words++;
    w->literals += w->linked && token_means(word, WORD_LITERAL);
    w->done |= token_means(word, WORD_DONE);
    w->staged |= token_is_word(word, "fold trial") && !w->reported;
    w->warned |= token_means(word, WORD_WARNING);
    w->configures |=
        token_means(word, WORD_CONFIG) && token_is_sign(word + 1, ":=") && !w->reported;
    w->lists_losses |= token_opens_losses(word);
    if (token_names_one_class(word))
        reject_rest(w, VERDICT_ONE_CLASS);
    if (w->linked && names_is_score(word->traits) && token_is_word(word - 2, "name key metric tag"))
        w->subject = (phrase){word, word + 1, word->traits};
    if (token_means(word, WORD_PLACE) && phrase_is_score(&w->name) && !w->linked)
        w->waiting = w->name;
    if (token_means(word, WORD_LINK) &&
        (phrase_is_score(&w->name) || w->waiting.first ||
         (token_is_word(word, "is") && token_means(word - 1, WORD_COUNTER)) ||
         token_is_word(word - 1, "mini-batch"))) {
        w->linked = true;
        return;
    }
    bool filler = (token_means(word, WORD_FILLER) && !(word->traits & WORD_PHASE)) ||
                  token_is_dotted(word) || token_names_logger(word);
    if (filler || w->linked || w->bracketed || word->spaces > 1 || word != w->name.end)
        retire_name(w);
    if (!filler)
        extend_name(w, word);
}

/* Passes a remark between a name and its number: "time (ms): 3", "Epoch(val) [3]", "loss(x, y) =
 * 3". */
static const token *skip_remark(walk *w, const token *open) {
    const token *close = token_end_of_remark(open);
    if (!close && phrase_is_score(&w->name) && token_end_of_condition(open)) {
        if (!token_means(open + 1, WORD_COUNTER))
            return token_end_of_condition(open);
        w->waiting = w->name;
    }
    if (!close)
        return open;
    take_phase(w, &(phrase){open + 1, close, 0});
    if (token_means(close + 1, WORD_PLACE) && phrase_is_score(&w->name))
        w->waiting = w->name;
    return close;
}

/* In "Loss: train 0.3" and "loss = {total: 0.3" the name goes on after the signs. Returns the word
 * that it goes on with, or NULL. */
static const token *rest_of_name(const walk *w, const token *sign) {
    const token *word = sign + 1 + token_is_sign(sign + 1, "{([");
    bool continues = phrase_is_score(&w->name) && sign == w->name.end &&
                     token_is_sign(sign, ":=-,({[") && word->kind == TOKEN_WORD &&
                     !(word->traits & ~(word_traits)(WORD_PHASE | WORD_NEUTRAL));
    return continues && word[1 + token_is_sign(word + 1, ":=")].kind == TOKEN_REAL ? word : NULL;
}

/* Whether the sign closes a name that its number follows: "[Epoch] 3 [Loss]: 0.3". */
static bool closes_name(const walk *w, const token *sign) {
    if (!token_is_sign(sign, "]") || sign != w->name.end || !token_is_sign(w->name.first - 1, "["))
        return false;
    const token *value = sign + 1 + token_is_sign(sign + 1, ":=[");
    if (phrase_is_score(&w->name))
        return value->kind == TOKEN_REAL;
    return w->name.traits == WORD_EPOCH && value->kind == TOKEN_WHOLE &&
           !token_end_of_moment(value);
}

/* Whether signs that only point or adorn lead from a name to its number: "loss -> 0.3", "**loss**:
 * 0.3", "Epoch - 3", and "loss | 0.3 |" where one sign parts all. A lone ">" compares. */
static bool leads_to_value(const walk *w, const token *sign) {
    if (!w->name.first)
        return false;
    const token *value = sign;
    while (value < sign + LONGEST_ARROW && token_is_sign(value, "-=>*:~$%"))
        value++;
    if (!phrase_is_score(&w->name))
        return value->kind == TOKEN_WHOLE && token_means(w->name.end - 1, WORD_COUNTER) &&
               !token_end_of_moment(value) && !token_is_unit(value + 1) &&
               !field_map_has_counter(w->map);
    if (token_is_sign(sign, "|,") && sign == w->name.end && sign[1].kind == TOKEN_REAL)
        return field_map_has_counter(w->map) &&
               (sign[2].kind == TOKEN_END || *sign[2].text == *sign->text);
    bool operates =
        token_is_sign(sign, ">*") && sign == w->name.end && !token_is_sign(sign + 1, ">*");
    return value > sign && !operates &&
           (value->kind == TOKEN_REAL || token_is_sign(sign + 1, "->"));
}

static const token *take_sign(walk *w, const token *sign) {
    const token *word = rest_of_name(w, sign);
    if (word) {
        w->name = (phrase){w->name.first, word + 1, w->name.traits | word->traits};
        return word;
    }
    if (token_is_sign(sign, ":=") || leads_to_value(w, sign) || closes_name(w, sign) ||
        (w->name.first == w->first + 1 && tokens_part_two_cells(w->first, sign, w->end))) {
        w->linked = true;
    } else if (token_means(sign + 1, WORD_RECORD) && token_is_sign(sign, "([") &&
               token_is_sign(sign + 2, ")]") && !w->name.first && !w->reported) {
        w->map->may_recall = true;
        return sign + 2;
    } else if (token_is_sign(sign, "[") && phrase_is_score(&w->name) && token_end_of_list(sign)) {
        /* One value for each class, term or epoch: none of them is the model's now. */
        w->has_list |= (w->name.traits & WORD_LOSS) != 0;
        retire_name(w);
    } else if (token_is_sign(sign, "([")) {
        const token *close = w->name.first && !w->linked ? skip_remark(w, sign) : sign;
        w->bracketed = close == sign;
        /* "dev-fscore (recall=95.1, precision=95.2)" */
        if (phrase_is_score(&w->name) && !w->phase && !w->linked)
            w->phase = w->name.traits & WORD_HELD_OUT;
        return close;
    } else if (token_is_sign(sign, "*") && token_is_word(sign + 1, "prec@1 acc@1") && !w->phase) {
        /* So PyTorch's ImageNet example, and the many made from it, sum up an evaluation. */
        w->phase = WORD_TEST;
    } else if (!token_is_sign(sign, "#.") && !(token_is_sign(sign, "%") && sign == w->name.end &&
                                               token_is_sign(sign + 1, ":="))) {
        if (*sign->text & 0x80)
            add_to_subject(w, sign);
        retire_name(w);
        w->has_labels |= token_is_sign(sign, "}") || (w->reported && (*sign->text & 0x80));
        w->lists_losses &= !token_is_sign(sign, "}]");
        if (token_is_sign(sign, "|;,"))
            w->waiting = (phrase){0};
    }
    return sign;
}

static const token *take_counter(walk *w, number_role role, const token *number) {
    /* MXNet's "Batch [20-40]" is at the range's end. */
    if (role == ROLE_BATCH && token_is_sign(number + 1, "-") && number[2].kind == TOKEN_WHOLE &&
        token_is_sign(number + 3, "]"))
        number += 2;
    const token *total = token_total_after(number);
    /* "val loss epoch 3: 0.2" */
    if (phrase_is_score(&w->name) && w->name.end > w->name.first + 1) {
        w->waiting =
            (phrase){w->name.first, w->name.end - 1, w->name.traits & ~(word_traits)WORD_COUNTER};
        w->waiting.end -= *w->waiting.end[-1].text == '@';
    }
    add_name_to_subject(w);
    /* A bare fraction before the epoch, such as a rank's "(0/4)", yields to a named batch. */
    if (role == ROLE_BATCH && w->name.first && (w->name.traits & WORD_BATCH) && w->bare_batch)
        w->map->roles[ROLE_BATCH] = NO_INDEX;
    if (role == ROLE_BATCH && !field_map_has(w->map, ROLE_BATCH))
        w->bare_batch =
            !(w->name.traits & WORD_BATCH) && !field_map_has(w->map, ROLE_EPOCH) && !w->map->bar;
    if ((role == ROLE_STEP || role == ROLE_BATCH) && field_map_has(w->map, ROLE_STEP) &&
        !w->reported)
        w->map->inner_number = number->number;
    field_map_set_counter(w->map, role, number->number, total ? total->number : NO_INDEX);
    take_phase(w, &w->name);
    bool episodic = role == ROLE_STEP && w->name.first &&
                    field_map_names_episode(w->name.first->text, phrase_length(&w->name));
    w->map->episodic |= episodic;
    if (total && role == ROLE_BATCH && token_is_sign(total + 1, "(") &&
        token_is_number(total + 2) && token_is_sign(total + 3, "%"))
        w->map->percent_number = total[2].number;
    /* "eval_step=3/20" and "eval_episode=3" count an evaluation's own steps. */
    if ((total || episodic) && role == ROLE_STEP && (w->name.traits & WORD_HELD_OUT))
        w->phase = (w->name.traits & WORD_HELD_OUT) | (w->phase & WORD_SHADOW);
    w->sets_interval |= !total && role == ROLE_STEP && w->linked && w->name.first &&
                        w->name.first->compound && (w->name.first->traits & WORD_HELD_OUT);
    w->map->may_be_setting |=
        role == ROLE_EPOCH && !total && w->linked && w->name.first && *w->name.first->text == 'e';
    w->words_at_counter = w->words;
    return total ? total : number;
}

/* 100/600 with no name: of two such, the first counts epochs. Dates are not among them. */
static const token *take_fraction(walk *w, const token *number, const token *total) {
    field_map *map = w->map;
    /* After the scores, "weights kept: 6286/9000" counts nothing. */
    const token *word = w->name.first ? w->name.end - 1 : number;
    bool is_field = w->reported && !w->bracketed && !map->bar &&
                    ((w->name.traits & WORD_UNKNOWN) || token_is_word(word, "patience")) &&
                    field_map_has_counter(map);
    if (is_field || token_is_word(word, "fold trial") || token_is_date_or_share(number, total))
        return total;
    /* "[4/41] 4900)" and "[4/41][4900]" are an epoch and a step. */
    const token *step = total + 2 + token_is_sign(total + 2, "[(");
    if (token_is_sign(total + 1, "]") && step->kind == TOKEN_WHOLE &&
        token_is_sign(step + 1, "])") && !field_map_has_counter(map)) {
        field_map_set_counter(map, ROLE_EPOCH, number->number, total->number);
        return take_counter(w, ROLE_STEP, step);
    }
    bool follows_another = token_is_sign(number - 1, "[(") && token_is_sign(number - 2, "])") &&
                           field_map_has(map, ROLE_BATCHES) && !map->bar && !w->reported &&
                           w->words == w->words_at_counter;
    if (follows_another && !field_map_has(map, ROLE_EPOCH)) {
        field_map_set_counter(map, ROLE_EPOCH, map->roles[ROLE_BATCH], map->roles[ROLE_BATCHES]);
        map->roles[ROLE_BATCH] = NO_INDEX;
    }
    return take_counter(
        w, token_means(total + 1, WORD_EPOCH) && total + 2 == w->end ? ROLE_EPOCH : ROLE_BATCH,
        number);
}

/* In "loss train: 1.5, val: 1.7" the second name is only half of one. In "loss: 1.5, train: 0.7,
 * val: 0.6" it is not: those are some other score. */
static bool is_other_half(walk *w, const token *number) {
    if (!w->scored.first || number->kind != TOKEN_REAL ||
        (w->name.traits & ~(word_traits)WORD_PHASE))
        return false;
    if (w->scored_phase & w->name.traits)
        w->scored_phase = 0;
    return w->scored_phase;
}

static mapped_field *add_other_half(walk *w, int number) {
    char name[SCORE_NAME_SIZE] = "";
    for (const token *t = w->scored.first; t < w->scored.end; t++)
        if (t->kind == TOKEN_WORD && !token_means(t, WORD_PHASE))
            snprintf(name + strlen(name), sizeof name - strlen(name), " %.*s", (int)t->length,
                     t->text);
    return field_map_add_field(w->map, name, strlen(name), w->name.traits, number);
}

/* "Accuracy of plane: 57%" must not pass for the accuracy of all, so words that say nothing known
 * become part of the name. */
static phrase waiting_name(const walk *w, const token *number) {
    const token *first = w->waiting.end + 1;
    const token *end = first;
    while (end < number && end - first < 4 * LONGEST_NAME && !token_is_sign(end, ":=") &&
           !token_means(end, WORD_LINK) && (end->kind == TOKEN_SIGN || end->traits == WORD_UNKNOWN))
        end++;
    bool qualified = end > first && end + 1 == number && !(w->waiting.traits & WORD_LOSS);
    return qualified ? (phrase){w->waiting.first, end, w->waiting.traits | WORD_UNKNOWN}
                     : w->waiting;
}

/* What a name that has got its number says of the rest of the line. "best epoch 6" makes it look
 * back; "best_loss 0.5" may be only one of its fields; "initial lr 0.1" says nothing. */
static void follow_name(walk *w) {
    word_traits traits = w->name.traits;
    if (phrase_is_score(&w->name)) {
        const token *label = w->name.first - 2;
        /* Classes are also called PER and TIME. */
        bool may_be_class =
            label->traits &&
            !(label->traits & ~(word_traits)(WORD_UNKNOWN | WORD_PLACE | WORD_SETTING));
        if (!w->reported && may_be_class && token_is_sign(label + 1, ":"))
            w->map->label = field_map_hash(label->text, label->length);
        /* "Best epoch: 4, current loss: 0.3" */
        if (token_is_word(w->name.first, "current") && !field_map_has_counter(w->map)) {
            w->has_record = false;
            if (w->map->verdict == VERDICT_LOOKS_BACK)
                w->map->verdict = VERDICT_NO_SCORE;
        }
        take_phase(w, &w->name);
        w->scored = w->name;
        w->scored_phase = (traits | w->phase) & WORD_PHASE;
        w->reported = true;
    } else if (w->reported) {
        return;
    } else if (!(traits & WORD_RECORD)) {
        /* "Test samples=800 cost=3.07", "Testing: 800, acc 0.9" */
        if (!w->phase && token_means(w->name.first, WORD_HELD_OUT) &&
            (w->name.end > w->name.first + 1 || !w->map->field_count))
            take_phase(w, &w->name);
    } else if ((traits & WORD_SCORE) || (traits & (WORD_PHASE | WORD_COUNTER)) == WORD_VALID) {
        w->has_record = true;
        w->map->may_recall |= field_map_has_counter(w->map);
    } else if (!(traits & (WORD_SETTING | WORD_RATE))) {
        reject_rest(w, VERDICT_LOOKS_BACK);
    }
}

static mapped_field *add_field(walk *w, const token *number) {
    if (w->subject.first && w->name.first && token_is_word(w->name.first, "value")) {
        w->name = w->subject;
    } else if (w->waiting.first && w->linked && !phrase_is_score(&w->name)) {
        take_phase(w, &w->name);
        w->phase = w->name.traits & WORD_PHASE ? w->name.traits & WORD_PHASE : w->phase;
        w->name = waiting_name(w, number);
    } else if (!w->name.first || (!phrase_is_score(&w->name) && w->bracketed && !w->linked)) {
        take_phase(w, &w->name);
        return NULL;
    }
    w->waiting = (phrase){0};
    if (is_other_half(w, number))
        return add_other_half(w, number->number);
    follow_name(w);
    return field_map_add_field(w->map, w->name.first->text, phrase_length(&w->name), w->phase,
                               number->number);
}

/* What follows a number can be about it too: "0.5 val loss,", "loss 0.5 (val)", "acc 0.5 on the
 * test set". Returns the last
 * token of that. */
static const token *look_ahead(walk *w, const token *number) {
    if (token_is_sign(number + 1, "(") && token_means(number + 2, WORD_PHASE) &&
        token_is_sign(number + 3, ")")) {
        w->phase = number[2].traits & WORD_PHASE;
        if (!w->name.first && w->scored.first)
            w->name = (phrase){number + 2, number + 3, w->phase};
    }
    const token *place = number + 1 + token_is_sign(number + 1, "%");
    const token *set = place + 1 + token_is_word(place + 1, "the");
    if (token_is_word(place, "on") && token_means(set, WORD_PHASE) &&
        (set[1].kind == TOKEN_END || token_is_word(set + 1, "set data") ||
         token_is_sign(set + 1, ",.;")))
        w->phase = set->traits & WORD_PHASE;
    bool named = w->name.first && !(place > number + 1 && token_names_set(w->name.end - 1));
    if (named || w->waiting.first || number->kind != TOKEN_REAL)
        return number;
    phrase after = {place, place, 0};
    for (; after.end->kind == TOKEN_WORD && after.end - after.first < 2; after.end++)
        after.traits |= after.end->traits;
    bool closed = after.end->kind == TOKEN_END || token_is_sign(after.end, ",|;");
    if (!closed || !phrase_is_score(&after) || (after.traits & WORD_UNKNOWN))
        return number;
    take_phase(w, &w->name);
    w->name = after;
    return after.end - 1;
}

static const token *take_value(walk *w, const token *number) {
    /* A traceback shows source code: "loss = 0.5 * (a + b)". */
    if (token_is_sign(number + 1, "*") && number[2].kind != TOKEN_END &&
        !field_map_has_counter(w->map))
        return number;
    if (phrase_is_score(&w->name))
        number = token_result_of_sum(number);
    const token *last = look_ahead(w, number);
    mapped_field *field = add_field(w, number);
    if (!field)
        return last;
    /* Its name may be unknown, but "new best" after it is about it. */
    w->reported |= field->validation && number->kind == TOKEN_REAL && field_map_has_counter(w->map);
    bool percent = token_is_sign(number + 1, "%");
    /* A table on its side rounds a large loss to a whole number. */
    bool rounded = field->kind > NAME_LOWER && tokens_part_two_cells(w->first, number - 1, w->end);
    field->whole = number->kind == TOKEN_WHOLE && !percent && !rounded;
    const token *total = token_total_after(number);
    const token *open = number + 1 + percent;
    if (token_is_unit(number + 1) && !token_is_word(number + 1, "dB mm cm px deg eV meV")) {
        /* A time or a size is no score, whatever its name: "cost 3.2s". */
        field->kind = NAME_OTHER;
        field->validation = false;
    } else if (w->lists_losses && field->kind == NAME_UNFAMILIAR && !field->whole &&
               !strstr(field->name, "total")) {
        field->kind = NAME_PART_LOSS;
    } else if (total && field->whole) {
        field->divisor = total->number;
        field->whole = false;
        return total;
    } else if (token_is_sign(open, "(") && open[1].kind == TOKEN_REAL &&
               token_is_sign(open + 2, ")")) {
        /* A meter: this batch, then the mean so far. A validation set's score is the mean. */
        field->is_mean = field->validation;
        field->mean_follows = !field->validation;
        return open + 2;
    }
    return last;
}

/* A bar's percentage, drawn or not, or the 100 of "loss over the last 100 steps" or "of 100
 * batches". */
static bool measures_nothing(const walk *w, const token *number) {
    if (!token_is_sign(number + 1, "%"))
        return w->waiting.first &&
               (token_is_word(number - 1, "last past") ||
                (token_is_word(number - 1, "of") && number->kind == TOKEN_WHOLE &&
                 token_means(number + 1, WORD_SETTING)));
    return number[2].kind == TOKEN_BAR ||
           (!phrase_is_score(&w->name) && number[2].kind == TOKEN_WHOLE &&
            token_total_after(number + 2));
}

/* The 6 of "acc 0.3 best 0.4 epoch 6". */
static bool is_records_counter(const walk *w) {
    const field_map *map = w->map;
    return w->reported && map->field_count &&
           str_equal(map->fields[map->field_count - 1].name, "best");
}

static void take_owner(walk *w, const token *number) {
    const token *word = w->name.end - 1;
    word -= word > w->name.first && token_is_word(word, "id");
    if (token_is_word(word, "client client_id cid"))
        w->map->client_number = number->number;
    else if (token_is_word(word, "model agent net network member"))
        w->map->subject_number = number->number;
}

static const token *take_number(walk *w, const token *number) {
    size_t fields = w->map->field_count;
    const token *last = token_is_number(number - 1) ? NULL : lists_read(w->map, number, w->phase);
    if (last) {
        w->reported |= w->map->field_count > fields;
        w->words_at_counter = w->words;
        clear_name(w);
        return last;
    }
    const token *unit = NULL;
    number_role role = counter_role_by_name(w, number);
    if (role == ROLE_COUNT)
        role = counter_role_by_unit(w, number, &unit);
    const token *total = number->kind == TOKEN_WHOLE ? token_total_after(number) : NULL;
    last = number;
    if (number->kind == TOKEN_WHOLE && w->name.first && !w->reported)
        take_owner(w, number);
    if (role != ROLE_COUNT && is_records_counter(w)) {
        last = total ? total : number;
    } else if (role != ROLE_COUNT) {
        last = take_counter(w, role, number);
        last = unit ? unit : last;
    } else if (token_end_of_moment(number)) {
        take_phase(w, &w->name);
        last = token_end_of_moment(number);
    } else if (phrase_is_score(&w->name) && token_is_threshold(number)) {
        return number;
    } else if (measures_nothing(w, number)) {
        take_phase(w, &w->name);
    } else if (total && (!phrase_is_score(&w->name) || w->bracketed)) {
        last = take_fraction(w, number, total);
    } else {
        last = take_value(w, number);
    }
    clear_name(w);
    return last;
}

/* A message lasts to the line's end or, in a report that bars divide, to the next bar. */
static const token *skip_aside(walk *w, const token *t) {
    bool in_report = field_map_has_counter(w->map) && !(t->traits & WORD_WARNING);
    while (t < w->end && !(in_report && token_is_sign(t, "|")))
        t++;
    if (t == w->end)
        reject_rest(w, VERDICT_MESSAGE);
    retire_name(w);
    return t - 1;
}

/* "Best: acc 0.9, epoch 2" after the scores of now. */
static bool starts_look_back(const walk *w, const token *t) {
    return w->reported && token_is_word(t, "best") && token_is_sign(t + 1, ":(-") &&
           t[2].kind == TOKEN_WORD;
}

static void take_tokens(walk *w, int first_number) {
    for (const token *t = w->first; t < w->end; t++) {
        if (token_starts_aside(t) || starts_look_back(w, t)) {
            t = skip_aside(w, t);
        } else if (token_end_of_date(t)) {
            retire_name(w);
            t = token_end_of_date(t);
        } else if (w->linked && phrase_is_score(&w->name) && token_value_of_tensor(t)) {
            t = token_value_of_tensor(t) - 1;
        } else if (t->kind == TOKEN_WORD) {
            take_word(w, t);
        } else if (t->kind == TOKEN_SIGN) {
            t = take_sign(w, t);
        } else if (token_is_number(t) && t->number >= first_number) {
            t = take_number(w, t);
        } else {
            retire_name(w);
            if (t->kind == TOKEN_BAR && !w->map->bar)
                w->map->labelled = w->words > 0;
            w->map->bar |= t->kind == TOKEN_BAR;
        }
    }
    retire_name(w);
}

static void read_tokens(field_map *map, const token *first, const token *end, int first_number) {
    word_traits declared = tokens_declared_phase(first, end);
    walk w = {.map = map, .first = first, .end = end, .phase = declared ? declared : map->phase};
    w.reported = map->field_count > 0;
    take_tokens(&w, first_number);
    whole_line_judge(&w);
}

void prose_read(field_map *map, const char *tmpl, int passed, int first_number) {
    AUTO(tokens_free) token_list list = tokens_of(tmpl, passed);
    /* A bar leaves its line open, so whatever is printed next lands on it. */
    const token *glued = tokens_end_of_tqdm(&list);
    if (glued && glued < list.end) {
        field_map rest = field_map_new();
        read_tokens(&rest, glued, list.end, 0);
        if (rest.scored) {
            field_map_free(map);
            *map = rest;
            return;
        }
        field_map_free(&rest);
    }
    read_tokens(map, list.first, glued ? glued : list.end, first_number);
}
