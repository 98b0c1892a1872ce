/* ROCm's masks. Its runtime applies ROCR_VISIBLE_DEVICES first. HIP then applies the first of the
 * others that is set, whose numbers count within what is left. So runner sets only the former. */
#include "base/str.h"
#include "gpu/amd/amd.h"

#include <string.h>
#include <strings.h>

#define ROCR_MASK "ROCR_VISIBLE_DEVICES"
#define HIP_MASK "HIP_VISIBLE_DEVICES"

const char *const amd_mask_variables[] = {ROCR_MASK, HIP_MASK, "CUDA_VISIBLE_DEVICES",
                                          "GPU_DEVICE_ORDINAL", NULL};

/* "GPU-" and the serial in 16 digits. What follows in a partition's UUID is runner's own. */
enum { ROCM_UUID_LENGTH = 20 };

static bool has_serial(const gpu_device *device) {
    return !str_starts_with(device->uuid, "GPU-pci-");
}

static gpu_list in_runtime_order(const gpu_snapshot *snapshot) {
    gpu_list all = {0};
    for (int number = 0; number < GPU_CARD_LIMIT; number++)
        for (size_t i = 0; i < snapshot->device_count; i++)
            if (snapshot->devices[i].vendor == GPU_AMD &&
                snapshot->devices[i].mask_number == number)
                gpu_list_add(&all, i);
    return all;
}

/* The place in `among` that the entry names; negative if there is none, or more than one. */
static int64_t place_of(const gpu_snapshot *snapshot, const gpu_list *among, const char *entry) {
    int64_t place = -1;
    if (number_parse_int(entry, &place))
        return place < (int64_t)among->count ? place : -1;
    size_t length = strlen(entry);
    size_t matches = 0;
    for (size_t i = 0; length > 4 && length <= ROCM_UUID_LENGTH && i < among->count; i++) {
        const gpu_device *device = &snapshot->devices[among->at[i]];
        if (has_serial(device) && strncasecmp(device->uuid, entry, length) == 0) {
            place = (int64_t)i;
            matches++;
        }
    }
    return matches == 1 ? place : -1;
}

/* The list ends at the first entry that is unknown, ambiguous or repeated. */
static gpu_list apply(const gpu_snapshot *snapshot, const gpu_list *among, const char *mask) {
    if (!mask)
        return *among;
    gpu_list shown = {0};
    AUTO_FREE char *entries = str_dup(mask);
    for (char *rest = entries; rest;) {
        int64_t place = place_of(snapshot, among, str_trim(strsep(&rest, ",")));
        if (place < 0 || gpu_list_has(&shown, among->at[place]))
            break;
        gpu_list_add(&shown, among->at[place]);
    }
    return shown;
}

/* Slurm repeats a job's GPUs in every variable but HIP's, and means them once. */
static const char *second_mask(const strvec *masks) {
    const char *first = strvec_lookup(masks, ROCR_MASK);
    for (const char *const *name = amd_mask_variables + 1; *name; name++) {
        const char *mask = strvec_lookup(masks, *name);
        bool repeats =
            !str_equal(*name, HIP_MASK) && str_equal(mask, first) && getenv("SLURM_JOB_ID");
        if (mask && !repeats)
            return mask;
    }
    return NULL;
}

void amd_visible(const gpu_snapshot *snapshot, const strvec *masks, gpu_list *visible) {
    const char *first = strvec_lookup(masks, ROCR_MASK);
    const char *second = second_mask(masks);
    gpu_list all = in_runtime_order(snapshot);
    gpu_list left = apply(snapshot, &all, first);
    gpu_list shown = apply(snapshot, &left, second);
    /* Without a mask nobody has stated an order, and those that cannot be opened are worth a word.
     */
    for (size_t i = 0; !first && !second && i < snapshot->device_count; i++)
        if (snapshot->devices[i].vendor == GPU_AMD)
            gpu_list_add(visible, i);
    for (size_t i = 0; i < shown.count; i++)
        gpu_list_add(visible, shown.at[i]);
}

char *amd_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen, const strvec *inherited) {
    const char *before = inherited ? strvec_lookup(inherited, ROCR_MASK) : NULL;
    bool uuids = before && gpu_name_is_uuid(before);
    for (size_t i = 0; i < chosen->count; i++) {
        const gpu_device *device = &snapshot->devices[chosen->at[i]];
        uuids &= has_serial(device) && !device->is_partition;
    }
    buffer mask = {0};
    for (size_t i = 0; i < chosen->count; i++) {
        const gpu_device *device = &snapshot->devices[chosen->at[i]];
        buffer_add_text(&mask, i ? "," : "");
        if (uuids)
            buffer_add_text(&mask, device->uuid);
        else
            buffer_addf(&mask, "%d", device->mask_number);
    }
    return buffer_take(&mask);
}

void amd_clear_other_masks(const char *mask, bool mixed, strvec *env) {
    for (const char *const *name = amd_mask_variables + 1; *name; name++)
        strvec_unset(env, *name);
    if (!mixed)
        return;
    /* HIP would heed the empty mask that hides the other vendor's cards, unless it has its own. */
    AUTO_BUFFER all = {0};
    buffer_add_char(&all, '0');
    for (int number = 1; (mask = strchr(mask, ',')); mask++)
        buffer_addf(&all, ",%d", number++);
    strvec_assign(env, HIP_MASK, all.data);
}
