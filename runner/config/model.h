/* What the files of config/ share about `settings`. Nothing outside includes this. */
#pragma once

#include "config/keys.h"
#include "config/settings.h"

/* LAYER_IMPLIED holds the name that a config gives its runs. Above it, each file has a layer of its
 * own. The numbers are stored with runs. */
enum {
    LAYER_DEFAULT = 0,
    LAYER_IMPLIED = 1,
    LAYER_HOST = 999,
    LAYER_BRANCH = 1000,
    LAYER_OVERRIDE = 1001,
};

typedef enum {
    SETTING_FRESH,
    SETTING_FILLING,
    SETTING_OPEN, /* waits for what only an attempt or a trial knows; `value` is as written */
    SETTING_FILLED,
} setting_state;

typedef struct setting {
    char *key;
    char *written;
    /* The quotes, blanks and note around a trainer's key in a properties file, which only the
     * trainer's own file gets; else NULL. */
    char *before, *after;
    char *origin;
    int64_t layer;
    size_t order;         /* of arrival, which settles ties within a layer */
    const key_spec *spec; /* NULL for the trainer's keys and for `when.*` */
    setting_state state;
    char *value;
    bool is_from_host;       /* an on.ALIAS.KEY, as KEY */
    struct setting *beneath; /* and the plain KEY that it covers, or NULL */
} setting;

struct settings {
    setting *items; /* by key, each key once, except between model_add and model_settle */
    size_t count;
    size_t settled;      /* the count before those additions */
    setting *host_items; /* every on.ALIAS.KEY, in order of arrival */
    size_t host_count;
    char *folder;           /* where the settings were loaded */
    json_t *variables;      /* the ${env.NAME} in use, as they were when the value was given */
    json_t *supplied;       /* run.id and its kin by name; NULL until resolved */
    int64_t personal_layer; /* the last one that the user's defaults file brought in */
    bool had_resume_branch; /* before resolving removed it */
    int64_t override_layer; /* of new assignments: above all that a stored run was given */
};

NEVER_NULL settings *model_new(const char *folder);
setting model_copy_setting(const setting *item, bool with_value);
void model_free_setting(setting *item);
/* The result is valid until the next change. */
setting *model_add(settings *s, const char *key, const char *written, const char *origin,
                   int64_t layer);
void model_surround(setting *item, const char *before, const char *after);
/* A value of the setting with what surrounds it, as Java reads it. */
NEVER_NULL char *model_as_java(const setting *item, const char *value);
void model_add_defaults(settings *s);
/* For building settings from those of settled ones, in their order. */
void model_add_copy(settings *s, const setting *item, bool with_value);
/* Sorts, and keeps each key's winner. */
void model_settle(settings *s);
setting *model_find(const settings *s, const char *key);
setting *model_find_prefixed(const settings *s, const char *prefix, const char *key);
bool model_has_prefix(const settings *s, const char *prefix);
/* The setting that ${name} stands for, which may be `pass.name`; NULL if there is none. */
setting *model_referent(const settings *s, const char *name);
/* Whether it is `when.*` or `sweep.vary.*`: a value for other settings, not one of these. */
bool model_is_deferred(const setting *item);
/* The name under which the trainer gets it; NULL if it is deferred or `pass.*` hides it. */
const char *model_trainer_name(const settings *s, const setting *item);
/* Records an error that blames the setting's line and value for what err says. Returns false. */
bool model_blame(const setting *item, errinfo *err);

/* As model_add, for an on.ALIAS.KEY. */
setting *hosts_add(settings *s, const char *key, const char *written, const char *origin,
                   int64_t layer);
/* Makes this host's name the default of remote.alias, if some key is meant for it. */
void hosts_imply_alias(settings *s);
/* As model_settle, and gives the keys the values that they have on remote.alias. */
void hosts_apply(settings *s);

typedef enum {
    FILL_WRITTEN, /* whatever is unknown stays open */
    FILL_PROBE,   /* only swept keys stay open */
    FILL_ATTEMPT,
} fill_mode;

/* Gives every fresh setting its value. */
bool fill_settings(settings *s, fill_mode mode, errinfo *err);
/* Fails only for remote.*, and what those name. Other values are filled as far as they can be. */
bool fill_for_another_host(settings *s, errinfo *err);
/* Fills the settings as written, then checks every branch that an attempt could take. */
bool resolve_check(settings *s, errinfo *err);
/* For each setting, whether some placeholder names it. The caller frees the array. */
NEVER_NULL bool *review_find_used(const settings *s);
