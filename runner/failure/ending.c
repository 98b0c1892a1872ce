#include "failure/ending.h"

#include "base/str.h"
#include "failure/last_run.h"
#include "failure/signs.h"
#include "text/lines.h"

#include <signal.h>
#include <string.h>

/* A trainer that reports only every so many steps ends a little short of its total. */
static const double NEARLY_ALL = 0.9, WELL_SHORT = 0.8;
/* A trainer that is told to stop may finish its step, and so report once more. */
enum { LAST_REPORTS = 512 };
/* How many ordinary lines may follow an error that ended the training: a wrapper's farewell, and
 * a launcher's account of the failure. */
enum { FAREWELL_LINES = 6, ACCOUNT_LINES = 20 };
/* A dying program flushes at most so many bytes that it had printed before its error. */
enum { BUFFERED_OUTPUT = 8192 };

static const char early_stop_signs[] =
    "early stop|early_stop|early-stop|earlystop|stopping early|stopped early|stop early|"
    "stopping training|stop training|no improvement|not improve|patience|converged|"
    "signaling trainer to stop|time limit reached|target*reached|reached*target|solved";
static const char term_signs[] =
    "received*sigterm|caught*sigterm|got sigterm|got signal*term|sigterm received|sigterm caught|"
    "signal 15|signal: 15|signal=15|signal number 15|sigtermexception|: line * terminated*python";
/* A shell also says so of a helper that the script itself has ended. */
static const char shell_term_sign[] = "\nterminated\n";
static const char interrupt_signs[] =
    "keyboardinterrupt|received*sigint|caught*sigint|got sigint|sigint received|signal 2,|"
    "signal 2\n";
/* What only the death of a whole program prints. */
static const char death_signs[] =
    "segmentation fault|(core dumped)|\nkilled\n|killed*python|killed*torchrun|killed*java|"
    "fatal python error|exception in thread \"main\"|terminate called |thread 'main' panicked|"
    "execution halted|childfailederror|error executing job with overrides";
/* A traceback of a helper's, which the trainer outlives. So is that of a thread or a child process,
 * if it runs only libraries' code. */
static const char background_signs[] =
    "exception ignored|atexit|_run_finalizers|logging error|in __del__";
static const char worker_signs[] = "exception in thread|in _bootstrap";
static const char library_signs[] = "/lib/python|/lib64/python|-packages/|file \"<";

/* A script may print the second of these after a crash too, so it takes both. */
static const char start_signs[] =
    "start*training|training start|begin*training|`trainer.fit` stopped";
static const char finish_signs[] = "training finished|training complete|training done|"
                                   "finished training|done training|`trainer.fit` stopped";

typedef enum { REACHED_UNKNOWN, REACHED_SHORT, REACHED_END } training_reach;

/* What the lines from the last progress on say. */
typedef struct {
    bool stops_early, died, in_background, said_by_shell;
    bool in_worker, in_own_code;
    bool in_foreground; /* a traceback came before any sign of a helper */
    int signal;
    int64_t signalled_at;  /* where the line ends that tells of it */
    size_t lines_after;    /* ordinary ones, after the error */
    bool opened_traceback; /* the line before did */
} last_lines;

static bool is_ordinary(const text_line *line, const folded_line *folded) {
    bool has_letter = false;
    for (size_t i = 0; i < line->length; i++)
        has_letter |= char_is_letter(line->text[i]);
    return has_letter && !char_is_space(*line->text) &&
           signs_find(folded, "\nwandb:|it/s|s/it|cuda_launch_blocking|device-side|]:  |"
                              "frame #") < 0 &&
           !diagnose_is_trouble(line->text, line->length);
}

static void note_signal(last_lines *last, const text_line *line, const folded_line *folded) {
    bool by_shell = signs_find(folded, shell_term_sign) >= 0;
    int number = by_shell || signs_find(folded, term_signs) >= 0 ? SIGTERM
                 : signs_find(folded, interrupt_signs) >= 0      ? SIGINT
                                                                 : 0;
    if (number && !last->signal && !char_is_space(*line->text)) {
        last->signal = number;
        last->signalled_at = line->end;
        last->said_by_shell = by_shell;
    }
}

