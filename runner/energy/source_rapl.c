/* Processor packages and their memory, through the powercap files. The zones core, uncore and psys
 * overlap those, as does all of intel-rapl-mmio, so they are not read. */
#include "base/str.h"
#include "energy/source.h"
#include "os/path.h"

#include <string.h>

static const char zone_prefix[] = "intel-rapl:";

static void read_zone(const energy_scope *scope, const energy_sensor *sensor, bool thorough,
                      energy_reading *reading) {
    (void)scope;
    (void)thorough;
    reading->joules = energy_read_number(sensor->path, "energy_uj", 1e6, NULL);
}

static void add_zone(energy_sensors *set, const char *dir, const char *name, energy_part part) {
    energy_sensor *sensor = energy_sensor_add(set, &energy_rapl, name, part, ENERGY_COUNTER);
    sensor->path = str_dup(dir);
    sensor->wrap_joules = energy_read_number(dir, "max_energy_range_uj", 1e6, NULL);
    errinfo why;
    if (energy_read_number(dir, "energy_uj", 1e6, &why).known)
        return;
    if (why.system == EACCES || why.system == EPERM)
        error_fail(&why, "permission denied: only root may read %s/energy_uj", dir);
    energy_sensor_disable(sensor, why.text);
}

static void find_zones(energy_sensors *set) {
    AUTO_FREE char *class = path_join(set->scope.sysfs, "class/powercap");
    AUTO_STRVEC dirs = {0};
    energy_list_entries(class, zone_prefix, &dirs);
    size_t before = set->count;
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FREE char *kind = energy_read_word(dirs.items[i], "name");
        const char *number = str_after(path_name(dirs.items[i]), zone_prefix);
        AUTO_FREE char *memory = str_format("dram-%.*s", (int)strcspn(number, ":"), number);
        if (kind && str_starts_with(kind, "package"))
            add_zone(set, dirs.items[i], kind, ENERGY_CPU);
        else if (str_equal(kind, "dram"))
            add_zone(set, dirs.items[i], memory, ENERGY_MEMORY);
    }
    if (set->count == before)
        energy_sensor_disable(
            energy_sensor_add(set, &energy_rapl, "cpu", ENERGY_CPU, ENERGY_UNAVAILABLE),
            "this machine shows no RAPL counters");
}

const energy_source energy_rapl = {"rapl", find_zones, read_zone};
