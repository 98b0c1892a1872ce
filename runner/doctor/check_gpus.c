#include "doctor/check.h"

#include "base/str.h"
#include "doctor/answers.h"
#include "gpu/cuda_trial.h"
#include "gpu/mask.h"
#include "gpu/pci.h"
#include "gpu/peer.h"
#include "gpu/survey.h"
#include "gpu/vendor.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

#define REMOVE_LIBRARY                                                                             \
    "take that folder out of LD_LIBRARY_PATH; if it is the system's own, reboot or reinstall the " \
    "driver"

typedef struct {
    int code;
    const char *meaning, *cure;
} explanation;

static const char *const card_faults[] = {
    [GPU_LOST] = "has fallen off the bus or fails",
    [GPU_FORBIDDEN] = "is closed to this user",
    [GPU_SPLIT] = "is in MIG mode without an instance",
    [GPU_HANGING] = "does not answer",
};

static const explanation cuda_faults[] = {
    {34, "is the toolkit's stub, which is only for linking", REMOVE_LIBRARY},
    {100, "finds no GPU", "check that this user may read and write /dev/nvidia*"},
    {802, "says that the system is not ready",
     "as root, start nvidia-fabricmanager in the driver's version"},
    {803, "does not match the kernel's driver", REMOVE_LIBRARY},
    {804, "is a compatibility library that these GPUs cannot use", REMOVE_LIBRARY},
    {0, "does not start", "as root, run `modprobe nvidia_uvm`; if it is loaded already, reboot"},
};

/* The row that ends the table if none has that code. */
static const explanation *explain(const explanation *row, int code) {
    while (row->code && row->code != code)
        row++;
    return row;
}

static void check_vendor(doctor_report *report, const gpu_snapshot *snapshot, gpu_vendor_id id) {
    const gpu_vendor *vendor = gpu_vendor_of(id);
    const char *version = snapshot->driver_versions[id];
    size_t cards = gpu_count_cards(snapshot, id);
    if (!cards)
        return;
    doctor_add(report, "driver", DOCTOR_OK, NULL, "%s %s with %zu GPU%s", vendor->name,
               *version ? version : "driver", cards, cards == 1 ? "" : "s");
    if (vendor->has_cuda)
        return;
    if (!file_exists(vendor->control_device))
        doctor_add(report, "driver", DOCTOR_PROBLEM, "give the container that device",
                   "%s is missing, so nothing can compute on them", vendor->control_device);
    doctor_add(report, "driver", DOCTOR_NOTE, NULL,
               "on %s GPUs `pause` saves and stops, and gpu.memory cannot be enforced",
               vendor->name);
}

static void check_driver(doctor_report *report, const gpu_snapshot *snapshot) {
    if (snapshot->driver == GPU_DRIVER_OK) {
        for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
            check_vendor(report, snapshot, id);
    } else if (snapshot->driver == GPU_DRIVER_ABSENT) {
        doctor_add(report, "driver", DOCTOR_NOTE, NULL,
                   "%s; runs here need gpu.whenAbsent = cpu or a scheduler", snapshot->trouble);
    } else {
        const char *cure = strstr(snapshot->trouble, "; ");
        int length = (int)(cure ? (size_t)(cure - snapshot->trouble) : strlen(snapshot->trouble));
        doctor_add(report, "driver", DOCTOR_PROBLEM, cure ? cure + 2 : "see what `nvidia-smi` says",
                   "%.*s", length, snapshot->trouble);
    }
}

static void check_cards(doctor_report *report, const gpu_snapshot *snapshot) {
    /* A card in MIG mode is in this list only if no instance stands for it. */
    gpu_list all = gpu_mask_visible(snapshot, NULL);
    for (size_t i = 0; i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        bool broken = device->health == GPU_LOST || device->health == GPU_HANGING;
        if (card_faults[device->health] && gpu_list_has(&all, i))
            doctor_add(report, "gpu", broken ? DOCTOR_PROBLEM : DOCTOR_WARNING,
                       gpu_vendor_of(device->vendor)->cures[device->health], "GPU %s %s",
                       gpu_label(device).text, card_faults[device->health]);
        else if (device->memory_errors.value > 0 && !device->is_instance)
            doctor_add(report, "gpu", DOCTOR_WARNING, "have it reset; runs take it last until then",
                       "GPU %s has had uncorrected memory errors", gpu_label(device).text);
    }
}

static gpu_list usable_under(const gpu_snapshot *snapshot, const gpu_masks *masks) {
    gpu_list visible = gpu_mask_visible(snapshot, masks);
    gpu_list usable = {0};
    for (size_t i = 0; i < visible.count; i++)
        if (snapshot->devices[visible.at[i]].health == GPU_HEALTHY)
            gpu_list_add(&usable, visible.at[i]);
    return usable;
}

