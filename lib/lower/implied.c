// The calls that C++ makes without a name, and that libclang does not show: constructors of members and
// bases, their initialisers, default arguments, the members behind a range-based `for`, and whatever a
// library calls on the objects that it is given. They are found through the index, by the names of types, so
// there may be too many.
#include "lib/cuda/asm.h"
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"

enum { DEEPEST_DEFAULT = 3 };

// The prototype of a function that only another unit defines, and that may lead to a site there.
static bool is_defined_elsewhere(const Parse *parse, const Item *item)
{
    const char *name = piece_text(parse->stream, item->name);
    if (item->kind != ITEM_OTHER || item->name == NOWHERE || item->value != NOWHERE || !item->is_device ||
        !g_hash_table_contains(parse->slice->path_names, item->owner ? item->owner : name))
        return false;
    EACH (Item, other, index_definers(parse->index, item->owner ? item->owner : name))
        if (other->kind == ITEM_FUNCTION && !other->parent && piece_text(parse->stream, other->name) == name)
            return false;
    return true;
}

void find_holders(Parse *parse)
{
    parse->holders = g_hash_table_new(g_str_hash, g_str_equal);
    parse->types = g_hash_table_new(g_str_hash, g_str_equal);
    parse->nameless_callees = g_ptr_array_new();
    EACH (Item, item, parse->index->items) {
        if (among(piece_text(parse->stream, item->name), "operator begin end get") &&
            (item->kind == ITEM_FUNCTION
                 ? facts_of(parse->slice, item)->on_path || facts_of(parse->slice, item)->reads_y_or_z
                 : is_defined_elsewhere(parse, item)))
            g_ptr_array_add(parse->nameless_callees, item);
        EACH (const char, name, item->kind == ITEM_CLASS || item->is_alias ? item->defines : NULL) {
            g_hash_table_add(parse->types, (char *)name);
            if (g_hash_table_contains(parse->slice->path_names, name))
                g_hash_table_add(parse->holders, (char *)name);
        }
    }
}

// The words of a type's full name, its template arguments included.
static char **words_of(CXType type)
{
    g_autofree char *spelling =
        type.kind ? string_from(clang.getTypeSpelling(clang.getCanonicalType(type))) : g_strdup("");
    return g_strsplit_set(spelling, " <>,:*&()[]", -1);
}

bool type_may_call_back(const Lowering *l, CXType type)
{
    g_auto(GStrv) words = g_hash_table_size(l->parse->holders) ? words_of(type) : NULL;
    for (char **word = words; word && *word; word++)
        if (g_hash_table_contains(l->parse->holders, *word))
            return true;
    return false;
}

bool range_may_call_back(const Lowering *l, uint32_t first, uint32_t last)
{
    for (uint32_t at = first; at <= last && at < l->stream->count && g_hash_table_size(l->parse->holders);
         at++) {
        const char *name = piece_text(l->stream, at);
        if (piece_at(l->stream, at)->kind != TOKEN_NAME)
            continue;
        int variable = variable_in_scope(l, name);
        bool is_member = false;
        EACH (Item, item, variable ? NULL : index_definers(l->parse->index, name))
            is_member |= item->kind == ITEM_OTHER && facts_of(l->parse->slice, item)->on_path &&
                         item->name == NOWHERE && !piece_is(l->stream, item->first, "enum");
        if (is_member || g_hash_table_contains(l->parse->holders, name) ||
            ((variable || same(name, "this")) &&
             g_array_index(l->variables, Variable, variable).may_call_back))
            return true;
    }
    return false;
}

// What is being gathered for one place.
typedef struct {
    Lowering *l;
    Node *node;
    GHashTable *done; // an Item * or a name -> a bit for each Special and depth that it was visited for
} Gathering;

static Gathering gathering_new(Lowering *l, Implication why, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, NODE_IMPLIED, first, last);
    node->value = why;
    const bool shares = why == IMPLIED_BY_CONSTRUCTION && l->constructed;
    return (Gathering){l, node, shares ? g_hash_table_ref(l->constructed) : g_hash_table_new(NULL, NULL)};
}

// Depths are told apart, since less is followed from a deeper one.
static bool is_first_visit(Gathering *g, const void *key, Special special)
{
    const guint visits = GPOINTER_TO_UINT(g_hash_table_lookup(g->done, key));
    const guint bit = 1U << (special + (SPECIAL_ANY_CONSTRUCTOR + 1) * g->l->elsewhere);
    g_hash_table_insert(g->done, (void *)key, GUINT_TO_POINTER(visits | bit));
    return !(visits & bit);
}

