/* For the sources. A new one is a file and a row of the table in sensors.c. */
#pragma once

#include "base/strvec.h"
#include "energy/sensors.h"

extern const energy_source energy_gpu_source, energy_rapl, energy_cray;

/* Adds a sensor that counts. The pointer is valid until the next is added. */
energy_sensor *energy_sensor_add(energy_sensors *set, const energy_source *source, const char *name,
                                 energy_part part, energy_method method);
/* Takes a sensor out of the total, and says why. */
void energy_sensor_exclude(energy_sensor *sensor, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for one that has nothing to read. */
void energy_sensor_disable(energy_sensor *sensor, const char *why);
/* The number that a file starts with, divided by `per_unit`. */
opt_real energy_read_number(const char *dir, const char *name, double per_unit, errinfo *err);
/* A small file's trimmed content, for the caller to free; NULL if it cannot be read. */
char *energy_read_word(const char *dir, const char *name);
/* Appends the paths of a folder's entries that start with `prefix`, in natural order. */
void energy_list_entries(const char *dir, const char *prefix, strvec *paths);
