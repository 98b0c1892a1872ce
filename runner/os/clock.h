/* Time, in seconds. */
#pragma once

/* Unix time: for records that others read. It can jump. */
double clock_now(void);
/* Never jumps and stands still while the machine sleeps: for deadlines. */
double clock_steady(void);
/* Seconds since this host booted, asleep or not: for durations. */
double clock_uptime(void);
/* The processor time that this process has used. */
double clock_cpu(void);
/* A signal can cut it short. */
void clock_sleep(double seconds);
/* A timeout for poll(2), rounded up; 0 if the time has passed. */
int clock_poll_timeout(double seconds);
