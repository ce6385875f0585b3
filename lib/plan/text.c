// Names, and the text of changes.
#include "lib/model/index.h"
#include "lib/plan/planner.h"

const char *plan_text(Planner *p, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *result = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(p->strings, result);
}

const char *marked(Planner *p, const char *name)
{
    return plan_text(p, NAME_START "%s" NAME_END, name);
}

// Both what the compiler sees and what skipped arms spell.
static void collect_names(GHashTable *names, const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    for (uint32_t at = declaration->first; at <= declaration->last && at < stream->count; at++) {
        uint32_t context = piece_at(stream, at)->context;
        g_hash_table_add(names, (char *)piece_text(stream, at));
        // A name that is written into a macro must not be one of its parameters. Masks become parameters
        // anyway, of the macros that the function uses.
        EACH (char, parameter, context ? expansion_at(stream, context)->macro->parameters : NULL)
            if (!same(parameter, "mask") || context == piece_at(stream, declaration->last)->context)
                g_hash_table_add(names, parameter);
    }
    const Piece *first = piece_seen_from(stream, piece_at(stream, declaration->at), 0);
    const Piece *last = piece_seen_from(stream, piece_at(stream, declaration->last), 0);
    for (uint32_t at = first->token; first->outline == last->outline && at <= last->token; at++)
        g_hash_table_add(names, (char *)token_at(first->outline, at)->text);
}

bool name_is_free(Planner *p, RoutinePlan *plan, const char *name)
{
    if (!plan->taken_names) {
        plan->taken_names = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        EACH (Declaration, declaration, family_of(plan->routine->declaration)->declarations)
            if (g_hash_table_add(seen, declaration->functions ? GUINT_TO_POINTER(declaration->variant)
                                                              : declaration))
                collect_names(plan->taken_names, declaration);
    }
    return !g_hash_table_contains(plan->taken_names, name) &&
           !sources_definitions(p->program->sources, name)->len;
}

bool has_inline_guards(const Planner *p, const Flow *statement)
{
    Use use = flow_use(statement);
    const Piece *piece = piece_at(function_stream(use.function), use.node->at);
    return g_hash_table_contains(p->inline_files, piece->outline->file) ||
           g_hash_table_contains(p->inline_files,
                                 piece_seen_from(function_stream(use.function), piece, 0)->outline->file);
}

bool in_macro(const Flow *flow)
{
    Use use = flow_use(flow);
    return piece_at(function_stream(use.function), use.node->at)->context != function_home(use.function);
}

typedef struct {
    uint32_t outermost;
    const Function *function;
    bool found;
} SiteSearch;

static void find_site_in_macro(Flow *flow, void *context)
{
    SiteSearch *search = context;
    EACH_ITEM (Use, use, flow->spellings) {
        const Piece *piece = piece_at(function_stream(use->function), use->node->at);
        bool is_site = flow->kind == FLOW_ASM || (flow->kind == FLOW_CALL && use->node->call->site);
        search->found |= is_site && flow->needs &&
                         use->function->declaration->module == search->function->declaration->module &&
                         piece->outermost == search->outermost &&
                         piece->context != function_home(use->function);
    }
    if (flow->needs && !search->found)
        flow_each(flow, find_site_in_macro, search);
}

bool macro_holds_site(const Flow *flow)
{
    Use use = flow_use(flow);
    SiteSearch search = {piece_at(function_stream(use.function), use.node->at)->outermost, use.function,
                         false};
    if (!in_macro(flow))
        return false;
    while (flow->parent)
        flow = flow->parent;
    find_site_in_macro((Flow *)flow, &search);
    return search.found;
}

// What is declared inside a macro has one name in all its uses, taken from the macro's.
static const char *name_in_macro(Planner *p, const Flow *statement, const char *base)
{
    Use use = flow_use(statement);
    const Stream *stream = function_stream(use.function);
    const Piece *piece = piece_at(stream, use.node->at);
    Place from, to;
    if (!piece->context || !macro_holds_site(statement) ||
        (stream_spelling(stream, use.node->first, use.node->last, function_home(use.function), &from, &to) &&
         from.outline->file))
        return NULL;
    const Lines *lines = lines_of(p, (Flow *)statement);
    const char *key = plan_text(p, "%p %s %d", (const void *)piece_token(piece), base, lines->declared);
    const char *name = g_hash_table_lookup(p->macro_names, key);
    g_autofree char *prefix = g_ascii_strdown(macro_name(expansion_at(stream, piece->context)->macro), -1);
    for (int number = 1; !name; number++) {
        name =
            number == 1 ? plan_text(p, "%s_%s", prefix, base) : plan_text(p, "%s_%s%d", prefix, base, number);
        name = g_hash_table_contains(p->macro_names, name) || !name_is_free(p, p->plan, name) ? NULL : name;
    }
    g_hash_table_insert(p->macro_names, (char *)key, (char *)name);
    g_hash_table_insert(p->macro_names, (char *)name, (char *)name);
    return name;
}

