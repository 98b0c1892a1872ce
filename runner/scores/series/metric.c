#include "scores/series/metric.h"

#include <string.h>

/* How well a score tells a good model from a worse one, from the least to the most. */
typedef enum {
    MERIT_NONE,
    MERIT_ONE_SIDED, /* precision, recall, top-5 accuracy, a bare "score" */
    MERIT_ERROR,     /* rmse, wer */
    MERIT_PART_LOSS,
    MERIT_PART_SCORE,  /* one head's or one class's accuracy */
    MERIT_SCORE,       /* accuracy, F1, BLEU */
    MERIT_OVERLAP,     /* mIoU, Dice, mAP: beside them, an accuracy counts mostly background */
    MERIT_COCO_MAP,    /* over all thresholds, which detectors themselves go by */
    MERIT_COUNTERPART, /* the validation set's value of what training minimises */
    MERIT_SOME_LOSS,
    MERIT_LOSS,
    MERIT_REWARD,
    MERIT_MEAN_REWARD,
    MERIT_COUNT
} merit;

typedef int (*rating)(const series_set *set, const series *s, const char *wanted);

/* Boosting libraries number the sets that they evaluate, and go by the last themselves. */
static bool is_later_set(const series *s, const series *other) {
    size_t word = strcspn(s->name, "_");
    return s->validation && s->name[word] && char_is_digit(s->name[word + 1]) &&
           !strncmp(s->name, other->name, word + 1) && s->name[word + 1] > other->name[word + 1] &&
           char_is_digit(other->name[word + 1]);
}

/* val_acc is of the whole, and val_acc_cat or val_adv_acc of something else. */
static bool is_qualified(const series *s) {
    return names_traits(s->name, strlen(s->name)) & WORD_UNKNOWN;
}

static bool wins_tie(const series *s, const series *other) {
    /* One may be a point ahead while an evaluation's lines come in. */
    bool as_long = s->total == other->total ||
                   (s->total > 1 && other->total > 1 && llabs(s->total - other->total) == 1);
    /* A bar may show only its last batch's value. */
    if (as_long && s->stated != other->stated)
        return s->stated;
    if (as_long && is_qualified(s) != is_qualified(other))
        return is_qualified(other);
    return s->total == other->total ? is_later_set(s, other) : s->total > other->total;
}

/* The series that rates highest, and above 0; of equals, the longest. */
static const series *best_rated(const series_set *set, rating rate, const char *wanted) {
    const series *best = NULL;
    int highest = 0;
    for (size_t i = 0; i < set->count; i++) {
        const series *s = set->series[i];
        int rated = series_is_established(s) ? rate(set, s, wanted) : 0;
        if (rated > highest || (best && rated == highest && wins_tie(s, best))) {
            best = s;
            highest = rated;
        }
    }
    return best;
}

static bool is_policy_loss(const series *s) {
    return s->kind > NAME_LOWER &&
           (s->episodic ||
            names_mention(
                s->name, "policy pg_ actor critic value_loss vf_ surrogate piloss pi_loss losspi"));
}

static merit merit_of_higher(const series *s) {
    bool average_precision = names_mention(s->name, "average_precision");
    if (names_mention(
            s->name,
            "prec recall sensitiv specific top3 top_3 top5 top_5 top10 top_k acc5 acc@5 hit") &&
        !average_precision && !names_mention(s->name, "prec@1 prec1"))
        return MERIT_ONE_SIDED;
    if (names_likeness("score", s->name))
        return MERIT_ONE_SIDED;
    if (names_mention(s->name, "map") && names_mention(s->name, "95"))
        return MERIT_COCO_MAP;
    if (names_mention(
            s->name,
            "_of_ _for_ class_ category iou. fwiou bleu_1 bleu_2 bleu_3 bleu1 bleu2 bleu3"))
        return MERIT_PART_SCORE;
    return names_mention(s->name, "iou dice dsc jaccard map fb1") ? MERIT_OVERLAP : MERIT_SCORE;
}

/* A lone val_ctc_loss is all of the loss, but a detector's val_box_loss is not. */
static bool has_other_parts(const series_set *set, const series *s) {
    for (size_t i = 0; i < set->count; i++)
        if (set->series[i] != s && set->series[i]->kind == NAME_PART_LOSS &&
            set->series[i]->phase == s->phase)
            return true;
    return false;
}

static merit merit_of(const series_set *set, const series *s) {
    if (s->reward)
        return s->reward == REWARD_EPISODE ? MERIT_REWARD : MERIT_MEAN_REWARD;
    if (s->kind == NAME_UNFAMILIAR && set->loss && set->loss->kind == NAME_UNFAMILIAR)
        return names_traits(s->name, strlen(s->name)) == s->phase ? MERIT_COUNTERPART : MERIT_NONE;
    if (s->kind < NAME_HIGHER || is_policy_loss(s))
        return MERIT_NONE;
    if (s->kind == NAME_HIGHER)
        return merit_of_higher(s);
    if (s->kind >= NAME_SOME_LOSS)
        return s->kind == NAME_LOSS ? MERIT_LOSS : MERIT_SOME_LOSS;
    if (s->kind == NAME_PART_LOSS)
        return has_other_parts(set, s) ? MERIT_PART_LOSS : MERIT_COUNTERPART;
    return set->loss && names_likeness(set->loss->name, s->name) ? MERIT_COUNTERPART : MERIT_ERROR;
}

