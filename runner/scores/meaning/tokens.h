/* A template as a list of words, numbers and signs. */
#pragma once

#include "scores/meaning/names.h"

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_WHOLE, TOKEN_REAL, TOKEN_BAR, TOKEN_SIGN } token_kind;

typedef struct {
    token_kind kind;
    const char *text;
    size_t length;
    size_t spaces;      /* before it; a tab counts as several */
    int number;         /* which of the line's numbers it is */
    word_traits traits; /* of a word */
    bool compound;      /* a word made of several: val_loss, train.py */
} token;

/* So many TOKEN_END stand before the first token and after the last, to make looking about safe. */
enum { TOKENS_MARGIN = 6 };

typedef struct {
    token *block;
    const token *first, *end;
} token_list;

/* Quotation marks are left out. The tokens point into the template, which `numbers` precede. */
token_list tokens_of(const char *tmpl, int numbers);
void tokens_free(token_list *list);

static inline bool token_is_number(const token *t) {
    return t->kind == TOKEN_WHOLE || t->kind == TOKEN_REAL;
}

/* Whether it is one of those signs. */
bool token_is_sign(const token *t, const char *signs);
/* Whether it is one of those words, which spaces divide; in any case. */
bool token_is_word(const token *t, const char *words);

/* Whether it is a single word with any of those traits. */
static inline bool token_means(const token *t, word_traits traits) {
    return !t->compound && (t->traits & traits);
}

/* The "s" of 3s, the "it/s" of 2.5it/s, the "ms" of 40 ms. */
bool token_is_unit(const token *word);

/* Whether it is a number with a k, M or B, as in 10k. */
bool token_is_shortened(const token *number);
/* The 10 of 3/10 or "3 of 10", else NULL. */
const token *token_total_after(const token *number);
/* As in 12:30. */
bool token_starts_clock(const token *number);
/* The last number of a time or of a date such as 2025-03-02 that starts there, else NULL. */
const token *token_end_of_moment(const token *number);
/* The same for "Fri Oct 18 02:09:12 2024". */
const token *token_end_of_date(const token *t);
/* The closing bracket of a list of several fractions that opens there, else NULL. */
const token *token_end_of_list(const token *open);
/* The closing bracket of words in brackets that open there, else NULL. */
const token *token_end_of_remark(const token *open);
/* The same of a score's conditions, with numbers in them, that its value follows: "(n=100): 0.3".
 */
const token *token_end_of_condition(const token *open);
/* Whether it is a fraction that the score's value follows: "mAP@IoU=0.5: 0.71". */
bool token_is_threshold(const token *number);
/* The 0.3 of a tensor printed from there: "<tf.Tensor: shape=(), numpy=0.3>"; or NULL. */
const token *token_value_of_tensor(const token *t);
/* The 0.3 of "0.2 + 0.1 = 0.3", else the number itself. */
const token *token_result_of_sum(const token *number);
/* Whether a step and its whole number come later in a line of ordinary length. */
bool tokens_name_whole_step(const token *from);
/* Whether a loss and its value come within a few tokens after it. */
bool token_precedes_loss(const token *number);
/* Whether a fraction is part of a date, or spells out a percentage as in "98% (49/50)". */
bool token_is_date_or_share(const token *number, const token *total);
/* Whether it is the middle bar of a table on its side: | loss | 0.3 | */
bool tokens_part_two_cells(const token *first, const token *sign, const token *end);
/* tqdm's "2.5it/s]", or a bar with its count inside: "[==== 3/10 ....]". */
bool tokens_stand_for_bar(const token *first, const token *end);
/* What follows tqdm's closing bracket; NULL if the line has none. */
const token *tokens_end_of_tqdm(const token_list *list);
/* {"loss": 0.3, "split": "val"} and "loss 0.3 [val]" name their phase last. */
word_traits tokens_declared_phase(const token *first, const token *end);
/* "Saving", or Python's "UserWarning" and "warnings.warn". */
bool token_starts_aside(const token *t);
/* "Losses: box 0.3" and "loss: [box: 0.3". */
bool token_opens_losses(const token *t);
/* "class 3", "for class: cat". */
bool token_names_one_class(const token *t);
/* A logger's or a file's name, as in train.py, my.module.Trainer and checkpoint-500. */
bool token_is_dotted(const token *word);
/* The word before a level, as in "best_model - INFO", unless it is a phase. */
bool token_names_logger(const token *word);
/* "train - INFO" and "main:train:12 -" stand before evaluations too, as does "trained model". */
bool token_only_sounds_of_training(const token *word);
/* A "test" shortly before the level, which is as often a script's name as a phase. */
bool token_names_test_logger(const token *word);
/* A held-out set among other words, as a label or a counter's name: "[cifar_val]", "test_epoch 3".
 */
bool token_hints_at_set(const token *t);
/* "Test-Set" and "test-log" are as good as "test", but val_interval and "eval_metric: auc" are not.
 */
bool token_names_set(const token *t);