static Node *gathered(Gathering *g)
{
    g_hash_table_unref(g->done);
    return g->node->count ? g->node : NULL;
}

// Off all paths, an implicit call matters for what it does to values: a copy may differ from its source, and
// a constructor may keep its object's address or store to memory.
static bool may_have_effects(const Gathering *g, const Item *function)
{
    const Stream *stream = g->l->stream;
    for (uint32_t at = function->name; g->node->value == IMPLIED_BY_CONSTRUCTION && at < function->last;
         at++) {
        const GPtrArray *definers = index_definers(g->l->parse->index, piece_text(stream, at));
        const Item *definer = definers ? definers->pdata[0] : NULL;
        if (among(piece_text(stream, at), "operator this & && [ * ->") ||
            (definer && definer->kind == ITEM_OTHER && !definer->parent && !definer->is_constant &&
             !definer->is_alias))
            return true;
    }
    return false;
}

// Stands for code off all paths, of which only this matters.
static Node *read_of_y(Gathering *g)
{
    Node *node = node_new(g->l, NODE_THREAD, g->node->first, g->node->last);
    node->name = "threadIdx";
    node->value = 1;
    node->type = (Type){.kind = TYPE_INTEGER, .bits = 32};
    return node;
}

static void add_call(Gathering *g, const Item *function)
{
    Parse *parse = g->l->parse;
    const ItemFacts *facts = facts_of(parse->slice, function);
    const Entry *entry = function->kind == ITEM_FUNCTION
                             ? g_hash_table_lookup(parse->by_body, GUINT_TO_POINTER(function->body))
                             : NULL;
    Declaration *callee = entry ? entry->declaration
                          : is_defined_elsewhere(parse, function)
                              ? g_hash_table_lookup(parse->declarations, GUINT_TO_POINTER(function->name))
                              : NULL;
    if (!callee || !is_first_visit(g, function, SPECIAL_DEFAULT))
        return;
    if (entry && !facts->on_path && !may_have_effects(g, function)) {
        if (facts->reads_y_or_z)
            node_add(g->l, g->node, read_of_y(g));
        return;
    }
    Node *node = call_new(g->l, CALL_PROJECT, g->node->first, g->node->last);
    node->name = callee->name;
    node->call->declaration = callee;
    node->call->is_unspelled = true;
    node->call->constructs = callee->is_constructor;
    node->call->target =
        !entry || clang.Cursor_isNull(entry->cursor) ? NULL : function_for(parse, entry->cursor, false);
    node_add(g->l, g->node, node);
    if (g->node->value == IMPLIED_BY_CONSTRUCTION)
        imply_defaults(g->l, node);
}

// By names alone, a default may seem to call its own function.
static bool is_runaway(const Lowering *l)
{
    return l->elsewhere > DEEPEST_DEFAULT;
}

static bool is_written_in_capitals(const char *name)
{
    return g_ascii_isupper(name[0]) && !strpbrk(name, G_CSET_a_2_z);
}

// Initialisers construct objects that have initialisers in turn. Where none of them branches, the same lanes
// run it all, so one node for each constructor will do.
static Node *lower_elsewhere(Lowering *l, uint32_t first, uint32_t end)
{
    bool branches = false;
    for (uint32_t at = first; at < end; at++)
        branches |= among(piece_text(l->stream, at), "? && || and or ;") ||
                    (piece_is(l->stream, at + 1, "(") && is_written_in_capitals(piece_text(l->stream, at)));
    GHashTable *outer = l->constructed;
    g_autoptr(GHashTable) constructed = branches ? NULL
                                        : outer  ? g_hash_table_ref(outer)
                                                 : g_hash_table_new(NULL, NULL);
    l->constructed = constructed;
    l->elsewhere++;
    Node *node = lower_tokens(l, first, end);
    l->elsewhere--;
    l->constructed = outer;
    return node;
}

static GArray *parameters_of_item(const Lowering *l, const Item *item)
{
    uint32_t open =
        piece_find(l->stream, item->name + 1 + piece_is(l->stream, item->name, "operator"), item->last, "(");
    open = piece_is(l->stream, open - 1, "(") ? open + 1 : open;
    return parameters_of(l->stream, open < item->last ? open : NOWHERE,
                         piece_partner(l->stream, MIN(open, item->last)));
}

