#include "gpu/mask.h"

#include "base/str.h"
#include "gpu/vendor.h"
#include "os/file.h"
#include "os/proc.h"

#include <string.h>
#include <strings.h>

char *gpu_mask_from_torque(const char *gpu_file, const char *host) {
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC indices = {0};
    size_t host_length = strcspn(host, ".");
    strvec_split(&lines, gpu_file, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        /* HOST-gpuN, where the host's own name may hold "-gpu" and may have a domain. */
        char *dash = strrchr(lines.items[i], '-');
        const char *index = dash ? str_after(dash, "-gpu") : NULL;
        if (!index)
            continue;
        *dash = '\0';
        if (strcspn(lines.items[i], ".") == host_length &&
            strncasecmp(lines.items[i], host, host_length) == 0)
            strvec_add(&indices, index);
    }
    return strvec_join(&indices, ",");
}

gpu_masks gpu_masks_inherited(void) {
    gpu_masks masks = {0};
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
        for (const char *const *name = gpu_vendor_of(id)->mask_variables; *name; name++)
            if (getenv(*name))
                strvec_assign(&masks, *name, getenv(*name));
    const char *first = gpu_vendor_of(0)->mask_variables[0];
    const char *torque = getenv("PBS_GPUFILE");
    AUTO_BUFFER text = {0};
    if (!getenv(first) && torque && file_read(torque, 1 << 20, &text, NULL)) {
        AUTO_FREE char *granted = gpu_mask_from_torque(buffer_text(&text), proc_host_name());
        strvec_assign(&masks, first, granted);
    }
    return masks;
}

const char *gpu_masks_leading(const gpu_masks *masks, gpu_vendor_id *vendor) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        const char *value = strvec_lookup(masks, gpu_vendor_of(id)->mask_variables[0]);
        if (value) {
            *vendor = id;
            return value;
        }
    }
    return NULL;
}

bool gpu_masks_hide_all(const gpu_masks *masks) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        const char *first = NULL;
        for (const char *const *name = gpu_vendor_of(id)->mask_variables; *name && !first; name++)
            first = strvec_lookup(masks, *name);
        if (!first || (*first && *first != '-'))
            return false;
    }
    return true;
}

char *gpu_masks_describe(const gpu_masks *masks, bool quoted) {
    buffer text = {0};
    const char *quote = quoted ? "\"" : "";
    for (size_t i = 0; i < masks->count; i++) {
        int name = (int)strcspn(masks->items[i], "=") + 1;
        buffer_addf(&text, "%s%.*s%s%s%s", i ? " with " : "", name, masks->items[i], quote,
                    masks->items[i] + name, quote);
    }
    return buffer_take(&text);
}

gpu_list gpu_mask_visible(const gpu_snapshot *snapshot, const gpu_masks *masks) {
    gpu_list visible = {0};
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
        gpu_vendor_of(id)->visible(snapshot, masks ? masks : &(gpu_masks){0}, &visible);
    return visible;
}

char *gpu_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen,
                   const gpu_masks *inherited) {
    if (!chosen->count)
        return str_format("%s", "");
    return gpu_vendor_of(snapshot->devices[chosen->at[0]].vendor)
        ->mask_for(snapshot, chosen, inherited);
}

void gpu_mask_assign(gpu_mask mask, strvec *env) {
    const gpu_vendor *own = gpu_vendor_of(mask.vendor);
    if (own->clear_other_masks)
        own->clear_other_masks(mask.value, mask.mixed, env);
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        const gpu_vendor *vendor = gpu_vendor_of(id);
        /* A CPU run is placed without a survey. */
        if (vendor == own || mask.mixed || (!*mask.value && file_exists(vendor->driver_folder)))
            strvec_assign(env, vendor->mask_variables[0], vendor == own ? mask.value : "");
    }
}
