// A worker's whole job: parse, stub what is missing, find the functions that may lead to a site, and lower
// those with everything that they call.
#include "lib/cuda/asm.h"
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"
#include <sys/resource.h>

static void index_entries(Parse *parse)
{
    parse->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (Entry, entry, parse->entries) {
        char *name = (char *)entry->declaration->name;
        if (!g_hash_table_contains(parse->by_name, name))
            g_hash_table_insert(parse->by_name, name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(parse->by_name, name), entry);
    }
}

static bool may_hold_site(const Parse *parse, const Declaration *declaration)
{
    for (uint32_t at = declaration->body; at < declaration->last; at++)
        if (primitive_find(piece_text(parse->stream, at)) || is_asm_keyword(piece_text(parse->stream, at)) ||
            piece_at(parse->stream, at)->flags & PIECE_PASTED)
            return true;
    return false;
}

static guint hash_cursor(gconstpointer cursor)
{
    return clang.hashCursor(*(const CXCursor *)cursor);
}

static gboolean equal_cursors(gconstpointer a, gconstpointer b)
{
    return clang.equalCursors(*(const CXCursor *)a, *(const CXCursor *)b) != 0;
}

static Function *enqueue(Parse *parse, CXCursor cursor, Declaration *declaration, bool is_unsure)
{
    Function *function = arena_new(parse, sizeof *function);
    function->declaration = declaration;
    function->is_unsure = is_unsure;
    *parse->last_function = function;
    parse->last_function = &function->next;
    Entry entry = {cursor, declaration, function, true};
    g_queue_push_tail(&parse->waiting, g_memdup2(&entry, sizeof entry));
    g_hash_table_insert(parse->functions[is_unsure], g_memdup2(&cursor, sizeof cursor), function);
    return function;
}

Function *function_for(Parse *parse, CXCursor definition, bool is_unsure)
{
    Function *function = g_hash_table_lookup(parse->functions[is_unsure], &definition);
    uint32_t first, last;
    if (function || !cursor_range(parse, definition, &first, &last))
        return function;
    bool is_lambda = definition.kind == CXCursor_LambdaExpr;
    Declaration *declaration =
        is_lambda ? lambda_declaration(parse, first) : declaration_for(parse, definition);
    // libclang was not given the body of such a function, so it would seem to do nothing.
    if (!declaration || declaration->body == NOWHERE || !declaration->is_lowered)
        return NULL;
    bool is_pattern = is_lambda || (declaration->is_template &&
                                    clang.Cursor_isNull(clang.getSpecializedCursorTemplate(definition)));
    const bool is_instance = !is_pattern && declaration->is_template;
    if (is_instance && !parse->slice->makes_instances)
        return NULL;
    if (is_unsure && !declaration->is_lambda && (is_pattern || !declaration->is_template))
        return function_for(parse, definition, false);
    if (is_instance && ++parse->arena->module.instances > parse->slice->most_instances)
        return NULL;
    function = enqueue(parse, definition, declaration, is_unsure);
    function->is_pattern = is_pattern;
    g_autofree char *identity =
        is_instance && declaration->is_variant ? string_from(clang.getCursorUSR(definition)) : NULL;
    function->instance = identity ? g_str_hash(identity) + is_unsure : 0;
    return function;
}

static void lower_parameter(Lowering *l, CXCursor parameter)
{
    Type type = type_from(clang.getCursorType(parameter));
    type.kind = type.kind == TYPE_ARRAY && !type.is_reference ? TYPE_POINTER : type.kind;
    const uint32_t name = cursor_piece(l->parse, parameter);
    const bool may_write_back = name != NOWHERE && !type.is_const && !type.is_reference &&
                                !l->function->declaration->is_kernel &&
                                has_other_type_in_other_builds(l, name) && is_written_later(l, name);
    type.is_reference |= may_write_back;
    int index = variable_declare(l, name, type);
    g_array_index(l->variables, Variable, index).untracked |= may_write_back;
    CXCursor value = clang.Cursor_getVarDeclInitializer(parameter);
    Node *constant = clang.Cursor_isNull(value) ? NULL : constant_of(l, value);
    g_array_index(l->variables, Variable, index).default_value = constant;
    g_array_index(l->variables, Variable, index).may_call_back |=
        type_may_call_back(l, clang.getCursorType(parameter));
    l->function->parameter_count++;
}