static bool is_special(const Lowering *l, const Item *member, Special special)
{
    if (member->name == NOWHERE || member->kind == ITEM_CLASS)
        return false;
    if (special == SPECIAL_ASSIGN)
        return piece_is(l->stream, member->name, "operator") && piece_is(l->stream, member->name + 1, "=");
    if (piece_text(l->stream, member->name) != member->owner)
        return false;
    g_autoptr(GArray) parameters = parameters_of_item(l, member);
    const Parameter *first = parameters->len ? &g_array_index(parameters, Parameter, 0) : NULL;
    if (special == SPECIAL_COPY)
        return first && piece_find(l->stream, first->first, first->end, member->owner) < first->end;
    // A definition outside its class does not repeat the defaults.
    return special == SPECIAL_ANY_CONSTRUCTOR || !first || first->equals < first->end || !member->parent;
}

static void add_type(Gathering *g, const char *name, Special special);

static void add_types(Gathering *g, uint32_t first, uint32_t end, Special special)
{
    for (uint32_t at = first; at < end && at < g->l->stream->count; at++)
        if (piece_at(g->l->stream, at)->kind == TOKEN_NAME && !piece_is(g->l->stream, at + 1, "::"))
            add_type(g, piece_text(g->l->stream, at), special);
}

// Whether the initialiser may call something, write to something or take an address.
static bool may_reach_its_object(const Lowering *l, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++) {
        const GPtrArray *definers = index_definers(l->parse->index, piece_text(l->stream, at));
        bool is_constant = definers && !piece_is(l->stream, at + 1, "(");
        EACH (Item, definer, definers)
            is_constant &= definer->is_constant && definer->kind != ITEM_FUNCTION;
        const uint32_t last = piece_is(l->stream, at + 1, ".") ? at + 2 : at;
        if (!is_constant && !piece_is(l->stream, at, ",") && !is_thread_arithmetic(l->stream, at, last))
            return true;
        at = last;
    }
    return false;
}

static void add_field(Gathering *g, const Item *field, Special special)
{
    const Stream *stream = g->l->stream;
    const ItemFacts *facts = facts_of(g->l->parse->slice, field);
    uint32_t end = MIN(field->value, field->last);
    bool initialised = field->value != NOWHERE && special != SPECIAL_COPY && special != SPECIAL_ASSIGN;
    bool has_effects = false;
    for (uint32_t at = initialised ? field->value : NOWHERE, comma; at < field->last;
         at = piece_find(stream, comma, field->last, "= {")) {
        comma = piece_find(stream, at, field->last, ",");
        has_effects |= may_reach_its_object(g->l, at + 1, comma);
    }
    if (initialised && (facts->on_path || has_effects))
        node_add(g->l, g->node,
                 lower_elsewhere(g->l, field->value + piece_is(stream, field->value, "="), field->last));
    if (initialised && !facts->on_path && facts->reads_y_or_z)
        node_add(g->l, g->node, read_of_y(g));
    if (has_effects && !facts->on_path)
        node_add(g->l, g->node, node_around(g->l, NODE_CLOBBER, variable_node(g->l, 0, g->node->first)));
    if (piece_find(stream, field->first, end, "* &") == end)
        add_types(g, field->first, end,
                  initialised                          ? SPECIAL_ANY_CONSTRUCTOR
                  : special == SPECIAL_ANY_CONSTRUCTOR ? SPECIAL_DEFAULT
                                                       : special);
}

static void add_class(Gathering *g, const Item *class, Special special)
{
    const Lowering *l = g->l;
    bool has_own = false, has_defaulted = false;
    g_autoptr(GPtrArray) members = g_ptr_array_copy(class->members, NULL, NULL);
    EACH (Item, outside, index_definers(l->parse->index, piece_text(l->stream, class->name)))
        if (!outside->parent && outside->owner)
            g_ptr_array_add(members, outside);
    EACH (Item, member, members) {
        if (!is_special(l, member, special))
            continue;
        add_call(g, member);
        has_own |= member->parent != NULL;
        has_defaulted |= piece_is(l->stream, member->last - 1, "default");
    }
    if (has_own && !has_defaulted && special != SPECIAL_ANY_CONSTRUCTOR)
        return;
    add_types(g, class->bases, class->body, special);
    EACH (Item, member, class->members)
        if (item_is_field(member) ||
            (member->kind == ITEM_CLASS && member->last > piece_partner(l->stream, member->body) + 1))
            member->members ? add_class(g, member, special) : add_field(g, member, special);
}

