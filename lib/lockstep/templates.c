// A template that has no instance is run as written, and its constants are worked out from tokens. A
// parameter takes what the call or the launch spells, as in `reduce<T, 2 * TILE><<<...>>>`. Above the launch,
// any use of the template in its unit will do, such as an explicit instantiation. Failing that, some runs
// guess.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

enum { DEEPEST_DEFINITION = 12, LARGEST_GUESS = 1024, BLOCK_GUESS = 256, WIDTH_GUESS = 8 };

typedef struct {
    Operand operand;
    int made;
} TemplateValue;

// Where some tokens stand.
typedef struct {
    Setup *setup;
    const Index *index;
    uint32_t at;
    const Caller *caller; // of the function there; NULL in the root and above it
    bool is_above_root;
    int depth;
    const char *tried_name; // a parameter that has `tried_value` for now
    int64_t tried_value;
    int *made;
} Scope;

static Operand look_up(void *context, const char *name, bool defined);

// The pieces [first, end).
static Operand evaluate(Scope scope, uint32_t first, uint32_t end)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    const Stream *stream = scope.index->stream;
    // A constant is found by its last name, and only where that is unique.
    for (uint32_t at = first; at < end; at++)
        if (!piece_is(stream, at, "::") &&
            !(piece_at(stream, at)->kind == TOKEN_NAME && piece_is(stream, at + 1, "::")))
            g_ptr_array_add(words, (char *)piece_text(stream, at));
    scope.at = first;
    return ++scope.depth < DEEPEST_DEFINITION ? condition_evaluate(words, look_up, &scope) : (Operand){0};
}

static GArray *list_in_angles(const Stream *stream, uint32_t open)
{
    return parameters_of(stream, open,
                         piece_is(stream, open, "<") ? piece_closing_angle(stream, open, stream->count)
                                                     : NOWHERE);
}

