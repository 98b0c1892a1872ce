#include "scores/meaning/prose.h"

#include "base/memory.h"
#include "base/str.h"
#include "scores/meaning/tokens.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 4, LONGEST_HEADING = 6, LITERALS_OF_A_DUMP = 3 };

/* Neighbouring words, from `first` up to `end`. {0} is none. */
typedef struct {
    const token *first, *end;
    word_traits traits;
} phrase;

/* The walk along a line. */
typedef struct {
    field_map *map;
    const token *first, *end;
    phrase name;     /* the words that the next number would belong to */
    phrase waiting;  /* a score whose value comes later: "loss at step 3: 0.2" */
    phrase scored;   /* the last score that got its value */
    phrase subject;  /* what "value" stands for: {"name": "loss", "value": 0.2} */
    bool reported;   /* the line has given a score */
    bool warned;     /* it is a warning */
    bool linked;     /* ":", "=" or "is" stands before the next number */
    bool bracketed;  /* "(" or "[" does */
    bool bare_batch; /* a fraction with no name stands for the batch */
    word_traits phase;
    word_traits scored_phase; /* that of the last score */
    size_t words, literals;
    size_t words_at_counter;
    bool staged;   /* a word such as "fold" has been passed */
    bool done;     /* a word such as "completed" has been passed */
    bool recalled; /* the line speaks of the best so far, not of now */
} walk;

static size_t phrase_length(const phrase *p) {
    return (size_t)(p->end[-1].text + p->end[-1].length - p->first->text);
}

static bool is_score(const phrase *p) {
    return p->first && names_is_score(p->traits);
}

static void take_phase(walk *w, const phrase *p) {
    for (const token *t = p->first; t && t < p->end; t++) {
        if (token_means(t, WORD_PHASE))
            w->phase = (t->traits & WORD_PHASE) | (w->phase & WORD_SHADOW);
        if (token_means(t, WORD_SHADOW) && !is_score(p))
            w->phase |= WORD_SHADOW;
    }
}

static void clear_name(walk *w) {
    w->name = (phrase){0};
    w->linked = w->bracketed = false;
}

/* Words that got no number still tell what the next ones are about: "Test set: ...". */
static void retire_name(walk *w) {
    take_phase(w, &w->name);
    w->recalled |= (w->name.traits & WORD_RECORD) && !w->reported;
    clear_name(w);
}

static void extend_name(walk *w, const token *word) {
    if (!w->name.first)
        w->name.first = word;
    w->name.end = word + 1;
    if (w->name.end - w->name.first > LONGEST_NAME) {
        take_phase(w, &(phrase){w->name.first, w->name.first + 1, 0});
        w->name.first++;
    }
    w->name.traits = 0;
    for (const token *t = w->name.first; t < w->name.end; t++)
        w->name.traits |= t->traits;
}

static void take_word(walk *w, const token *word) {
    if (token_is_unit(word) ||
        (w->name.first && (word->traits & WORD_WRAPPER) && token_is_sign(word + 1, "(")))
        return;
    w->words++;
    w->literals += w->linked && token_means(word, WORD_LITERAL);
    w->done |= token_means(word, WORD_DONE);
    w->staged |= token_is_word(word, "fold trial") && !w->reported;
    w->warned |= token_means(word, WORD_WARNING);
    if (w->linked && names_is_score(word->traits) && token_is_word(word - 2, "name key metric tag"))
        w->subject = (phrase){word, word + 1, word->traits};
    if (token_means(word, WORD_PLACE) && is_score(&w->name) && !w->linked)
        w->waiting = w->name;
    if (token_means(word, WORD_LINK) && (is_score(&w->name) || w->waiting.first)) {
        w->linked = true;
        return;
    }
    bool filler = token_means(word, WORD_FILLER) || token_is_dotted(word);
    if (filler || w->linked || w->bracketed || word->spaces > 1 || word != w->name.end)
        retire_name(w);
    if (!filler)
        extend_name(w, word);
}

/* Passes a remark between a name and its number: "time (ms): 3", "Epoch(val) [3]", "loss(x, y) =
 * 3". */
static const token *skip_remark(walk *w, const token *open) {
    const token *close = token_end_of_remark(open);
    if (!close)
        return open;
    take_phase(w, &(phrase){open + 1, close, 0});
    if (token_means(close + 1, WORD_PLACE) && is_score(&w->name))
        w->waiting = w->name;
    return close;
}

