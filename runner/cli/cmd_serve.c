/* `runner __serve`: answers another machine's runner over standard input and output. */
#include "base/version.h"
#include "cli/command.h"
#include "cli/output.h"
#include "os/file.h"
#include "remote/answer.h"

#include <unistd.h>

enum { READ_BYTES = 256 << 10 };

static bool say(const json_t *fields, const buffer *bytes) {
    AUTO_BUFFER text = {0};
    message_format(fields, bytes, &text);
    return file_write_all(STDOUT_FILENO, text.data, text.length);
}

/* Leaves `m` as {0} at the end of the input. */
static bool hear(buffer *input, message *m, errinfo *err) {
    while (message_take(input, m, err)) {
        ssize_t got =
            m->fields ? 0 : read(STDIN_FILENO, buffer_reserve(input, READ_BYTES), READ_BYTES);
        if (got <= 0)
            return true;
        buffer_grew(input, (size_t)got);
    }
    return false;
}

static bool reply(const question *q) {
    answerer *answer_it = answer_find(jsonx_word(q->fields, "question"));
    AUTO_MESSAGE answer = {.fields = json_object()};
    errinfo err;
    if (!answer_it)
        jsonx_set(answer.fields, "unknown_question", json_true());
    if (!answer_it || answer_it(q, &answer, &err))
        return say(answer.fields, &answer.bytes);
    AUTO_JSON *failure = message_of_error(&err);
    return say(failure, NULL);
}

static int run_serve(const cli_args *args) {
    AUTO_JSON *greeting = json_pack("{ss}", "runner", RUNNER_VERSION);
    AUTO_BUFFER input = {0};
    errinfo err;
    for (bool is_heard = say(greeting, NULL); is_heard;) {
        AUTO_MESSAGE m = {0};
        if (!hear(&input, &m, &err))
            return output_error(&err);
        if (!m.fields)
            return EXIT_OK;
        is_heard = reply(&(question){m.fields, &m.bytes, cli_word(args, 0)});
    }
    return EXIT_FAILED;
}

const cli_command command_serve = {
    .name = SERVE_COMMAND, .usage = "[MISSING_FOLDER]", .max_words = 1, .run = run_serve};
