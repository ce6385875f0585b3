// Linking goes in four steps: group declarations, choose the functions that stand for each routine, resolve
// calls, and spread "reaches a site" from callee to caller.
#include "lib/model/linker.h"
#include "lib/pp/worlds.h"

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
        .parameter_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
        .families = g_ptr_array_new_with_free_func(family_free),
        .strings = g_string_chunk_new(1 << 10),
        .site_meanings = g_hash_table_new(NULL, NULL),
        .loose_lambdas = g_hash_table_new(NULL, NULL),
        .changing_fields = g_hash_table_new(g_str_hash, g_str_equal),
        .barrier_hosts = g_hash_table_new(NULL, NULL),
        .analysed = g_hash_table_new(NULL, NULL),
        .macro_sites = g_hash_table_new(NULL, NULL),
        .unseen_uses = g_hash_table_new(NULL, NULL),
        .unseen_arms = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .missing_headers = g_hash_table_new(NULL, NULL),
        .in_failed_units = g_hash_table_new(NULL, NULL),
        .stand_ins = g_hash_table_new(NULL, NULL),
        .units = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .mains = g_ptr_array_new(),
    };
    return program;
}

void program_free(Program *program)
{
    g_ptr_array_unref(program->modules);
    g_ptr_array_unref(program->mains);
    g_ptr_array_unref(program->routines);
    GHashTable *tables[] = {program->assemblies,    program->site_uses,       program->variants,
                            program->site_meanings, program->loose_lambdas,   program->changing_fields,
                            program->analysed,      program->macro_sites,     program->unseen_uses,
                            program->unseen_arms,   program->missing_headers, program->in_failed_units,
                            program->barrier_hosts, program->stand_ins,       program->units};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_string_chunk_free(program->strings);
    g_ptr_array_unref(program->owned);
    g_ptr_array_unref(program->parameter_lists);
    g_ptr_array_unref(program->families);
    g_free(program);
}

bool only_runs_in_lockstep(const Program *program, Use use)
{
    const Stream *stream = function_stream(use.function);
    const Piece *piece = piece_seen_from(stream, piece_at(stream, use.node->first), 0);
    return !(arm_worlds(program->sources, piece->outline, piece_token(piece)->arm) &
             worlds_without_lockstep());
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

void program_doubt_callers(Program *program, Family *family, Span span, const char *format, ...)
{
    if (family->unknown_callers)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    family->unknown_callers = g_string_chunk_insert_const(program->strings, why);
    family->unknown_at = span;
}

void program_add_unit(Program *program, const Stream *stream)
{
    guint number = program->mains->len;
    if (!g_ptr_array_find(program->mains, stream->main, &number))
        g_ptr_array_add(program->mains, stream->main);
    EACH_ITEM (FileVisit, visit, stream->files) {
        GArray *bits = g_hash_table_lookup(program->units, visit->outline->file);
        if (!bits)
            g_hash_table_insert(program->units, visit->outline->file,
                                bits = g_array_new(FALSE, TRUE, sizeof(guint64)));
        g_array_set_size(bits, MAX(bits->len, number / 64 + 1));
        g_array_index(bits, guint64, number / 64) |= UINT64_C(1) << number % 64;
    }
}

int program_count_units(const Program *program, const Declaration *declaration)
{
    int count = 0;
    EACH_ITEM (guint64, bits, (GArray *)g_hash_table_lookup(program->units, declaration_file(declaration)))
        count += __builtin_popcountll(*bits);
    return count;
}

bool declarations_meet(const Program *program, const Declaration *a, const Declaration *b)
{
    const GArray *ours = g_hash_table_lookup(program->units, declaration_file(a)),
                 *theirs = g_hash_table_lookup(program->units, declaration_file(b));
    for (guint i = 0; i < MIN(ours->len, theirs->len); i++)
        if (g_array_index(ours, guint64, i) & g_array_index(theirs, guint64, i))
            return true;
    return false;
}

void program_note_unseen_arm(Program *program, const Piece *body, Span span)
{
    g_hash_table_insert(program->unseen_arms, (Token *)piece_token(body), g_memdup2(&span, sizeof span));
}

// A template as written stands in where the tree has no instance of that text, once for each meaning, and for
// explicit instantiations.
static void choose_functions(Linker *linker)
{
    g_autoptr(GHashTable) instantiated = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) meanings = g_hash_table_new(NULL, NULL);
    for (int patterns = 0; patterns <= 1; patterns++) {
        EACH (Module, module, linker->program->modules) {
            for (Function *function = module->functions; function; function = function->next) {
                const Declaration *d = function->declaration;
                if (function->is_pattern != patterns)
                    continue;
                if (!patterns)
                    g_hash_table_add(instantiated, GUINT_TO_POINTER(d->variant));
                bool is_explicit = g_hash_table_contains(linker->program->stand_ins, body_token(d));
                bool stands_in =
                    patterns &&
                    (is_explicit ||
                     (d->on_path && !g_hash_table_contains(instantiated, GUINT_TO_POINTER(d->variant))));
                if ((!patterns && (d->on_path || d->is_lambda)) ||
                    (stands_in && g_hash_table_add(meanings, GSIZE_TO_POINTER(d->meaning + d->variant))))
                    use_function(linker, function);
                family_of(d)->address_taken |= is_explicit && d->is_kernel;
            }
        }
    }
}

static void resolve_calls(Linker *linker)
{
    for (; linker->resolved < linker->used->len; trace_callables(linker)) {
        while (linker->resolved < linker->used->len) {
            linker->function = linker->used->pdata[linker->resolved++];
            function_walk(linker->function, resolve_node, linker);
        }
    }
    judge_callables(linker);
}

static void account_for_strays(Linker *linker, const Module *module)
{
    GHashTable *names = g_hash_table_lookup(linker->by_name, module);
    for (const Stray *stray = module->strays; stray; stray = stray->next) {
        const char *name = piece_text(module->stream, stray->at);
        const GPtrArray *named = g_hash_table_lookup(names, name);
        Span span = visible_span(module->stream, stray->at, stray->at);
        EACH (Declaration, candidate, named ? named : g_hash_table_lookup(linker->everywhere, name))
            if (candidate->family &&
                (!stray->declaration || family_of(stray->declaration) == family_of(candidate)))
                program_doubt_callers(linker->program, family_of(candidate), span,
                                      "it is named here, but not in a call that could be followed");
    }
    for (const Declaration *d = module->declarations; d; d = d->next) {
        Site *site = site_of_piece(linker->program->sites, piece_at(module->stream, d->at));
        if (site && !d->is_lost)
            add_meaning(linker->program, site, MEANS_DECLARATION);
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
    g_hash_table_remove_all(program->site_meanings);
    g_hash_table_remove_all(program->loose_lambdas);
    g_autoptr(GHashTable) by_identity = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) everywhere = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) used = g_ptr_array_new();

    Linker linker = {program, by_identity, by_name, everywhere, NULL, used, 0, NULL, NULL, 0};
    group_declarations(&linker);
    choose_functions(&linker);
    linker.callables = callables_new(program);
    resolve_calls(&linker);
    callables_free(linker.callables);
    EACH (Module, module, program->modules)
        account_for_strays(&linker, module);
    spread_reach(&linker);
}

bool routine_is_only_an_alternative(const Routine *routine)
{
    EACH_ITEM (Use, caller, routine->callers) {
        const Call *call = caller->node->call;
        if (call->kind != CALL_PROJECT || !call->resolves_otherwise ||
            family_of(call->declaration) == family_of(routine->declaration))
            return false;
    }
    return routine->callers->len > 0;
}
