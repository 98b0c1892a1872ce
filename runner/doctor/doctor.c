#include "doctor/check.h"

doctor_report doctor_examine(void) {
    static void (*const checks[])(doctor_report *) = {
        doctor_check_gpus,      doctor_check_installation, doctor_check_defaults,
        doctor_check_locks,     doctor_check_disks,        doctor_check_logout,
        doctor_check_scheduler, doctor_check_mpi,          doctor_check_images,
    };
    doctor_report report = {0};
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        checks[i](&report);
    return report;
}

void doctor_report_free(doctor_report *report) {
    for (size_t i = 0; i < report->count; i++) {
        free(report->findings[i].detail);
        free(report->findings[i].cure);
    }
    free(report->findings);
    *report = (doctor_report){0};
}

size_t doctor_count(const doctor_report *report, doctor_level level) {
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->findings[i].level == level;
    return count;
}

const char *doctor_level_name(doctor_level level) {
    static const char *const names[] = {"ok", "note", "warning", "problem"};
    return names[level];
}
