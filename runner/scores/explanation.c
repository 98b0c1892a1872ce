#include "scores/explanation.h"

#include "base/memory.h"
#include "scores/meaning/field_map.h"
#include "scores/scan/shape.h"

#include <stdio.h>
#include <string.h>

enum { LINES_TO_PROPOSE = 2, LONGEST_GROUP_NAME = 24 };

void explanation_free(score_explanation *explanation) {
    free(explanation->kinds);
    *explanation = (score_explanation){0};
}

static void copy_text(char to[EXPLANATION_TEXT_SIZE], const explained_line *line) {
    size_t length = line->length < EXPLANATION_TEXT_SIZE ? line->length : EXPLANATION_TEXT_SIZE - 1;
    while (length && length < line->length && (line->text[length] & 0xC0) == 0x80)
        length--;
    memcpy(to, line->text, length);
    to[length] = '\0';
}

static void list_names(char to[EXPLANATION_TEXT_SIZE], const explained_line *line) {
    size_t length = 0;
    *to = '\0';
    for (size_t i = 0;
         i < line->value_count && length + SCORE_NAME_SIZE + 1 < EXPLANATION_TEXT_SIZE; i++)
        length += (size_t)snprintf(to + length, EXPLANATION_TEXT_SIZE - length, "%s%s",
                                   i ? " " : "", line->values[i].name);
}

/* NULL if every kept kind has come more than once. */
static line_kind *new_kind(score_explanation *explanation) {
    if (explanation->count < EXPLANATION_MOST_KINDS)
        return ARRAY_ADD(explanation->kinds, explanation->count);
    for (size_t tried = 0; tried < explanation->count; tried++) {
        line_kind *kind = &explanation->kinds[explanation->next_to_drop++ % explanation->count];
        if (kind->count == 1 && kind->verdict != VERDICT_SCORES) {
            explanation->other_lines++;
            *kind = (line_kind){0};
            return kind;
        }
    }
    return NULL;
}

static line_kind *kind_of(score_explanation *explanation, const explained_line *line,
                          const char *names) {
    uint64_t key = line->verdict == VERDICT_SCORES ? 0 : line->template_hash;
    for (size_t i = 0; i < explanation->count; i++) {
        line_kind *kind = &explanation->kinds[i];
        if (kind->key == key && kind->verdict == line->verdict && str_equal(kind->names, names))
            return kind;
    }
    line_kind *kind = new_kind(explanation);
    if (kind) {
        *kind = (line_kind){.verdict = line->verdict, .first_line = line->number, .key = key};
        copy_text(kind->first, line);
        STR_COPY(kind->names, names);
    }
    return kind;
}

void explanation_add(score_explanation *explanation, const explained_line *line) {
    bool plain = line->verdict == VERDICT_NO_SCORE || line->verdict == VERDICT_MESSAGE;
    char names[EXPLANATION_TEXT_SIZE];
    list_names(names, line);
    line_kind *kind = plain && !line->has_fraction ? NULL : kind_of(explanation, line, names);
    if (!kind) {
        explanation->other_lines++;
        return;
    }
    kind->count++;
    copy_text(kind->last, line);
}

/* A kind's first and last lines, whose numbers correspond. */
typedef struct {
    const char *text;
    shape first, last;
    bool has_step, has_loss;
    size_t values;
} proposal;

static const char *end_of(const numeral *number) {
    return number->text + number->length;
}

/* Whether it is a part of a date or of a time of day. */
static bool is_in_stamp(const proposal *p, size_t index) {
    const numeral *number = &p->first.numbers[index];
    const char *after = end_of(number);
    bool follows = index && number->text - end_of(number - 1) == 1 && number[-1].whole &&
                   strchr(":-", number->text[-1]) &&
                   (number->whole || char_is_digit(number->text[1]));
    bool precedes = number->whole && *after && strchr(":-", *after) && char_is_digit(after[1]) &&
                    char_is_digit(after[2]);
    return follows || precedes;
}

