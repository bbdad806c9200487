/* Where a program's memory lies: one arena or several RAMs, with the inputs and outputs in or out.
 */
#pragma once

#include "compile/options.h"
#include "emit/emit.h"
#include "report/report.h"

/* Sets the plan's pools, and a stricter alignment if one is asked for. `names` receives the user's
 * name and number for each pool, or NULL if there is one arena. */
bool plan_placement(Region *region, const CompileOptions *options, PlanOptions *plan,
                    const PoolName **names, Error *error);
/* Adds the use of each pool, and what lies apart, to the report. */
void report_placement(Report *report, const Program *program, const PoolName *names);
/* The same program, with its pools and the buffers that lie apart back to back in one arena. */
const Program *in_one_arena(Region *region, const Program *program);