static Node *lower_initialiser(Lowering *l, CXCursor member, CXCursor value)
{
    uint32_t at = l->function->declaration->at;
    Node *object = variable_node(l, 0, at);
    if (member.kind != CXCursor_MemberRef) {
        Node *base = lower_expression(l, value);
        if (base->kind != NODE_CALL || base->call->kind != CALL_PROJECT)
            return base;
        base->call->object = object;
        return base;
    }
    Node *field = node_around(l, NODE_FIELD, object), *assign = node_around(l, NODE_ASSIGN, field);
    CXType type = clang.getCursorType(member);
    field->name = piece_text(l->stream, cursor_piece(l->parse, member));
    field->overlaps = field_may_overlap(l->parse, clang.getCursorReferenced(member), field->name);
    field->type = type_from(type).is_reference ? (Type){.kind = TYPE_POINTER} : type_from(type);
    l->parse->claimed[MIN(cursor_piece(l->parse, member), l->stream->count)] = true;
    Node *initial = lower_construction(l, value, type);
    return node_add(l, assign,
                    type_from(type).is_reference ? node_around(l, NODE_ADDRESS, initial) : initial);
}

// Which members they set, and to what, is not known.
static void lower_initialisers_from_tokens(Lowering *l, Node *initialisers)
{
    const Declaration *declaration = l->function->declaration;
    uint32_t colon = piece_find(l->stream, declaration->close + 1, declaration->body, ":");
    if (declaration->close != NOWHERE && colon < declaration->body)
        node_add(l, initialisers, lower_tokens(l, colon + 1, declaration->body));
}

// Member initialisers are lowered as they are written, but run as the members are declared.
static bool are_in_declared_order(const Lowering *l, const GArray *children)
{
    uint32_t last = 0;
    EACH_ITEM (CXCursor, child, children) {
        const uint32_t declared = child->kind == CXCursor_MemberRef
                                      ? cursor_piece(l->parse, clang.getCursorReferenced(*child))
                                      : last;
        if (declared < last)
            return false;
        last = declared;
    }
    return true;
}

// The result type of `T Owner::f()` is looked up outside the owner, and a variable's inside.
static bool may_mean_another_type_inside(const Lowering *l, const char *spelling)
{
    const Declaration *declaration = l->function->declaration;
    for (uint32_t at = declaration->first;
         piece_is(l->stream, declaration->at - 1, "::") && at < declaration->at; at++) {
        const GPtrArray *definers = index_definers(l->parse->index, piece_text(l->stream, at));
        if (definers && definers->len > 1 && ((Item *)definers->pdata[0])->is_alias &&
            strstr(spelling, piece_text(l->stream, at)))
            return true;
    }
    return false;
}