static void add_type(Gathering *g, const char *name, Special special)
{
    const Parse *parse = g->l->parse;
    EACH (Item, item, is_first_visit(g, name, special) ? index_definers(parse->index, name) : NULL) {
        if ((item->kind != ITEM_CLASS && !item->is_alias) || !facts_of(parse->slice, item)->parsed ||
            !is_first_visit(g, item, special))
            continue;
        if (item->kind == ITEM_CLASS)
            add_class(g, item, special);
        else
            add_types(g, item->first, item->last, special);
    }
}

static void add_words_of(Gathering *g, CXType type, Special special, const char *except)
{
    g_auto(GStrv) words = words_of(type);
    for (char **word = words; *word; word++) {
        const char *name = **word ? g_hash_table_lookup(g->l->parse->types, *word) : NULL;
        if (name && name != except)
            add_type(g, name, special);
    }
}

Node *imply_special(Lowering *l, Special special, CXType type, uint32_t first, uint32_t last)
{
    if (l->function->declaration->is_plain_host || is_runaway(l))
        return NULL;
    Gathering g = gathering_new(l, IMPLIED_BY_CONSTRUCTION, first, last);
    add_words_of(&g, type, special, NULL);
    if (type_from(type).kind != TYPE_RECORD || slice_marked(l->parse->slice, first, last, MARK_UNSURE))
        add_types(&g, first, last + 1, special);
    return gathered(&g);
}

// Whether the constructor's list has an initialiser that starts with the name.
static bool is_initialised(const Stream *stream, const Item *constructor, const char *name)
{
    for (uint32_t at = constructor->bases; at < constructor->body;
         at = MAX(at, bracket_step(piece_text(stream, at)) > 0 ? piece_partner(stream, at) : at) + 1)
        if (piece_text(stream, at) == name && among(piece_text(stream, at - 1), ": , ::"))
            return true;
    return false;
}

// A base, or else `field`, in the pieces [first, last]. True if its type names a parameter of the class.
static bool add_part(Gathering *g, const Item *constructor, const Item *class, const Item *field,
                     uint32_t first, uint32_t last)
{
    int known = g->node->count;
    // Each part has a call of its own, even where two are of one class.
    g_hash_table_remove_all(g->done);
    g_hash_table_insert(g->done, (Item *)class, GUINT_TO_POINTER(G_MAXUINT));
    if (field)
        add_field(g, field, SPECIAL_DEFAULT);
    else
        add_types(g, first, last + 1, SPECIAL_DEFAULT);
    if (g->node->count == known + 1)
        spell_initialiser(g->l, g->node->kids[known], constructor, class, first, last);
    const Stream *stream = g->l->stream;
    bool is_dependent = false;
    for (uint32_t at = first; at < last + !field && piece_find(stream, first, last, "* &") == last; at++)
        for (uint32_t head = class->first; head < class->name; head++)
            is_dependent |= piece_text(stream, head) == piece_text(stream, at) &&
                            among(piece_text(stream, head - 1), "class typename ...");
    return is_dependent;
}

// True if the type of such a part names a parameter of the class.
static bool add_unnamed_parts(Gathering *g, const Item *constructor, const Item *class)
{
    bool is_dependent = false;
    const Stream *stream = g->l->stream;
    for (uint32_t first = class->bases + 1; class->bases != NOWHERE && first < class->body;) {
        uint32_t end = piece_next_comma(stream, first, class->body), name = called_name(stream, end);
        if (name == NOWHERE || !is_initialised(stream, constructor, piece_text(stream, name)))
            is_dependent |= add_part(g, constructor, class, NULL, first, end - 1);
        first = end + 1;
    }
    EACH (Item, member, class->members) {
        bool named = item_is_field(member);
        EACH (const char, name, named ? member->defines : NULL)
            named &= is_initialised(stream, constructor, name);
        if (item_is_field(member) && !named)
            is_dependent |= add_part(g, constructor, class, member, member->first, member->last);
    }
    return is_dependent;
}

