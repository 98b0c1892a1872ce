#include "reserve/faults.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

#include <stdio.h>

/* A card is usually reset or taken out by then, and nothing tells a user of that. */
enum { MEMORY_SECONDS = 24 * 3600 };

bool faults_are_meant_by(const char *cause) {
    return str_equal(cause, "gpu_ecc") || str_equal(cause, "gpu_xid");
}

static char *folder_path(void) {
    AUTO_FREE char *home = store_home();
    return path_join(home, "gpu-faults");
}

static char *path_of(const char *folder, const char *card_or_host) {
    AUTO_FREE char *name = str_substitute(card_or_host, "/", "_");
    return str_format("%s/%s.json", folder, name);
}

static json_t *read_recent(const char *path) {
    AUTO_JSON *record = store_read_json(path, NULL);
    return clock_now() - jsonx_get_real(record, "time").value < MEMORY_SECONDS ? TAKE(record)
                                                                               : NULL;
}

bool faults_record(const gpu_fault *fault, errinfo *err) {
    AUTO_FREE char *folder = folder_path();
    AUTO_FREE char *path = path_of(folder, *fault->uuid ? fault->uuid : fault->host);
    AUTO_JSON *before = read_recent(path);
    if (str_equal(jsonx_word(before, "run"), fault->run) &&
        jsonx_get_int(before, "attempt").value == fault->attempt)
        return true;
    AUTO_JSON *record = json_object();
    jsonx_set_text(record, "host", fault->host);
    jsonx_set_text(record, "run", fault->run);
    jsonx_set_int(record, "attempt", fault->attempt);
    jsonx_set_text(record, "summary", fault->summary);
    jsonx_set(record, "certain", json_boolean(fault->is_certain));
    jsonx_set_real(record, "time", clock_now());
    jsonx_set_int(record, "count", (jsonx_get_int(before, "count").value & INT16_MAX) + 1);
    return disk_make_dirs(folder, DISK_PRIVATE_DIR, err) && store_write_json(path, record, err);
}

void faults_mark(gpu_snapshot *snapshot) {
    AUTO_FREE char *folder = folder_path();
    if (!file_is_dir(folder))
        return;
    for (size_t i = 0; i < snapshot->device_count; i++) {
        gpu_device *device = &snapshot->devices[i];
        AUTO_FREE char *path = path_of(folder, device->uuid);
        AUTO_JSON *record = read_recent(path);
        if (!record)
            continue;
        device->faults = (int)(jsonx_get_int(record, "count").value & INT16_MAX);
        snprintf(device->last_fault, sizeof device->last_fault, "%.48s failed on it%s %s ago: %s",
                 jsonx_word(record, "run"), jsonx_get_flag(record, "certain") ? "" : " and others",
                 units_age(clock_now() - jsonx_get_real(record, "time").value).text,
                 jsonx_word(record, "summary"));
    }
}

void faults_list_hosts(const char *run, strvec *hosts) {
    AUTO_FREE char *folder = folder_path();
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_JSON *record = read_recent(path);
        const char *host = jsonx_word(record, "host");
        if (str_equal(jsonx_word(record, "run"), run) && *host && !strvec_contains(hosts, host))
            strvec_add(hosts, host);
    }
}
