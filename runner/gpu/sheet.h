/* What the child of a survey writes into. For gpu/ only.
 *
 * It is shared with the parent, and filled step by step. So when a card hangs, the parent knows
 * which one, keeps what was read, and starts a new child at the next step. */
#pragma once

#include "gpu/survey.h"

#include <stdatomic.h>

enum { PROBE_PROCESS_LIMIT = 8192 };

typedef enum { PROBE_DRIVER, PROBE_CARDS, PROBE_LINKS, PROBE_DONE } probe_stage;

struct gpu_sheet {
    gpu_question question;
    _Atomic probe_stage stage;
    atomic_uint steps;     /* grows as long as the driver answers */
    gpu_vendor_id opening; /* whose driver is being opened */
    unsigned next_card;
    gpu_snapshot found; /* without its arrays, which follow */
    gpu_device devices[GPU_DEVICE_LIMIT];
    gpu_process processes[PROBE_PROCESS_LIMIT];
    gpu_link links[GPU_CARD_LIMIT * GPU_CARD_LIMIT];
};
