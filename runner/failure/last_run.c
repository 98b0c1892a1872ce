#include "failure/last_run.h"

#include "base/str.h"
#include "failure/signs.h"
#include "text/lines.h"

#include <string.h>

static const char rank_signs[] = "[rank|nccl|gloo|torch.distributed|torch/distributed|mpirun|srun:|"
                                 "horovod|deepspeed|spawn.py|exception in thread";
static const char chain_signs[] = "during handling of the above|the direct cause of";

enum { OPENING_LINES = 2 };

/* What the lines of one run have shown. */
typedef struct {
    int64_t start;
    int64_t resumed;  /* where the first lines have come again after a traceback; or 0 */
    uint64_t program; /* a hash of the last traceback's outermost frame, if that is a script's */
    uint64_t frames;  /* of all its lines; 0 before the first traceback */
    bool launcher_died;
} run_signs;

typedef struct {
    run_signs run;
    run_signs traceback;             /* the one being read, if its `frames` is not 0 */
    int64_t sure_start;              /* which holds even if there are ranks */
    int64_t before;                  /* where the line before ended */
    uint64_t opening[OPENING_LINES]; /* hashes of the first lines */
    size_t lines, repeated;          /* how many of those have been seen, and seen again */
    bool has_ranks;
    bool chained; /* the next traceback belongs to the one before */
} run_search;

static uint64_t hash_without_digits(uint64_t hash, const text_line *line) {
    for (size_t i = 0; i < line->length; i++)
        hash = char_is_digit(line->text[i]) ? hash : hash * 131 + (unsigned char)line->text[i];
    return hash;
}

static void begin_run(run_search *s, int64_t start, bool is_sure) {
    s->run = (run_signs){.start = start};
    if (is_sure) {
        s->sure_start = start;
        s->has_ranks = false;
    }
}

/* A traceback is a new run's if the program has started or died once more, in another way. */
static void close_traceback(run_search *s) {
    const run_signs *now = &s->traceback;
    bool again = s->run.resumed || (now->program && now->program == s->run.program);
    if (s->run.launcher_died || (again && now->frames != s->run.frames))
        begin_run(s, s->run.resumed ? s->run.resumed : now->start, s->run.launcher_died);
    s->run = (run_signs){.start = s->run.start, .program = now->program, .frames = now->frames};
    s->traceback = (run_signs){0};
    s->repeated = 0;
}

static void take_frame(run_search *s, const text_line *line, const folded_line *folded) {
    if (s->traceback.frames == 1 && signs_find(folded, "in <module>") >= 0)
        s->traceback.program = hash_without_digits(1, line);
    s->traceback.frames = hash_without_digits(s->traceback.frames, line) | 2;
    if (signs_find(folded, "\n    |]:  |  file \"") < 0)
        close_traceback(s);
}

static void follow_opening(run_search *s, const text_line *line) {
    if (s->repeated == OPENING_LINES)
        return;
    uint64_t hash = hash_without_digits(1, line);
    s->repeated = hash == s->opening[s->repeated] ? s->repeated + 1 : hash == s->opening[0];
    if (s->repeated <= 1)
        s->run.resumed = s->repeated ? s->before : 0;
}

static void take_line(run_search *s, const text_line *line) {
    folded_line folded;
    signs_fold(&folded, line->text, line->length);
    if (s->lines < OPENING_LINES)
        s->opening[s->lines++] = hash_without_digits(1, line);
    if (s->traceback.frames)
        take_frame(s, line, &folded);
    s->has_ranks = s->has_ranks || signs_find(&folded, rank_signs) >= 0;
    if (signs_find(&folded, "nohup: ignoring input") >= 0)
        begin_run(s, s->before, true);
    if (signs_find(&folded, "traceback (most recent call last)") >= 0) {
        s->traceback = (run_signs){.start = s->before, .frames = !s->chained};
        s->chained = false;
    } else if (s->run.frames) {
        follow_opening(s, line);
        s->chained |= signs_find(&folded, chain_signs) >= 0;
        s->run.launcher_died |= signs_find(&folded, "childfailederror:") >= 0;
    }
}

size_t last_run_start(const char *output, size_t length) {
    if (!memmem(output, length, "Traceback", strlen("Traceback")) &&
        !memmem(output, length, "nohup:", strlen("nohup:")))
        return 0;
    run_search s = {0};
    AUTO(lines_free) line_splitter splitter = {0};
    text_line line;
    while (lines_next(&splitter, &output, &length, &line) || lines_last(&splitter, &line)) {
        if (line.length)
            take_line(&s, &line);
        s.before = line.end;
    }
    if (s.repeated == OPENING_LINES && s.run.resumed && !s.traceback.frames)
        begin_run(&s, s.run.resumed, s.run.launcher_died);
    return (size_t)(s.has_ranks ? s.sure_start : s.run.start);
}
