#include "energy/source.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <stdio.h>

enum { FILE_LIMIT = 4096 };
/* In microjoules, decades of a kilowatt. */
static const unsigned long long LARGEST_READING = 1000000000000000000;

energy_sensor *energy_sensor_add(energy_sensors *set, const energy_source *source, const char *name,
                                 energy_part part, energy_method method) {
    energy_sensor *sensor = ARRAY_ADD(set->items, set->count);
    sensor->source = source;
    sensor->channel = (energy_channel){.part = part, .method = method, .counted = true};
    STR_COPY(sensor->channel.name, name);
    STR_COPY(sensor->channel.source, source->name);
    return sensor;
}

void energy_sensor_exclude(energy_sensor *sensor, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(sensor->channel.note, sizeof sensor->channel.note, format, args);
    va_end(args);
    sensor->channel.counted = false;
}

void energy_sensor_disable(energy_sensor *sensor, const char *why) {
    energy_sensor_exclude(sensor, "%s", why);
    sensor->channel.method = ENERGY_UNAVAILABLE;
    sensor->source = NULL;
}

opt_real energy_read_number(const char *dir, const char *name, double per_unit, errinfo *err) {
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_BUFFER content = {0};
    if (!file_read(path, FILE_LIMIT, &content, err))
        return (opt_real){0};
    /* A driver that has no reading may print -1 as unsigned. */
    unsigned long long number = strtoull(buffer_text(&content), NULL, 10);
    if (!char_is_digit(*buffer_text(&content)) || number > LARGEST_READING) {
        error_fail(err, "%s holds no number", path);
        return (opt_real){0};
    }
    return known_real((double)number / per_unit);
}

char *energy_read_word(const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    return file_read_word(path);
}

void energy_list_entries(const char *dir, const char *prefix, strvec *paths) {
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++)
        if (str_starts_with(names.items[i], prefix))
            strvec_adopt(paths, path_join(dir, names.items[i]));
}
