#pragma once

#include "remote/questions.h"

/* The function for a question of questions.def, else NULL. */
answerer *answer_find(const char *name);
