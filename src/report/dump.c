#include "report/dump.h"

#include "ops/table.h"
#include "report/table.h"

static void dump_step(Text *text, const Program *program, int index, bool paced) {
    static const char *const kinds[] = {"reads", "writes", "result", "sums", "scratch"};
    const Step *step = &program->steps.items[index];
    const Call *call = step->call;
    text_format(text, "  step %d: %s, %d rows", index,
                call->kernel ? call->kernel->name : "(the caller)", call->rows);
    if (paced)
        text_format(text, ", %d every %d after %d", step->pace.chunk, step->pace.period,
                    step->pace.lag);
    for (int i = 0; i < call->access_count; i++) {
        const Access *access = &call->accesses[i];
        text_format(text, "%s %s b%d", i ? "," : ";", kinds[access->kind], access->buffer);
    }
    if (call->origin)
        text_format(text, "; %s",
                    printable(text->region, layer_text(text->region, call->origin->layer)));
    text_add(text, "\n");
}

static void dump_stages(Text *text, const Program *program) {
    for (int s = 0; s < program->stages.count; s++) {
        const Stage *stage = &program->stages.items[s];
        bool paced = stage->band < stage->last_tick;
        text_format(text, "stage %d: ", s);
        if (stage->guarded)
            text_format(text, "runs the next %d stages when they are due, ", stage->body);
        else if (stage->trips)
            text_format(text, "repeats the next %d stages %d times%s, ", stage->body, stage->trips,
                        stage->reverse ? " in reverse" : "");
        else if (paced)
            text_format(text, "%d ticks in bands of %d, ", stage->last_tick, stage->band);
        text_format(text, "%s B alive\n", with_commas(text->region, stage->live_bytes));
        for (int i = 0; i < stage->count; i++) dump_step(text, program, stage->first + i, paced);
    }
}

static void dump_buffers(Text *text, const Program *program) {
    Region *region = text->region;
    Table table = {.region = region, .alignment = "lrrrlll"};
    TABLE_ADD(&table, "Buffer", "Offset", "Bytes", "Ring", "Steps", "Tensor", "Name");
    for (int i = 0; i < program->buffers.count; i++) {
        const Buffer *buffer = &program->buffers.items[i];
        const Tensor *tensor = buffer->tensor;
        TABLE_ADD(&table, region_format(region, "b%d", i), with_commas(region, buffer->offset),
                  with_commas(region, buffer->bytes),
                  buffer->slots ? with_commas(region, buffer->slots) : "",
                  region_format(region, "%d..%d", buffer->first_step, buffer->last_step),
                  tensor ? tensor_text(region, tensor) : "working memory",
                  shortened(region, tensor ? tensor->name : NULL));
    }
    table_print(&table, text);
}

const char *program_dump(Region *region, const Program *program) {
    Text text = text_new(region);
    for (const char *line = graph_dump(region, program->graph); *line;) {
        size_t length = strcspn(line, "\n");
        text_format(&text, "%s\n", printable(region, region_string(region, line, length)));
        line += length + (line[length] != '\0');
    }
    text_add(&text, "\n");
    dump_stages(&text, program);
    text_add(&text, "\n");
    dump_buffers(&text, program);
    return text.data;
}