/* Nothing has caught an exception whose traceback starts in the main module, or else the main
 * module itself has. */
static void note_death(last_lines *last, const folded_line *folded) {
    bool is_outermost =
        last->opened_traceback && signs_find(folded, "in <module>|_run_module_as_main") >= 0;
    last->in_foreground |= last->opened_traceback && !last->in_background && !last->in_worker &&
                           signs_find(folded, background_signs) < 0 &&
                           signs_find(folded, worker_signs) < 0;
    bool dies = is_outermost || signs_find(folded, death_signs) >= 0;
    last->died |= dies;
    last->in_background |= !dies && signs_find(folded, background_signs) >= 0;
    last->in_worker |= !dies && signs_find(folded, worker_signs) >= 0;
    last->in_own_code |= last->in_worker && signs_find(folded, "  file \"") >= 0 &&
                         signs_find(folded, library_signs) < 0;
    last->opened_traceback = signs_find(folded, "traceback (most recent call last)") >= 0;
}

static last_lines read_last_lines(const char *output, size_t length, int64_t progressed_at,
                                  int64_t error_at) {
    last_lines last = {0};
    AUTO(lines_free) line_splitter splitter = {0};
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line)) {
        if (!line.length || line.end < progressed_at - LAST_REPORTS)
            continue;
        folded_line folded;
        signs_fold(&folded, line.text, line.length);
        note_signal(&last, &line, &folded);
        if (line.end < progressed_at)
            continue;
        note_death(&last, &folded);
        bool precedes_error = !error_at || line.end < error_at;
        last.stops_early |= precedes_error && !char_is_space(*line.text) && !last.signal &&
                            signs_find(&folded, early_stop_signs) >= 0;
        last.lines_after += error_at && line.end > error_at && is_ordinary(&line, &folded);
    }
    last.in_background |= last.in_worker && !last.in_own_code;
    return last;
}

static training_reach reach_of(opt_real fraction) {
    if (fraction.known && fraction.value >= 1)
        return REACHED_END;
    return fraction.known && fraction.value < NEARLY_ALL ? REACHED_SHORT : REACHED_UNKNOWN;
}

static bool is_named(const diagnosis *error, const char *const *names) {
    return str_is_one_of(error->cause->name, names);
}

/* Whether a trainer can hardly get over it. */
static bool is_grave(const diagnosis *error) {
    static const char *const mild[] = {"exception",   "missing_file", "missing_module",
                                       "port_in_use", "needs_input",  NULL};
    return !is_named(error, mild);
}

static bool ends_training_short(const diagnosis *error, const last_lines *last, bool is_wrapped) {
    if (last->died && (is_wrapped || last->lines_after <= FAREWELL_LINES))
        return true;
    if (is_grave(error))
        return last->lines_after <= ACCOUNT_LINES;
    return error->is_raised && !last->in_background && !last->lines_after;
}

/* Without a total, the training may have been over before the error came. */
static bool ends_training_of_unknown_length(const diagnosis *error, const last_lines *last,
                                            const score_progress *own, bool is_wrapped) {
    if (is_wrapped && last->died)
        return last->lines_after <= FAREWELL_LINES;
    if (str_equal(error->cause->name, "needs_input"))
        return !own->format && last->lines_after <= 1;
    return is_named(error, (const char *const[]){"gpu_oom", "host_oom", NULL}) &&
           last->lines_after <= (is_wrapped ? 1 : 0);
}

