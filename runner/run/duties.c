#include "run/duties.h"

#define DUTY(name) extern const duty duty_##name;
#include "run/duties.def"
#undef DUTY

const duty *const all_duties[] = {
#define DUTY(name) &duty_##name,
#include "run/duties.def"
#undef DUTY
    NULL,
};