static void lower_head(Lowering *l)
{
    const Declaration *declaration = l->function->declaration;
    g_autoptr(GArray) children = cursor_children(l->cursor);
    Node *initialisers = l->function->initialisers;
    EACH_ITEM (CXCursor, child, children)
        if (child->kind == CXCursor_ParmDecl)
            lower_parameter(l, *child);
    bool damaged =
        declaration->is_constructor && (has_error(l->parse, declaration->close, declaration->body) ||
                                        has_fold(l->stream, declaration->close, declaration->body) ||
                                        l->parse->slice->marks[declaration->body + 1] & MARK_OMITTED);
    for (guint i = 0; i < children->len; i++) {
        CXCursor child = cursor_at(children, i);
        if (child.kind == CXCursor_CompoundStmt)
            map_cursors(l, child);
        else if (i && declaration->is_constructor && !damaged && clang.isExpression(child.kind))
            node_add(l, initialisers, lower_initialiser(l, cursor_at(children, i - 1), child));
    }

    if (damaged)
        lower_initialisers_from_tokens(l, initialisers);
    else if (!are_in_declared_order(l, children))
        node_add(l, initialisers, node_around(l, NODE_CLOBBER, variable_node(l, 0, declaration->body)));

    CXType result = clang.getCursorResultType(l->cursor);
    l->function->result = type_from(result);
    if (l->function->result.kind == TYPE_INTEGER && has_other_type_in_other_builds(l, declaration->at))
        l->function->result.kind = TYPE_UNKNOWN;
    bool is_reference = result.kind == CXType_LValueReference;
    g_autofree char *plain =
        string_from(clang.getTypeSpelling(is_reference ? clang.getPointeeType(result) : result));
    g_autofree char *spelling = g_strconcat(plain, is_reference ? " *" : "", NULL);
    Type type = l->function->result;
    l->function->result.is_const &= l->parse->trusts_const;
    bool storable = is_reference || ((type.kind != TYPE_RECORD || clang.isPODType(result)) &&
                                     !type.is_reference && !type.is_const);
    if (*spelling && storable && !strstr(spelling, "auto") && !strchr(spelling, '(') &&
        !may_mean_another_type_inside(l, spelling))
        l->function->result_spelling = arena_text(l->parse, spelling);
}

static gboolean is_this(gpointer name, G_GNUC_UNUSED gpointer value, G_GNUC_UNUSED gpointer context)
{
    return same(name, "this");
}

static bool writes_member(const Parse *parse, GHashTable *names, const Declaration *declaration)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        EACH (Item, definer, index_definers(parse->index, name))
            if (item_is_field(definer) || (definer->owner && definer->name != NOWHERE && !definer->is_static))
                return true;
    return declaration->is_lambda || g_hash_table_find(names, is_this, NULL);
}

static void lower_function(Parse *parse, const Entry *entry)
{
    g_autoptr(GHashTable) cursors = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) variables = g_array_new(FALSE, FALSE, sizeof(Variable));
    g_autoptr(GArray) scope = g_array_new(FALSE, FALSE, sizeof(int));
    Function *function = entry->function;
    const Item *item = index_item_at(parse->index, entry->declaration->body);
    GHashTable *unsteady = item ? facts_of(parse->slice, item)->unsteady : NULL;
    Lowering l = {.parse = parse,
                  .stream = parse->stream,
                  .function = function,
                  .cursor = entry->cursor,
                  .cursors = cursors,
                  .indices = indices,
                  .variables = variables,
                  .scope = scope,
                  .unsteady = unsteady,
                  .named_unseen = unsteady ? facts_of(parse->slice, item)->named_unseen : NULL};
    Variable self = {.name = "this",
                     .at = NOWHERE,
                     .type = {.kind = TYPE_RECORD, .is_reference = true},
                     .untracked = unsteady && (writes_member(parse, unsteady, entry->declaration) ||
                                               writes_member(parse, l.named_unseen, entry->declaration)),
                     .may_call_back =
                         item && item->owner && g_hash_table_contains(parse->holders, item->owner)};
    function->initialisers = node_new(&l, NODE_EXPRESSION, entry->declaration->at, entry->declaration->at);
    g_array_append_val(variables, self);
    if (clang.Cursor_isNull(entry->cursor)) {
        g_autoptr(GArray) parameters =
            parameters_of(l.stream, entry->declaration->open, entry->declaration->close);
        EACH_ITEM (Parameter, parameter, parameters) {
            bool by_reference =
                piece_find(l.stream, parameter->first, parameter->equals, "& &&") < parameter->equals;
            const Type type = type_of_tokens(l.stream, parameter->first, parameter->name);
            variable_declare(
                &l, parameter->name,
                type.kind == TYPE_INTEGER && !by_reference ? type : (Type){.is_reference = by_reference});
            function->parameter_count++;
        }
        lower_initialisers_from_tokens(&l, function->initialisers);
    } else {
        lower_head(&l);
    }
    Node *implied = entry->declaration->is_constructor ? imply_initialisers(&l) : NULL;
    if (implied)
        node_add(&l, function->initialisers, implied);
    function->body = lower_block(&l, entry->declaration->body, entry->declaration->last);
    function->variable_count = (int)variables->len;
    function->variables = memcpy(arena_new(parse, variables->len * sizeof(Variable)), variables->data,
                                 variables->len * sizeof(Variable));
    find_lent_parameters(function);
    if (function->is_pattern)
        find_integral_parameters(parse, function);
}

