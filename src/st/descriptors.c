/* The macros and descriptors of inputs, outputs and segments of memory, in both interfaces. */
#include "base/arithmetic.h"
#include "emit/spelling.h"
#include "st/code.h"

#define NEXT_LINE ",\n    "

/* The lists that one side, IN or OUT, fills. */
typedef struct {
    const StJob *st;
    const char *side;
    const char *prefix; /* "AI_NETWORK_IN" */
    Text *macros, *definitions;
    Text counts, sizes, formats, alignments, names, slots, descriptors, initialisers;
    int64_t bytes;
} Side;

int st_alignment(const Program *program) {
    return MAX(program->alignment, 4);
}

void list_add(Text *list, const char *separator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_format(list, "%s%s", list->length ? separator : "",
                region_vformat(list->region, format, arguments));
    va_end(arguments);
}

static const char *macro_prefix(const StJob *st, const char *rest) {
    return c_upper(st->region, region_format(st->region, "%s_%s_%s",
                                             st->api == ST_AI ? "STAI" : "AI", st->name, rest));
}

static const char *format_of(const StJob *st, Type type) {
    if (st->api == ST_AI && type == TYPE_F32) return "STAI_FORMAT_FLOAT32";
    return region_format(st->region, "%s_FORMAT_%s", st->api == ST_AI ? "STAI" : "AI_BUFFER",
                         c_upper(st->region, st_type(type)));
}

/* The 7.0 form has all three axes of an image, and the later ones only those that exist. */
static StAxes print_axes(const Side *s, const char *prefix, Shape shape) {
    StAxes a = st_axes(shape);
    if (s->st->api == ST_LEGACY_7_0)
        a = (StAxes){MAX(a.height, 1), MAX(a.width, 1) * MAX(a.depth, 1) * MAX(a.extension, 1), 0,
                     0, a.channels};
    const int32_t sizes[] = {a.height, a.width, a.depth, a.extension, a.channels};
    static const char *const names[] = {"HEIGHT", "WIDTH", "DEPTH", "EXTENSION", "CHANNEL"};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i]) text_format(s->macros, "#define %s_%s (%d)\n", prefix, names[i], sizes[i]);
    return a;
}

static const char *define_meta(const Side *s, const char *id, const Tensor *tensor) {
    if (!tensor_is_quantized(tensor)) return "NULL";
    Type type = tensor->type == TYPE_I8 || tensor->type == TYPE_U8 ? tensor->type : TYPE_I16;
    print_named(
        s->definitions, id,
        "static const ai_float $_scale = %s;\n"
        "static const %s $_zero = %d;\n"
        "static const ai_intq_info $_intq = {&$_scale, (ai_handle)&$_zero};\n"
        "static const ai_intq_info_list $_list = {\n"
        "    AI_BUFFER_META_FLAG_SCALE_FLOAT | AI_BUFFER_META_FLAG_ZEROPOINT_%s, 1, &$_intq};\n"
        "static const ai_buffer_meta_info $_meta = {\n"
        "    AI_BUFFER_META_HAS_INTQ_INFO, (ai_intq_info_list *)&$_list};\n",
        c_float(s->st->region, tensor->quant.scale), type_info(type)->c_name, tensor->quant.zero,
        c_upper(s->st->region, st_type(type)));
    return region_format(s->st->region, "(ai_buffer_meta_info *)&%s_meta", id);
}

static void add_legacy(Side *s, const char *prefix, int number, const Tensor *tensor, StAxes a) {
    Region *region = s->st->region;
    const char *meta = define_meta(s, region_format(region, "%s_%d", s->side, number), tensor);
    if (s->st->api == ST_LEGACY_7_0) {
        list_add(&s->descriptors, NEXT_LINE, "{%s_FORMAT, 1, %d, %d, %d, NULL, %s}", prefix,
                 a.height, a.width, a.channels, meta);
        list_add(&s->initialisers, ", ", "AI_BUFFER_OBJ_INIT(%s_FORMAT, %d, %d, %d, 1, NULL)",
                 prefix, a.height, a.width, a.channels);
        return;
    }
    const char *more = a.extension ? region_format(region, ", %d, %d", a.depth, a.extension)
                       : a.depth   ? region_format(region, ", %d", a.depth)
                                   : "";
    list_add(&s->descriptors, NEXT_LINE,
             "{%s_FORMAT, NULL, %s, AI_FLAG_NONE, %s_SIZE,\n"
             "     AI_BUFFER_SHAPE_INIT(AI_SHAPE_BCWH, %d, 1, %d, %d, %d%s)}",
             prefix, meta, prefix, 4 + (a.depth > 0) + (a.extension > 0), a.channels,
             MAX(a.width, 1), MAX(a.height, 1), more);
}

