/* Whatever the sensors' files hold, no energy is negative or infinite. The input is the files'
 * contents, divided by "|"; what follows is what the same files hold a moment
 * later. */
#include "energy/bill.h"
#include "energy/meter.h"
#include "os/disk.h"
#include "os/path.h"
#include "view/energy.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const names[] = {
    "class/powercap/intel-rapl:0/name",
    "class/powercap/intel-rapl:0/energy_uj",
    "class/powercap/intel-rapl:0/max_energy_range_uj",
    "class/powercap/intel-rapl:0:1/name",
    "class/powercap/intel-rapl:0:1/energy_uj",
    "cray/pm_counters/energy",
    "cray/pm_counters/cpu_energy",
    "cray/pm_counters/accel0_energy",
};

static char *sysfs;
static int files[COUNT_OF(names)];

static void remove_sysfs(void) {
    disk_remove_tree(sysfs, NULL);
}

/* The files are links into memory, as a disk would set the pace. */
static void make_sysfs(void) {
    sysfs = str_format("%s/sysfs.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(sysfs) || atexit(remove_sysfs) != 0)
        abort();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_join(sysfs, names[i]);
        AUTO_FREE char *dir = path_parent(path);
        disk_make_dirs(dir, DISK_PRIVATE_DIR, NULL);
        files[i] = memfd_create("sensor", 0);
        AUTO_FREE char *target = str_format("/proc/self/fd/%d", files[i]);
        if (files[i] < 0 || !disk_symlink(target, path, NULL))
            abort();
    }
}

static void fill_files(char **rest) {
    for (size_t i = 0; i < COUNT_OF(files) && *rest; i++) {
        const char *content = strsep(rest, "|");
        size_t length = strlen(content);
        if (pwrite(files[i], content, length, 0) < 0 || ftruncate(files[i], (off_t)length) != 0)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!sysfs)
        make_sysfs();
    /* The padding empties the files that a short input does not reach. */
    AUTO_FREE char *text = str_format("%.*s|||||||||||||||||", (int)size, (const char *)data);
    char *rest = text;
    fill_files(&rest);
    energy_scope scope = {.sysfs = sysfs};
    AUTO_SENSORS sensors = energy_sensors_find(&scope);
    AUTO_METER meter = energy_meter_start(&sensors);
    fill_files(&rest);
    AUTO_TRACE trace = energy_sensors_describe(&sensors);
    energy_meter_step(&meter, METER_ENDED, ARRAY_ADD(trace.rows, trace.row_count));
    AUTO_BILL bill = {0};
    bill.total = energy_bill_add_attempt(&bill, &(energy_attempt){&trace, 1});
    energy_bill_settle(&bill);
    for (size_t i = 0; i < bill.source_count; i++)
        if (!isfinite(bill.sources[i].sum.joules.value) || bill.sources[i].sum.joules.value < 0)
            abort();
    AUTO_BUFFER shown = {0};
    energy_view_render(&shown, &(view_style){0}, &bill, 1);
    json_decref(energy_view_json(&bill));
    return 0;
}
