#include "doctor/check.h"

#include "os/path.h"
#include "os/spawn.h"

#include <string.h>

enum { ASK_TIMEOUT_SECONDS = 15 };

void doctor_add(doctor_report *report, const char *check, doctor_level level, const char *cure,
                const char *format, ...) {
    buffer detail = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&detail, format, args);
    va_end(args);
    *ARRAY_ADD(report->findings, report->count) =
        (doctor_finding){check, level, buffer_take(&detail), str_dup(cure)};
}

char *doctor_find(const char *program) {
    return path_find_program(program, getenv("PATH"), NULL);
}

char *doctor_ask(const char *command, errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT result = {0};
    strvec_split(&argv, command, " ");
    if (!spawn_capture(&(spawn_options){.argv = &argv}, NULL, ASK_TIMEOUT_SECONDS, &result, err))
        return NULL;
    if (result.status == 0)
        return buffer_take(&result.output);
    /* Open MPI frames its messages in dashes. */
    const char *said = buffer_text(result.errors.length ? &result.errors : &result.output);
    said += strspn(said, "- \n");
    error_fail(err, "`%s` exits with %d%s%.*s", command, result.status, *said ? ": " : "",
               (int)strcspn(said, "\n"), said);
    return NULL;
}