/* Whether this process may use any GPU through CUDA. */
static bool check_mask(doctor_report *report, const gpu_snapshot *snapshot) {
    AUTO_MASKS masks = gpu_masks_inherited();
    AUTO_FREE char *mask = gpu_masks_describe(&masks, true);
    gpu_list usable = usable_under(snapshot, &masks);
    size_t unmasked = usable_under(snapshot, NULL).count;
    AUTO_BUFFER names = {0};
    gpu_list_describe(snapshot, &usable, &names);
    if (!unmasked)
        doctor_add(report, "gpu", DOCTOR_PROBLEM, "see to one of those above",
                   "no GPU can be used");
    else if (!usable.count)
        doctor_add(report, "gpu", DOCTOR_WARNING, "unset it, unless a scheduler set it",
                   "%s hides every GPU that can be used", mask);
    else if (usable.count < unmasked)
        doctor_add(report, "gpu", DOCTOR_NOTE, NULL, "%s holds runs to %s", mask, names.data);
    return usable.count > 0 && gpu_vendor_of(snapshot->devices[usable.at[0]].vendor)->has_cuda;
}

/* A program runs on any driver of its toolkit's major version or later. */
static void check_toolkit(doctor_report *report, int driver_cuda) {
    AUTO_FREE char *about = doctor_ask("nvcc --version", NULL);
    short_text release = answers_toolkit_release(about ? about : "");
    if (!*release.text || !driver_cuda)
        return;
    if (strtol(release.text, NULL, 10) > driver_cuda / 1000)
        doctor_add(report, "toolkit", DOCTOR_WARNING, "use an older toolkit, or update the driver",
                   "nvcc builds for CUDA %s, which is too new for this driver", release.text);
    else
        doctor_add(report, "toolkit", DOCTOR_OK, NULL, "nvcc %s suits the driver", release.text);
}

static void check_cuda(doctor_report *report, const gpu_snapshot *snapshot) {
    cuda_trial trial = cuda_trial_run();
    const char *release = str_after(path_name(trial.library), "libcuda.so.");
    if (trial.end == CUDA_TRIAL_NO_ANSWER) {
        doctor_add(report, "cuda", DOCTOR_PROBLEM, "look for Xid lines in `dmesg`, and reboot",
                   "CUDA hangs or crashes as it starts");
    } else if (trial.end == CUDA_TRIAL_NO_LIBRARY) {
        doctor_add(report, "cuda", DOCTOR_PROBLEM,
                   "install the driver's CUDA library, or give the container the `compute` "
                   "capability",
                   "libcuda.so.1 cannot be loaded");
    } else if (trial.status != 0) {
        const explanation *fault = explain(cuda_faults, trial.status);
        doctor_add(report, "cuda", DOCTOR_PROBLEM, fault->cure, "%s %s (CUDA error %d)",
                   trial.library, fault->meaning, trial.status);
    } else {
        doctor_add(report, "cuda", DOCTOR_OK, NULL, "starts, and runs programs up to CUDA %d.%d",
                   trial.version / 1000, trial.version % 1000 / 10);
        if (release && strchr(release, '.') &&
            !str_equal(release, snapshot->driver_versions[GPU_NVIDIA]))
            doctor_add(report, "cuda", DOCTOR_NOTE, NULL, "%s is not of the driver's version, %s",
                       trial.library, snapshot->driver_versions[GPU_NVIDIA]);
        check_toolkit(report, trial.version);
    }
}

static void check_peers(doctor_report *report, const gpu_snapshot *snapshot) {
    AUTO_PEER_REPORT peers = gpu_peer_diagnose(snapshot, PCI_DEVICES);
    int cards = (int)snapshot->card_count, pairs = cards * (cards - 1) / 2, granted = 0;
    for (int a = 0; a < cards; a++)
        for (int b = a + 1; b < cards; b++)
            granted += gpu_link_between(snapshot, a, b).peer == GPU_PEER_OK;
    for (size_t i = 0; i < peers.fault_count; i++) {
        const gpu_peer_fault *fault = &peers.faults[i];
        doctor_add(report, "peers", DOCTOR_WARNING, fault->cure,
                   "no peer access for %zu of %d pairs, such as GPUs %d and %d: %s",
                   fault->pair_count, pairs, fault->pairs[0][0], fault->pairs[0][1], fault->cause);
    }
    for (size_t i = 0; i < peers.cautions.count; i++)
        doctor_add(report, "peers", DOCTOR_WARNING, "test the copies with `runner gpus --measure`",
                   "%s", peers.cautions.items[i]);
    if (pairs > 0 && !peers.fault_count)
        doctor_add(report, "peers", granted == pairs ? DOCTOR_OK : DOCTOR_NOTE, NULL,
                   "the driver reports peer access for %d of %d pairs%s", granted, pairs,
                   granted == pairs ? "" : "; for the others it is unknown");
}

static void check_cuda_parts(doctor_report *report) {
    AUTO_FREE char *probe = path_bundled("runner-probe");
    if (!probe)
        doctor_add(report, "install", DOCTOR_WARNING, "build runner again with nvcc on PATH",
                   "runner-probe is missing, as after a build without CUDA; `gpus --measure` needs "
                   "it, and such a build's runner-classifier cannot use a GPU");
}

void doctor_check_gpus(doctor_report *report) {
    AUTO_SNAPSHOT snapshot = gpu_survey_now((gpu_question){.asks = GPU_ASK_LINKS | GPU_ASK_ERRORS});
    check_driver(report, &snapshot);
    if (snapshot.driver != GPU_DRIVER_OK)
        return;
    check_cards(report, &snapshot);
    if (check_mask(report, &snapshot))
        check_cuda(report, &snapshot);
    check_peers(report, &snapshot);
    if (gpu_vendor_of(snapshot.devices[0].vendor)->has_cuda)
        check_cuda_parts(report);
}
