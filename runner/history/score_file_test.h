/* Whether a file that a trainer wrote is a history of its scores. */
#pragma once

typedef enum {
    SCORE_FILE_NO,
    SCORE_FILE_NOT_YET, /* too short to tell */
    SCORE_FILE_TABLE,   /* CSV or JSON lines */
    SCORE_FILE_EVENTS,  /* TensorBoard's */
} score_file_kind;

/* Reads at most the file's first 64 KiB. Predictions and data sets have scores too, so a table
 * counts only if its rows are told apart by epoch or step, and not by sample or class. */
score_file_kind score_file_test(const char *path);
