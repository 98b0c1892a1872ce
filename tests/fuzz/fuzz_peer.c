/* What another host's runner sends: messages with runs, curves and GPUs in them, and output with
 * marks. */
#include "base/str.h"
#include "remote/history_copy.h"
#include "remote/marks.h"
#include "remote/offer.h"
#include "remote/run_list.h"
#include "text/naming.h"
#include "view/energy.h"
#include "view/gpus.h"

#include <string.h>

static void use_answer(json_t *answer) {
    pool_host host = {.alias = "atlas", .answer = answer, .is_done = true};
    host_pool pool = {&host, 1};
    view_style style = {.width = 80};
    AUTO_BUFFER out = {0};
    AUTO_RUN_LIST runs = run_list_of(&pool);
    AUTO(history_copy_free) score_history history = history_from_json(answer);
    AUTO_JSON *list = json_pack("[O]", answer);
    message_check(answer, &host.trouble);
    offer_choose(&pool, &out, NULL);
    gpus_render_hosts(list, true, &style, &out);
    energy_view_render_runs(&out, &style, list);
}

/* However the bytes are cut into pieces, the same are shown. */
static void release_in_pieces(const uint8_t *data, size_t size, size_t piece, buffer *shown) {
    mark_reader reader = {0};
    AUTO_JSON *place = NULL;
    for (size_t at = 0; at < size; at += piece) {
        buffer_add(&reader.held, data + at, size - at < piece ? size - at : piece);
        marks_release(&reader, "ab", shown, &place);
    }
    buffer_add(shown, reader.held.data, reader.held.length);
    buffer_free(&reader.held);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER input = {0};
    AUTO_MESSAGE m = {0};
    AUTO_JSON *bare = jsonx_parse((const char *)data, size, NULL);
    buffer_add(&input, data, size);
    if (message_take(&input, &m, NULL) && m.fields)
        use_answer(m.fields);
    if (json_is_object(bare))
        use_answer(bare);
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_FREE char *advice = naming_advice_of("atlas", text);
    if (strlen(advice) < strlen(text))
        abort();
    AUTO_BUFFER whole = {0};
    AUTO_BUFFER pieces = {0};
    release_in_pieces(data, size, size + 1, &whole);
    release_in_pieces(data, size, size / 16 + 1, &pieces);
    if (whole.length != pieces.length ||
        memcmp(buffer_text(&whole), buffer_text(&pieces), whole.length) != 0)
        abort();
    return 0;
}