static void add_stai(Side *s, const char *prefix, const char *name, const Edge *edge) {
    Region *region = s->st->region;
    const Tensor *tensor = edge->port->tensor;
    Shape shape = tensor->shape;
    bool has_batch = shape.rank > 1 && shape.dim[0] == 1;
    int rank = MAX(shape.rank - has_batch, 1);
    const char *sizes = c_shape(region, shape);
    print_named(
        s->macros, prefix,
        "#define $_ALIGNMENT (%d)\n"
        "#define $_FLAGS (%sSTAI_FLAG_CHANNEL_LAST | STAI_FLAG_HAS_BATCH)\n"
        "#define $_NAME \"%s\"\n#define $_SHAPE {%s%s\n#define $_RANK (%d)\n#define $_BATCH (1)\n",
        st_alignment(s->st->program),
        edge_is_apart(s->st->program, edge) ? "" : "STAI_FLAG_PREALLOCATED | ", name,
        has_batch ? "" : "1, ", sizes + 1, rank);
    const char *quant = "{0, NULL}, {0, NULL}";
    if (tensor_is_quantized(tensor)) {
        print_named(s->macros, prefix, "#define $_SCALE (%s)\n#define $_ZERO_POINT (%d)\n",
                    c_float(region, tensor->quant.scale), tensor->quant.zero);
        quant = region_format(
            region, "{1, (const float[]){%s_SCALE}}, {1, (const int16_t[]){%s_ZERO_POINT}}", prefix,
            prefix);
    }
    if (s->descriptors.length) text_add(&s->descriptors, NEXT_LINE);
    print_named(
        &s->descriptors, prefix,
        "{$_SIZE_BYTES, $_FLAGS, $_FORMAT,\n     {%d, (const int32_t[])$_SHAPE},\n     %s, $_NAME}",
        rank + 1, quant);
}

static void add_edge(Side *s, const Edge *edge, int number, const char *name) {
    const StJob *st = s->st;
    const Program *program = st->program;
    const Tensor *tensor = edge->port->tensor;
    const char *prefix = region_format(st->region, "%s_%d", s->prefix, number);
    print_named(s->macros, prefix,
                "\n#define $_FORMAT (%s)\n#define $_SIZE (%lld)\n#define $_SIZE_BYTES (%d)\n",
                format_of(st, tensor->type), (long long)tensor_count(tensor), edge->bytes);
    StAxes axes = print_axes(s, prefix, tensor->shape);
    if (st->api == ST_AI)
        add_stai(s, prefix, name, edge);
    else
        add_legacy(s, prefix, number, tensor, axes);
    list_add(&s->counts, ", ", "%s_SIZE", prefix);
    list_add(&s->sizes, ", ", "%s_SIZE_BYTES", prefix);
    list_add(&s->formats, ", ", "%s_FORMAT", prefix);
    list_add(&s->alignments, ", ", "%s_ALIGNMENT", prefix);
    list_add(&s->names, ", ", "NULL");
    int pool = pool_of(program, edge->offset);
    list_add(&s->slots, ", ", "{%d, %d, %d}", pool < 0 ? -1 : pool_number(st->pool_names, pool),
             pool < 0 ? 0 : edge->offset - program->pools.items[pool].offset, edge->bytes);
    s->bytes += edge->bytes + st_alignment(program);
}

static void fill_side(const StJob *st, Filling *filling, const char *side, const Edge *edges,
                      Strings names, Text *macros, Text *definitions) {
    Region *region = st->region;
    Side s = {.st = st,
              .side = side,
              .prefix = macro_prefix(st, side),
              .macros = macros,
              .definitions = definitions};
    Text *lists[] = {&s.counts, &s.sizes, &s.formats,     &s.alignments,
                     &s.names,  &s.slots, &s.descriptors, &s.initialisers};
    for (int i = 0; i < COUNT_OF(lists); i++) *lists[i] = text_new(region);
    for (int i = 0; i < names.count; i++) add_edge(&s, &edges[i], i + 1, names.items[i]);
    print_named(macros, s.prefix, "\n#define $_NUM (%d)\n", names.count);
    if (st->api == ST_AI)
        print_named(
            macros, s.prefix,
            "#define $_SIZE_BYTES (%lld)\n#define $_SIZES {%s}\n#define $_SIZES_BYTES {%s}\n"
            "#define $_ALIGNMENTS {%s}\n#define $_FORMATS {%s}\n#define $_NAMES {%s}\n",
            (long long)s.bytes, s.counts.data, s.sizes.data, s.alignments.data, s.formats.data,
            s.names.data);
    else
        print_named(macros, s.prefix, "#define $_SIZE {%s}\n#define $_SIZE_BYTES {%s}\n",
                    s.counts.data, s.sizes.data);
    fill(filling, region_format(region, "%s_slots", side), "%s", s.slots.data);
    fill(filling, region_format(region, "%s_formats", side), "%s", s.formats.data);
    fill(filling, region_format(region, "%s_descriptors", side), "\n    %s", s.descriptors.data);
    fill(filling, region_format(region, "%s_initialisers", side), "{%s}", s.initialisers.data);
}

