#include "formats/coreml/mil/program.h"

#include <string.h>

MilOperation *mil_operation_new(Importer *im, int *count, MilBlock *block, const char *type) {
    if (++*count > LIMIT_NODES_READ)
        error_set(im->error, "it has more operations than the limit of %d", LIMIT_NODES_READ);
    if (im->error->failed) return NULL;
    MilOperation *operation = NEW(im->region, MilOperation);
    operation->type = type;
    LIST_PUSH(im->region, block->operations, operation);
    return operation;
}

void mil_bind(Region *region, MilOperation *operation, const char *parameter, MilBinding binding) {
    int last = operation->arguments.count - 1;
    if (last < 0 || strcmp(operation->arguments.items[last].parameter, parameter) != 0) {
        LIST_PUSH(region, operation->arguments, (MilArgument){.parameter = parameter});
        last++;
    }
    LIST_PUSH(region, operation->arguments.items[last].bindings, binding);
}

void mil_set_attribute(Region *region, MilOperation *operation, const char *name,
                       const MilLiteral *value) {
    if (strcmp(name, "name") != 0)
        mil_bind(region, operation, name, (MilBinding){.literal = value});
    else if (value->texts.count)
        operation->label = value->texts.items[0];
}

void mil_visit_reads(const MilOperation *operation, MilVisit *visit, void *context) {
    for (int i = 0; i < operation->arguments.count; i++) {
        const MilArgument *argument = &operation->arguments.items[i];
        for (int k = 0; k < argument->bindings.count; k++)
            if (argument->bindings.items[k].variable)
                visit(context, argument->bindings.items[k].variable);
    }
    for (int i = 0; i < operation->blocks.count; i++) {
        const MilBlock *block = operation->blocks.items[i];
        for (int k = 0; k < block->operations.count; k++)
            mil_visit_reads(block->operations.items[k], visit, context);
        for (int k = 0; k < block->outputs.count; k++) visit(context, block->outputs.items[k]);
    }
}

/* A neural network's branches and loops have no outputs: what their layers write stays. */
void mil_visit_writes(const MilOperation *operation, MilVisit *visit, void *context) {
    for (int i = 0; i < operation->outputs.count; i++)
        visit(context, operation->outputs.items[i].name);
    for (int i = 0; !operation->outputs.count && i < operation->blocks.count; i++) {
        const MilBlock *block = operation->blocks.items[i];
        for (int k = 0; k < block->operations.count; k++)
            mil_visit_writes(block->operations.items[k], visit, context);
    }
}
