/* A bill, for people and as JSON. */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "energy/bill.h"
#include "view/style.h"

/* Both give "-" for what is unknown. */
short_text energy_view_joules(opt_real joules); /* 6840 J */
short_text energy_view_watts(opt_real watts);   /* 212 W */

/* With its host, where there are several. */
NEVER_NULL char *energy_view_source_name(const energy_bill *bill,
                                         const energy_source_total *source);
/* Appends a label and a value for each of the totals. */
void energy_view_totals(strvec *pairs, const energy_bill *bill);
/* Appends what a reader should know about a source's figure; nothing if there is nothing. */
void energy_view_remarks(buffer *out, const energy_source_total *source);
/* Appends a sentence for each GPU that was mostly idle, and for what is missing from the total. */
void energy_view_hints(strvec *hints, const energy_bill *bill);

/* Past `most_epochs` lines, neighbouring epochs share one. */
void energy_view_render(buffer *out, const view_style *style, const energy_bill *bill,
                        size_t most_epochs);
json_t *energy_view_json(const energy_bill *bill);
/* One row for each such object, which also has an "id", and their total. */
void energy_view_render_runs(buffer *out, const view_style *style, const json_t *bills);
