#include "scores/meaning/field_map.h"

#include "base/memory.h"
#include "base/str.h"

#include <string.h>
#include <strings.h>

field_map field_map_new(void) {
    field_map map = {.loss = NO_INDEX,
                     .subject_number = NO_INDEX,
                     .client_number = NO_INDEX,
                     .inner_number = NO_INDEX,
                     .percent_number = NO_INDEX};
    for (size_t i = 0; i < ROLE_COUNT; i++)
        map.roles[i] = NO_INDEX;
    return map;
}

void field_map_free(field_map *map) {
    free(map->fields);
    *map = field_map_new();
}

uint64_t field_map_hash(const char *text, size_t length) {
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash + (unsigned char)text[i]) * 0x9E3779B97F4A7C15;
    return hash;
}

double field_map_mean(const numeral *value) {
    bool is_change = *value[1].text == '+' || (value[1].negative && !value->negative);
    return numeral_value(value + !is_change);
}

double field_map_value(const mapped_field *field, const numeral *numbers) {
    const numeral *number = &numbers[field->number];
    double value = field->is_mean ? field_map_mean(number) : numeral_value(number);
    for (int i = 1; i <= field->addends; i++)
        value += numeral_value(&numbers[field->number + i]);
    return field->divisor == NO_INDEX ? value : value / numeral_value(&numbers[field->divisor]);
}

static number_role role_by_spelling(const char *text, size_t length) {
    static const struct {
        const char *name;
        number_role role;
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
        {"global_steps", ROLE_STEP},       {"total_epoch", ROLE_SET_EPOCHS},
        {"max_epoch", ROLE_SET_EPOCHS},    {"num_epoch", ROLE_SET_EPOCHS},
        {"num_timesteps", ROLE_STEP},      {"timesteps_total", ROLE_STEP},
    };
    char name[SCORE_NAME_SIZE];
    names_spell(name, text, length, 0);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (*name == *spellings[i].name && str_equal(name, spellings[i].name))
            return spellings[i].role;
    return ROLE_COUNT;
}

