/* Taking part in a task: train, veil, send, take the mean, save it, and again. */
#pragma once

#include "federate/link.h"
#include "federate/local_data.h"
#include "train/trainer.h"

typedef struct {
    const char *task, *data;
    const char *folder; /* where the common model is kept; NULL for nowhere */
    int32_t rounds;     /* 0 for as many as the task says */
    Scaling scaling;
    uint32_t seed;
    PlanOptions plan;
} MemberOptions;

typedef struct {
    int32_t number, participants; /* as the server counts them; the second is -1 if it does not */
    Outcome outcome;
    bool was_sent;
    Score training, validation; /* of this participant's own weights, in its last epoch */
    double seconds;             /* of training */
} Round;

typedef struct {
    MemberOptions options;
    CommonModel common;
    Learner learner; /* between rounds, it holds the latest common weights */
    LocalData data;
    Link link;
    LIST(Round) rounds;
    Strings earlier; /* the folders of common models that a restart would have replaced */
    int64_t training_samples, validation_samples;
} Member;

/* Fetches the task and its model, and reads the data. Nothing is sent yet. */
bool member_prepare(Region *region, Server *server, const MemberOptions *options, Member *m);
bool member_take_part(Member *m);
