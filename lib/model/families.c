// Groups the declarations of all modules into families, and their definitions into routines.
#include "lib/model/linker.h"

Family *family_of(const Declaration *declaration)
{
    Family *family = declaration->family;
    while (family && family->merged_into)
        family = family->merged_into;
    return family;
}

static void merge(Family *into, Family *from)
{
    if (into == from)
        return;
    if (into->declarations->len < from->declarations->len) {
        merge(from, into);
        return;
    }
    from->merged_into = into;
    into->has_pointer |= from->has_pointer;
    into->address_taken |= from->address_taken;
    g_ptr_array_extend(into->declarations, from->declarations, NULL, NULL);
}

GHashTable *list_table(GHashFunc hash, GEqualFunc equal)
{
    return g_hash_table_new_full(hash, equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static void list_add(GHashTable *table, const void *key, void *item)
{
    GPtrArray *list = g_hash_table_lookup(table, key);
    if (!list)
        g_hash_table_insert(table, (void *)key, list = g_ptr_array_new());
    g_ptr_array_add(list, item);
}

// Puts the declaration in one family with the first that had the same key.
static void join_by(GHashTable *firsts, const void *key, Declaration *declaration)
{
    const Declaration *first = g_hash_table_lookup(firsts, key);
    if (first)
        merge(family_of(first), family_of(declaration));
    else
        g_hash_table_insert(firsts, (void *)key, declaration);
}

static guint variant_of(Program *program, const Declaration *declaration)
{
    GByteArray *tokens = g_byte_array_new();
    for (uint32_t at = declaration->body; at < declaration->last; at++) {
        const Token *token = piece_token(piece_at(declaration->module->stream, at));
        g_byte_array_append(tokens, (const guint8 *)&token, sizeof(gpointer));
    }
    g_autoptr(GBytes) key = g_byte_array_free_to_bytes(tokens);
    if (!g_hash_table_contains(program->variants, key))
        g_hash_table_insert(program->variants, g_bytes_ref(key),
                            GUINT_TO_POINTER(g_hash_table_size(program->variants) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(program->variants, key));
}

static void add_routine(Program *program, GHashTable *routines, Declaration *declaration)
{
    const Token *brace = piece_token(piece_at(declaration->module->stream, declaration->body));
    declaration->variant = declaration->variant ? declaration->variant : variant_of(program, declaration);
    declaration->routine = is_probe(declaration) ? NULL : g_hash_table_lookup(routines, brace);
    if (declaration->routine)
        return;
    declaration->routine = g_new(Routine, 1);
    *declaration->routine =
        (Routine){declaration, g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(Use)), false};
    g_ptr_array_add(program->routines, declaration->routine);
    g_hash_table_insert(routines, (Token *)brace, declaration->routine);
}

static void read_parameters(Program *program, Declaration *d)
{
    const Stream *stream = d->module->stream;
    g_ptr_array_add(program->parameter_lists, d->parameters = parameters_of(stream, d->open, d->close));
    d->takes_references = piece_find(stream, d->open + 1, d->close, "& &&") < d->close;
}

static void group_module(Linker *linker, Module *module, GHashTable *lowered, GHashTable *by_place,
                         GHashTable *routines)
{
    g_autoptr(GHashTable) by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *names = list_table(g_str_hash, g_str_equal);
    g_hash_table_insert(linker->by_name, module, names);
    for (Declaration *declaration = module->declarations; declaration; declaration = declaration->next) {
        list_add(names, declaration->name, declaration);
        if (!declaration->parameters)
            read_parameters(linker->program, declaration);
        if (!declaration->is_pointer && !g_hash_table_contains(lowered, declaration->name))
            continue;
        declaration->family = g_new0(Family, 1);
        declaration->family->declarations = g_ptr_array_new();
        declaration->family->routines = g_ptr_array_new();
        g_ptr_array_add(declaration->family->declarations, declaration);
        g_ptr_array_add(linker->program->families, declaration->family);
        join_by(by_identity, declaration->identity, declaration);
        uint32_t mark = declaration->open == NOWHERE ? declaration->at : declaration->open;
        join_by(by_place, piece_token(piece_at(module->stream, mark)), declaration);
        if (!declaration->functions)
            continue;
        add_routine(linker->program, routines, declaration);
        list_add(linker->everywhere, declaration->name, declaration);
        if (declaration->is_external)
            list_add(linker->by_identity, declaration->identity, declaration);
    }
}

static gpointer meaning_key(const Declaration *definition)
{
    return GSIZE_TO_POINTER(hash_mix(definition->meaning, GPOINTER_TO_SIZE(body_token(definition))));
}

// Only the first unit that has a function lowers its body.
static void find_lowered(Program *program)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    for (int has_functions = 1; has_functions >= 0; has_functions--) {
        EACH (Module, module, program->modules) {
            for (Declaration *d = module->declarations; d; d = d->next) {
                if (d->body == NOWHERE || (d->functions != NULL) != has_functions)
                    continue;
                d->lowered = has_functions ? d : g_hash_table_lookup(firsts, meaning_key(d));
                if (has_functions && !g_hash_table_contains(firsts, meaning_key(d)))
                    g_hash_table_insert(firsts, meaning_key(d), d);
            }
        }
    }
}

static bool is_defined(const Family *family)
{
    EACH (Declaration, declaration, family->declarations)
        if (declaration->body != NOWHERE)
            return true;
    return false;
}

void group_declarations(Linker *linker)
{
    Program *program = linker->program;
    g_autoptr(GHashTable) lowered = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) routines = g_hash_table_new(NULL, NULL);
    EACH (Module, module, program->modules) {
        for (Declaration *d = module->declarations; d; d = d->next) {
            d->module = module;
            d->family = NULL;
            d->routine = NULL;
            d->functions = NULL;
            d->lowered = NULL;
        }
        for (Function *function = module->functions; function; function = function->next) {
            function->sibling = function->declaration->functions;
            function->declaration->functions = function;
            function->used = function->reaches_site = false;
            function->targeted_in = 0;
            g_hash_table_add(lowered, (char *)function->declaration->name);
        }
    }
    find_lowered(program);
    EACH (Module, module, program->modules)
        group_module(linker, module, lowered, by_place, routines);
    // A prototype that shares no header with its definition finds it as a linker would.
    EACH (Family, family, program->families) {
        const Declaration *prototype = family->declarations->pdata[0];
        if (!family->merged_into && !is_defined(family) && !prototype->is_pointer)
            EACH (Declaration, definition, g_hash_table_lookup(linker->by_identity, prototype->identity))
                merge(family_of(prototype), family_of(definition));
    }
    // A template's parameter changes its type together with all the functions that it may stand for.
    EACH (Module, module, program->modules) {
        for (const Binding *binding = module->bindings; binding; binding = binding->next) {
            family_of(binding->pointer)->has_pointer = true;
            if (binding->function && binding->function->family)
                merge(family_of(binding->pointer), family_of(binding->function));
            else
                family_of(binding->pointer)->address_taken = true;
        }
    }
    EACH (Routine, routine, program->routines)
        g_ptr_array_add(family_of(routine->declaration)->routines, routine);
}
