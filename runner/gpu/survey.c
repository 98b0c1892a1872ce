#include "gpu/survey.h"

#include "base/str.h"
#include "gpu/probe.h"
#include "gpu/vendor.h"
#include "os/clock.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>

/* Without persistence mode the driver wakes every card when it is opened, a second or two each. */
static double patience(const gpu_sheet *sheet) {
    if (sheet->stage == PROBE_DRIVER)
        return sheet->question.hurried ? 4 : 20;
    return sheet->question.hurried ? 2 : 4;
}

static json_t *work(void *sheet) {
    probe_run(sheet);
    return NULL;
}

static void give_up(gpu_sheet *sheet, const char *why) {
    sheet->found = (gpu_snapshot){.driver = GPU_DRIVER_BROKEN};
    STR_COPY(sheet->found.trouble, why);
    sheet->stage = PROBE_DONE;
}

static void start_worker(gpu_survey *survey) {
    errinfo err;
    survey->sheet->stage = PROBE_DRIVER;
    survey->last_step = clock_steady();
    if (!worker_start(&survey->worker, work, survey->sheet, &err))
        give_up(survey->sheet, err.text);
}

void gpu_survey_start(gpu_survey *survey, gpu_question question) {
    gpu_survey_cancel(survey);
    survey->sheet =
        mmap(NULL, sizeof(gpu_sheet), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (survey->sheet == MAP_FAILED)
        abort(); /* as for any other allocation */
    survey->sheet->question = question;
    start_worker(survey);
}

bool gpu_survey_is_busy(const gpu_survey *survey) {
    return survey->sheet != NULL;
}

int gpu_survey_fd(const gpu_survey *survey) {
    return worker_is_busy(&survey->worker) ? survey->worker.fd : -1;
}

void gpu_survey_cancel(gpu_survey *survey) {
    worker_cancel(&survey->worker);
    if (survey->sheet)
        munmap(survey->sheet, sizeof(gpu_sheet));
    *survey = (gpu_survey){0};
}

/* The worker hung or crashed: blames what it was asking about, and has the rest read. */
static void step_over(gpu_survey *survey) {
    gpu_sheet *sheet = survey->sheet;
    if (sheet->stage == PROBE_DRIVER) {
        give_up(sheet, gpu_vendor_of(sheet->opening)->when_silent);
    } else if (sheet->stage == PROBE_CARDS) {
        for (size_t i = 0; i < sheet->found.device_count; i++)
            if (sheet->devices[i].index + 1 == (int)sheet->next_card)
                sheet->devices[i].health = GPU_HANGING;
        start_worker(survey);
    } else {
        sheet->stage = PROBE_DONE;
    }
}

static void *copy_of(const void *items, size_t count, size_t size) {
    return count ? memcpy(mem_alloc(count, size), items, count * size) : NULL;
}

static gpu_snapshot snapshot_of(const gpu_sheet *sheet) {
    gpu_snapshot s = sheet->found;
    s.devices = copy_of(sheet->devices, s.device_count, sizeof *s.devices);
    s.processes = copy_of(sheet->processes, s.process_count, sizeof *s.processes);
    if (sheet->question.asks & GPU_ASK_LINKS)
        s.links = copy_of(sheet->links, s.card_count * s.card_count, sizeof *s.links);
    for (size_t i = 0; i < s.process_count; i++)
        gpu_process_identify(&s.processes[i]);
    return s;
}

static bool collect(gpu_survey *survey, gpu_snapshot *snapshot) {
    gpu_sheet *sheet = survey->sheet;
    json_t *nothing = NULL;
    if (!sheet)
        return false;
    if (worker_is_busy(&survey->worker) && !worker_collect(&survey->worker, &nothing)) {
        if (sheet->steps != survey->steps_seen) {
            survey->steps_seen = sheet->steps;
            survey->last_step = clock_steady();
        }
        if (clock_steady() - survey->last_step < patience(sheet))
            return false;
        worker_cancel(&survey->worker);
    }
    step_over(survey);
    if (worker_is_busy(&survey->worker))
        return false;
    *snapshot = snapshot_of(sheet);
    gpu_survey_cancel(survey);
    return true;
}

bool gpu_survey_renew(gpu_survey *survey, gpu_snapshot *snapshot) {
    gpu_snapshot latest;
    if (!collect(survey, &latest))
        return false;
    gpu_snapshot_inherit_links(&latest, snapshot);
    gpu_snapshot_free(snapshot);
    *snapshot = latest;
    return true;
}

gpu_question gpu_question_after(const gpu_snapshot *earlier) {
    return (gpu_question){.asks = earlier->links ? 0 : GPU_ASK_LINKS | GPU_ASK_ERRORS,
                          .known_hanging = gpu_hanging_cards(earlier)};
}

gpu_snapshot gpu_survey_now(gpu_question question) {
    gpu_survey survey = {0};
    gpu_snapshot snapshot = {0};
    gpu_survey_start(&survey, question);
    while (!collect(&survey, &snapshot))
        poll(&(struct pollfd){gpu_survey_fd(&survey), POLLIN, 0}, 1, 100);
    return snapshot;
}