/* A score that came once, beside one that came at every evaluation, cannot rank checkpoints. */
static bool is_one_off(const series_set *set, const series *s) {
    for (size_t i = 0; s->total == 1 && i < set->count; i++) {
        const series *other = set->series[i];
        if (other->validation && other->kind >= NAME_HIGHER && !other->per_batch &&
            other->total >= POINTS_TO_ESTABLISH)
            return true;
    }
    return false;
}

/* "eval_test_acc" is of the test set, and "eval_train_acc" of neither. */
static int rank_of_set(const series *s) {
    if (names_mention(s->name, "_train /train") && (s->phase & WORD_TRAIN))
        return 0;
    return s->phase & WORD_TEST ? 1 : 2;
}

/* A whole pass comes before one batch. The test set only stands in for a missing validation set. */
static int rate_held_out(const series_set *set, const series *s, int worth) {
    if (!s->validation || !worth || (s->per_batch && s->reward))
        return 0;
    int standing = 6 * !s->per_batch + 3 * !is_one_off(set, s) + rank_of_set(s);
    return standing * MERIT_COUNT + worth;
}

static int rate_by_name(const series_set *set __attribute__((unused)), const series *s,
                        const char *wanted) {
    return names_likeness(wanted, s->name);
}

static int rate_as_validation(const series_set *set, const series *s,
                              const char *unused __attribute__((unused))) {
    return s->validation ? rate_held_out(set, s, (int)merit_of(set, s)) : 0;
}

static int rate_as_headline(const series_set *set, const series *s,
                            const char *unused __attribute__((unused))) {
    bool rises = s->kind == NAME_HIGHER;
    return s->validation
               ? rate_held_out(set, s,
                               rises ? NAME_LOSS + (merit_of(set, s) > MERIT_PART_SCORE) + 1
                                     : (int)s->kind)
               : 0;
}

/* The trainer's own mean, else runner's, else the episodes' that it will come from. */
static int rate_as_reward(const series_set *set __attribute__((unused)), const series *s,
                          const char *unused __attribute__((unused))) {
    static const int ratings[] = {
        [REWARD_EPISODE] = 1, [REWARD_DERIVED_MEAN] = 3, [REWARD_MEAN] = 5};
    /* "reward" comes before "distance_reward", which is one of its terms. */
    return s->reward ? ratings[s->reward] + !is_qualified(s) : 0;
}

/* BLEU and mAP come from an evaluation, even if the log does not say of which set. So do Dice
 * and the like on a line of their own. */
static int rate_as_measure(const series_set *set, const series *s,
                           const char *unused __attribute__((unused))) {
    if (s->kind != NAME_HIGHER || s->phase || s->total < POINTS_TO_ESTABLISH || !s->leads)
        return 0;
    bool measures = (names_traits(s->name, strlen(s->name)) & WORD_MEASURE) ||
                    (s->apart && merit_of(set, s) == MERIT_OVERLAP);
    return measures ? (int)merit_of(set, s) : 0;
}

static int rate_as_training(const series_set *set, const series *s,
                            const char *unused __attribute__((unused))) {
    return (int)merit_of(set, s) + str_equal(s->format, "pattern");
}

const series *metric_headline(const series_set *set) {
    return best_rated(set, rate_as_headline, NULL);
}

bool metric_has_scores(const series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const series *s = set->series[i];
        if (series_is_established(s) &&
            (s->kind >= NAME_HIGHER || s->validation || str_equal(s->format, "pattern")))
            return true;
    }
    return false;
}

static bool has_policy(const series_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (is_policy_loss(set->series[i]) || names_mention(set->series[i]->name, "surrogate"))
            return true;
    return false;
}

const series *metric_choose(const series_set *set, const char *wanted) {
    const series *loss = set->loss;
    if (!str_is_empty(wanted)) {
        bool is_loss = loss && (names_likeness(wanted, "loss") == NAMES_SAME ||
                                names_likeness(wanted, loss->name) == NAMES_SAME);
        return is_loss ? loss : best_rated(set, rate_by_name, wanted);
    }
    const series *found = best_rated(set, rate_as_validation, NULL);
    const series *reward = best_rated(set, rate_as_reward, NULL);
    /* Beside a policy, val_loss may well be its value function's. */
    if (found && !(reward && found->kind > NAME_LOWER && has_policy(set)))
        return found;
    if (reward)
        return reward->reward == REWARD_EPISODE ? NULL : reward;
    if ((found = best_rated(set, rate_as_measure, NULL)))
        return found;
    if (loss)
        return is_policy_loss(loss) ? NULL : loss;
    found = metric_headline(set);
    return found && str_equal(found->format, "pattern") ? found
                                                        : best_rated(set, rate_as_training, NULL);
}