const char *fresh_name(Planner *p, const Flow *statement, const char *base)
{
    const char *name = statement ? name_in_macro(p, statement, base) : NULL;
    int number = GPOINTER_TO_INT(g_hash_table_lookup(p->names, plan_text(p, "%s#", base)));
    while (!name) {
        name = ++number == 1 ? base : plan_text(p, "%s%d", base, number);
        name = g_hash_table_contains(p->names, name) || !name_is_free(p, p->plan, name) ? NULL : name;
    }
    g_hash_table_insert(p->names, (char *)plan_text(p, "%s#", base), GINT_TO_POINTER(number));
    g_hash_table_add(p->names, (char *)name);
    return name;
}

Change *change_at(Planner *p, Use use, ChangeKind kind, uint32_t first, uint32_t last, int depth)
{
    Change *change = g_new(Change, 1);
    *change = (Change){.kind = kind,
                       .stream = function_stream(use.function),
                       .home = function_home(use.function),
                       .first = first,
                       .last = last,
                       .key = use.node->at,
                       .before = "",
                       .after = "",
                       .depth = depth,
                       .routine = use.function->declaration->routine};
    g_ptr_array_add(p->plan ? p->plan->changes : p->changes, change);
    return change;
}

void replace_pieces(Planner *p, Use use, uint32_t first, uint32_t last, const Flow *flow, const char *with)
{
    Change *change = change_at(p, use, CHANGE_REPLACE, first, last, flow->depth);
    change->before = with;
    change->macro_holds_site = macro_holds_site(flow);
}

Lines *lines_of(Planner *p, Flow *statement)
{
    Lines *lines = g_hash_table_lookup(p->lines, statement);
    if (!lines) {
        lines = g_new(Lines, 1);
        *lines = (Lines){g_string_new(NULL), g_string_new(NULL), 0, false, NULL};
        g_hash_table_insert(p->lines, statement, lines);
    }
    return lines;
}

static bool has_braces(const Flow *block)
{
    return block->kind == FLOW_BLOCK && flow_node(block)->kind == NODE_BLOCK &&
           flow_node(block)->open != NOWHERE;
}

bool may_be_bypassed(const Flow *statement)
{
    bool comes_first = true;
    for (const Flow *outer = statement->parent; outer; statement = outer, outer = outer->parent) {
        comes_first &= outer->kids->len && outer->kids->pdata[0] == statement && outer->kind != FLOW_GROUP;
        if (outer->kind == FLOW_SCOPE &&
            (outer->role == SCOPE_CASE || (outer->role == SCOPE_GOTO && !comes_first)))
            return true;
        if (outer->kind == FLOW_BLOCK) {
            EACH (Flow, kid, outer->kids)
                if (kid->kind == FLOW_CASE || kid->kind == FLOW_LABEL)
                    return true;
            return false;
        }
    }
    return false;
}

void plan_declare(Planner *p, Flow *statement, const char *type, const char *name, const char *value)
{
    Lines *lines = lines_of(p, statement);
    lines->declared++;
    if (value && !may_be_bypassed(statement)) {
        g_string_append_printf(lines->before, "%s " NAME_DECLARED "%s = %s;\n", type, name, value);
        return;
    }
    g_string_append_printf(lines->before, "%s " NAME_DECLARED "%s;\n",
                           g_str_has_prefix(type, "const ") ? type + strlen("const ") : type, name);
    if (value)
        g_string_append_printf(lines->before, "%s = %s;\n", name, value);
}

