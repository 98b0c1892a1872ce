#include "scores/meaning/field_map.h"

#include "base/memory.h"
#include "base/str.h"

#include <string.h>

line_plan plan_new(void) {
    line_plan plan = {.loss = PLAN_NONE};
    for (size_t i = 0; i < ROLE_COUNT; i++)
        plan.roles[i] = PLAN_NONE;
    return plan;
}

void plan_free(line_plan *plan) {
    free(plan->fields);
    *plan = plan_new();
}

double plan_value(const plan_field *field, const numeral *numbers) {
    double value = numeral_value(&numbers[field->number]);
    for (int i = 1; i <= field->addends; i++)
        value += numeral_value(&numbers[field->number + i]);
    return field->divisor == PLAN_NONE ? value : value / numeral_value(&numbers[field->divisor]);
}

static plan_role role_by_spelling(const char *text, size_t length) {
    static const struct {
        const char *name;
        plan_role role;
    } spellings[] = {
        {"epochs", ROLE_SET_EPOCHS},       {"max_epochs", ROLE_SET_EPOCHS},
        {"num_epochs", ROLE_SET_EPOCHS},   {"n_epochs", ROLE_SET_EPOCHS},
        {"total_epochs", ROLE_SET_EPOCHS}, {"num_train_epochs", ROLE_SET_EPOCHS},
        {"max_steps", ROLE_SET_STEPS},     {"max_iter", ROLE_SET_STEPS},
        {"max_iters", ROLE_SET_STEPS},     {"total_steps", ROLE_SET_STEPS},
        {"train_iters", ROLE_SET_STEPS},   {"total_optimization_steps", ROLE_SET_STEPS},
        {"num_updates", ROLE_STEP},        {"time/total_timesteps", ROLE_STEP},
        {"total_timesteps", ROLE_STEP},    {"local_rank", ROLE_RANK},
        {"global_rank", ROLE_RANK},        {"current_steps", ROLE_STEP},
        {"global_steps", ROLE_STEP},
    };
    char name[SCORE_NAME_SIZE];
    names_spell(name, text, length, 0);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (*name == *spellings[i].name && str_equal(name, spellings[i].name))
            return spellings[i].role;
    return ROLE_COUNT;
}

plan_role plan_role_named(const char *text, size_t length) {
    plan_role role = role_by_spelling(text, length);
    if (role != ROLE_COUNT)
        return role;
    switch (names_traits(text, length) & ~(word_traits)(WORD_NEUTRAL | WORD_PHASE)) {
    case WORD_EPOCH:
        return ROLE_EPOCH;
    case WORD_STEP:
        return ROLE_STEP;
    case WORD_BATCH:
        return ROLE_BATCH;
    case WORD_RANK:
        return ROLE_RANK;
    default:
        return ROLE_COUNT;
    }
}

void plan_set_counter(line_plan *plan, plan_role role, int number, int total) {
    if (plan_has(plan, role))
        return;
    plan->roles[role] = number;
    if (role == ROLE_EPOCH || role == ROLE_STEP || role == ROLE_BATCH)
        plan->roles[role + 1] = total;
}

plan_field *plan_add_field(line_plan *plan, const char *text, size_t length, word_traits phase,
                           int number) {
    if (plan->field_count == PLAN_MOST_FIELDS)
        return NULL;
    word_traits traits = names_traits(text, length);
    word_traits shadow = phase & WORD_SHADOW & ~traits;
    plan_field field = {
        .kind = names_kind(traits | shadow), .number = number, .divisor = PLAN_NONE};
    field.phase = traits & WORD_PHASE ? traits & WORD_PHASE : phase & WORD_PHASE;
    field.validation = field.kind != NAME_OTHER && (field.phase & WORD_HELD_OUT);
    names_spell(field.name, text, length, field.phase | shadow);
    for (size_t i = 0; i < plan->field_count; i++)
        if (str_equal(plan->fields[i].name, field.name))
            return NULL;
    if (!*field.name)
        return NULL;
    plan_field *added = ARRAY_ADD(plan->fields, plan->field_count);
    *added = field;
    return added;
}

void plan_add_named(line_plan *plan, const char *text, size_t length, word_traits phase, int number,
                    int total) {
    plan_role role = plan_role_named(text, length);
    if (role == ROLE_COUNT)
        plan_add_field(plan, text, length, phase, number);
    else
        plan_set_counter(plan, role, number, total);
}

/* Scores are fractions. A whole number passes for one only on a line that is plainly a report,
 * and so does an unfamiliar name: "Error: 404", "test_pct: 0.2". */
static void demote_doubtful(line_plan *plan) {
    bool reports = plan_has_counter(plan);
    for (size_t i = 0; i < plan->field_count; i++)
        reports |= plan->fields[i].kind >= NAME_HIGHER && !plan->fields[i].whole;
    for (size_t i = 0; i < plan->field_count; i++) {
        plan_field *field = &plan->fields[i];
        bool unfamiliar = field->kind == NAME_UNFAMILIAR;
        if (reports ? unfamiliar && field->whole : unfamiliar || field->whole) {
            field->kind = NAME_OTHER;
            field->validation = false;
        }
    }
}

/* Boosting libraries print no loss, but the error that they minimise. */
static bool may_be_loss(const line_plan *plan, const plan_field *field) {
    return !field->validation &&
           (field->kind > NAME_LOWER || (field->kind == NAME_LOWER && plan_has_counter(plan)));
}

/* In "train_loss, valid_loss, accuracy", a score of the training would have said so. */
static void extend_validation(line_plan *plan) {
    word_traits passed = 0;
    for (size_t i = 0; i < plan->field_count; i++) {
        plan_field *field = &plan->fields[i];
        bool score = field->kind == NAME_HIGHER || field->kind == NAME_LOWER;
        if (score && !field->phase && (passed & WORD_TRAIN) && (passed & WORD_HELD_OUT)) {
            plan_field bare = *field;
            field->phase = passed & WORD_HELD_OUT;
            field->validation = true;
            names_spell(field->name, bare.name, strlen(bare.name), field->phase);
        }
        if (field->kind > NAME_LOWER)
            passed |= field->phase;
    }
}

void plan_settle(line_plan *plan) {
    if (!plan->trusted)
        demote_doubtful(plan);
    if (!plan->trusted && !plan->bar)
        extend_validation(plan);
    for (size_t i = 0; i < plan->field_count; i++) {
        const plan_field *field = &plan->fields[i];
        plan->validates |= field->validation;
        plan->scored |= field->validation || field->kind >= NAME_HIGHER || plan->trusted;
        if (may_be_loss(plan, field) &&
            (plan->loss == PLAN_NONE || field->kind > plan->fields[plan->loss].kind))
            plan->loss = (int)i;
    }
}

void plan_keep_only_totals(line_plan *plan) {
    int epochs = plan->roles[ROLE_SET_EPOCHS];
    int steps = plan->roles[ROLE_SET_STEPS];
    plan_free(plan);
    plan->roles[ROLE_SET_EPOCHS] = epochs;
    plan->roles[ROLE_SET_STEPS] = steps;
}
