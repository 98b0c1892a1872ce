/* A run's settings: dotted keys with their values and origins, read in layers.
 *
 * Loading gives the settings as written: checked, but with their `when.*` branches and
 * placeholders still open. Resolving closes those for one attempt. Errors are ERROR_USAGE and name
 * the file, the line and the cure. */
#pragma once

#include "base/json.h"

typedef struct settings settings;

/* Names the host whose on.ALIAS.KEY values apply. Assigning it swaps one host's for another's. */
#define SETTINGS_ALIAS_KEY "remote.alias"
/* Set if the run's code came from another machine, and so is not what this host's folder holds. */
#define SETTINGS_SOURCE_KEY "remote.source"

/* The layers above the files, weakest first. */
typedef enum { SETTINGS_COMMAND_LINE, SETTINGS_SWEEP, SETTINGS_RECOVERY } settings_override;

typedef struct {
    const char *config;        /* CONFIG, or NULL */
    const strvec *assignments; /* KEY=VALUE from the command line, or NULL */
    const strvec *command;     /* words that replace trainer.command, or NULL */
    /* Leaves values and branches for that host to check, since its variables and defaults may
     * differ. In such settings only remote.* is sure to be sound. */
    bool for_another_host;
} settings_sources;

/* What is known only when an attempt starts. */
typedef struct {
    const char *run_id;
    const char *run_dir;
    const char *run_config; /* where the resolved settings will be written */
    int64_t attempt;
    int64_t gpu_count;                         /* over all nodes */
    const char *checkpoint;                    /* to continue from, or NULL */
    const char *after_best, *after_checkpoint; /* of run.after; NULL until that has finished */
    const char *gpu_uuids; /* between commas; NULL where no GPUs are in question */
} settings_context;

/* Reads the defaults, the user's and the folder's files and the sources, and remembers the current
 * folder for relative paths. Every value and every branch is checked. A missing trainer.command
 * is no error here: `pull` and `config` need none. */
settings *settings_load(const settings_sources *sources, strvec *warnings, errinfo *err);
/* Adds one value above the files, checked as a line of a file would be. It wins over all that
 * stored settings were given. On failure nothing changes. */
bool settings_assign(settings *s, const char *key, const char *value, settings_override layer,
                     errinfo *err);
/* The same for KEY=VALUE words and the words after "--", as on a command line. After a failure the
 * settings are only fit to be freed. */
bool settings_override_all(settings *s, const strvec *assignments, const strvec *command,
                           strvec *warnings, errinfo *err);
/* Stored settings with their files read again. It enters the folder that they were loaded in. */
settings *settings_reload(const settings *s, errinfo *err);
/* A copy with that host's on.ALIAS.KEY values, checked as `for_another_host` says. */
settings *settings_for_host(const settings *s, const char *alias, errinfo *err);
/* A copy of stored settings with today's on.ALIAS.* keys, and the remote.* keys that they lack or
 * that were typed today. */
settings *settings_reaching(const settings *stored, const settings *today, errinfo *err);
/* Whether there is any on.ALIAS.KEY. */
bool settings_differ_by_host(const settings *s);
/* Where they were loaded. */
const char *settings_folder(const settings *s);
settings *settings_copy(const settings *s);
void settings_free(settings **s);
#define AUTO_SETTINGS AUTO(settings_free) settings

/* The settings as written, with the variables that they use, for a run folder. Every later release
 * reads this form. */
json_t *settings_to_json(const settings *s);
settings *settings_from_json(const json_t *stored, errinfo *err);

/* Appends one properties file that means on another host what the loaded files mean here: their
 * keys as written, without the user's defaults, run.extends and remote.*, and every on.ALIAS.KEY.
 */
void settings_write_portable(const settings *given, buffer *out);
/* Appends as KEY=VALUE what that leaves out because it lies above the files, but for remote.*. */
void settings_list_overrides(const settings *s, strvec *assignments);

/* A copy with the matching branches applied and the placeholders filled. */
settings *settings_resolve(const settings *s, const settings_context *context, errinfo *err);
/* Warnings about a whole training config: values that would not reach the trainer, odd batch
 * sizes. Fails if there is no trainer.command. */
bool settings_review(const settings *s, strvec *warnings, errinfo *err);
/* Whether the config says how to resume: trainer.resumeArgs, a when.resume.* key, a use of
 * ${run.checkpoint}, or restart.max above 0 for a trainer that needs no telling. */
bool settings_can_resume(const settings *s);
/* Whether checkpoint.method is process, which needs no telling either. */
bool settings_saves_process(const settings *s);
/* Whether runner can have a checkpoint made: in that way, or by checkpoint.signal. */
bool settings_saves_on_request(const settings *s);
/* Whether the trainer gets this key through a placeholder, trainer.forward, ${run.config} or
 * trainer.configFile. */
bool settings_reaches_trainer(const settings *s, const char *key);

/* A key's value in plain form, else its default, else NULL. Borrowed. A choice is spelled as the
 * table of keys spells it. `gpu.count` already reflects `training.sli`, and `run.name` the
 * config's stem. */
const char *settings_text(const settings *s, const char *key);
bool settings_is(const settings *s, const char *key, const char *value);
/* Whether someone set it, as opposed to its default. */
bool settings_is_given(const settings *s, const char *key);
/* Whether `gpu.count` comes from `training.sli`, where `true` makes do with the only GPU. */
bool settings_sli_sets_count(const settings *s);
bool settings_flag(const settings *s, const char *key);
/* Also for sizes, in bytes, and signals, by number. Unknown when unset, `off` or `all`. */
opt_int settings_integer(const settings *s, const char *key);
/* Also for times, in seconds. Unknown when unset or `off`. */
opt_real settings_real(const settings *s, const char *key);
/* Appends the items of a comma-separated value. */
void settings_list(const settings *s, const char *key, strvec *items);

/* The rest are for resolved settings. */

/* Where relative paths start, for the caller to free: trainer.dir, or the run's own folder. */
NEVER_NULL char *settings_work_dir(const settings *s);
/* Absolute, for the caller to free; NULL when unset. */
char *settings_path(const settings *s, const char *key);
/* Appends the words of a command-like key: split first, then filled. */
bool settings_words(const settings *s, const char *key, strvec *words, errinfo *err);
/* Appends trainer.command, what trainer.forward adds, and trainer.resumeArgs when resuming. */
bool settings_trainer_argv(const settings *s, strvec *argv, errinfo *err);
/* Appends NAME=VALUE for each env.NAME. */
void settings_environment(const settings *s, strvec *variables);
/* Appends the properties file that the trainer reads: ${run.config}. */
void settings_write_properties(const settings *s, buffer *out);

typedef struct {
    const char *key;
    const char *value;
    const char *origin; /* "props/sli.conf:4", "command line", "default" */
    bool is_default;
} settings_entry;

/* A key's value as the trainer's properties file has it, for the caller to free; else NULL. */
char *settings_java_text(const settings *s, const char *key);

/* Each key's winning value, in key order; borrowed. For settings of either kind. */
size_t settings_count(const settings *s);
settings_entry settings_entry_at(const settings *s, size_t index);