static void write_lines(Planner *p, Flow *statement, const char *before, const char *after, bool braces,
                        bool indents, const Gap *gap)
{
    const Flow *start = statement, *end = statement;
    while (start->kind == FLOW_SCOPE && start->kids->len)
        start = start->kids->pdata[0];
    while (!end->spellings->len && end->kids->len)
        end = end->kids->pdata[end->kids->len - 1];
    const Flow *spelled = start;
    while (!spelled->spellings->len && spelled->kids->len)
        spelled = spelled->kids->pdata[0];
    EACH_ITEM (Use, use, spelled->spellings) {
        Change *change =
            change_at(p, *use, CHANGE_STATEMENT, use->node->first, use->node->last, statement->depth);
        EACH_ITEM (Use, last, end->spellings)
            if (indents && last->function == use->function)
                change->last = last->node->last;
        change->before = plan_text(p, "%s", before);
        change->after = plan_text(p, "%s", after);
        change->braces = braces;
        change->gap = gap;
        change->indents = indents;
        change->directive = start->directive;
        change->macro_holds_site = gap || macro_holds_site(statement);
    }
}

// A statement that stands alone after `if (...)` gets braces along with its new lines.
static void flush(Flow *flow, void *context)
{
    Planner *p = context;
    const Lines *lines = g_hash_table_lookup(p->lines, flow);
    if (lines && (lines->before->len || lines->after->len))
        write_lines(p, flow, lines->before->str, lines->after->str, false, lines->indents, lines->gap);
    bool grew = false;
    const Gap *gap = NULL;
    for (const Flow *only = flow; flow->kind == FLOW_BLOCK && !has_braces(flow) &&
                                  (only == flow || only->kind == FLOW_SCOPE) && only->kids->len;) {
        EACH (Flow, kid, only->kids) {
            grew |= (lines = g_hash_table_lookup(p->lines, kid)) && (lines->before->len || lines->after->len);
            gap = lines && lines->gap ? lines->gap : gap;
        }
        only = only->kids->pdata[0];
    }
    if (grew)
        write_lines(p, flow, "", "", true, false, gap);
    EACH (Flow, label, flow->labels)
        flush(label, p);
    flow_each(flow, flush, p);
}

void flush_lines(Planner *p)
{
    flush(p->plan->root, p);
}

bool is_declared_between(const Stream *stream, uint32_t first, uint32_t end, uint32_t name)
{
    bool declares = false;
    for (uint32_t at = first; at < end && piece_at(stream, name)->kind == TOKEN_NAME; at++) {
        declares = among(piece_text(stream, at), "const constexpr enum typedef using struct class union") ||
                   (declares && !piece_is(stream, at, ";"));
        const Piece *before = piece_at(stream, at - 1);
        const bool follows_type = before->kind == TOKEN_NAME && !among(before->text, "return case else");
        if (piece_is(stream, at, "namespace") ||
            ((declares || follows_type) && piece_text(stream, at) == piece_text(stream, name) &&
             !is_keyword(piece_text(stream, at)) && !is_builtin_type_word(piece_text(stream, at)) &&
             among(piece_text(stream, at + 1), "= , ; : { } ( [")))
            return true;
    }
    return false;
}

bool has_varying_macro(const Planner *p, const Stream *stream, uint32_t first, uint32_t last, uint32_t home)
{
    for (uint32_t context = home + 1; context < stream->expansions->len; context++) {
        const Expansion *use = expansion_at(stream, context);
        // One that is empty here, or half of a pasted name, leaves no piece of its own.
        bool is_part = use->varies && first <= use->before && use->before <= last + 1;
        for (uint32_t at = first; !is_part && use->before <= last && at <= last; at++)
            is_part = piece_seen_from(stream, piece_at(stream, at), context);
        if (is_part && (use->varies || !use->macro->outline->file ||
                        sources_definitions(p->program->sources, use->name.text)->len > 1))
            return true;
    }
    return false;
}

const char *repeated_text(Planner *p, Use use, uint32_t first, uint32_t last)
{
    const Stream *stream = function_stream(use.function);
    const uint32_t home = function_home(use.function);
    Place from, to;
    if ((!home || piece_at(stream, use.node->at)->context == home) &&
        stream_spelling(stream, first, last, home, &from, &to)) {
        g_autofree char *spelling = tokens_spelling(from.outline, from.token, to.token);
        return plan_text(p, "%s", spelling);
    }
    for (uint32_t at = first; at <= last; at++)
        if (!piece_seen_from(stream, piece_at(stream, at), home))
            return NULL;
    g_autofree char *expanded = stream_quote(stream, first, last);
    return has_varying_macro(p, stream, first, last, home) ? NULL : plan_text(p, "%s", expanded);
}
