/* What a pickle holds. Its stack machine is followed with a summary in place of each value. */
#include "base/memory.h"
#include "base/str.h"
#include "checkpoint/clues.h"
#include "checkpoint/pickle.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_STEPS = 1 << 21, MOST_DEPTH = 1 << 14 };

typedef enum { VALUE_OTHER, VALUE_MARK, VALUE_NUMBER, VALUE_TEXT, VALUE_TENSOR } value_type;

typedef struct {
    value_type type;
    key_role role;  /* of a text, were it a key */
    unsigned makes; /* the clues in a text, were it a module's or a class's name */
    int64_t at;     /* where a text's instruction is, or the key of a scalar tensor's storage */
    double number;
    clues inside;
    bool is_filled; /* a container that is not empty */
    bool has_best_score;
    int64_t best_at, score_at;
} value;

/* The part of a value that is remembered for a later reference to it. */
typedef struct {
    int64_t at;
    unsigned char type, role, makes, flags;
} memo;

typedef struct {
    value *stack;
    size_t depth;
    memo *memos;
    size_t memo_count;
    /* Where these texts are, or 0. */
    int64_t best_at, storage_at, callback_at, metric_at;
    opt_real score;
} machine;

static unsigned class_clues(const char *name) {
    static const struct {
        const char *part;
        unsigned flags;
    } classes[] = {
        {"_reconstruct", CLUE_ARRAYS},      {"_frombuffer", CLUE_ARRAYS},
        {"NumpyArrayWrapper", CLUE_ARRAYS}, {"sklearn.preprocessing", CLUE_DATA},
        {"sklearn.feature_", CLUE_DATA},    {"pandas.core", CLUE_DATA},
        {"sklearn.", CLUE_MODEL},           {"xgboost.", CLUE_MODEL},
        {"lightgbm.", CLUE_MODEL},          {"catboost.", CLUE_MODEL},
        {"VecNormalize", CLUE_STATE},       {"ReplayBuffer", CLUE_STATE},

    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (strstr(name, classes[i].part))
            return classes[i].flags;
    return 0;
}

/* Lightning keeps a callback's state under a key that tells what it monitors. */
static void note_choice(machine *m, value *container, key_role role, const value *key,
                        const value *item) {
    if (role == ROLE_BEST_SCORE && item->type == VALUE_TENSOR) {
        container->has_best_score = true;
        container->score_at = item->at;
    }
    if (role == ROLE_BEST && item->type == VALUE_TEXT)
        container->best_at = item->at;
    if (container->has_best_score && !m->best_at) {
        m->best_at = container->best_at;
        m->storage_at = container->score_at;
    }
    if (item->has_best_score && item->best_at == m->best_at && key->type == VALUE_TEXT)
        m->callback_at = key->at;
    if (role == ROLE_METRIC && item->type == VALUE_TEXT)
        m->metric_at = item->at;
    if (role == ROLE_SCORE && item->type == VALUE_NUMBER)
        m->score = (opt_real){isfinite(item->number), item->number};
}

static void set_item(machine *m, value *container, const value *key, const value *item) {
    key_role role = key->type == VALUE_TEXT ? key->role : ROLE_NONE;
    unsigned flags = item->inside.flags;
    bool has_arrays = flags & CLUE_ARRAYS;
    if (role == ROLE_OPTIMIZER && (flags || item->is_filled))
        flags = (flags & CLUE_ARRAYS) | CLUE_OPTIMIZER;
    else if (role == ROLE_DATA && has_arrays && !(flags & CLUE_MODEL))
        flags |= CLUE_DATA;
    else if (role == ROLE_STATE)
        flags |= CLUE_STATE;
    else if ((role == ROLE_PARAMETER && item->type == VALUE_TENSOR) ||
             (role == ROLE_MODEL && has_arrays && !(flags & CLUE_OPTIMIZER)) || role == ROLE_MODULE)
        flags |= CLUE_MODEL;
    container->inside.flags |= flags;
    if (item->type == VALUE_NUMBER)
        clues_add_number(&container->inside, role, item->number);
    if (role == ROLE_PROGRESS && item->inside.step.known)
        clues_add_number(&container->inside, ROLE_STEP, (double)item->inside.step.value);
    if (role == ROLE_PROGRESS && item->inside.epoch.known)
        clues_add_number(&container->inside, ROLE_EPOCH, item->inside.epoch.value);
    note_choice(m, container, role, key, item);
}

/* Takes a step's operands off the stack; they stay readable until the next push. */
static bool take(machine *m, int count, value **first, size_t *taken) {
    size_t start = m->depth;
    while (count == PICKLE_TO_MARK && start && m->stack[start - 1].type != VALUE_MARK)
        start--;
    if (count == PICKLE_TO_MARK ? start == 0 : start < (size_t)count)
        return false;
    start -= count == PICKLE_TO_MARK ? 0 : (size_t)count;
    *first = m->stack + start;
    *taken = m->depth - start;
    m->depth = start - (count == PICKLE_TO_MARK);
    return true;
}

static value combine(const pickle_step *step, const value *parts, size_t count) {
    value made = {0};
    for (size_t i = 0; i < count; i++) {
        made.inside.flags |= parts[i].inside.flags;
        made.makes |= step->action == PICKLE_STACK_GLOBAL ? parts[i].makes : 0;
        made.at = made.at || parts[i].type == VALUE_TEXT ? made.at : parts[i].at;
    }
    /* A storage is ("storage", type, key, device, length). */
    if (count == 5 && parts[2].type == VALUE_TEXT && parts[4].number == 1)
        made.at = parts[2].at;
    if (step->action == PICKLE_STORAGE)
        made.inside.flags = CLUE_ARRAYS;
    if (step->action == PICKLE_CALL && count)
        made.inside.flags |= parts[0].makes;
    if (step->action == PICKLE_CALL && made.inside.flags == CLUE_ARRAYS)
        made.type = VALUE_TENSOR;
    return made;
}

static void fill(machine *m, const pickle_step *step, const value *parts, size_t count) {
    value *container = &m->stack[m->depth - 1];
    container->is_filled |= step->action != PICKLE_BUILD;
    if (step->action == PICKLE_SET_ITEMS) {
        for (size_t i = 0; i + 1 < count; i += 2)
            set_item(m, container, &parts[i], &parts[i + 1]);
        return;
    }
    for (size_t i = 0; i < count; i++)
        container->inside.flags |= parts[i].inside.flags;
}

static bool remember(machine *m, int64_t number) {
    size_t index = number < 0 ? m->memo_count : (size_t)number;
    /* Python 2 began at 1. */
    if (!m->depth || index > m->memo_count + 1)
        return false;
    while (m->memo_count <= index)
        (void)ARRAY_ADD(m->memos, m->memo_count);
    const value *top = &m->stack[m->depth - 1];
    m->memos[index] = (memo){top->at, (unsigned char)top->type, (unsigned char)top->role,
                             (unsigned char)top->makes, (unsigned char)top->inside.flags};
    return true;
}

static value recall(const machine *m, int64_t number) {
    memo kept = (uint64_t)number < m->memo_count ? m->memos[number] : (memo){0};
    return (value){.type = kept.type == VALUE_MARK ? VALUE_OTHER : kept.type,
                   .role = kept.role,
                   .makes = kept.makes,
                   .at = kept.at,
                   .inside.flags = kept.flags};
}

static value make(const machine *m, const pickle_step *step, int64_t at, const value *parts,
                  size_t count) {
    switch (step->action) {
    case PICKLE_MARK:
        return (value){.type = VALUE_MARK};
    case PICKLE_INTEGER:
        return (value){.type = VALUE_NUMBER, .number = (double)step->number};
    case PICKLE_REAL:
        return (value){.type = VALUE_NUMBER, .number = step->real};
    case PICKLE_TEXT:
        return (value){VALUE_TEXT, clue_role(step->text), class_clues(step->text), .at = at};
    case PICKLE_GLOBAL:
        return (value){.makes = class_clues(step->text)};
    case PICKLE_GET:
        return recall(m, step->number);
    default:
        return combine(step, parts, count);
    }
}

static bool execute(machine *m, const pickle_step *step, int64_t at) {
    value *parts;
    size_t count;
    if (m->depth == MOST_DEPTH || !take(m, step->count, &parts, &count))
        return false;
    switch (step->action) {
    case PICKLE_STOP:
        return false;
    case PICKLE_NOTHING:
    case PICKLE_POP:
        return true;
    case PICKLE_PUT:
        return remember(m, step->number);
    case PICKLE_APPEND:
    case PICKLE_SET_ITEMS:
    case PICKLE_BUILD:
        if (m->depth)
            fill(m, step, parts, count);
        return m->depth;
    default: {
        value made = make(m, step, at, parts, count);
        m->stack[m->depth++] = made;
        return true;
    }
    }
}

/* Valid until the step is used again; "" if there is none. */
static const char *text_at(cursor *c, int64_t at, pickle_step *step) {
    cursor_seek(c, (uint64_t)at);
    return at && pickle_next(c, step) ? step->text : "";
}

static opt_int conclude_choice(cursor *c, const machine *m, checkpoint_contents *contents) {
    pickle_step step;
    trainer_score *score = &contents->score;
    STR_COPY(contents->best, text_at(c, m->best_at, &step));
    if (!m->best_at) {
        STR_COPY(score->metric, text_at(c, m->metric_at, &step));
        score->maximise = !strstr(score->metric, "loss");
        score->value = *score->metric ? m->score : (opt_real){0};
        return (opt_int){0};
    }
    char mode[4] = "";
    opt_int storage = {0};
    if (sscanf(text_at(c, m->callback_at, &step), "%*[^{]{'monitor': '%63[^']', 'mode': '%3s",
               score->metric, mode) == 2)
        storage.known = number_parse_int(text_at(c, m->storage_at, &step), &storage.value);
    score->maximise = str_equal(mode, "max");
    return storage;
}

opt_int inspect_pickle(cursor *c, int64_t end, checkpoint_contents *contents) {
    AUTO_FREE value *stack = mem_resize(NULL, MOST_DEPTH, sizeof *stack);
    machine m = {.stack = stack};
    pickle_step step;
    for (int i = 0; i < MOST_STEPS && c->offset < end; i++) {
        int64_t at = c->offset;
        if (!pickle_next(c, &step) || !execute(&m, &step, at))
            break;
    }
    free(m.memos);
    /* More than one value is left if the walk ended early, as at joblib's first array. */
    clues found = m.depth ? stack[0].inside : (clues){0};
    for (size_t i = 1; i < m.depth; i++)
        found.flags |= stack[i].inside.flags;
    clues_conclude(&found, contents);
    return conclude_choice(c, &m, contents);
}
