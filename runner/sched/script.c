/* The batch script: directives, then one command. No setting is ever shell code in it. */
#include "sched/ops.h"

#include "base/str.h"
#include "text/display.h"
#include "text/quote.h"

#include <stdio.h>
#include <string.h>

void sched_make_tag(char tag[SCHED_TAG_SIZE], const char *run_id, uint64_t salt) {
    /* Torque wants a letter first. */
    snprintf(tag, SCHED_TAG_SIZE, "%s%.48s.%06x", char_is_letter(*run_id) ? "" : "r", run_id,
             (unsigned)(salt & 0xffffff));
    for (char *c = tag; *c; c++)
        if (!char_is_letter(*c) && !char_is_digit(*c) && !strchr("-_.", *c))
            *c = '_';
}

/* The schedulers read quotes as a shell does, but differ on a backslash within them. */
static void add_word(sched_header *header, const char *key, const char *word) {
    for (const char *c = word; *c; c++)
        if (((unsigned char)*c < ' ' || *c == '\\') && !header->bad_key)
            header->bad_key = key;
    quote_shell(header->text, word);
}

void sched_header_add(sched_header *header, const char *key, const char *flag, const char *format,
                      ...) {
    AUTO_BUFFER value = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&value, format, args);
    va_end(args);
    buffer_addf(header->text, "%s %s", header->prefix, flag);
    add_word(header, key, buffer_text(&value));
    buffer_add_char(header->text, '\n');
    strvec_addf(header->arguments, "%s%s", flag, buffer_text(&value));
}

/* Directives from ready arguments, one line for each option. */
static void add_options(sched_header *header, const char *key, const strvec *words) {
    for (size_t i = 0; i < words->count; i++) {
        if (i == 0 || words->items[i][0] == '-')
            buffer_addf(header->text, "%s%s", i ? "\n" : "", header->prefix);
        buffer_add_char(header->text, ' ');
        add_word(header, key, words->items[i]);
    }
    buffer_add_text(header->text, words->count ? "\n" : "");
    strvec_extend(header->arguments, words);
}

static bool has_automatic_wording(const sched_request *request) {
    return str_is_empty(request->gpu_request) || strcasecmp(request->gpu_request, "auto") == 0;
}

bool sched_asks_for_gpus(const sched_request *request) {
    return request->gpus > 0 && has_automatic_wording(request);
}

char *sched_own_gpu_request(const sched_request *request) {
    if (request->gpus == 0 || has_automatic_wording(request) ||
        strcasecmp(request->gpu_request, "none") == 0)
        return NULL;
    AUTO_FREE char *count = str_format("%lld", (long long)request->gpus);
    AUTO_FREE char *counted = str_substitute(request->gpu_request, "{count}", count);
    return str_substitute(counted, "{type}", request->gpu_type ? request->gpu_type : "");
}

/* A short option's value may follow it directly; a long one's needs a sign. "NAME=" is one of PBS's
 * attributes, which come in lists after -W. */
static bool is_option(const char *word, const char *option) {
    if (*option != '-') {
        const char *at = strstr(word, option);
        bool starts = at && (at == word || at[-1] == ',' || (at == word + 2 && word[1] == 'W'));
        return starts && !strchr("fFnN0", at[strlen(option)]);
    }
    const char *rest = str_after(word, option);
    return rest && (option[1] != '-' || !*rest || *rest == '=');
}

static bool check_options(const sched_ops *ops, const strvec *options, errinfo *err) {
    if (options && options->count && options->items[0][0] != '-')
        return error_usage(err, "cluster.options starts with '%s', but it takes options of %s",
                           options->items[0], ops->submit_command);
    for (size_t i = 0; options && i < options->count; i++)
        for (const char *const *unfit = ops->unfit_options; *unfit; unfit++)
            if (is_option(options->items[i], *unfit))
                return error_usage(err,
                                   "cluster.options holds %s, but a run needs one ordinary job "
                                   "whose id %s prints at once; remove it (`runner sweep` starts "
                                   "many runs)",
                                   *unfit, ops->submit_command);
    return true;
}

void sched_script_free(sched_script *script) {
    buffer_free(&script->text);
    strvec_free(&script->directives);
}

bool sched_write_script(const sched_ops *ops, const sched_request *request, sched_script *written,
                        errinfo *err) {
    if (!check_options(ops, request->options, err))
        return false;
    buffer *script = &written->text;
    sched_header header = {
        .text = script, .arguments = &written->directives, .prefix = ops->directive};
    buffer_add_text(script, "#!/bin/sh\n");
    ops->write_header(request, &header);
    AUTO_FREE char *gpu_request = sched_own_gpu_request(request);
    if (gpu_request && *gpu_request == '-') {
        AUTO_STRVEC words = {0};
        strvec_split(&words, gpu_request, " ");
        add_options(&header, "cluster.gpuRequest", &words);
    }
    if (request->options)
        add_options(&header, "cluster.options", request->options);
    if (header.bad_key)
        return error_usage(err,
                           "%s holds a backslash or a control character, which a batch script's "
                           "directives cannot carry; remove it",
                           header.bad_key);
    buffer_add_text(script, "\n# ");
    display_add(script, request->remark);
    buffer_add_text(script, "\nexec ");
    quote_shell_words(script, request->command);
    buffer_add_char(script, '\n');
    return true;
}
