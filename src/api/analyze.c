#include "api/command.h"
#include "api/html.h"
#include "api/placement.h"
#include "api/st.h"
#include "report/analysis.h"

static void analyze(Job *job) {
    const char *page = option_text(job->options, "html");
    if (page && !job_may_write(job, "", page)) return;
    const Program *program = NULL;
    if (job->model->graph) {
        Purpose purpose = {.default_target = "generic", .survey = true, .figures_only = true};
        program = job_compile(job, purpose);
        if (!program) return;
    }
    report_analysis(job->report, job->model, program, true);
    if (program) report_placement(job, program);
    job_add_st_reports(job, "analyze", program, NULL);
    job_add_html(job, program);
}

ingot_result *ingot_analyze(const ingot_model *model, const ingot_options *options,
                            ingot_error *error) {
    return command_enter(analyze, model, options, error);
}
