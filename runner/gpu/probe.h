/* The half of a survey that runs in the child. For gpu/ only. */
#pragma once

#include "gpu/sheet.h"

/* Carries on from the sheet's next card to the end. */
void probe_run(gpu_sheet *sheet);
