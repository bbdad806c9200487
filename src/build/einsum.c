/* Operands are contracted in pairs from the left, each pair as one matrix product. The axes that an
 * ellipsis stands for get digits as labels, counted from the last, so that they broadcast. */
#include "build/einsum.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    char of[2 * LIMIT_RANK + 1];
} Labels;

typedef struct {
    Tensor *tensor;
    Labels labels;
} Term;

static int length_of(const Labels *labels) {
    return (int)strlen(labels->of);
}

static int place_of(const Labels *labels, char label) {
    const char *at = strchr(labels->of, label);
    return at ? (int)(at - labels->of) : -1;
}

static bool append(Labels *labels, char label) {
    int length = length_of(labels);
    if (length == 2 * LIMIT_RANK || place_of(labels, label) >= 0) return false;
    labels->of[length] = label;
    return true;
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Reads up to the next comma or arrow. An ellipsis stands for `hidden` axes. */
static bool read_labels(const char **text, int hidden, Labels *labels) {
    for (const char *at = *text;; *text = ++at) {
        if (strncmp(at, "...", 3) == 0) {
            for (int k = hidden; k-- > 0;)
                if (!append(labels, (char)('0' + k))) return false;
            at += 2;
        } else if (is_letter(*at)) {
            if (!append(labels, *at)) return false;
        } else if (*at != ' ') {
            return true;
        }
    }
}

/* The ellipsis, then in order the letters that come once. */
static bool implicit_result(const Term *terms, int count, int hidden, Labels *result) {
    const char *ellipsis = "...";
    bool fits = read_labels(&ellipsis, hidden, result);
    for (int code = 'A'; code <= 'z'; code++) {
        char label = (char)code;
        int uses = 0;
        for (int i = 0; i < count; i++) uses += place_of(&terms[i].labels, label) >= 0;
        if (uses == 1) fits &= append(result, label);
    }
    return fits;
}

static bool read_equation(const char *text, Term *terms, int count, Labels *result) {
    int most_hidden = 0;
    for (int i = 0; i < count; i++) {
        if (i && *text++ != ',') return false;
        const char *start = text;
        Labels letters = {0};
        if (!read_labels(&start, 0, &letters)) return false;
        int rank = terms[i].tensor->shape.rank, hidden = rank - length_of(&letters);
        most_hidden = MAX(most_hidden, hidden);
        if (!read_labels(&text, hidden, &terms[i].labels) || length_of(&terms[i].labels) != rank)
            return false;
    }
    if (!*text) return implicit_result(terms, count, most_hidden, result);
    if (strncmp(text, "->", 2) != 0) return false;
    text += 2;
    return read_labels(&text, most_hidden, result) && !*text;
}

static int32_t size_of(const Term *term, char label) {
    int place = place_of(&term->labels, label);
    return place < 0 ? 1 : term->tensor->shape.dim[place];
}

/* Sums over the axes that are not in `wanted`, and puts the rest in its order. */
static Tensor *arrange(Builder *b, const Term *term, const Labels *wanted) {
    Labels kept = {0};
    unsigned summed = 0;
    for (int k = 0; term->labels.of[k]; k++) {
        if (place_of(wanted, term->labels.of[k]) < 0)
            summed |= 1u << k;
        else
            append(&kept, term->labels.of[k]);
    }
    if (length_of(&kept) != length_of(wanted))
        return builder_fail(b, "einsum: the result has an axis that no operand has");
    int32_t order[LIMIT_RANK];
    for (int k = 0; wanted->of[k]; k++) order[k] = place_of(&kept, wanted->of[k]);
    Tensor *x = summed ? build_reduce(b, REDUCE_SUM, term->tensor, summed, false) : term->tensor;
    return build_transpose(b, x, order, length_of(wanted));
}

/* The term as [batch, rows, columns], or as a plain matrix if there are no batch axes. */
static Tensor *as_matrices(Builder *b, const Term *term, const Term *other,
                           const Labels *const groups[3]) {
    Labels all = {0};
    Shape whole = {0};
    int64_t sizes[3] = {1, 1, 1};
    for (int g = 0; g < 3; g++)
        for (const char *label = groups[g]->of; *label; label++) {
            int32_t size = MAX(size_of(term, *label), size_of(other, *label));
            append(&all, *label);
            whole.dim[whole.rank++] = size;
            sizes[g] = size_mul(sizes[g], size);
        }
    Tensor *x = build_broadcast(b, arrange(b, term, &all), whole);
    int32_t rows = saturate_i32(sizes[1]), columns = saturate_i32(sizes[2]);
    return build_reshape(
        b, x, *groups[0]->of ? SHAPE(saturate_i32(sizes[0]), rows, columns) : SHAPE(rows, columns));
}

/* `needed` is by label: whether the result or a later operand has it. */
static Term contract(Builder *b, const Term *x, const Term *y, const bool *needed) {
    Labels batch = {0}, rows = {0}, inner = {0}, columns = {0};
    for (const char *label = x->labels.of; *label; label++) {
        if (place_of(&y->labels, *label) >= 0)
            append(needed[(int)*label] ? &batch : &inner, *label);
        else if (needed[(int)*label])
            append(&rows, *label);
    }
    for (const char *label = y->labels.of; *label; label++)
        if (place_of(&x->labels, *label) < 0 && needed[(int)*label]) append(&columns, *label);
    Term result = {0};
    Shape shape = {0};
    const Labels *const kept[] = {&batch, &rows, &columns};
    for (int g = 0; g < COUNT_OF(kept); g++)
        for (const char *label = kept[g]->of; *label; label++) {
            if (shape.rank == LIMIT_RANK)
                return (Term){.tensor = builder_fail(b, "einsum: more than %d axes", LIMIT_RANK)};
            append(&result.labels, *label);
            shape.dim[shape.rank++] = MAX(size_of(x, *label), size_of(y, *label));
        }
    Tensor *left = as_matrices(b, x, y, (const Labels *const[]){&batch, &rows, &inner});
    Tensor *right = as_matrices(b, y, x, (const Labels *const[]){&batch, &inner, &columns});
    result.tensor = build_reshape(b, build_matmul(b, left, right, NO_QUANT), shape);
    return result;
}

Tensor *build_einsum(Builder *b, const char *equation, Tensor *const *operands, int count) {
    Term *terms = NEW_ARRAY(b->region, Term, count);
    for (int i = 0; i < count; i++) terms[i].tensor = operands[i];
    Labels result = {0};
    if (count < 1 || !read_equation(equation, terms, count, &result))
        return builder_fail(b, "einsum '%s' does not fit its operands, or takes a diagonal",
                            printable(b->region, equation));
    int last_use[128] = {0};
    for (int i = 0; i <= count; i++)
        for (const char *label = i < count ? terms[i].labels.of : result.of; *label; label++)
            last_use[(int)*label] = i;
    Term product = terms[0];
    for (int i = 1; i < count && !builder_failed(b); i++) {
        bool needed[COUNT_OF(last_use)];
        for (int label = 0; label < COUNT_OF(last_use); label++)
            needed[label] = last_use[label] > i;
        product = contract(b, &product, &terms[i], needed);
    }
    return builder_failed(b) ? product.tensor : arrange(b, &product, &result);
}
