#include "failure/diagnose.h"

#include "base/str.h"
#include "failure/causes.h"
#include "failure/signs.h"
#include "text/display.h"
#include "text/lines.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* A failure follows the last progress, unless the trainer's buffered output was written after it,
 * or a scheduler's notice came first. That is at most about so many bytes. */
enum { LATE_OUTPUT = 8192 };
/* A question, or a shell's complaint about a file, is the cause only if so few lines follow it. */
enum { PASSING_LINES = 4 };
/* A shell reports death by a signal as this plus its number. */
enum { SHELL_SIGNAL_BASE = 128 };
enum { SOURCE_INDENT = 4 };

typedef struct {
    const cause_row *row;
    char evidence[sizeof((diagnosis){0}.evidence)];
    int64_t line_end;
    bool is_raised;
} finding;

static const cause_row *row_named(const char *name) {
    for (const cause_row *row = causes; row->cause.name; row++)
        if (str_equal(row->cause.name, name))
            return row;
    return NULL;
}

const failure_cause *diagnose_cause_named(const char *name) {
    const cause_row *row = row_named(name);
    return row ? &row->cause : NULL;
}

static sign_filter every_sign;

static void gather_signs(void) {
    for (const cause_row *row = causes; row->cause.name; row++)
        signs_add_to_filter(&every_sign, row->signs);
    signs_add_to_filter(&every_sign, causes_trouble);
    signs_add_to_filter(&every_sign, "keyboardinterrupt");
}

/* False for nearly every line of a healthy run, and quickly so. */
static bool may_hold_sign(const folded_line *line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gather_signs);
    return signs_pass_filter(&every_sign, line);
}

/* "ValueError: ..." and "my.module.BadThingException", after any prefix; not "MeanError: 0.25". */
static bool names_exception(const char *text, size_t length) {
    static const char *const endings[] = {"Error", "Exception"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        const char *at = memmem(text, length, endings[i], size);
        bool named = at && (i || (at > text && char_is_letter(at[-1])));
        if (!named)
            continue;
        size_t left = length - (size_t)(at - text) - size;
        bool measures = left > 3 && char_is_digit(at[size + 2]) && at[size + 3] == '.';
        if (!left || (at[size] == ':' && !measures))
            return true;
    }
    return false;
}

/* A launcher's own traceback follows that of the rank that failed. */
static bool is_launchers(const folded_line *line) {
    return signs_find(line, "childfailederror|calledprocesserror|processraisedexception|"
                            "processexitedexception|signalexception|nativecommanderror|"
                            "[], remoteexception") >= 0;
}

static void quote(char *evidence, size_t size, const text_line *line, size_t sign) {
    size_t skipped = sign > size / 2 && sign < line->length ? sign - size / 4 : 0;
    AUTO_FREE char *part = str_ndup(line->text + skipped, line->length - skipped);
    AUTO_BUFFER clean = {0};
    buffer_add_text(&clean, skipped ? "..." : "");
    display_add(&clean, str_trim(part));
    size_t length = clean.length < size ? clean.length : size - 1;
    while (length && length < clean.length && (clean.data[length] & 0xC0) == 0x80)
        length--;
    str_copy(evidence, length + 1, buffer_text(&clean));
}

typedef struct {
    int64_t from; /* lines that end before this are past */
    bool in_traceback;
    size_t margin;    /* the length of the rank's label before the traceback's lines */
    bool ignored;     /* Python has said that it ignores the exception that follows */
    bool interrupted; /* by a signal, so that the exceptions which follow are not the cause */
    bool after_cuda_error;
    bool in_getpass;     /* whose EOFError does not say what it could not read */
    unsigned lines_left; /* until a shell's complaint is dropped; 0 if `best` is not one */
    finding best;
    finding traceback; /* its first line stands in for a last one that never came */
    finding signal;    /* the one that interrupted a launcher, unless it was Ctrl-C's */
} search;

static void note(finding *found, const cause_row *row, const text_line *line, size_t sign,
                 bool is_raised) {
    found->row = row;
    found->line_end = line->end;
    found->is_raised = is_raised;
    quote(found->evidence, sizeof found->evidence, line, sign);
}