static const token *take_sign(walk *w, const token *sign) {
    bool points = token_is_sign(sign, "->") && is_score(&w->name) &&
                  (token_is_sign(sign + 1, "->") || sign[1].kind == TOKEN_REAL);
    if (token_is_sign(sign, ":=") || points ||
        (w->name.first == w->first + 1 && tokens_part_two_cells(w->first, sign, w->end))) {
        w->linked = true;
    } else if (token_means(sign + 1, WORD_RECORD) && token_is_sign(sign, "([") &&
               token_is_sign(sign + 2, ")]") && !w->name.first && !w->reported) {
        w->map->may_recall = true;
        return sign + 2;
    } else if (token_is_sign(sign, "[") && names_kind(w->name.traits) == NAME_HIGHER &&
               token_end_of_list(sign)) {
        /* One score for each class: none of them is the model's. */
        retire_name(w);
    } else if (token_is_sign(sign, "([")) {
        const token *close = w->name.first && !w->linked ? skip_remark(w, sign) : sign;
        w->bracketed = close == sign;
        return close;
    } else if (!token_is_sign(sign, "#.")) {
        retire_name(w);
        if (token_is_sign(sign, "|;,"))
            w->waiting = (phrase){0};
    }
    return sign;
}

static const token *take_counter(walk *w, number_role role, const token *number) {
    const token *total = token_total_after(number);
    /* A bare fraction before the epoch, such as a rank's "(0/4)", yields to a named batch. */
    if (role == ROLE_BATCH && w->name.first && (w->name.traits & WORD_BATCH) && w->bare_batch)
        w->map->roles[ROLE_BATCH] = NO_INDEX;
    if (role == ROLE_BATCH && !field_map_has(w->map, ROLE_BATCH))
        w->bare_batch =
            !(w->name.traits & WORD_BATCH) && !field_map_has(w->map, ROLE_EPOCH) && !w->map->bar;
    field_map_set_counter(w->map, role, number->number, total ? total->number : NO_INDEX);
    take_phase(w, &w->name);
    /* "eval_step=3/20" counts an evaluation's own steps. */
    if (total && role == ROLE_STEP && (w->name.traits & WORD_HELD_OUT))
        w->phase = (w->name.traits & WORD_HELD_OUT) | (w->phase & WORD_SHADOW);
    w->words_at_counter = w->words;
    return total ? total : number;
}

/* "Epochs: 3", "iter_num 70" and "E3" could be settings, but are counters if a loss follows
 * closely. */
