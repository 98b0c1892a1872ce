/* The name of a run, as every part of the report shows it. */
#include "view/html.h"
#include "view/plot.h"
#include "view/report.h"

void report_render_name(buffer *out, const char *tag, const report_run *entry) {
    buffer_addf(out, "<%s>", tag);
    if (entry->detailed)
        buffer_addf(out, "<a class=\"key c%zu\" href=\"#run%zu\">", entry->colour % PLOT_COLOURS,
                    entry->colour);
    html_text(out, entry->summary.id);
    buffer_addf(out, "%s</%s>", entry->detailed ? "</a>" : "", tag);
}
