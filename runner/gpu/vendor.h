/* All that differs between the makers of GPUs: one table of words and functions for each. A new
 * vendor is a folder here, a gpu_vendor_id and a row in vendor.c. Outside gpu/, use only the words:
 * survey.h, sample.h and mask.h call the functions.
 *
 * A figure that a vendor cannot read stays unknown; it is never 0. */
#pragma once

#include "gpu/list.h"
#include "gpu/sample.h"
#include "gpu/survey.h"

/* What opening a driver found. */
typedef struct {
    unsigned cards;
    bool is_broken;    /* there may be cards, but it fails */
    char trouble[256]; /* "why; cure" if it is broken or has no card and that is worth saying */
    char version[80];
} gpu_driver;

typedef struct {
    const char *name;                              /* "NVIDIA" */
    const char *key;                               /* "nvidia", as stored and in JSON */
    const char *sensor_source;                     /* in an energy bill, */
    const char *sensor_prefix;                     /* where a card's number follows this */
    const char *driver_folder;                     /* exists where its kernel driver is loaded */
    const char *control_device;                    /* every process that computes has it open */
    const char *direct_link, *direct_link_meaning; /* for a legend */
    /* The variables that narrow what a process sees, ending with NULL. runner's mask goes into the
     * first. */
    const char *const *mask_variables;
    /* Pausing on the card, enforcing a slice and timing copies all go through CUDA's driver. */
    bool has_cuda;
    const char *when_silent;            /* "why; cure" for a driver that hangs */
    const char *cures[GPU_HANGING + 1]; /* by health */
    const char *peer_cause, *peer_cure; /* NULL where gpu/peer.c can infer better ones */

    /* The next six may load a library for good, and a sick card can block them for ever: they are
     * for child processes only. */

    /* Comes before the next two, in the same process. `asks` are GPU_ASK_*. */
    void (*open)(unsigned asks, gpu_driver *driver);
    /* Completes `card`, the last on the sheet and the vendor's `number`th, and appends its
     * instances and processes. One that is marked as hanging must not be touched. */
    void (*read_card)(gpu_sheet *sheet, gpu_device *card, unsigned number);
    /* Reads links, bus ids and nearest CPUs. Its cards' indices begin at `first`. */
    void (*read_links)(gpu_sheet *sheet, unsigned first);
    /* As gpu_sample_read. These three open the driver if need be. */
    gpu_sample (*sample)(const gpu_device *device, unsigned fields);
    /* Sets what it knows beyond the plain utilisation. May be NULL. */
    void (*activity)(const gpu_device *card, gpu_counters *counters, gpu_activity *activity);
    /* Lists up to `limit` processes on the device, each once, with pid and memory. */
    size_t (*processes)(const gpu_device *device, gpu_process *found, size_t limit);

    /* Appends those of its devices that its runtime shows under these NAME=VALUE, in that order. */
    void (*visible)(const gpu_snapshot *snapshot, const strvec *masks, gpu_list *visible);
    /* The mask that shows exactly these. It keeps to the style of the `inherited` masks; NULL means
     * that it is for a program whose other variables runner does not set. */
    char *(*mask_for)(const gpu_snapshot *snapshot, const gpu_list *chosen,
                      const strvec *inherited);
    /* Keeps its other variables from filtering once more, also where `mixed` has another vendor's
     * set to nothing. May be NULL. */
    void (*clear_other_masks)(const char *mask, bool mixed, strvec *env);
} gpu_vendor;

const gpu_vendor *gpu_vendor_of(gpu_vendor_id id);
/* By key. What 0.1.0 stored names none, and is NVIDIA's. */
gpu_vendor_id gpu_vendor_named(const char *key);
