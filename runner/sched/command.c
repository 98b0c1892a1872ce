/* Running the schedulers' commands, and the forms that their answers share. */
#include "sched/ops.h"

#include "base/str.h"

#include <string.h>
#include <unistd.h>

bool sched_run(const strvec *argv, spawn_result *result, errinfo *err) {
    /* A user's SQUEUE_PARTITION would hide jobs, and SCANCEL_INTERACTIVE would ask questions. */
    static const char *const MEDDLING[] = {"SQUEUE_", "SACCT_", "SCANCEL_", "SLURM_TIME_FORMAT="};
    AUTO_STRVEC env = {0};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(MEDDLING); i++)
            if (str_starts_with(*variable, MEDDLING[i]))
                strvec_adopt(&env, str_ndup(*variable, strcspn(*variable, "=")));
    spawn_options options = {.argv = argv, .env = &env};
    return spawn_capture(&options, NULL, SCHED_QUERY_TIMEOUT, result, err);
}

bool sched_mentions(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

/* Slurm's commands begin with remarks on the settings that they ignore. */
char *sched_complaint(const strvec *argv, const spawn_result *result) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, buffer_text(&result->errors), "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        if (i + 1 == lines.count || !strcasestr(lines.items[i], "ignor"))
            return str_dup(lines.items[i]);
    return str_format("%s exited with %d and no answer", argv->items[0], result->status);
}

opt_real sched_parse_time(const char *text) {
    double days = 0;
    double seconds = 0;
    for (int colons = 0; char_is_digit(*text) && colons <= 2; text++) {
        double part = 0;
        for (int digits = 0; char_is_digit(*text) && digits < 9; digits++)
            part = part * 10 + (*text++ - '0');
        if (*text == '-' && colons == 0) {
            days = part;
            continue;
        }
        seconds = seconds * 60 + part;
        if (!*text && colons > 0)
            return known_real(days * 86400 + seconds);
        if (*text != ':')
            break;
        colons++;
    }
    return (opt_real){0};
}

bool sched_is_job_id(const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || strlen(text) >= SCHED_ID_SIZE || !strchr(".[", text[digits]))
        return false;
    for (; *text; text++)
        if (!char_is_letter(*text) && !char_is_digit(*text) && !strchr("._-[]@", *text))
            return false;
    return true;
}

bool sched_same_host(const char *a, const char *b) {
    size_t length = strcspn(a, ".");
    if (char_is_digit(*a) || (a[length] && strchr(b, '.')))
        return strcasecmp(a, b) == 0;
    return length == strcspn(b, ".") && strncasecmp(a, b, length) == 0;
}
