/* Lends trainer.configFile to each attempt, and restores it when the run ends. */
#include "control/config_file.h"
#include "supervisor/duty.h"

static void note_all(supervisor *sup, const strvec *warnings) {
    for (size_t i = 0; i < warnings->count; i++)
        supervisor_note(sup, NOTE_WARNING, "%s", warnings->items[i]);
}

static bool launch(void *self, supervisor *sup, const settings *resolved, errinfo *err) {
    (void)self;
    AUTO_FREE char *path = settings_path(resolved, "trainer.configFile");
    AUTO_STRVEC warnings = {0};
    bool ok = !path || config_file_lend(supervisor_run(sup), resolved, path, &warnings, err);
    note_all(sup, &warnings);
    return ok;
}

static void end(void *self, supervisor *sup) {
    (void)self;
    errinfo err;
    AUTO_STRVEC warnings = {0};
    if (!config_file_restore(supervisor_run(sup), supervisor_resolved(sup), &warnings, &err))
        strvec_addf(&warnings, "trainer.configFile was not put back: %s", err.text);
    note_all(sup, &warnings);
}

const duty duty_config_file = {.launch = launch, .end = end};
