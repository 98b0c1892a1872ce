/* AMD GPUs, through the amdgpu driver's hwmon files. They give power, but no counter. */
#include "base/str.h"
#include "energy/source.h"
#include "os/path.h"

#include <string.h>
#include <strings.h>

static opt_real read_watts(const char *dir, errinfo *err) {
    opt_real watts = energy_read_number(dir, "power1_average", 1e6, NULL);
    return watts.known ? watts : energy_read_number(dir, "power1_input", 1e6, err);
}

static void read_card(const energy_scope *scope, const energy_sensor *sensor, bool thorough,
                      energy_reading *reading) {
    (void)scope;
    reading->watts = read_watts(sensor->path, NULL);
    if (!thorough)
        return;
    reading->load = energy_read_number(sensor->path, "device/gpu_busy_percent", 1, NULL);
    reading->memory_bytes = energy_read_number(sensor->path, "device/mem_info_vram_used", 1, NULL);
    reading->celsius = energy_read_number(sensor->path, "temp1_input", 1e3, NULL);
}

static char *bus_address(const char *dir) {
    AUTO_FREE char *link = path_join(dir, "device");
    AUTO_FREE char *device = path_canonical(link);
    return str_dup(path_name(device));
}

static int compare_addresses(const void *a, const void *b) {
    const char *const *dirs[] = {a, b};
    AUTO_FREE char *first = bus_address(*dirs[0]);
    AUTO_FREE char *second = bus_address(*dirs[1]);
    int order = strcmp(first, second);
    return order ? order : str_compare_natural(*dirs[0], *dirs[1]);
}

/* In the order of the PCI bus, as ROCm numbers them. */
static void list_cards(const char *sysfs, strvec *cards) {
    AUTO_FREE char *class = path_join(sysfs, "class/hwmon");
    AUTO_STRVEC dirs = {0};
    energy_list_entries(class, "hwmon", &dirs);
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FREE char *driver = energy_read_word(dirs.items[i], "name");
        if (str_equal(driver, "amdgpu"))
            strvec_add(cards, dirs.items[i]);
    }
    if (cards->count)
        qsort(cards->items, cards->count, sizeof *cards->items, compare_addresses);
}

static const char *card_named(const strvec *cards, const char *entry) {
    int64_t index = 0;
    if (number_parse_int(entry, &index))
        return index >= 0 && (size_t)index < cards->count ? cards->items[index] : NULL;
    const char *wanted = str_after(entry, "GPU-");
    for (size_t i = 0; wanted && i < cards->count; i++) {
        AUTO_FREE char *id = energy_read_word(cards->items[i], "device/unique_id");
        if (id && strcasecmp(id, wanted) == 0)
            return cards->items[i];
    }
    return NULL;
}

/* An entry that names no card ends the list. */
static strvec apply_mask(const strvec *cards, const char *mask) {
    strvec visible = {0};
    AUTO_STRVEC entries = {0};
    if (mask)
        strvec_split(&entries, mask, ",");
    else
        strvec_extend(&visible, cards);
    const char *card = NULL;
    for (size_t i = 0; i < entries.count && (card = card_named(cards, entries.items[i])); i++)
        strvec_add(&visible, card);
    return visible;
}

static void add_card(energy_sensors *set, const char *dir, size_t index) {
    AUTO_FREE char *name = str_format("amdgpu%zu", index);
    AUTO_FREE char *model = energy_read_word(dir, "device/product_name");
    AUTO_FREE char *second_rail = energy_read_word(dir, "in1_label");
    energy_sensor *sensor =
        energy_sensor_add(set, &energy_amdgpu, name, ENERGY_GPU, ENERGY_INTEGRATED);
    sensor->path = str_dup(dir);
    /* Only an APU has a north bridge. */
    sensor->includes_cpu = str_equal(second_rail, "vddnb");
    STR_COPY(sensor->channel.model, model);
    errinfo why;
    if (!read_watts(dir, &why).known)
        energy_sensor_disable(sensor, why.text);
}

static void find_cards(energy_sensors *set) {
    AUTO_STRVEC cards = {0};
    list_cards(set->scope.sysfs, &cards);
    AUTO_STRVEC for_runtime = apply_mask(&cards, set->scope.rocr_mask);
    AUTO_STRVEC visible = apply_mask(&for_runtime, set->scope.hip_mask);
    for (size_t i = 0; i < cards.count; i++) {
        if (strvec_contains(&visible, cards.items[i]))
            add_card(set, cards.items[i], i);
        else
            set->foreign_gpus = true;
    }
}

const energy_source energy_amdgpu = {"amdgpu", find_cards, read_card};