number_role field_map_role_named(const char *text, size_t length) {
    number_role role = role_by_spelling(text, length);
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

void field_map_set_counter(field_map *map, number_role role, int number, int total) {
    if (field_map_has(map, role))
        return;
    map->roles[role] = number;
    if (role == ROLE_EPOCH || role == ROLE_STEP || role == ROLE_BATCH)
        map->roles[role + 1] = total;
}

static const mapped_field *find_field(const field_map *map, const char *name) {
    for (size_t i = 0; i < map->field_count; i++)
        if (str_equal(map->fields[i].name, name))
            return &map->fields[i];
    return NULL;
}

/* In "train_acc 0.9 loss 0.1 val_acc 0.8 loss 0.5" the second loss is of the set named last. */
static word_traits held_out_after(const field_map *map, const mapped_field *first) {
    word_traits phase = 0;
    for (const mapped_field *field = first; field < map->fields + map->field_count; field++)
        phase = field->phase ? field->phase : phase;
    return phase & WORD_HELD_OUT;
}

mapped_field *field_map_add_field(field_map *map, const char *text, size_t length,
                                  word_traits phase, int number) {
    if (map->field_count == MOST_FIELDS)
        return NULL;
    word_traits traits = names_traits(text, length);
    word_traits shadow = phase & WORD_SHADOW & ~traits;
    mapped_field field = {
        .kind = names_kind(traits | shadow), .number = number, .divisor = NO_INDEX};
    /* Alone, it is the time spent waiting for data. */
    if (length == 4 && !strncasecmp(text, "data", length))
        field.kind = NAME_OTHER;
    field.phase = traits & WORD_PHASE ? traits & WORD_PHASE : phase & WORD_PHASE;
    field.validation = field.kind != NAME_OTHER && (field.phase & WORD_HELD_OUT);
    names_spell(field.name, text, length, field.phase | shadow);
    const mapped_field *twin = find_field(map, field.name);
    if (twin && !field.phase && field.kind >= NAME_HIGHER && (phase = held_out_after(map, twin)))
        return field_map_add_field(map, text, length, phase, number);
    if (twin) {
        map->repeated_losses += field.kind >= NAME_SOME_LOSS;
        return NULL;
    }
    if (!*field.name)
        return NULL;
    mapped_field *added = ARRAY_ADD(map->fields, map->field_count);
    *added = field;
    return added;
}

bool field_map_names_episode(const char *text, size_t length) {
    return length >= 7 && !strncasecmp(text + length - 7, "episode", 7);
}

void field_map_add_named(field_map *map, const char *text, size_t length, word_traits phase,
                         int number, int total) {
    number_role role = field_map_role_named(text, length);
    if (role == ROLE_COUNT)
        field_map_add_field(map, text, length, phase, number);
    else
        field_map_set_counter(map, role, number, total);
    map->episodic |= role == ROLE_STEP && field_map_names_episode(text, length);
}

/* Rewards are often whole, but "return 0" is source code. */
static bool may_be_whole(const mapped_field *field) {
    return field->kind == NAME_HIGHER && names_is_reward(field->name) &&
           !str_equal(field->name, "return");
}

/* Scores are fractions. A whole number passes for one only on a line that is plainly a report,
 * and so does an unfamiliar name: "Error: 404", "test_pct: 0.2". */
static void demote_doubtful(field_map *map) {
    bool reports = field_map_has_counter(map);
    for (size_t i = 0; i < map->field_count; i++)
        reports |= map->fields[i].kind >= NAME_HIGHER && !map->fields[i].whole;
    for (size_t i = 0; i < map->field_count; i++) {
        mapped_field *field = &map->fields[i];
        bool unfamiliar = field->kind == NAME_UNFAMILIAR;
        bool whole = field->whole && !may_be_whole(field);
        if (!reports && unfamiliar && !whole) {
            map->tentative = true;
        } else if (reports ? unfamiliar && whole : unfamiliar || whole) {
            field->kind = NAME_OTHER;
            field->validation = false;
        }
    }
}

/* As in "train 0.3, val 0.4". */
static bool is_bare_phase(const mapped_field *field) {
    return field->kind == NAME_UNFAMILIAR &&
           names_traits(field->name, strlen(field->name)) == field->phase;
}

/* Boosting libraries print no loss, but the error that they minimise. */
static bool may_be_loss(const field_map *map, const mapped_field *field) {
    bool of_training =
        field_map_has_counter(map) || ((field->phase & WORD_TRAIN) && map->field_count == 1);
    return !field->validation &&
           (field->kind > NAME_LOWER || (map->validates && of_training && is_bare_phase(field)) ||
            (field->kind == NAME_LOWER && of_training &&
             !(names_traits(field->name, strlen(field->name)) & WORD_MEASURE)));
}

/* In "train_loss, valid_loss, accuracy", a score of the training would have said so. */
static void extend_validation(field_map *map) {
    word_traits passed = 0;
    for (size_t i = 0; i < map->field_count; i++) {
        mapped_field *field = &map->fields[i];
        bool score = field->kind == NAME_HIGHER || field->kind == NAME_LOWER;
        if (score && !field->phase && (passed & WORD_TRAIN) && (passed & WORD_HELD_OUT)) {
            mapped_field bare = *field;
            field->phase = passed & WORD_HELD_OUT;
            field->validation = true;
            names_spell(field->name, bare.name, strlen(bare.name), field->phase);
        }
        if (field->kind >= NAME_HIGHER || is_bare_phase(field))
            passed |= field->phase;
    }
}

/* In "total 0.3 recon 0.2 kl 0.1" the total is the loss. Alone beside an epoch and its step, it is
 * the loss unless another line names one. */
static void promote_totals(field_map *map) {
    if (map->field_count == 1 && str_equal(map->fields[0].name, "total") && !map->fields[0].whole &&
        map->fields[0].kind == NAME_UNFAMILIAR && field_map_has(map, ROLE_EPOCH) &&
        field_map_has(map, ROLE_STEP) && !map->episodic) {
        map->fields[0].kind = NAME_LOWER;
        return;
    }
    name_kind fittest = NAME_OTHER;
    for (size_t i = 0; i < map->field_count; i++)
        fittest = map->fields[i].kind > fittest ? map->fields[i].kind : fittest;
    for (size_t i = 0; (fittest == NAME_LOWER || fittest == NAME_PART_LOSS) && i < map->field_count;
         i++) {
        mapped_field *field = &map->fields[i];
        if (field->kind == NAME_UNFAMILIAR && !field->whole && strstr(field->name, "total") &&
            !(names_traits(field->name, strlen(field->name)) &
              ~(word_traits)(WORD_NEUTRAL | WORD_PHASE)))
            field->kind = NAME_SOME_LOSS;
    }
}

/* R is a recall or a correlation, but an episode's is its reward. */
static void spell_rewards(field_map *map) {
    bool of_episode = map->episodic || (field_map_has(map, ROLE_EPOCH) &&
                                        (find_field(map, "len") || find_field(map, "length") ||
                                         find_field(map, "eps") || find_field(map, "epsilon")));
    for (size_t i = 0; of_episode && i < map->field_count; i++) {
        mapped_field *field = &map->fields[i];
        static const char *const briefs[] = {"r", "avgr", "avg_r", "mean_r", "total_r", NULL};
        const char *full = names_is_mean(field->name) ? "mean_reward" : "reward";
        if (str_is_one_of(field->name, briefs) && !find_field(map, full)) {
            STR_COPY(field->name, full);
            field->kind = NAME_HIGHER;
        }
    }
}

/* The F of "P 0.9 R 0.8 F 0.85". */
static void promote_f_score(field_map *map) {
    for (size_t i = 2; i < map->field_count; i++) {
        mapped_field *field = &map->fields[i];
        if (field->kind == NAME_UNFAMILIAR && str_ends_with(field->name, "_f") &&
            str_ends_with(field[-1].name, "_r") && str_ends_with(field[-2].name, "_p"))
            field->kind = NAME_HIGHER;
    }
}

/* How many names stand in the line both with "v_" and without. */
static size_t count_twins(const field_map *map) {
    size_t twins = 0;
    for (size_t i = 0; i < map->field_count; i++)
        twins +=
            str_starts_with(map->fields[i].name, "v_") && find_field(map, map->fields[i].name + 2);
    return twins;
}

/* v_loss is a critic's value loss, but beside t_loss or train_loss it is the validation's, and so
 * it is among several such twins. */
static void pair_initials(field_map *map) {
    bool paired = count_twins(map) > 1;
    for (size_t i = 0; i < map->field_count; i++) {
        mapped_field *field = &map->fields[i];
        paired |= field->kind >= NAME_HIGHER &&
                  (str_starts_with(field->name, "t_") ||
                   (names_traits(field->name, strlen(field->name)) & WORD_TRAIN));
        if (paired && str_starts_with(field->name, "v_") && field->kind >= NAME_HIGHER) {
            field->phase = WORD_VALID;
            field->validation = true;
        }
    }
}

void field_map_settle(field_map *map) {
    if (!map->trusted) {
        promote_totals(map);
        promote_f_score(map);
        pair_initials(map);
        spell_rewards(map);
        demote_doubtful(map);
    }
    if (!map->trusted && !map->bar)
        extend_validation(map);
    for (size_t i = 0; i < map->field_count; i++) {
        const mapped_field *field = &map->fields[i];
        if (field->kind >= NAME_HIGHER)
            map->name_bits |= UINT64_C(1)
                              << (field_map_hash(field->name, strlen(field->name)) >> 58);
        map->validates |= field->validation;
        map->scored |= field->validation || field->kind >= NAME_HIGHER || map->trusted;
    }
    for (size_t i = 0; i < map->field_count; i++)
        if (may_be_loss(map, &map->fields[i]) &&
            (map->loss == NO_INDEX || map->fields[i].kind > map->fields[map->loss].kind))
            map->loss = (int)i;
}

void field_map_reject(field_map *map, line_verdict reason) {
    int epochs = map->roles[ROLE_SET_EPOCHS];
    int steps = map->roles[ROLE_SET_STEPS];
    field_map_free(map);
    map->roles[ROLE_SET_EPOCHS] = epochs;
    map->roles[ROLE_SET_STEPS] = steps;
    map->verdict = reason;
}
