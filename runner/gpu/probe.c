#include "gpu/probe.h"

#include "base/str.h"
#include "gpu/vendor.h"

/* Fills in where each vendor's cards begin among all. A broken driver ends the survey, as a trainer
 * that was meant for its cards must not be handed another vendor's. */
static bool open_drivers(gpu_sheet *sheet, unsigned first[GPU_VENDOR_COUNT + 1]) {
    gpu_snapshot *found = &sheet->found;
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        gpu_driver driver = {0};
        sheet->opening = id;
        gpu_vendor_of(id)->open(sheet->question.asks, &driver);
        STR_COPY(found->driver_versions[id], driver.version);
        if (*driver.trouble)
            STR_COPY(found->trouble, driver.trouble);
        if (driver.is_broken) {
            found->driver = GPU_DRIVER_BROKEN;
            return false;
        }
        unsigned room = GPU_CARD_LIMIT - first[id];
        first[id + 1] = first[id] + (driver.cards < room ? driver.cards : room);
    }
    found->card_count = first[GPU_VENDOR_COUNT];
    found->driver = found->card_count ? GPU_DRIVER_OK : GPU_DRIVER_ABSENT;
    if (found->card_count)
        *found->trouble = '\0';
    return found->card_count > 0;
}

static void read_card(gpu_sheet *sheet, gpu_vendor_id id, unsigned first) {
    unsigned index = sheet->next_card++;
    gpu_device *card = &sheet->devices[sheet->found.device_count++];
    *card = (gpu_device){.vendor = id, .index = (int)index, .board = (int)index};
    sheet->steps++;
    if (sheet->question.known_hanging >> index & 1)
        card->health = GPU_HANGING;
    gpu_vendor_of(id)->read_card(sheet, card, index - first);
}

void probe_run(gpu_sheet *sheet) {
    unsigned first[GPU_VENDOR_COUNT + 1] = {0};
    if (open_drivers(sheet, first)) {
        sheet->stage = PROBE_CARDS;
        for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
            while (sheet->next_card < first[id + 1])
                read_card(sheet, id, first[id]);
        sheet->stage = PROBE_LINKS;
        for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
            if (sheet->question.asks & GPU_ASK_LINKS && first[id + 1] > first[id])
                gpu_vendor_of(id)->read_links(sheet, first[id]);
    }
    sheet->stage = PROBE_DONE;
}
