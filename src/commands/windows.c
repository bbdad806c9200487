#include "commands/windows.h"

#include "data/recording.h"
#include "report/results.h"
#include "report/table.h"

/* The frames [start, end) of its file that a sample's result depends on. */
typedef struct {
    const Clip *clip;
    int64_t start, end;
    bool is_whole; /* false while a stream still fills its first window */
    bool is_held;  /* it is that of an earlier call */
} Span;

static Span span_of(const Recording *r, int64_t sample) {
    const Clip *clip = recording_clip(r, sample);
    /* A stream's result holds until the next is due, and its first window starts at frame 0. */
    int64_t since = sample - clip->first - r->lead, held = MAX(since, 0) % MAX(r->period, 1);
    int64_t end =
        since < 0 ? (sample - clip->first + 1) * r->length : (since - held) * r->hop + r->window;
    return (Span){clip, clip->start + MAX(end - r->window, 0), clip->start + end, since >= 0,
                  held > 0};
}

static bool has_several_files(const Recording *r) {
    return r->clips.items[0].path != r->clips.items[r->clips.count - 1].path;
}

void report_recording(const Job *job, const Recording *r) {
    Region *region = job->region;
    Text text = text_new(region);
    text_format(&text, "%s clip%s", with_commas(region, r->clips.count),
                r->clips.count > 1 ? "s" : "");
    if (r->rate > 0) text_format(&text, " at %g Hz", r->rate);
    text_format(&text, ", in windows of %s frames, %s apart", with_commas(region, r->window),
                with_commas(region, r->hop));
    if (r->unused) text_format(&text, "; %s frames fill no window", with_commas(region, r->unused));
    report_line(job->report, "Recording", "%s", text.data);
    report_put(job->report, job->report->json, "recording",
               json_pack("{si so sI sI sI}", "clips", r->clips.count, "sample_rate",
                         r->rate > 0 ? report_real(r->rate) : json_null(), "window",
                         (json_int_t)r->window, "hop", (json_int_t)r->hop, "unused_frames",
                         (json_int_t)r->unused));
}

/* What the log's own clock says at the span's start, or NULL. */
static const char *clock_of(Span span) {
    const Array *frames = span.clip->frames;
    return frames && frames->times.count ? frames->times.items[span.start] : NULL;
}

static const int32_t *lines_of(Span span) {
    return span.clip->frames ? span.clip->frames->lines : NULL;
}

static void put_span(Report *report, json_t *list, const Recording *r, Span span) {
    json_t *entry = report_push(report, list, json_object());
    put_text(report, entry, "file", span.clip->path);
    put_count(report, entry, "start_frame", span.start);
    put_count(report, entry, "end_frame", span.end);
    if (r->rate > 0) {
        put_real(report, entry, "start", (double)span.start / r->rate);
        put_real(report, entry, "end", (double)span.end / r->rate);
    }
    if (lines_of(span)) put_count(report, entry, "line", lines_of(span)[span.start]);
    if (clock_of(span)) put_text(report, entry, "time", clock_of(span));
    if (r->lead) report_put(report, entry, "valid", json_boolean(span.is_whole));
}

static const char *place_text(Region *region, const Recording *r, Span span, bool at_end) {
    int64_t frame = at_end ? span.end : span.start;
    if (r->rate > 0) return region_format(region, "%.3f", (double)frame / r->rate);
    return with_commas(region, lines_of(span) ? lines_of(span)[frame - at_end] : frame);
}

static void print_windows(Report *report, const Recording *r, const Ports *ports, Batch outputs) {
    Region *region = report->region;
    Text alignment = text_new(region);
    text_add(&alignment, "llrr");
    for (int k = 0; k < ports->count; k++) text_put(&alignment, 'l');
    Table table = {.region = region, .alignment = alignment.data};
    Span first = span_of(r, 0);
    const char *unit = r->rate > 0 ? "s" : lines_of(first) ? "line" : "frame";
    TABLE_ADD(&table, has_several_files(r) ? "File" : "", clock_of(first) ? "Time" : "",
              region_format(region, "From (%s)", unit), region_format(region, "To (%s)", unit));
    for (int k = 0; k < ports->count; k++)
        TABLE_ADD(&table, shortened(region, ports->items[k].name));
    void **answers = NEW_ARRAY(region, void *, ports->count);
    for (int64_t sample = 0; sample < outputs.count; sample++) {
        Span span = span_of(r, sample);
        if (!span.is_whole || span.is_held) continue;
        TABLE_ADD(&table, has_several_files(r) ? span.clip->path : "",
                  clock_of(span) ? clock_of(span) : "", place_text(region, r, span, false),
                  place_text(region, r, span, true));
        batch_sample(outputs, ports, sample, answers);
        for (int k = 0; k < ports->count; k++)
            TABLE_ADD(&table, answer_text(region, &ports->items[k], answers[k]));
    }
    table_print(&table, &report->text);
}

void report_windows(const Job *job, const Recording *r, const Ports *ports, Batch outputs) {
    Report *report = job->report;
    bool with_values = job->options->json && !job->options->output;
    report_recording(job, r);
    text_add(&report->text, "\n");
    json_t *list = put_list(report, report->json, "windows");
    for (int64_t i = 0; job->options->json && i < outputs.count; i++)
        put_span(report, list, r, span_of(r, i));
    if (outputs.count == 1) {
        report_results(report, ports, outputs.data, 1, with_values);
        return;
    }
    report_all_results(report, ports, outputs.data, outputs.count, with_values);
    print_windows(report, r, ports, outputs);
}