static bool is_survivable(const cause_row *row) {
    return row == row_named("missing_file") || row == row_named("missing_module");
}

/* A traceback's lines are indented, but for the last, which starts with the exception's name. */
static bool ends_traceback(const search *s, const text_line *line) {
    size_t at = s->margin;
    while (at < line->length && (char_is_letter(line->text[at]) || char_is_digit(line->text[at]) ||
                                 line->text[at] == '.' || line->text[at] == '_'))
        at++;
    return s->in_traceback && at > s->margin && char_is_letter(line->text[s->margin]) &&
           (at == line->length || line->text[at] == ':');
}

/* The source code that a traceback shows may mention any error. Another rank's exception may land
 * on the same line, though. */
static bool is_quoted_code(const search *s, const text_line *line) {
    return s->in_traceback && line->length > s->margin + SOURCE_INDENT &&
           !memcmp(line->text + s->margin, "    ", SOURCE_INDENT) &&
           !names_exception(line->text, line->length);
}

/* llm.c puts CUDA's message on a line of its own, where nothing says whose it is. */
static void fold_in_context(search *s, folded_line *folded, const text_line *line) {
    static const char unanswered[] = "EOFError: EOF when reading a line";
    if (s->after_cuda_error) {
        AUTO_FREE char *whole = str_format("CUDA error: %.*s", (int)line->length, line->text);
        signs_fold(folded, whole, strlen(whole));
    } else if (s->in_getpass && memmem(line->text, line->length, "EOFError", strlen("EOFError"))) {
        signs_fold(folded, unanswered, strlen(unanswered));
    } else {
        signs_fold(folded, line->text, line->length);
    }
    s->in_getpass = s->in_traceback && (s->in_getpass || signs_find(folded, "getpass.py") >= 0);
    s->after_cuda_error =
        line->text[line->length - 1] == ':' && signs_find(folded, "[cuda error]") >= 0;
}

static void follow_tracebacks(search *s, const text_line *line, const folded_line *folded) {
    s->interrupted |= signs_find(folded, "keyboardinterrupt|signalexception") >= 0;
    if (signs_find(folded, "signalexception: *got signal") >= 0 &&
        signs_find(folded, "got signal: 2\n") < 0)
        note(&s->signal, row_named("signal"), line, 0, true);
    s->ignored |= signs_find(folded, "exception ignored") >= 0;
    int start = signs_find(folded, "traceback (most recent call last)");
    if (start < 0)
        return;
    s->in_traceback = true;
    s->margin = start > 0 && line->text[start - 1] == ' ' ? (size_t)start : 0;
    if (!s->ignored)
        note(&s->traceback, row_named("exception"), line, (size_t)start, true);
}

/* Of exceptions the last is quoted: it is the one that was not caught. It also outweighs a missing
 * file or module that the trainer had recovered from. */
static void consider_exception(search *s, const text_line *line, const folded_line *folded) {
    const cause_row *exception = row_named("exception");
    const cause_row *best = s->best.row;
    int code = signs_find(folded, "except |raise ");
    bool is_code = code >= 0 && !names_exception(line->text, (size_t)code);
    if (is_code || is_launchers(folded) || signs_find(folded, "warning:|[warn") >= 0)
        return;
    if (!best || best >= exception || ((is_survivable(best) || s->lines_left) && s->in_traceback)) {
        note(&s->best, exception, line, 0, true);
        s->lines_left = 0;
    }
}

