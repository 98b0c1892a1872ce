#include "view/doctor.h"

#include "view/table.h"

void doctor_render(const doctor_report *report, const view_style *style, buffer *out) {
    static const tone tones[] = {TONE_GOOD, TONE_DIM, TONE_WARNING, TONE_BAD};
    AUTO_TABLE t = table_new(style, "||");
    t.ends_in_prose = true;
    for (size_t i = 0; i < report->count; i++) {
        const doctor_finding *finding = &report->findings[i];
        table_cell_toned(&t, tones[finding->level], doctor_level_name(finding->level));
        table_cell(&t, finding->check);
        table_cell(&t, finding->detail);
        if (!finding->cure)
            continue;
        table_cell(&t, "");
        table_cell(&t, "");
        table_cellf(&t, "cure: %s", finding->cure);
    }
    table_render(&t, out);
    size_t problems = doctor_count(report, DOCTOR_PROBLEM);
    size_t warnings = doctor_count(report, DOCTOR_WARNING);
    buffer_addf(out, "\n%zu problem%s, %zu warning%s\n", problems, problems == 1 ? "" : "s",
                warnings, warnings == 1 ? "" : "s");
}

json_t *doctor_to_json(const doctor_report *report) {
    json_t *checks = json_array();
    for (size_t i = 0; i < report->count; i++) {
        const doctor_finding *finding = &report->findings[i];
        json_t *check = json_object();
        jsonx_set_text(check, "name", finding->check);
        jsonx_set_text(check, "status", doctor_level_name(finding->level));
        jsonx_set_text(check, "detail", finding->detail);
        jsonx_set_text(check, "cure", finding->cure);
        json_array_append_new(checks, check);
    }
    return json_pack("{s:b,s:o}", "ok", doctor_count(report, DOCTOR_PROBLEM) == 0, "checks",
                     checks);
}
