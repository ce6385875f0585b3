// A new parameter or capture may flip a trait, and the copy of a label may stand where a name means another
// thing. So each old function needs a new one in which every constant and variable that both spell is alike.
#include "lib/edit/reparse.h"
#include "lib/limits.h"

// What one text stands for, in all its places in a function.
typedef struct {
    uint64_t meanings; // the sum of their distinct hashes
    uint32_t first, last;
    bool is_variable;
} Spelling;

typedef struct {
    const Stream *stream;
    GHashTable *spellings; // a hash of the text -> Spelling *
    GHashTable *counted;   // hashes of a text and a meaning
} Survey;

static void add_meaning(Survey *survey, Spelling spelling, uint64_t meaning)
{
    uint64_t text = spelling.is_variable;
    for (uint32_t at = spelling.first; at <= spelling.last; at++)
        if (!among(piece_text(survey->stream, at), "( )")) // a copy may get some
            text = hash_mix(text, g_str_hash(piece_text(survey->stream, at)));
    Spelling *known = g_hash_table_lookup(survey->spellings, GSIZE_TO_POINTER(text));
    if (!known)
        g_hash_table_insert(survey->spellings, GSIZE_TO_POINTER(text),
                            known = g_memdup2(&spelling, sizeof spelling));
    if (g_hash_table_add(survey->counted, GSIZE_TO_POINTER(hash_mix(text, meaning))))
        known->meanings += hash_mix(text, meaning);
}

static bool add_constant(Node *node, void *context)
{
    Survey *survey = context;
    const bool has_value =
        node->kind == NODE_CONSTANT || (node->kind == NODE_UNIFORM && node->has_usual_value);
    if (has_value && node->last < survey->stream->count)
        add_meaning(survey, (Spelling){.first = node->first, .last = node->last}, node->value);
    return true;
}

static GHashTable *spellings_of(const Function *function, const Stream *stream)
{
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    Survey survey = {stream, g_hash_table_new_full(NULL, NULL, NULL, g_free), counted};
    function_walk(function, add_constant, &survey);
    for (int i = 0; i < function->variable_count; i++) {
        const Variable *variable = &function->variables[i];
        const Type type = variable->type;
        // A closure grows by the mask that it captures.
        if (piece_at(stream, variable->at)->kind == TOKEN_NAME && type.kind != TYPE_RECORD &&
            (type.kind != TYPE_UNKNOWN || type.bits))
            add_meaning(&survey, (Spelling){.first = variable->at, .last = variable->at, .is_variable = true},
                        hash_mix(hash_mix(type.bits ? TYPE_INTEGER : type.kind, type.is_signed), type.size));
    }
    return survey.spellings;
}

// The first in the source; NULL if there is none.
static const Spelling *difference(GHashTable *old, GHashTable *new)
{
    const Spelling *first = NULL;
    GHashTableIter spellings;
    g_hash_table_iter_init(&spellings, old);
    for (gpointer text, value; g_hash_table_iter_next(&spellings, &text, &value);) {
        const Spelling *before = value, *after = g_hash_table_lookup(new, text);
        if (after && after->meanings != before->meanings && (!first || before->first < first->first))
            first = before;
    }
    return first;
}

static void compare_function(const Function *function, const Item *item, const GPtrArray *remade,
                             GArray *breakages)
{
    const Stream *stream = function_stream(function);
    g_autoptr(GHashTable) old = spellings_of(function, stream);
    const Spelling *changed = NULL;
    EACH (GHashTable, new, remade)
        if (!(changed = difference(old, new)))
            return;
    g_assert(changed);
    g_autofree char *text = stream_quote(stream, changed->first, changed->last);
    const Breakage breakage = {
        function->declaration->module, item->first, item->last,
        g_strdup_printf("`%s` would have another %s", text, changed->is_variable ? "type" : "value")};
    g_array_append_val(breakages, breakage);
}

// A lambda lies in the item of the function around it.
static gpointer function_key(const Function *function, const Item *old_item)
{
    return GSIZE_TO_POINTER(
        hash_mix(GPOINTER_TO_SIZE(old_item), function->declaration->is_lambda * 2 + function->is_pattern));
}

void compare_constants(const Module *old, const Remake *remake, const Module *new, GArray *breakages)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) remade = multimap_new();
    for (const Function *function = new->functions; function; function = function->next) {
        const Item *item = index_item_at(remake->index, function->declaration->body);
        if (!item || !remake->old_items[item->id] || remake_forwards(remake, item))
            continue;
        GHashTable *spellings = spellings_of(function, remake->index->stream);
        g_ptr_array_add(owned, spellings);
        multimap_add(remade, function_key(function, remake->old_items[item->id]), spellings);
    }
    for (const Function *function = old->functions; function; function = function->next) {
        const Item *item = index_item_at(remake->old_index, function->declaration->body);
        const GPtrArray *candidates = g_hash_table_lookup(remade, function_key(function, item));
        // Past their limit, the two modules need not have the same instances.
        const bool may_be_missing = function->declaration->is_template && !function->is_pattern &&
                                    MAX(old->instances, new->instances) > limits[LIMIT_INSTANCES] &&
                                    !function->reaches_site;
        if (candidates && !may_be_missing)
            compare_function(function, item, candidates, breakages);
    }
}