Node *imply_initialisers(Lowering *l)
{
    const Declaration *declaration = l->function->declaration;
    const Item *constructor = index_item_at(l->parse->index, declaration->at);
    if (!constructor || constructor->body != declaration->body || declaration->is_plain_host ||
        is_initialised(l->stream, constructor, constructor->owner))
        return NULL;
    Gathering g = gathering_new(l, IMPLIED_BY_CONSTRUCTION, declaration->at, declaration->at);
    bool has_unnamed_parameter = false;
    EACH (Item, class, index_definers(l->parse->index, constructor->owner)) {
        if (class->kind == ITEM_CLASS && (!constructor->parent || constructor->parent == class))
            has_unnamed_parameter |= add_unnamed_parts(&g, constructor, class);
    }
    // A member's type may be a parameter of the class.
    if (declaration->is_template && !clang.Cursor_isNull(l->cursor) && has_unnamed_parameter)
        add_words_of(&g, clang.getCursorType(clang.getCursorSemanticParent(l->cursor)), SPECIAL_DEFAULT,
                     constructor->owner);
    return gathered(&g);
}

static void add_members_named(Gathering *g, const char *names, bool with_call_operator)
{
    const Parse *parse = g->l->parse;
    EACH (Item, item, parse->nameless_callees)
        if (among(piece_text(parse->stream, item->name), names) &&
            (with_call_operator || !piece_is(parse->stream, item->name, "operator") ||
             among(piece_text(parse->stream, item->name + 1), "* ++ != ==")))
            add_call(g, item);
}

Node *imply_by_syntax(Lowering *l, const char *names, uint32_t first, uint32_t last)
{
    Gathering g = gathering_new(l, IMPLIED_BY_SYNTAX, first, last);
    if (!l->function->declaration->is_plain_host)
        add_members_named(&g, names, false);
    return gathered(&g);
}

Node *imply_call(Lowering *l, const Item *function, uint32_t at)
{
    Gathering g = gathering_new(l, IMPLIED_BY_DESTRUCTION, at, at);
    add_call(&g, function);
    return gathered(&g);
}

Node *imply_operators(Lowering *l, uint32_t first, uint32_t last)
{
    const Parse *parse = l->parse;
    if (l->function->is_pattern && !l->function->declaration->is_lambda)
        return NULL;
    if (l->function->declaration->is_plain_host || l->elsewhere || !has_error(parse, first, last) ||
        !range_may_call_back(l, first, last))
        return NULL;
    bool branches = false;
    for (uint32_t at = first; at <= last; at++)
        branches |= among(piece_text(l->stream, at), "? && ||");
    Gathering g = gathering_new(l, branches ? IMPLIED_BY_LIBRARY : IMPLIED_BY_SYNTAX, first, last);
    EACH (Item, item, parse->nameless_callees) {
        if (item->kind != ITEM_FUNCTION || !piece_is(l->stream, item->name, "operator") ||
            piece_is(l->stream, item->name + 1, "("))
            continue;
        for (uint32_t at = first; at <= last; at++)
            if (piece_is(l->stream, at, piece_text(l->stream, item->name + 1)))
                add_call(&g, item);
    }
    return gathered(&g);
}

static void add_implied(Lowering *l, Node *call, Node *implied)
{
    if (implied && call->call->implied)
        call->call->implied = node_add(l, node_around(l, NODE_SEQUENCE, call->call->implied), implied);
    else if (implied)
        call->call->implied = implied;
}

// Whether the piece names a class of the tree, by itself or in one of the tree's namespaces.
static bool names_own_class(const Lowering *l, uint32_t at)
{
    const Stream *stream = l->stream;
    bool is_class = false, is_in_scope = !piece_is(stream, at - 1, "::");
    EACH (Item, item, index_definers(l->parse->index, piece_text(stream, at))) {
        is_class |= item->kind == ITEM_CLASS;
        is_in_scope |= item->kind == ITEM_CLASS && item->scope == g_str_hash(piece_text(stream, at - 2));
    }
    return is_class && is_in_scope;
}

// The name of the class in `Agent<T> agent(a)`, and in `Name(a)` after a local `typedef Agent<T> Name;`.
static uint32_t class_constructed(const Lowering *l, const Node *call)
{
    const Stream *stream = l->stream;
    if (call->call->kind != CALL_BY_NAME || call->call->as_member || call->at == NOWHERE)
        return NOWHERE;
    uint32_t name = called_name(stream, call->at);
    if (names_own_class(l, name))
        return name;
    for (uint32_t at = l->function->declaration->body; at < call->at; at++) {
        uint32_t end = piece_is(stream, at, "typedef") ? piece_find(stream, at, call->at, ";") : NOWHERE;
        if (piece_text(stream, end - 1) == call->name)
            name = called_name(stream, end - 1);
    }
    return names_own_class(l, name) ? name : NOWHERE;
}

