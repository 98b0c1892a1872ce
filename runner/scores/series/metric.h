/* Which of a log's series "best" goes by. */
#pragma once

#include "scores/series/series_set.h"

/* The series that answers to `wanted`. Without one: an evaluation's reward, the validation loss,
 * another validation score, a mean reward, the loss, or a score of the training, in that order.
 * Never one episode's reward, a policy's loss, or a score whose better direction is unknown. NULL
 * if there is none yet. */
const series *metric_choose(const series_set *set, const char *wanted);
/* The validation score most worth showing, or NULL. */
const series *metric_headline(const series_set *set);
/* Whether any series is known to be a score. */
bool metric_has_scores(const series_set *set);