static void add_literal(buffer *out, const char *at, const char *end) {
    for (; at < end; at++) {
        if (char_is_space(*at)) {
            while (at + 1 < end && char_is_space(at[1]))
                at++;
            buffer_add_text(out, "\\s+");
        } else {
            buffer_addf(out, strchr("\\^$.|?*+()[]{}", *at) ? "\\%c" : "%c", *at);
        }
    }
}

/* The word that stands before a number, with any ":" or "=" between; empty if none does. */
static const char *start_of_name(const char *limit, const char *number, size_t *length) {
    const char *end = number;
    while (end > limit && strchr(" \t:=\"'", end[-1]))
        end--;
    const char *start = end;
    while (start > limit && shape_is_word(start[-1]) && start[-1] != '@')
        start--;
    *length = char_is_letter(*start) ? (size_t)(end - start) : 0;
    return start;
}

/* The first whole number that rises is taken for the step, and the first fraction that falls for
 * the loss. False for a number that stands still or is any other whole one. */
static bool add_group(buffer *out, proposal *p, size_t index, const char *limit) {
    const numeral *number = &p->first.numbers[index];
    double change = numeral_value(&p->last.numbers[index]) - numeral_value(number);
    size_t length = 0;
    const char *name = start_of_name(limit, number->text, &length);
    if (number->whole && change > 0 && !p->has_step) {
        p->has_step = true;
        buffer_addf(out, "(?<%s>\\d+)",
                    field_map_role_named(name, length) == ROLE_EPOCH && length ? "epoch" : "step");
        return true;
    }
    if (number->whole || change == 0) {
        buffer_add_text(out, "\\S+");
        return false;
    }
    p->values++;
    AUTO_FREE char *own = str_format("(?<%.*s>", (int)length, name);
    if (change < 0 && !p->has_loss && !(names_traits(name, length) & WORD_HELD_OUT))
        str_replace(&own, "(?<loss>");
    p->has_loss |= str_equal(own, "(?<loss>");
    if (length > LONGEST_GROUP_NAME || str_equal(own, "(?<>") || strstr(buffer_text(out), own))
        buffer_addf(out, "(?<value%zu>\\S+)", p->values);
    else
        buffer_addf(out, "%s\\S+)", own);
    return true;
}

static char *write_pattern(proposal *p) {
    size_t start = 0;
    while (start < p->first.count && is_in_stamp(p, start))
        start++;
    /* A stamp's milliseconds, and whatever else does not change. */
    while (start < p->first.count &&
           ((start && p->first.numbers[start].text[-1] == ',' && is_in_stamp(p, start - 1)) ||
            numeral_value(&p->first.numbers[start]) == numeral_value(&p->last.numbers[start])))
        start++;
    AUTO_BUFFER out = {0};
    size_t useful = 0;
    for (size_t i = start; i < p->first.count; i++) {
        const char *limit = i ? end_of(&p->first.numbers[i - 1]) : p->text;
        const char *number = p->first.numbers[i].text;
        size_t length = 0;
        add_literal(&out, i == start ? start_of_name(limit, number, &length) : limit, number);
        if (add_group(&out, p, i, limit))
            useful = out.length;
    }
    return p->values ? str_ndup(buffer_text(&out), useful) : NULL;
}

static char *pattern_for(const line_kind *kind) {
    proposal p = {.text = kind->first};
    shape_scan(&p.first, kind->first, strlen(kind->first));
    shape_scan(&p.last, kind->last, strlen(kind->last));
    char *pattern = p.first.count == p.last.count ? write_pattern(&p) : NULL;
    shape_free(&p.first);
    shape_free(&p.last);
    return pattern;
}

char *explanation_propose(const score_explanation *explanation, const line_kind **kind) {
    char *best = NULL;
    int64_t most = LINES_TO_PROPOSE - 1;
    for (size_t i = 0; i < explanation->count; i++) {
        const line_kind *each = &explanation->kinds[i];
        bool unread = each->verdict == VERDICT_NO_SCORE || each->verdict == VERDICT_AMBIGUOUS;
        char *pattern = unread && each->count > most ? pattern_for(each) : NULL;
        if (!pattern)
            continue;
        free(best);
        best = pattern;
        most = each->count;
        *kind = each;
    }
    return best;
}