/* Whether the line has a cause's sign. Of each cause, the first line is quoted. */
static bool consider_signs(search *s, const text_line *line, const folded_line *folded,
                           bool raised) {
    for (const cause_row *row = causes; row->cause.name; row++) {
        int sign = line->end > s->from || row->announced ? signs_find(folded, row->signs) : -1;
        if (sign < 0)
            continue;
        int excuse = signs_find(folded, causes_harmless);
        /* NCCL has no graver level, and the error that follows no longer names the cause. */
        bool is_fatal = row == row_named("gpu_oom") && signs_find(folded, "nccl warn") >= 0;
        if (excuse >= 0 && (!raised || excuse < sign) && !is_fatal)
            return true;
        bool passing = (is_survivable(row) || row == row_named("needs_input")) &&
                       signs_find(folded, "error|errno|exception") < 0;
        if (!s->best.row || (row < s->best.row && !passing) || s->lines_left) {
            note(&s->best, row, line, (size_t)sign, raised);
            s->lines_left = passing ? PASSING_LINES : 0;
        }
        return true;
    }
    return false;
}

static void consider(search *s, const text_line *line) {
    if (s->lines_left && !--s->lines_left)
        s->best = (finding){0};
    folded_line folded;
    fold_in_context(s, &folded, line);
    bool raised = ends_traceback(s, line);
    if (is_quoted_code(s, line) || (!raised && !may_hold_sign(&folded)))
        return;
    if (line->end > s->from) {
        follow_tracebacks(s, line, &folded);
        raised |= names_exception(line->text, line->length);
    }
    if (!(raised && s->ignored) && !consider_signs(s, line, &folded, raised) && raised)
        consider_exception(s, line, &folded);
    if (raised)
        s->in_traceback = s->ignored = false;
}

static finding find_cause(const char *output, size_t length, int64_t from) {
    search s = {.from = from};
    AUTO(lines_free) line_splitter splitter = {0};
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line))
        if (line.length && line.end > from - LATE_OUTPUT)
            consider(&s, &line);
    finding found = s.best.row ? s.best : s.traceback;
    return s.interrupted && found.row && found.row >= row_named("exception") ? s.signal : found;
}

/* The line that ends at that offset. */
static finding finding_at(const char *name, const char *output, size_t length, int64_t offset) {
    finding found = {.row = row_named(name), .line_end = offset};
    AUTO(lines_free) line_splitter splitter = {0};
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line))
        if (line.end == offset)
            quote(found.evidence, sizeof found.evidence, &line, 0);
    return found;
}

score_progress diagnose_read_scores(const char *output, size_t length) {
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&(score_options){0}, NULL);
    score_reader_feed(reader, 0, output, length);
    score_reader_finish(reader);
    return score_reader_progress(reader);
}

diagnosis diagnose(const char *output, size_t length, opt_int exit_code, int signal_number) {
    diagnosis result = {0};
    if (exit_code.known && exit_code.value == 0 && !signal_number)
        return result;
    bool killed = signal_number || (exit_code.known && exit_code.value > SHELL_SIGNAL_BASE &&
                                    exit_code.value <= SHELL_SIGNAL_BASE + SIGSYS);
    score_progress progress = diagnose_read_scores(output, length);
    /* The last progress may share its line with the first word of the failure. */
    finding found = find_cause(output, length, progress.advanced_at - 1);
    if (!found.row && exit_code.known && !killed)
        found = find_cause(output, length, progress.advanced_at - LATE_OUTPUT);
    if (killed && (!found.row || (found.row == row_named("needs_input") && !found.is_raised)))
        found = (finding){.row = row_named("signal")};
    if (!found.row && progress.nan_points)
        found = finding_at("nan_loss", output, length, progress.advanced_at);
    if (found.row) {
        result.cause = &found.row->cause;
        result.line_end = found.line_end;
        result.is_raised = found.is_raised;
        STR_COPY(result.evidence, found.evidence);
    }
    return result;
}

/* "error" is also what some call a score. */
static bool is_report(const char *line, size_t length) {
    return diagnose_read_scores(line, length).format;
}

bool diagnose_is_trouble(const char *line, size_t length) {
    folded_line folded;
    signs_fold(&folded, line, length);
    if (!may_hold_sign(&folded))
        return false;
    for (const cause_row *row = causes; row->cause.name; row++)
        if (signs_find(&folded, row->signs) >= 0)
            return true;
    return signs_find(&folded, causes_trouble) >= 0 &&
           (names_exception(line, length) || !is_report(line, length));
}
