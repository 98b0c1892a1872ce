#include "duties/duties.h"

#define DUTY(name) extern const duty duty_##name;
#include "duties/duties.def"
#undef DUTY

const duty *const all_duties[] = {
#define DUTY(name) &duty_##name,
#include "duties/duties.def"
#undef DUTY
    NULL,
};
