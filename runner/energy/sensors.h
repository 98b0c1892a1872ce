/* Finds what can be measured on this node, and decides what adds up to a total. */
#pragma once

#include "energy/trace.h"

/* One look at one sensor. */
typedef struct {
    opt_real joules; /* a counter */
    opt_real watts;
    opt_real load;
    opt_real memory_bytes;
    opt_real celsius;
    bool shared;
} energy_reading;

typedef struct {
    char name[32];      /* "gpu0" */
    const char *source; /* "nvml" */
    char model[64];
    bool includes_cpu; /* a processor's graphics report its power with their own */
} energy_gpu;

/* The GPUs to measure. {0}: none. */
typedef struct {
    const energy_gpu *items;
    size_t count;
    bool there_are_others; /* the node has further GPUs */
    const char *trouble;   /* why there are none; may be NULL */
    const char *trouble_source;
    /* `gpu` is a position in `items`. Unless `thorough`, only the watts are needed. */
    void (*read)(void *context, size_t gpu, bool thorough, energy_reading *reading);
    void *context;
} energy_gpus;

/* What to measure. What it points to must outlive the sensors. */
typedef struct {
    const char *sysfs; /* "/sys" */
    energy_gpus gpus;
    bool integrate; /* a GPU's power, even where it has a counter */
} energy_scope;

typedef struct energy_sensor energy_sensor;

/* A row of the table of sources. */
typedef struct energy_sensors energy_sensors;
typedef struct {
    const char *name;
    /* Adds its sensors to the set, or one that is unavailable if that is worth saying. */
    void (*find)(energy_sensors *set);
    /* Leaves unknown what it cannot read. */
    void (*read)(const energy_scope *scope, const energy_sensor *sensor, bool thorough,
                 energy_reading *reading);
} energy_source;

struct energy_sensor {
    energy_channel channel;
    const energy_source *source; /* NULL if there is nothing to read */
    char *path;
    size_t slot;          /* the source's own number for it */
    opt_real wrap_joules; /* the counter's range */
    bool includes_cpu;    /* an APU reports its CPU's power with its GPU's */
};

struct energy_sensors {
    energy_scope scope;
    energy_sensor *items;
    size_t count;
    bool foreign_gpus; /* the node has GPUs that are not being measured */
};

#define AUTO_SENSORS AUTO(energy_sensors_free) energy_sensors

energy_sensors energy_sensors_find(const energy_scope *scope);
void energy_sensors_free(energy_sensors *set);
/* Whether sampling would yield anything. */
bool energy_sensors_readable(const energy_sensors *set);
/* A trace with their channels and no row. */
energy_trace energy_sensors_describe(const energy_sensors *set);
