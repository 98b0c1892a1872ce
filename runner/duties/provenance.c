/* Warns of code that changed while the run was queued. */
#include "control/provenance.h"
#include "base/str.h"
#include "supervisor/duty.h"

static bool launch(void *self, supervisor *sup, const settings *resolved, errinfo *err) {
    (void)self, (void)resolved, (void)err;
    const json_t *programs = json_object_get(supervisor_run(sup)->manifest, "programs");
    for (size_t i = 0; i < json_array_size(programs); i++) {
        const json_t *program = json_array_get(programs, i);
        AUTO_FREE char *path = jsonx_dup_text(program, "path");
        AUTO_FREE char *now = path ? provenance_fingerprint(path) : NULL;
        if (path && !str_equal(now, jsonx_word(program, "fingerprint")))
            supervisor_note(sup, NOTE_WARNING, "%s has changed since the run was queued", path);
    }
    return true;
}

const duty duty_provenance = {.launch = launch};