static number_role role_before_loss(const token *word, const token *number) {
    if (!token_precedes_loss(number) || token_starts_clock(number + 1))
        return ROLE_COUNT;
    if (token_is_word(word, "epochs epoch_num e"))
        return ROLE_EPOCH;
    if (token_is_word(word, "b s") && token_is_word(word - 2, "e"))
        return token_is_word(word, "b") ? ROLE_BATCH : ROLE_STEP;
    if (token_is_word(word, "batch_num batch_count"))
        return ROLE_BATCH;
    return token_is_word(word, "steps iters num_steps n_iter iter_num step_num step_count")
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

/* A counter goes by its last word, unless one before says otherwise: "warmup step 100". */
static number_role role_of_name(const walk *w, const token *number) {
    const phrase *name = &w->name;
    if (!name->first)
        return ROLE_COUNT;
    const token *last = name->end - 1;
    number_role role = field_map_role_named(name->first->text, phrase_length(name));
    if (role == ROLE_COUNT && last > name->first &&
        !(last[-1].traits & (WORD_SETTING | WORD_RECORD)))
        role = field_map_role_named(last->text, last->length);
    if (role == ROLE_COUNT && token_is_word(last, "steps iters") && last == name->first &&
        w->linked)
        role = ROLE_STEP;
    number_role counter = last == name->first ? role_before_loss(last, number) : ROLE_COUNT;
    if (counter != ROLE_COUNT && !field_map_has(w->map, counter))
        role = counter;
    if (token_is_shortened(number))
        return role == ROLE_STEP || role == ROLE_SET_STEPS ? role : ROLE_COUNT;
    if (number->kind == TOKEN_REAL &&
        (w->waiting.first || (role != ROLE_EPOCH && !is_step_with_point(w, last))))
        return ROLE_COUNT;
    bool measured =
        token_is_sign(number + 1, "%") || (token_is_unit(number + 1) && !number[1].spaces);
    return measured || (role == ROLE_RANK && w->scored.first) ? ROLE_COUNT : role;
}

/* 100/600 with no name: of two such, the first counts epochs. Dates are not among them. */
static const token *take_fraction(walk *w, const token *number, const token *total) {
    if (token_is_date_or_share(number, total))
        return total;
    field_map *map = w->map;
    bool follows_another = token_is_sign(number - 1, "[(") && token_is_sign(number - 2, "])") &&
                           token_is_number(number - 3) &&
                           number[-3].number == map->roles[ROLE_BATCHES];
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
        if (!token_means(t, WORD_PHASE))
            snprintf(name + strlen(name), sizeof name - strlen(name), " %.*s", (int)t->length,
                     t->text);
    return field_map_add_field(w->map, name, strlen(name), w->name.traits, number);
}

static mapped_field *add_field(walk *w, const token *number) {
    if (w->subject.first && w->name.first && token_is_word(w->name.first, "value")) {
        w->name = w->subject;
    } else if (w->waiting.first && w->linked && !is_score(&w->name)) {
        take_phase(w, &w->name);
        w->name = w->waiting;
    } else if (!w->name.first || (!is_score(&w->name) && w->bracketed && !w->linked)) {
        take_phase(w, &w->name);
        return NULL;
    }
    w->waiting = (phrase){0};
    if (is_other_half(w, number))
        return add_other_half(w, number->number);
    if (is_score(&w->name)) {
        take_phase(w, &w->name);
        w->scored = w->name;
        w->scored_phase = (w->name.traits | w->phase) & WORD_PHASE;
        w->reported = true;
    }
    w->recalled |= (w->name.traits & WORD_RECORD) && !w->reported;
    return field_map_add_field(w->map, w->name.first->text, phrase_length(&w->name), w->phase,
                               number->number);
}

/* What follows a number can be about it too: "0.5 val loss,", "loss 0.5 (val)". Returns the last
 * token of that. */
static const token *look_ahead(walk *w, const token *number) {
    if (token_is_sign(number + 1, "(") && token_means(number + 2, WORD_PHASE) &&
        token_is_sign(number + 3, ")"))
        w->phase = number[2].traits & WORD_PHASE;
    if (w->name.first || w->waiting.first || number->kind != TOKEN_REAL)
        return number;
    phrase after = {number + 1, number + 1, 0};
    for (; after.end->kind == TOKEN_WORD && after.end - after.first < 2; after.end++)
        after.traits |= after.end->traits;
    bool closed = after.end->kind == TOKEN_END || token_is_sign(after.end, ",|;");
    if (!closed || !is_score(&after) || (after.traits & WORD_UNKNOWN))
        return number;
    w->name = after;
    return after.end - 1;
}

/* "train/val loss: 0.9/0.8" and "val loss/acc: 0.8/0.6" name two numbers at once. */
static bool take_pair(walk *w, const token *number) {
    if (!is_score(&w->name) || !token_is_sign(number + 1, "/") || number[2].kind != TOKEN_REAL)
        return false;
    const char *start = w->name.first->text;
    const char *end = start + phrase_length(&w->name);
    for (const token *t = w->name.first; t < w->name.end; t++) {
        const char *slash = memchr(t->text, '/', t->length);
        if (!slash)
            continue;
        const char *after = t->text + t->length;
        AUTO_FREE char *first =
            str_format("%.*s%.*s", (int)(slash - start), start, (int)(end - after), after);
        AUTO_FREE char *second = str_format("%.*s%.*s", (int)(t->text - start), start,
                                            (int)(end - slash - 1), slash + 1);
        field_map_add_field(w->map, first, strlen(first), w->phase, number->number);
        field_map_add_field(w->map, second, strlen(second), w->phase, number[2].number);
        w->reported = true;
        return true;
    }
    return false;
}

static const token *take_value(walk *w, const token *number) {
    if (take_pair(w, number))
        return number + 2;
    /* A traceback shows source code: "loss = 0.5 * (a + b)". */
    if (token_is_sign(number + 1, "*") && number[2].kind != TOKEN_END &&
        !field_map_has_counter(w->map))
        return number;
    const token *last = look_ahead(w, number);
    mapped_field *field = add_field(w, number);
    if (!field)
        return last;
    bool percent = token_is_sign(number + 1, "%");
    field->whole = number->kind == TOKEN_WHOLE && !percent;
    const token *total = token_total_after(number);
    const token *open = number + 1 + percent;
    if (token_is_unit(number + 1) && !token_is_word(number + 1, "dB")) {
        /* A time or a size is no score, whatever its name: "cost 3.2s". */
        field->kind = NAME_OTHER;
        field->validation = false;
    } else if (total && field->whole) {
        field->divisor = total->number;
        field->whole = false;
        return total;
    } else if (token_is_sign(open, "(") && open[1].kind == TOKEN_REAL &&
               token_is_sign(open + 2, ")")) {
        /* A meter: this batch, then the mean so far. A validation set's score is the mean. */
        if (field->validation)
            field->number = open[1].number;
        field->mean_follows = !field->validation;
        return open + 2;
    }
    return last;
}

/* The number comes first: "loss after 100 steps: 0.2", "training for 15 epochs". */
static number_role role_of_unit(const walk *w, const token *number) {
    const token *unit = number + 1 + token_is_shortened(number);
    if ((number->kind != TOKEN_WHOLE && !token_is_shortened(number)) || w->name.first)
        return ROLE_COUNT;
    if (token_is_word(unit, "epochs") && token_is_word(number - 1, "for"))
        return w->phase == WORD_TRAIN ? ROLE_SET_EPOCHS : ROLE_COUNT;
    bool ordinal = token_is_word(unit, "st nd rd th");
    if (ordinal || (token_is_sign(number - 1, "[") && token_is_sign(unit + 1, "]")))
        return unit[ordinal].kind == TOKEN_WORD
                   ? field_map_role_named(unit[ordinal].text, unit[ordinal].length)
                   : ROLE_COUNT;
    if (!w->waiting.first && !token_is_word(number - 1, "after"))
        return ROLE_COUNT;
    if (token_is_word(unit, "epoch epochs"))
        return ROLE_EPOCH;
    bool steps = token_is_word(unit, "steps iterations batches") ||
                 token_means(unit, WORD_STEP | WORD_TRAIN);
    return steps ? ROLE_STEP : ROLE_COUNT;
}

/* A bar's percentage, drawn or not, or the 100 of "loss over the last 100 steps". */
static bool measures_nothing(const walk *w, const token *number) {
    if (!token_is_sign(number + 1, "%"))
        return w->waiting.first && token_is_word(number - 1, "last past");
    return number[2].kind == TOKEN_BAR ||
           (!is_score(&w->name) && number[2].kind == TOKEN_WHOLE && token_total_after(number + 2));
}

static const token *take_number(walk *w, const token *number) {
    number_role role = role_of_name(w, number);
    if (role == ROLE_COUNT)
        role = role_of_unit(w, number);
    const token *total = number->kind == TOKEN_WHOLE ? token_total_after(number) : NULL;
    const token *last = number;
    if (role != ROLE_COUNT) {
        last = take_counter(w, role, number);
    } else if (token_end_of_moment(number)) {
        take_phase(w, &w->name);
        last = token_end_of_moment(number);
    } else if (measures_nothing(w, number)) {
        take_phase(w, &w->name);
    } else if (total && (!is_score(&w->name) || w->bracketed)) {
        last = take_fraction(w, number, total);
    } else {
        last = take_value(w, number);
    }
    clear_name(w);
    return last;
}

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

static void take_tokens(walk *w, int first_number) {
    for (const token *t = w->first; t < w->end; t++) {
        if (token_starts_aside(t)) {
            w->recalled |= !w->reported;
            break;
        }
        if (t->kind == TOKEN_WORD) {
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

static heading_kind heading_of(const walk *w) {
    if (w->map->scored || w->words > LONGEST_HEADING)
        return HEADING_NONE;
    if (w->recalled)
        return token_is_sign(w->end - 1, ":") ? HEADING_RECAP : HEADING_NONE;
    if (w->map->field_count || !(w->phase & WORD_PHASE))
        return HEADING_NONE;
    return w->phase & WORD_TRAIN ? HEADING_TRAINING : HEADING_HELD_OUT;
}

/* Settings show by their many None, True and False, which a report has only beside a counter and a
 * plain loss. */
static bool is_dump(const walk *w) {
    const field_map *map = w->map;
    bool has_loss = false;
    for (size_t i = 0; i < map->field_count; i++)
        has_loss |= map->fields[i].kind >= NAME_SOME_LOSS && !map->fields[i].whole;
    return w->literals >= LITERALS_OF_A_DUMP && !(has_loss && field_map_has_counter(map));
}

/* "Step 1/3: prepare the data" is no step of training. */
static bool is_instruction(const walk *w) {
    return !w->map->field_count && !w->map->bar && !field_map_has(w->map, ROLE_EPOCH) && !w->done &&
           !(w->phase & WORD_HELD_OUT) && w->words > w->words_at_counter;
}

static void read_tokens(field_map *map, const token *first, const token *end, int first_number) {
    word_traits declared = tokens_declared_phase(first, end);
    walk w = {.map = map, .first = first, .end = end, .phase = declared ? declared : map->phase};
    w.reported = map->field_count > 0;
    take_tokens(&w, first_number);
    take_label(&w);
    map->phase = w.phase;
    map->ends_epoch = w.done && field_map_has(map, ROLE_EPOCH) && !field_map_has(map, ROLE_STEPS) &&
                      !field_map_has(map, ROLE_BATCH);
    /* tqdm draws no bar when it does not know the total, and a rule is no bar. */
    map->bar |= tokens_show_pace(first, end);
    map->bar &= field_map_has(map, ROLE_BATCH) || field_map_has(map, ROLE_STEP) || w.scored.first;
    if (is_instruction(&w))
        map->roles[ROLE_STEP] = map->roles[ROLE_STEPS] = NO_INDEX;
    w.recalled |= map->may_recall && !field_map_has_counter(map);
    if (w.recalled || (w.warned && !field_map_has_counter(map)) || is_dump(&w))
        field_map_keep_only_totals(map);
    field_map_settle(map);
    map->heading = heading_of(&w);
    map->opens_stage = w.staged;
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
