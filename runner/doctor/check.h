/* For the checks in this folder. */
#pragma once

#include "doctor/doctor.h"

/* `check` must outlive the report; `cure` is copied and may be NULL. */
void doctor_add(doctor_report *report, const char *check, doctor_level level, const char *cure,
                const char *format, ...) PRINTF_LIKE(5, 6);

/* Where PATH has that program, for the caller to free; else NULL. */
char *doctor_find(const char *program);
/* Runs a command of plain words and returns its output, for the caller to free. NULL if it fails
 * or hangs, with the first line of its complaint in `err`. */
char *doctor_ask(const char *command, errinfo *err);

void doctor_check_gpus(doctor_report *report);
void doctor_check_installation(doctor_report *report);
void doctor_check_defaults(doctor_report *report);
void doctor_check_locks(doctor_report *report);
void doctor_check_disks(doctor_report *report);
void doctor_check_logout(doctor_report *report);
void doctor_check_scheduler(doctor_report *report);
void doctor_check_mpi(doctor_report *report);
void doctor_check_images(doctor_report *report);