// Where the unit gives the template its arguments, outside the template itself.
static const GArray *uses_of(const Scope *scope, const Item *item)
{
    const Stream *stream = scope->index->stream;
    GArray *uses = g_hash_table_lookup(scope->setup->template_uses, item);
    if (uses)
        return uses;
    g_hash_table_insert(scope->setup->template_uses, (Item *)item,
                        uses = g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    const char *name = piece_text(stream, item->name);
    for (uint32_t at = 0; at + 1 < stream->count; at++)
        if (stream->pieces[at].text == name && piece_is(stream, at + 1, "<") &&
            (at < item->first || at > item->last))
            g_array_append_val(uses, at);
    return uses;
}

// The piece of a call that names the function, or its class.
static uint32_t name_in_call(Use call, const char *name)
{
    const Stream *stream = function_stream(call.function);
    const uint32_t at = call.node->at,
                   qualifier = piece_is(stream, at - 1, "::") ? called_name(stream, at - 1) : NOWHERE;
    return piece_text(stream, at) == name ? at : piece_text(stream, qualifier) == name ? qualifier : NOWHERE;
}

// The place that names the template on the way here. Its `index` is NULL if there is none.
static Scope find_use(const Scope *scope, const Item *item)
{
    const char *name = piece_text(scope->index->stream, item->name);
    const Setup *setup = scope->setup;
    Scope use = *scope;
    for (const Caller *caller = scope->caller; caller; caller = use.caller) {
        use.index = caller->call.function->declaration->module->index;
        use.caller = caller->outer;
        if ((use.at = name_in_call(caller->call, name)) != NOWHERE)
            return use;
    }
    const Declaration *root = setup->root.function->declaration;
    const bool is_root =
        root->module->index == scope->index && item->first <= root->body && root->body <= item->last;
    use.is_above_root = scope->is_above_root || is_root;
    use.index = NULL;
    if (!scope->is_above_root && is_root && setup->instance.node &&
        (use.at = name_in_call(setup->instance, name)) != NOWHERE) {
        use.index = setup->instance.function->declaration->module->index;
    } else if (use.is_above_root && uses_of(scope, item)->len) {
        use.index = scope->index;
        use.at = g_array_index(uses_of(scope, item), uint32_t, setup->seed % uses_of(scope, item)->len);
    }
    return use;
}

// Whether the name is the last argument of a call whose name begins so, somewhere in the item.
static bool is_passed_to(const Stream *stream, const Item *item, const char *name, const char *callee)
{
    for (uint32_t at = item->first; at < item->last; at++)
        if (piece_text(stream, at) == name && piece_is(stream, at + 1, ")") &&
            g_str_has_prefix(piece_text(stream, piece_partner(stream, at + 1) - 1), callee))
            return true;
    return false;
}

static bool passes_assertions(Scope scope, const Item *item)
{
    const Stream *stream = scope.index->stream;
    for (uint32_t at = item->body; at < item->last; at++) {
        const Operand holds = piece_is(stream, at, "static_assert")
                                  ? evaluate(scope, at + 2, piece_find(stream, at + 2, item->last, ", )"))
                                  : (Operand){0};
        if (holds.known && !holds.value)
            return false;
    }
    return true;
}

// The largest number that the code allows, since one below the size of the block would split warps that the
// real one leaves whole. A shuffle's width is of interest only where it makes groups.
static TemplateValue largest_allowed(const Scope *scope, const Item *item, const Parameter *parameter)
{
    const Stream *stream = scope->index->stream;
    const char *name = piece_text(stream, parameter->name);
    const bool is_width = is_passed_to(stream, item, name, "__shfl");
    Scope trial = *scope;
    trial.tried_name = name;
    trial.tried_value = piece_is(stream, parameter->first, "bool")
                            ? (int64_t)((scope->setup->seed / 2 ^ parameter->name) & 1)
                        : is_width                                                 ? WIDTH_GUESS
                        : name_suggests_warp_size(name)                            ? WARP
                        : strcasestr(name, "block") || strcasestr(name, "threads") ? BLOCK_GUESS
                                                                                   : LARGEST_GUESS;
    for (; !passes_assertions(trial, item); trial.tried_value /= 2)
        if (trial.tried_value <= 1)
            return (TemplateValue){0};
    return (TemplateValue){operand_of(BASIS_LITERAL, trial.tried_value), is_width ? 0 : MADE_ARGUMENT};
}

static Operand guess(const Scope *scope, const Item *item, const Parameter *parameter)
{
    const Stream *stream = scope->index->stream;
    if (!scope->setup->may_guess || scope->tried_name ||
        among(piece_text(stream, parameter->first), "typename class template")) {
        scope->setup->lacks_arguments = true;
        return (Operand){0};
    }
    gpointer key = GSIZE_TO_POINTER(lockstep_hash(GPOINTER_TO_SIZE(item), parameter->name));
    TemplateValue *known = g_hash_table_lookup(scope->setup->template_values, key);
    if (!known) {
        const TemplateValue guessed = largest_allowed(scope, item, parameter);
        g_hash_table_insert(scope->setup->template_values, key, known = g_memdup2(&guessed, sizeof guessed));
    }
    *scope->made |= known->made;
    scope->setup->has_guessed |= known->operand.known;
    return known->operand;
}

static Operand argument_for(const Scope *scope, const Item *item, const Parameter *parameter, guint position)
{
    const Scope use = find_use(scope, item);
    if (!use.index)
        return use.is_above_root ? guess(scope, item, parameter) : (Operand){0};
    g_autoptr(GArray) arguments = list_in_angles(use.index->stream, use.at + 1);
    if (position < arguments->len)
        return evaluate(use, g_array_index(arguments, Parameter, position).first,
                        g_array_index(arguments, Parameter, position).end);
    // An argument that is left out may be deduced instead.
    const Stream *stream = scope->index->stream;
    for (uint32_t at = item->name; at < item->body; at++)
        if (piece_text(stream, at) == piece_text(stream, parameter->name))
            return (Operand){0};
    return evaluate(*scope, parameter->equals + 1, parameter->end);
}

static void note_argument(const Scope *scope, const char *name, Operand argument)
{
    Setup *setup = scope->setup;
    for (int i = 0; i < setup->argument_count; i++)
        if (setup->arguments[i].name == name)
            return;
    if (argument.known && !scope->caller && !scope->is_above_root && !scope->tried_name &&
        setup->argument_count < MOST_INPUTS)
        setup->arguments[setup->argument_count++] = (Input){name, argument.value};
}

// The `=` of the constant that has this name in the function, or else of the only one outside functions.
static uint32_t find_constant(const Scope *scope, const Item *around, const char *name)
{
    const Stream *stream = scope->index->stream;
    for (uint32_t at = scope->at; around && around->kind == ITEM_FUNCTION && at > around->name; at--) {
        at = piece_is(stream, at, "}") ? piece_partner(stream, at) : at;
        if (piece_text(stream, at - 1) != name || !among(piece_text(stream, at), "= , ) ; {") ||
            piece_at(stream, at - 2)->kind != TOKEN_NAME)
            continue;
        const bool is_constant = among(piece_text(stream, at - 3), "const constexpr") ||
                                 among(piece_text(stream, at - 4), "const constexpr");
        return is_constant && piece_is(stream, at, "=") ? at : NOWHERE;
    }
    const GPtrArray *definers = index_definers(scope->index, name);
    const Item *only = definers && definers->len == 1 ? definers->pdata[0] : NULL;
    return only && only->is_constant && !only->is_template && piece_text(stream, only->value - 1) == name
               ? only->value
               : NOWHERE;
}

static Operand look_up(void *context, const char *name, G_GNUC_UNUSED bool defined)
{
    const Scope *scope = context;
    const Stream *stream = scope->index->stream;
    if (among(name, "true false") || name == scope->tried_name)
        return operand_of(BASIS_LITERAL, name == scope->tried_name ? scope->tried_value : same(name, "true"));
    const Item *around = index_item_at(scope->index, scope->at);
    for (const Item *item = around; item && item->name != NOWHERE; item = item->parent) {
        g_autoptr(GArray) parameters = list_in_angles(stream, item->is_template ? item->first + 1 : NOWHERE);
        for (guint i = 0; i < parameters->len; i++) {
            const Parameter *parameter = &g_array_index(parameters, Parameter, i);
            // The parameters of a specialisation, and those after a pack, do not go by position.
            if (piece_is(stream, item->name + 1, "<") || piece_is(stream, parameter->name - 1, "..."))
                break;
            if (piece_text(stream, parameter->name) != name)
                continue;
            const Operand argument = argument_for(scope, item, parameter, i);
            note_argument(scope, name, argument);
            return argument;
        }
    }
    const uint32_t equals = find_constant(scope, around, name);
    if (equals == NOWHERE)
        return name_suggests_warp_size(name) ? operand_of(BASIS_LITERAL, WARP) : (Operand){0};
    return evaluate(*scope, equals + 1, piece_find(stream, equals, stream->count, ", ;"));
}

bool template_text_value(Setup *setup, Use use, uint32_t first, uint32_t end, const Caller *callers,
                         Vector *value)
{
    uint64_t key = GPOINTER_TO_SIZE(use.node);
    for (const Caller *caller = callers; caller; caller = caller->outer)
        key = lockstep_hash(key, GPOINTER_TO_SIZE(caller->call.node));
    TemplateValue *known = g_hash_table_lookup(setup->template_values, GSIZE_TO_POINTER(key));
    if (!known) {
        g_hash_table_insert(setup->template_values, GSIZE_TO_POINTER(key), known = g_new0(TemplateValue, 1));
        const Scope scope = {setup, use.function->declaration->module->index, .caller = callers,
                             .is_above_root = !callers && use.function != setup->root.function,
                             .made = &known->made};
        known->operand = evaluate(scope, first, end);
    }
    *value = vector_of(known->operand.value, known->made);
    return known->operand.known;
}

bool template_value(Setup *setup, Use use, const Caller *callers, Vector *value)
{
    return use.function->is_pattern && use.node->first != NOWHERE &&
           template_text_value(setup, use, use.node->first, use.node->last + 1, callers, value);
}