void fill_tensors(const StJob *st, const StGraph *graph, Filling *filling) {
    Text macros = text_new(st->region), definitions = text_new(st->region);
    fill_side(st, filling, "IN", st->program->inputs.items, graph->inputs, &macros, &definitions);
    fill_side(st, filling, "OUT", st->program->outputs.items, graph->outputs, &macros,
              &definitions);
    fill(filling, "tensor_macros", "%s", macros.data);
    fill(filling, "meta_definitions", "%s", definitions.data);
}

/* `kind` is singular, as "WEIGHT". Returns the list of their descriptors. */
static const char *print_segments(const StJob *st, Text *macros, const char *kind, Sizes sizes,
                                  bool is_supplied) {
    Region *region = st->region;
    bool is_stai = st->api == ST_AI;
    const char *prefix =
        macro_prefix(st, region_format(region, "%s%s", is_stai ? "" : "DATA_", kind));
    Text list = text_new(region), alignments = text_new(region), descriptors = text_new(region);
    int64_t total = 0;
    int alignment = st_alignment(st->program);
    text_add(macros, "\n");
    for (int i = 0; i < sizes.count; i++) {
        const char *one = region_format(region, "%s_%d", prefix, i + 1);
        print_named(macros, one, "#define $_SIZE (%lld)\n", (long long)sizes.items[i]);
        if (is_stai)
            print_named(
                macros, one,
                "#define $_SIZE_BYTES $_SIZE\n#define $_ALIGNMENT (%d)\n#define $_FLAGS (%s)\n",
                alignment, is_supplied ? "STAI_FLAG_PREALLOCATED" : "STAI_FLAG_NONE");
        list_add(&list, ", ", "%lld", (long long)sizes.items[i]);
        list_add(&alignments, ", ", "%d", alignment);
        list_add(&descriptors, ", ", "INGOT_BYTES(%lld)", (long long)sizes.items[i]);
        total += sizes.items[i];
    }
    print_named(macros, prefix,
                "#define $S_%s (%d)\n#define $S_SIZE (%lld)\n#define $S_SIZES {%s}\n",
                is_stai ? "NUM" : "COUNT", total || strcmp(kind, "STATE") != 0 ? sizes.count : 0,
                (long long)total, list.data);
    if (is_stai)
        print_named(macros, prefix, "#define $S_SIZE_BYTES $S_SIZE\n#define $S_ALIGNMENTS {%s}\n",
                    alignments.data);
    return descriptors.data;
}

/* Applications lay segments end to end, and declare arrays of their sizes. */
static Sizes activation_sizes(const StJob *st) {
    Sizes sizes = {0};
    for (int number = 0; number < st->program->pools.count; number++) {
        int32_t bytes = st->program->pools.items[st_pool_numbered(st, number)].bytes;
        LIST_PUSH(st->region, sizes, round_up(MAX(bytes, 1), st_alignment(st->program)));
    }
    return sizes;
}

static void fill_owned_pools(const StJob *st, Filling *filling, Sizes sizes) {
    Text text = text_new(st->region), names = text_new(st->region);
    for (int i = 0; i < sizes.count; i++) {
        text_format(&text, "    STAI_ALIGNED(%d) static uint8_t pool_%d[%lld];\n",
                    st_alignment(st->program), i, (long long)sizes.items[i]);
        list_add(&names, ", ", "pool_%d", i);
    }
    fill(filling, "owned_pools", "%s    const stai_ptr pools[] = {%s};", text.data, names.data);
}

void fill_segments(const StJob *st, Filling *filling, Sizes weights) {
    Text macros = text_new(st->region);
    Sizes activations = activation_sizes(st), states = {0};
    LIST_PUSH(st->region, states, st->program->state_bytes);
    fill(filling, "activations_buffers", "%s",
         print_segments(st, &macros, "ACTIVATION", activations, st->owns_activations));
    fill(filling, "weights_buffers", "%s",
         print_segments(st, &macros, "WEIGHT", weights, !st->binary || st->address));
    if (st->api == ST_AI) print_segments(st, &macros, "STATE", states, st->owns_states);
    fill(filling, "segment_macros", "%s", macros.data);
    if (st->owns_activations) fill_owned_pools(st, filling, activations);
}