// A unit may bring nothing but launchers, which are read from their tokens.
static bool has_text_for_libclang(const Slice *slice)
{
    EACH (Item, item, slice->index->items)
        if (facts_of(slice, item)->extent != TAKE_NOTHING)
            return true;
    return false;
}

void lower_unit(const ParseJob *job, Arena *arena)
{
    static Parse parse;
    parse = (Parse){.job = job,
                    .stream = job->stream,
                    .slice = job->slice,
                    .index = job->slice->index,
                    .arena = arena,
                    .last_function = &arena->module.functions};
    for (size_t i = 0; i < G_N_ELEMENTS(parse.functions); i++)
        parse.functions[i] = g_hash_table_new(hash_cursor, equal_cursors);
    parse.stubbed = g_hash_table_new(NULL, NULL);
    parse.destroyed = g_hash_table_new(NULL, NULL);
    parse.claimed = g_new0(bool, job->stream->count + 1);
    g_autoptr(GString) stubs = g_string_new(job->stubs ? job->stubs : "\n");
    parse.errors = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (bool is_stubbed = false; has_text_for_libclang(job->slice); is_stubbed = true) {
        if (!parse_stream(&parse, stubs->str))
            give_up(&parse, "libclang could not parse it");
        if (job->stubs || is_stubbed || !add_stubs(&parse, stubs))
            break;
        if (dump_is_wanted("parse"))
            g_printerr("stubs:%s", stubs->str);
    }
    clock_t parsed = clock();
    mark_guesses(&parse);
    collect_declarations(&parse);
    index_entries(&parse);
    parse.trusts_const = !(job->slice->traits & DEFEATS_CONST);
    arena->module.has_destructors = job->slice->traits & HAS_DESTRUCTORS;
    find_holders(&parse);
    find_overlapping_fields(&parse);
    bind_template_arguments(&parse);
    EACH (Entry, entry, parse.entries) {
        if (entry->relevant && clang.Cursor_isNull(entry->cursor))
            enqueue(&parse, entry->cursor, entry->declaration, false);
        else if (entry->relevant)
            function_for(&parse, entry->cursor, false);
        if (entry->relevant && !clang.Cursor_isNull(entry->cursor) &&
            may_hold_site(&parse, entry->declaration))
            describe_for_probe(&parse, entry->cursor, entry->declaration);
    }
    for (Entry *entry; (entry = g_queue_pop_head(&parse.waiting)); g_free(entry))
        lower_function(&parse, entry);
    find_strays(&parse);
    find_known_destructors(&parse);
    struct rusage usage;
    if (dump_is_wanted("parse") && getrusage(RUSAGE_SELF, &usage) == 0)
        g_printerr("lowered: %s: %u functions; %.2f s of CPU to parse, %.2f s in all; %ld MB\n",
                   job->stream->main->path,
                   g_hash_table_size(parse.functions[0]) + g_hash_table_size(parse.functions[1]),
                   (double)parsed / CLOCKS_PER_SEC, (double)clock() / CLOCKS_PER_SEC, usage.ru_maxrss / 1024);
    Declaration **last = &arena->module.declarations;
    EACH (Entry, entry, parse.entries) {
        *last = entry->declaration;
        last = &entry->declaration->next;
    }
    arena->module.stubs = arena_text(&parse, stubs->str);
    arena->module.complete = true;
}
