#include "sweep/importance.h"

#include "base/str.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_TRIALS = 6 };

static int compare_scores(const void *left, const void *right) {
    const importance_sample *a = left, *b = right;
    return (a->score > b->score) - (a->score < b->score);
}

static int compare_texts(const void *left, const void *right) {
    const importance_sample *a = left, *b = right;
    return strcmp(a->value, b->value);
}

static int compare_numbers(const void *left, const void *right) {
    const importance_sample *a = left, *b = right;
    double x = strtod(a->value, NULL), y = strtod(b->value, NULL);
    return x == y ? compare_texts(left, right) : (x > y) - (x < y);
}

/* Centred on 0. Equal scores share their mean rank. Returns the sum of squares. */
static double replace_by_ranks(importance_sample *samples, size_t count) {
    qsort(samples, count, sizeof *samples, compare_scores);
    double squares = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && samples[end].score == samples[first].score)
            end++;
        double rank = ((double)(first + end) - (double)count) / 2;
        for (size_t i = first; i < end; i++)
            samples[i].score = rank;
        squares += rank * rank * (double)(end - first);
    }
    return squares;
}

static bool are_numbers(const importance_sample *samples, size_t count) {
    double number = 0;
    for (size_t i = 0; i < count; i++)
        if (!number_parse_real(samples[i].value, &number) || isnan(number))
            return false;
    return true;
}

opt_real importance_of(importance_sample *samples, size_t count) {
    if (count < FEWEST_TRIALS)
        return (opt_real){0};
    double total = replace_by_ranks(samples, count);
    bool numeric = are_numbers(samples, count);
    qsort(samples, count, sizeof *samples, numeric ? compare_numbers : compare_texts);
    size_t least = numeric ? (size_t)sqrt((double)count) : 1;
    double between = 0, groups = 0;
    for (size_t first = 0, end = 0; first < count; first = end, groups++) {
        double sum = 0;
        while (end < count &&
               (end - first < least || str_equal(samples[end].value, samples[end - 1].value)))
            sum += samples[end++].score;
        between += sum * sum / (double)(end - first);
    }
    double freedom = (double)count - groups;
    if (groups < 2 || freedom < 1)
        return (opt_real){0};
    /* By chance the Kruskal-Wallis statistic is about chi-squared; this is near its 95th centile.
     */
    double statistic = total > 0 ? between / total * ((double)count - 1) : 0;
    if (statistic < groups - 1 + 2 * sqrt(2 * (groups - 1)))
        return known_real(0);
    return known_real(1 - (total - between) / freedom / (total / ((double)count - 1)));
}
