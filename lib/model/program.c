// Linking goes in four steps: group declarations, resolve calls, choose the functions that stand for each
// routine, and spread "reaches a site" from callee to caller.
#include "lib/model/linker.h"

static void routine_free(gpointer data)
{
    Routine *routine = data;
    g_ptr_array_unref(routine->functions);
    g_array_unref(routine->callers);
    g_free(routine);
}

static void family_free(gpointer data)
{
    Family *family = data;
    g_ptr_array_unref(family->declarations);
    g_ptr_array_unref(family->routines);
    g_free(family);
}

Program *program_new(Sources *sources, Sites *sites)
{
    Program *program = g_new(Program, 1);
    *program = (Program){
        .sources = sources,
        .sites = sites,
        .modules = g_ptr_array_new(),
        .routines = g_ptr_array_new_with_free_func(routine_free),
        .assemblies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)asm_free),
        .site_uses = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .variants = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .families = g_ptr_array_new_with_free_func(family_free),
    };
    return program;
}

void program_free(Program *program)
{
    g_ptr_array_unref(program->modules);
    g_ptr_array_unref(program->routines);
    g_hash_table_unref(program->assemblies);
    g_hash_table_unref(program->site_uses);
    g_hash_table_unref(program->variants);
    g_ptr_array_unref(program->owned);
    g_ptr_array_unref(program->families);
    g_free(program);
}

Span piece_span(const Piece *piece)
{
    return (Span){piece->outline->file, piece_token(piece)->offset, piece_token(piece)->length};
}

Span visible_span(const Stream *stream, uint32_t first, uint32_t last)
{
    Place from, to;
    if (first <= last && stream_spelling(stream, first, last, 0, &from, &to) && from.outline->file) {
        uint32_t start = token_at(from.outline, from.token)->offset;
        return (Span){from.outline->file, start, token_end(token_at(to.outline, to.token)) - start};
    }
    const Piece *seen = piece_seen_from(stream, piece_at(stream, first), 0);
    return piece_span(seen->outline->file ? seen : piece_at(stream, first));
}

SourceFile *declaration_file(const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    return piece_seen_from(stream, piece_at(stream, declaration->at), 0)->outline->file;
}

bool is_probe(const Declaration *declaration)
{
    return declaration->at >= declaration->module->stream->probes;
}

const Asm *program_asm(Program *program, const Function *function, const Node *node)
{
    Asm *statement = g_hash_table_lookup(program->assemblies, node);
    if (!statement) {
        statement = asm_read(function_stream(function), node->at);
        g_hash_table_insert(program->assemblies, (Node *)node, statement);
    }
    return statement;
}

// Such a function runs no warp. A macro in its head may stand for `__device__` in a build that we do not see.
static bool is_plain_host(const Function *function)
{
    const Declaration *declaration = function->declaration;
    const Stream *stream = declaration->module->stream;
    const Piece *name = piece_at(stream, declaration->at);
    if (declaration->is_device || declaration->is_kernel || declaration->is_lost || name->context)
        return false;
    for (uint32_t at = declaration_start(name->outline, name->token); at < name->token; at++) {
        const char *word = name->outline->tokens[at].text;
        bool like_macro =
            word[0] == '_' || (strlen(word) > 1 && !strpbrk(word, G_CSET_a_2_z) && g_ascii_isupper(word[0]));
        if (like_macro && !same(word, "__host__") && !among(name->outline->tokens[at + 1].text, ", > ="))
            return false;
    }
    for (uint32_t at = declaration->body; at < declaration->last; at++)
        if (piece_is(stream, at, "threadIdx") || primitive_find(piece_text(stream, at)))
            return false;
    return true;
}

// A template as written is analysed once, and only if the tree has no instance of that text.
static void choose_functions(Linker *linker)
{
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    for (int patterns = 0; patterns <= 1; patterns++)
        EACH (Module, module, linker->program->modules)
            for (Function *function = module->functions; function; function = function->next)
                if (function->is_pattern == patterns &&
                    (g_hash_table_add(covered, GUINT_TO_POINTER(function->declaration->variant)) ||
                     !patterns))
                    use_function(linker, function);
    EACH (Function, function, linker->used) {
        linker->function = function;
        linker->on_host = is_plain_host(function);
        function_walk(function, resolve_node, linker);
    }
    linker->on_host = false;
}

// A name outside every function, as in a table of pointers or an explicit instantiation, takes an address.
static void find_addresses_at_file_scope(Linker *linker, const Module *module)
{
    const Stream *stream = module->stream;
    GHashTable *names = g_hash_table_lookup(linker->by_name, module);
    g_autofree bool *inside = zeroed_array(stream->count + 1, sizeof(bool));
    for (const Declaration *d = module->declarations; d; d = d->next)
        if (d->first <= d->last && d->last < stream->count)
            memset(inside + d->first, true, d->last - d->first + 1);
    for (uint32_t at = 1, start = 0; at < stream->count; at++) {
        start = strchr(";{}", piece_text(stream, at - 1)[0]) ? at : start;
        bool names_value =
            among(piece_text(stream, at - 1), "= & , { (") || piece_is(stream, start, "template");
        if (inside[at] || piece_at(stream, at)->kind != TOKEN_NAME || !names_value)
            continue;
        bool instantiates = piece_is(stream, start, "template") && !piece_is(stream, start + 1, "<");
        EACH (Declaration, named, g_hash_table_lookup(names, piece_text(stream, at))) {
            if (!named->functions || named->class_name || piece_is(stream, start, "enum"))
                continue;
            if (named->is_kernel || !piece_is(stream, start, "template"))
                family_of(named)->address_taken = true;
            for (Function *function = named->functions; function && instantiates;
                 function = function->sibling)
                if (function->is_pattern)
                    use_function(linker, function);
        }
    }
}

static void spread_reach(Linker *linker)
{
    g_autoptr(GPtrArray) reaching = g_ptr_array_new();
    EACH (Function, function, linker->used)
        if (function->reaches_site)
            g_ptr_array_add(reaching, function);
    EACH (Function, function, reaching) {
        Routine *routine = function->declaration->routine;
        if (routine->reaches_site)
            continue;
        routine->reaches_site = true;
        if (family_of(function->declaration)->address_taken && !function->declaration->is_kernel) {
            EACH_ITEM (Use, use, linker->indirect_calls) {
                linker->function = use->function;
                if (use->node->call->written == function->parameter_count && !use->node->call->launches) {
                    g_ptr_array_add(use->node->call->declarations, function->declaration);
                    add_target(linker, use->node, function);
                }
            }
        }
        EACH_ITEM (Use, caller, routine->callers) {
            if (!caller->function->reaches_site && !caller->node->call->launches) {
                caller->function->reaches_site = true;
                g_ptr_array_add(reaching, caller->function);
            }
        }
    }
}

void program_link(Program *program)
{
    g_ptr_array_set_size(program->routines, 0);
    g_ptr_array_set_size(program->families, 0);
    g_ptr_array_set_size(program->owned, 0);
    g_hash_table_remove_all(program->site_uses);
    EACH (Site, site, program->sites->all)
        site->to_cuda = site->to_project = false;
    g_autoptr(GHashTable) by_identity = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) everywhere = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    g_autoptr(GArray) indirect_calls = g_array_new(FALSE, FALSE, sizeof(Use));
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    Linker linker = {program, by_identity, by_name, everywhere, classes, used, indirect_calls, NULL, false};
    group_declarations(&linker);
    EACH (Module, module, program->modules)
        find_addresses_at_file_scope(&linker, module);
    choose_functions(&linker);
    spread_reach(&linker);
}
