/* A survey under way. Only its own files use this; survey.c runs their steps in this order. */
#pragma once

#include "catalog/scope.h"
#include "catalog/survey.h"

typedef struct {
    const survey_request *asked;
    catalog *catalog;
    catalog_scope scope;
    const run_attempt *attempt; /* the latest, or NULL */
    errinfo trouble;            /* the first; its text is empty if there was none */

    json_t *roots;   /* keys: where a checkpoint may be new or changed */
    json_t *holders; /* by path: the serial of the entry that is still there as recorded */
    json_t *priors;  /* by path: the serial of the entry that was there until now */
    json_t *before;  /* by serial: the event of each entry that was touched; null for a new one */
    json_t *due;     /* by serial: to be judged; true if it was renamed into place */
    strvec again;
    checkpoint_listing listing;
    bool searched;

    bool has_open_names;
    strvec open_names; /* below "/" */
    bool restless;
    int64_t growing;
    char *rival;
} surveyor;

/* The events of the entries that have changed. */
json_t *survey_changes(const surveyor *s);
/* To be called before an entry is changed. Yields it. */
catalog_entry *survey_touch(surveyor *s, catalog_entry *entry);
catalog_entry *survey_add_entry(surveyor *s, const char *path, const checkpoint_shape *shape);
/* After all that came before, whatever a clock or a copied time says. */
catalog_order survey_next_order(const surveyor *s, double time);
/* Has it judged. */
void survey_schedule(surveyor *s, catalog_entry *entry, bool renamed);
/* NULL unless it is to be judged. */
const json_t *survey_due(const surveyor *s, const catalog_entry *entry);
/* Its event from before this survey; NULL for a new one, or one that was not touched. */
const json_t *survey_before(const surveyor *s, const catalog_entry *entry);
catalog_entry *survey_entry_at(const surveyor *s, const json_t *by_path, const char *path);
bool survey_is_open(surveyor *s, const char *path);
/* False if it is not there, or cannot be read, which is then the survey's trouble. */
bool survey_read(surveyor *s, const char *path, checkpoint_tree *tree, bool *is_absent);

/* roots.c: from the files that the trainer touched to the checkpoints that they may be part of. */
void survey_find_roots(surveyor *s);
/* locate.c: where each entry is now. */
void survey_locate(surveyor *s);
/* admit.c: entries for what is new, with whose it is and where it stands. */
void survey_admit(surveyor *s);
/* search.c: lists what checkpoint.dir holds and the catalogue lacks. */
bool survey_search(surveyor *s);
/* Entries for those, between attempts. */
void survey_admit_existing(surveyor *s);
/* Roots for those, during one. */
void survey_add_unobserved_roots(surveyor *s);
/* dismiss.c: takes off the list what has turned out to be no checkpoint of this run. */
void survey_dismiss(surveyor *s);
/* Whether the log had got past the first loss when a save began. */
bool survey_follows_training(const surveyor *s, size_t rank, opt_int log_length, double touched);
/* extras.c: the same for predictions and caches, and marks what is incidental. */
void survey_sort_out_extras(surveyor *s);
/* assess.c: the health of each entry that is due. */
void survey_judge(surveyor *s);
writer_fate survey_fate_of(const surveyor *s, const catalog_entry *entry);
/* Whether the trainer has reported scores since it was written. */
bool survey_is_outlived(const surveyor *s, const catalog_entry *entry);
/* The entry after it in its series, or NULL. */
const catalog_entry *survey_follower(const surveyor *s, const catalog_entry *entry);
/* rivals.c: takes off the list what another run has written over. */
void survey_yield(surveyor *s);
/* counters.c: which folders' numbers count steps or epochs. */
void survey_find_counters(surveyor *s);
/* saves.c: which entries make up one save, and whether that is whole. */
void survey_group(surveyor *s);
void survey_judge_saves(surveyor *s);
/* locate.c: which entries links and pointer files name. */
void survey_find_pins(surveyor *s);
