/* `runner __serve`: answers another machine's runner over standard input and output. */
#include "cli/serve.h"
#include "base/str.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/watch_reading.h"
#include "os/file.h"
#include "os/proc.h"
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

static bool reply(cli_table commands, const question *q) {
    const char *name = jsonx_word(q->fields, "question");
    AUTO_MESSAGE answer = {.fields = json_object()};
    errinfo err;
    bool ok = true;
    if (str_equal(name, "offer"))
        ok = serve_offer(commands, q, answer.fields, &err);
    else if (str_equal(name, "report"))
        ok = pool_answer(commands, q->fields, answer.fields, &err);
    else if (str_equal(name, "watch"))
        watch_answer(q->fields, answer.fields);
    else if (answer_find(name))
        ok = answer_find(name)(q, &answer, &err);
    else
        jsonx_set(answer.fields, "unknown_question", json_true());
    AUTO_JSON *failure = ok ? NULL : message_of_error(&err);
    return ok ? say(answer.fields, &answer.bytes) : say(failure, NULL);
}

static int run_serve(const cli_args *args) {
    proc_ref self = proc_self();
    AUTO_JSON *greeting =
        json_pack("{ssso}", "runner", RUNNER_VERSION, "process", proc_ref_to_json(&self));
    AUTO_BUFFER input = {0};
    errinfo err;
    for (bool is_heard = say(greeting, NULL); is_heard;) {
        AUTO_MESSAGE m = {0};
        if (!hear(&input, &m, &err))
            return output_error(&err);
        if (!m.fields)
            return EXIT_OK;
        question q = {m.fields, &m.bytes, cli_word(args, 0)};
        if (str_equal(jsonx_word(m.fields, "question"), "start"))
            return say(NULL, NULL) ? serve_start(args->all, &q) : EXIT_FAILED;
        is_heard = reply(args->all, &q);
    }
    return EXIT_FAILED;
}

const cli_command command_serve = {
    .name = SERVE_COMMAND, .usage = "[MISSING_FOLDER]", .max_words = 1, .run = run_serve};
