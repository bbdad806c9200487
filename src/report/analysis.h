#pragma once

#include "report/figures.h"
#include "report/report.h"
#include "report/table.h"

/* The interface, the layers, and what the program needs. `program` is NULL for a file that only
 * lists layers. The text has the table of layers only if `in_full`; the JSON always has. */
void report_analysis(Report *report, const Model *model, const Program *program, bool in_full);
/* The model's file and the target, with which every report about a program starts. */
void report_heading(Report *report, const Model *model, const Program *program);
/* The inputs and outputs. `graph` may be NULL. */
void report_interface(Report *report, const Graph *graph);
/* Appends a layer's index, name and type to a JSON list, and returns the entry. */
json_t *report_layer(Report *report, json_t *list, const Layer *layer);
/* The same for a row as step_row gives it, which also starts a row of the table, with its method
 * as the fourth cell. */
json_t *report_row(Report *report, json_t *list, Table *table, const Model *model,
                   const LayerFigures *figures, int row);
/* The cells of a layer's index, name and type. */
void table_add_layer(Table *table, const Layer *layer);
/* What the importer had to say, less what the report has told already. */
void report_model_notes(Report *report, const Model *model);
