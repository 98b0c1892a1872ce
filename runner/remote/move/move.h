/* Moving a run from one host to another, by questions to the runners of both:
 *
 *   source  move_describe   what would travel; refuses a run that could not resume
 *   target  move_check      after the code has been copied; nothing has stopped so far
 *   source  move_stop       saves and stops it, and describes it for good
 *   target  move_plan       what it lacks, which move_read and move_write then carry
 *   target  move_unpack     the copy is a run, and is held; see control/hold.h
 *   source  move_leave      the original is held for good
 *   target  move_start      the copy is freed and resumed
 *
 * Up to move_leave the run can be resumed at the source, and from then on it belongs to the target.
 * Each question can be asked again, so a move that was cut short is finished by starting over. */
#pragma once

#include "pull/fetch.h"
#include "remote/peer.h"

typedef struct {
    const char *run; /* a word for it at the source, or NULL for the newest */
    const strvec *assignments;
    const settings *client; /* the user's own, on this machine */
    bool force;             /* though the target lacks data that the trainer has read */
    bool dry_run;
    fetch_observer observer;
} move_request;

/* Starts as {0}. */
typedef struct {
    message offer; /* as in offer.h */
    char *from;    /* ALIAS:ID, or on this machine the id */
    char *id;      /* at the target */
    char *folder;  /* its project there; NULL if the run had moved before */
    int64_t bytes; /* that travelled, without the code */
} move;

#define AUTO_MOVE AUTO(move_free) move

void move_free(move *m);
/* The first step. The run's settings, in the offer, may say how to reach the target. */
bool move_begin(move *m, const move_request *asked, peer *source, errinfo *err);
/* All the others. The error says where the run is left. */
bool move_finish(move *m, const move_request *asked, peer *source, peer *target, errinfo *err);