Node *imply_conversion(Lowering *l, const Node *cast)
{
    Gathering g = gathering_new(l, IMPLIED_BY_SYNTAX, cast->first, cast->last);
    EACH (Item, item, l->function->declaration->is_plain_host ? NULL : l->parse->nameless_callees)
        if (item->kind == ITEM_FUNCTION && piece_is(l->stream, item->name, "operator") &&
            piece_at(l->stream, item->name + 1)->kind == TOKEN_NAME)
            add_call(&g, item);
    return gathered(&g);
}

void imply_callbacks(Lowering *l, Node *node, bool has_such_argument)
{
    const Call *call = node->call;
    bool is_foreign = call->kind == CALL_EXTERNAL ||
                      (call->kind == CALL_BY_NAME && !index_definers(l->parse->index, node->name));
    if (!is_foreign || primitive_find(node->name) || builtin_find(node->name) || call->launches ||
        among(node->name, "move forward printf memcpy memset"))
        return;
    uint32_t class = class_constructed(l, node);
    if (class != NOWHERE) {
        Gathering g = gathering_new(l, IMPLIED_BY_CONSTRUCTION, node->first, node->last);
        add_type(&g, piece_text(l->stream, class), SPECIAL_ANY_CONSTRUCTOR);
        add_implied(l, node, gathered(&g));
        return;
    }
    // A macro may evaluate an argument twice, or only in some lanes.
    if (is_written_in_capitals(node->name) && is_unknown_name(l, node->at)) {
        for (int i = 0; i < node->count; i++) {
            node->kids[i] = node_around(l, NODE_IMPLIED, node_around(l, NODE_CLOBBER, node->kids[i]));
            node->kids[i]->value = IMPLIED_BY_MACRO;
        }
    }
    if (!has_such_argument && (call->kind == CALL_EXTERNAL || node->open == NOWHERE ||
                               !range_may_call_back(l, node->first, node->close)))
        return;
    // `size_t(x)` runs no library code.
    if (is_builtin_type_word(node->name) ||
        among(node->name, "size_t ptrdiff_t intptr_t uintptr_t int32_t uint32_t int64_t uint64_t")) {
        add_implied(l, node, imply_conversion(l, node));
        return;
    }
    Gathering g = gathering_new(l, IMPLIED_BY_LIBRARY, node->first, node->last);
    add_members_named(&g, "operator begin end", true);
    add_implied(l, node, gathered(&g));
}

static bool names_something(const Stream *stream, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++)
        if (among(piece_text(stream, at), "( { threadIdx blockDim"))
            return true;
    return false;
}

void imply_defaults(Lowering *l, Node *node)
{
    const Call *call = node->call;
    if (call->kind == CALL_EXTERNAL || call->kind == CALL_INDIRECT ||
        l->function->declaration->is_plain_host || is_runaway(l))
        return;
    Gathering g = gathering_new(l, IMPLIED_BY_DEFAULT_ARGUMENT, node->first, node->last);
    g_autoptr(GPtrArray) heads = g_ptr_array_new();
    if (call->declaration && call->declaration->is_lambda)
        g_ptr_array_add(heads, call->declaration);
    EACH (Entry, entry, g_hash_table_lookup(l->parse->by_name, node->name))
        if (!call->declaration || call->resolves_otherwise ||
            same(call->declaration->identity, entry->declaration->identity))
            g_ptr_array_add(heads, entry->declaration);
    EACH (Declaration, head, heads) {
        g_autoptr(GArray) parameters =
            head->open != NOWHERE && piece_find(l->stream, head->open + 1, head->close, "=") < head->close
                ? parameters_of(l->stream, head->open, head->close)
                : NULL;
        for (guint i = (guint)call->written; parameters && i < parameters->len; i++) {
            const Parameter *parameter = &g_array_index(parameters, Parameter, i);
            if (names_something(l->stream, parameter->equals, parameter->end))
                node_add(l, g.node, lower_elsewhere(l, parameter->equals + 1, parameter->end));
        }
    }
    add_implied(l, node, gathered(&g));
}
