/* The values of a sweep.vary key. */
#include "sweep/axis.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup(size ? (const char *)data : "", size);
    AUTO(sweep_axis_free) sweep_axis axis = {.key = str_dup(size % 2 ? "x" : "training.epochs")};
    if (!sweep_axis_parse(&axis, text, NULL))
        return 0;
    if (!axis.values.count)
        abort();
    static const double draws[] = {0, 1.0 / 3, 1 - 0x1p-53};
    for (size_t i = 0; axis.kind != AXIS_LIST && i < COUNT_OF(draws); i++) {
        AUTO_FREE char *drawn = sweep_axis_value_at(&axis, draws[i]);
        double value = strtod(drawn, NULL), rounding = axis.whole ? 0.5 : 0;
        if (!(value >= axis.low - rounding && value <= axis.high + rounding))
            abort();
    }
    return 0;
}
