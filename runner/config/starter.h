/* The config that `runner init` writes. */
#pragma once

#include "config/settings.h"

typedef struct {
    char *key, *value;
    char *comment; /* one line, or NULL */
    bool is_off;   /* written as a comment */
} starter_line;

/* {0} is an empty one. */
typedef struct {
    starter_line *lines;
    size_t count;
} starter;

#define AUTO_STARTER AUTO(starter_free) starter

/* These two leave a key that is already there as it is. */
void starter_set(starter *config, const char *key, const char *value, const char *comment);
void starter_offer(starter *config, const char *key, const char *value, const char *comment);
/* Sets what a run's config and command line gave, as they gave it. */
void starter_take_given(starter *config, const settings *s);
/* Sets up the bundled trainer. */
void starter_take_example(starter *config);
/* In libconfig's syntax if the name ends in .cfg. Never replaces a file. */
bool starter_write(starter *config, const char *path, errinfo *err);
void starter_free(starter *config);