log_ending ending_after_success(const char *output, size_t length, const ending_context *context) {
    score_progress own = diagnose_read_scores(output, length);
    const score_progress *whole = context->progress ? context->progress : &own;
    training_reach reach = reach_of(whole->fraction);
    if (context->scored_since || (context->saved_since && reach != REACHED_SHORT))
        return (log_ending){0};
    log_ending ending = {.error = diagnose(output, length, (opt_int){0}, 0)};
    const diagnosis *error = &ending.error;
    last_lines last = read_last_lines(output, length, own.advanced_at, error->line_end);
    bool is_over = reach == REACHED_END || last.stops_early;
    if (last.signal && !is_over &&
        (reach == REACHED_SHORT || (last.signalled_at >= own.advanced_at && !last.said_by_shell)))
        return (log_ending){.signal = last.signal};
    if (error->cause && !is_over)
        ending.is_fatal =
            reach == REACHED_SHORT
                ? ends_training_short(error, &last, context->is_wrapped)
                : ends_training_of_unknown_length(error, &last, &own, context->is_wrapped);
    if (!ending.is_fatal && (!error->is_raised || last.lines_after > ACCOUNT_LINES ||
                             (last.in_background && !last.died)))
        ending.error = (diagnosis){0};
    bool in_last_epoch =
        whole->total_epochs.value > 1 && whole->fraction.value * (double)whole->total_epochs.value >
                                             (double)whole->total_epochs.value - 1.01;
    ending.is_unexplained = !is_over && !error->cause && reach == REACHED_SHORT &&
                            whole->fraction.value < WELL_SHORT && !in_last_epoch;
    return ending;
}

/* Whether the lines after the error show that the program, or a later one, worked on. */
static bool went_on(const char *output, size_t length, const diagnosis *error) {
    AUTO(lines_free) line_splitter splitter = {0};
    size_t ordinary = 0;
    bool started = false;
    bool finished = false;
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line)) {
        if (!line.length || line.end <= error->line_end)
            continue;
        folded_line folded;
        signs_fold(&folded, line.text, line.length);
        if (signs_find(&folded, death_signs) >= 0 || signs_find(&folded, "traceback (most") >= 0) {
            ordinary = 0;
            started = finished = false;
        } else if (is_ordinary(&line, &folded)) {
            ordinary += line.length;
            started |= signs_find(&folded, start_signs) >= 0;
            finished |= started && signs_find(&folded, finish_signs) >= 0;
        }
    }
    return finished || (ordinary > BUFFERED_OUTPUT && !is_grave(error));
}

/* Whether only a helper has failed. A library's thread may also be all that tells of a death. */
static bool is_helpers(const char *output, size_t length, const diagnosis *error) {
    score_progress own = diagnose_read_scores(output, length);
    last_lines last = read_last_lines(output, length, own.advanced_at, error->line_end);
    return last.in_background && !last.in_foreground && !last.died && own.format &&
           !is_grave(error) &&
           (!last.in_worker || reach_of(own.fraction) != REACHED_SHORT || last.stops_early);
}

diagnosis ending_of_log(const char *output, size_t length) {
    size_t start = last_run_start(output, length);
    diagnosis error = diagnose(output + start, length - start, (opt_int){0}, 0);
    error.line_end += (int64_t)start;
    bool passed =
        error.cause && (went_on(output, length, &error) || is_helpers(output, length, &error));
    return passed ? (diagnosis){0} : error;
}

diagnosis ending_before_hang(const char *output, size_t length, const ending_context *context) {
    int64_t progressed_at = diagnose_read_scores(output, length).advanced_at;
    last_lines last = read_last_lines(output, length, progressed_at, 0);
    if (last.signalled_at > progressed_at) {
        const char *start = memrchr(output, '\n', (size_t)last.signalled_at - 1);
        length = start ? (size_t)(start - output) : 0;
    }
    diagnosis error = diagnose(output, length, (opt_int){0}, 0);
    if (!error.cause || context->scored_since || str_equal(error.cause->name, "signal"))
        return (diagnosis){0};
    last = read_last_lines(output, length, progressed_at, error.line_end);
    bool is_plain =
        error.is_raised || (is_grave(&error) && !str_equal(error.cause->name, "nan_loss"));
    return is_plain && last.lines_after <= ACCOUNT_LINES ? error : (diagnosis){0};
}
