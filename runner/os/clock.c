#include "os/clock.h"

#include <math.h>
#include <poll.h>
#include <time.h>

static double read_clock(clockid_t which) {
    struct timespec now = {0};
    clock_gettime(which, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_now(void) {
    return read_clock(CLOCK_REALTIME);
}

double clock_steady(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double clock_uptime(void) {
    return read_clock(CLOCK_BOOTTIME);
}

double clock_cpu(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int clock_poll_timeout(double seconds) {
    return seconds > 0 ? (int)ceil(fmin(seconds, 86400) * 1000) : 0;
}

void clock_sleep(double seconds) {
    poll(NULL, 0, clock_poll_timeout(seconds));
}
