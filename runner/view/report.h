/* Runs compared on one web page that needs no script and no other file. */
#pragma once

#include "status/report.h"

void report_render(buffer *out, const report *gathered);

/* A run's id in that element, with its colour and a link to its details. */
void report_render_name(buffer *out, const char *tag, const report_run *entry);
/* What a detailed run's section holds below its name. */
void report_render_details(buffer *out, const report *gathered, const report_run *entry);
/* The parts of the page. Each appends nothing if it has nothing to show. */
void report_render_curves(buffer *out, const report *gathered);
void report_render_sensors(buffer *out, const report_run *entry); /* it must have an attempt */
void report_render_settings(buffer *out, const report *gathered);
