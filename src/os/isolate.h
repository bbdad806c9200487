/* Runs code that may crash, hang or eat memory on hostile input in a forked child, where it can do
 * none of that to the caller. What comes back is bytes, to be read with the same distrust. */
#pragma once

#include "base/file.h"

typedef struct {
    const char *what; /* the subject of a message, such as "the HDF5 library" */
    int cpu_seconds;
    int64_t memory_bytes; /* beyond what the caller holds; also the most that may come back */
} Isolation;

/* The child's end of the line. */
typedef struct Reply Reply;

void reply_add(Reply *reply, const void *bytes, size_t size);

/* Sees a copy of the caller's memory. An error that it sets becomes the caller's. */
typedef void IsolatedJob(Region *region, const void *context, Reply *reply, Error *error);

/* `result` is all that the job added, aligned for any scalar. */
bool isolate_run(Region *region, Isolation isolation, IsolatedJob *job, const void *context,
                 Bytes *result, Error *error);
