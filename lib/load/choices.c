// The stream's definitions are replayed in order, so that each condition is read with the macros of its time.
#include "lib/load/choices.h"
#include "lib/cuda/primitives.h"

typedef struct {
    const Closure *closure;
    GHashTable *in_force;         // name -> Definition *
    GHashTable *varying;          // the names of macros that some chain, which varies, defines
    GHashTable *defaults;         // Macro *
    GHashTable *consulted;        // the names in the macros of the condition at hand
    GHashTable *before_namespace; // the names of the macros that are used there
    Choice *choice;
} Replay;

// The words that decorate a declaration only if all definitions of their macro have them alike.
typedef enum { MINDS_NOTHING, MINDS_HEAD, MINDS_LOCAL, MINDING_COUNT } Minding;

static const char *const minded_words[] = {"", "__device__ __global__ __shared__",
                                           "static extern __shared__"};

static MacroRole role_of(const Closure *c, const char *name, Minding minding);

static MacroRole role_of_word(const Closure *c, const Macro *macro, const Token *token, Minding minding)
{
    if (among(token->text, "inline static extern constexpr noexcept explicit override \"C\"") ||
        (token->text[0] == '_' && is_keyword(token->text)))
        return MACRO_DECORATES;
    if (macro->parameters || among(token->text, "; { } ++ -- ## ? && || , . ->") ||
        (g_str_has_suffix(token->text, "=") && !among(token->text, "== != <= >=")))
        return MACRO_CODE;
    if (token->kind != TOKEN_NAME || is_builtin_type_word(token->text) ||
        among(token->text, "true false sizeof warpSize size_t int8_t int16_t int32_t int64_t uint8_t "
                           "uint16_t uint32_t uint64_t"))
        return MACRO_CONSTANT_OR_TYPE;
    const bool is_macro = g_hash_table_contains(c->macros, token->text) && token->text != macro_name(macro);
    return is_macro ? role_of(c, token->text, minding) : MACRO_CODE;
}

// Unlike `1 + 2`, `<` or `int &`, which join with the text around them.
static bool stands_alone(const Macro *macro)
{
    for (uint32_t at = macro->body; at < macro->end; at++) {
        const Token *token = token_at(macro->outline, at);
        const bool is_sign = at == macro->body && at + 1 < macro->end && among(token->text, "- ~");
        const bool is_pointer = at > macro->body && at + 1 == macro->end && same(token->text, "*");
        if (same(token->text, "("))
            at = MIN(token_partner(macro->outline, at), macro->end);
        else if (token->kind == TOKEN_PUNCTUATOR && !is_sign && !is_pointer)
            return false;
    }
    return true;
}

// `*minded` gets a hash of the minded words in it, and in its lowest bit whether it is of floating point.
static MacroRole role_of_definition(const Closure *c, const Macro *macro, Minding minding, guint *minded)
{
    MacroRole role = MACRO_DECORATES;
    for (uint32_t at = macro->body; at < macro->end && !token_is(macro->outline, macro->body, "#"); at++) {
        const Token *token = token_at(macro->outline, at);
        MacroRole of_word = MACRO_DECORATES;
        *minded += among(token->text, minded_words[minding]) ? 2 * g_str_hash(token->text) : 0;
        *minded |=
            among(token->text, "float double") || (token->kind == TOKEN_NUMBER && strchr(token->text, '.'));
        if (among(token->text,
                  "__attribute__ __declspec __align__ alignas __launch_bounds__ _Pragma __pragma"))
            at = MIN(token_partner(macro->outline, at + 1), macro->end);
        else
            of_word = role_of_word(c, macro, token, minding);
        role = MAX(role, of_word);
    }
    return role == MACRO_CONSTANT_OR_TYPE && !stands_alone(macro) ? MACRO_CODE : role;
}

// Definitions that differ in their roles, as `unsigned` and nothing do, make it code.
static MacroRole role_of(const Closure *c, const char *name, Minding minding)
{
    gpointer known, key = GSIZE_TO_POINTER(GPOINTER_TO_SIZE(name) * MINDING_COUNT + minding);
    if (g_hash_table_lookup_extended(c->roles, key, NULL, &known))
        return (MacroRole)GPOINTER_TO_INT(known);
    g_hash_table_insert(c->roles, key, GINT_TO_POINTER(MACRO_CODE)); // for a cycle
    const GPtrArray *macros = g_hash_table_lookup(c->macros, name);
    MacroRole role = MACRO_DECORATES;
    guint agreed = 0;
    EACH (Macro, macro, macros) {
        guint minded = 0;
        const MacroRole own = role_of_definition(c, macro, minding, &minded);
        role = macro == macros->pdata[0] || (own == role && minded == agreed) ? own : MACRO_CODE;
        agreed = minded;
    }
    // Where the macro is not defined, the name means something else.
    role = role == MACRO_DECORATES && index_definers(c->index, name) ? MACRO_CODE : role;
    g_hash_table_insert(c->roles, key, GINT_TO_POINTER(role));
    return role;
}

MacroRole macro_role(const Closure *closure, const char *name)
{
    return role_of(closure, name, MINDS_HEAD);
}

bool macro_only_decorates(const Closure *closure, const char *name)
{
    return g_hash_table_contains(closure->macros, name) &&
           role_of(closure, name, MINDS_NOTHING) == MACRO_DECORATES;
}

MacroRole macro_role_in(const Closure *closure, const Item *item, const Expansion *use)
{
    const bool is_function = item->kind == ITEM_FUNCTION;
    const bool is_of_lambda = piece_is(closure->stream, use->before - 1, "]");
    return role_of(
        closure, use->name.text,
        (is_function ? use->before > item->body && !is_of_lambda : item->parent && item->name == NOWHERE)
            ? MINDS_LOCAL
        : !is_function || facts_of(&closure->slice, item)->on_path ? MINDS_HEAD
                                                                   : MINDS_NOTHING);
}

static void consult(Replay *r, const char *name, bool for_value)
{
    Choice *choice = r->choice;
    const Definition *definition = g_hash_table_lookup(r->in_force, name);
    const Macro *macro = definition ? definition->macro : NULL;
    const bool is_open = !definition || definition->definer == DEFINED_BY_PREAMBLE;
    const bool is_of_host =
        definition && definition->definer == DEFINED_BY_HOST && (for_value || !same(name, "__cplusplus"));
    choice->varies |= is_open || is_of_host || is_toolkit_macro(name) ||
                      g_hash_table_contains(r->varying, name) ||
                      (for_value && g_hash_table_contains(r->defaults, macro));
    choice->only_switch = is_open && !is_toolkit_macro(name) && !choice->tested->len ? name : NULL;
    g_ptr_array_add(choice->tested, (char *)name);
    for (uint32_t at = macro ? macro->body : 0; macro && for_value && at < macro->end; at++) {
        const Token *token = token_at(macro->outline, at);
        if (token->kind == TOKEN_NAME && macro_parameter(macro, token->text) < 0 &&
            !among(token->text, "defined true false") && g_hash_table_add(r->consulted, (char *)token->text))
            consult(r, token->text, true);
    }
}

static void read_condition(Replay *r, const ArmVisit *visit)
{
    g_autoptr(GPtrArray) words = arm_condition(visit->outline, visit->arm);
    bool has_arithmetic = false, tests_definition = false;
    g_hash_table_remove_all(r->consulted);
    EACH (const char, word, words) {
        has_arithmetic |= !is_name_byte(word[0]) && !among(word, "( ) ! && ||");
        if (is_name_byte(word[0]) && !g_ascii_isdigit(word[0]) &&
            !among(word, "defined true false and or not"))
            consult(r, word, !tests_definition);
        tests_definition = same(word, "defined") || (tests_definition && same(word, "("));
    }
    r->choice->only_switch = has_arithmetic ? NULL : r->choice->only_switch;
}

// The #define of a macro that the chain tests for being defined, if one of its arms holds that.
static Macro *own_default(const Replay *r, const ArmVisit *visit, const ArmText *text)
{
    EACH (Macro, macro, text->bodies) {
        uint32_t arm = token_at(macro->outline, macro->name)->arm;
        for (uint32_t at = r->choice->arms[0].arm; at && arm_within(visit->outline, arm, visit->arm);
             at = arm_at(visit->outline, at)->next)
            for (uint32_t word = arm_at(visit->outline, at)->hash + 2;
                 word < arm_at(visit->outline, at)->body; word++)
                if (token_at(visit->outline, word)->text == macro_name(macro))
                    return macro;
    }
    return NULL;
}

// `#ifndef X` around `#define X` guards against a second definition. Where X has a value, the macros there
// are defaults. If it holds no more than macros, the chain chooses nothing.
static bool is_guard_or_default(Replay *r)
{
    Choice *choice = r->choice;
    const Macro *found = NULL;
    guint filled = 0;
    bool has_code = false;
    for (const ArmVisit *visit = choice->arms; visit < choice->arms + choice->count; visit++) {
        g_autoptr(GPtrArray) texts =
            arm_texts_of(r->closure->texts, visit->outline, visit->arm, r->closure->entered);
        const ArmText *text = texts->pdata[0];
        const Macro *macro = own_default(r, visit, text);
        has_code |= text->mentioned->len > 0 || (macro && macro->body == macro->end && text->bodies->len > 1);
        filled += text->macros->len || text->mentioned->len || text->included->len;
        const Definition *earlier = macro ? g_hash_table_lookup(r->in_force, macro_name(macro)) : NULL;
        const bool has_value = macro && (macro->body < macro->end || macro->parameters);
        EACH (Macro, one, has_value && !earlier ? text->bodies : NULL)
            if (macro_name(one) == macro_name(macro) || !macro->parameters || !one->parameters)
                g_hash_table_add(r->defaults, one);
        found = macro && (!earlier || !g_hash_table_contains(r->varying, macro_name(macro))) ? macro : found;
    }
    return found && filled == 1 && choice->tested->len == 1 && !has_code;
}

static void add_skipped(gpointer name, gpointer choice)
{
    if (g_hash_table_add(((Choice *)choice)->skipped, name))
        g_ptr_array_add(((Choice *)choice)->defines, name);
}

// What an arm changes although it does not define it: the class around it, or a name in several namespaces.
static void collect_side_effects(Replay *r, const ArmVisit *visit)
{
    const Closure *c = r->closure;
    g_autoptr(GPtrArray) texts = arm_texts_of(c->texts, visit->outline, visit->arm, c->entered);
    const ArmText *text = texts->pdata[0];
    const Item *class = closure_item_around(c, r->choice->arms->before);
    if (text->shapes_class && !r->choice->item && class && class->name != NOWHERE)
        add_skipped((char *)piece_text(c->stream, class->name), r->choice);
    // An inline namespace lends its names as a `using` does.
    bool lends_names =
        text->uses_namespace || (text->mentioned->len == 1 && same(text->mentioned->pdata[0], "inline"));
    EACH (const char, macro, text->macros)
        lends_names |= g_hash_table_contains(r->before_namespace, macro);
    EACH (Item, item, lends_names ? c->index->items : NULL)
        EACH (const char, name, item->parent || item->owner ? NULL : item->defines)
            EACH (Item, other, index_definers(c->index, name))
                if (!other->parent && other->scope != item->scope && other->id < item->id && !other->owner)
                    add_skipped((char *)name, r->choice);
}

// Whether a use of `item` may find `other` in a build that lacks the first.
static bool may_replace(const Closure *c, const Item *other, const Item *item)
{
    if (other->parent)
        return item->parent &&
               (other->parent == item->parent || item->parent->bases != NOWHERE || item->parent->parent);
    return !other->owner == !item->owner ||
           (item->parent && index_scope_distance(c->index, item, other) >= 0);
}

static void collect_definitions(Replay *r, const ArmVisit *visit)
{
    const Closure *c = r->closure;
    Choice *choice = r->choice;
    collect_side_effects(r, visit);
    if (!visit->taken) {
        g_autoptr(GPtrArray) texts = arm_texts_of(c->texts, visit->outline, visit->arm, c->entered);
        EACH (ArmText, text, texts) {
            g_ptr_array_add(choice->skipped_texts, text);
            g_ptr_array_foreach(text->macros, add_skipped, choice);
            g_ptr_array_extend(choice->macros, text->macros, NULL, NULL);
            if (!choice->item)
                g_ptr_array_foreach(text->declared, add_skipped, choice);
            EACH (Item, item, text->declares_any ? c->index->items : NULL)
                g_ptr_array_foreach(item->defines, add_skipped, choice);
            EACH (const char, name, text->mentioned)
                choice->calls |= g_hash_table_contains(c->slice.path_names, name);
        }
        return;
    }
    // What only this arm defines is missing without it, and such a build uses none of it.
    guint number = (guint)(visit - (const ArmVisit *)(const void *)c->stream->arms->data);
    for (guint i = visit->definitions_end; i-- > 0;) {
        const Definition *definition = &g_array_index(c->stream->definitions, Definition, i);
        const char *name = token_at(definition->name.outline, definition->name.token)->text;
        if (definition->arms_before <= number)
            break;
        g_hash_table_add(r->varying, (char *)name);
        g_ptr_array_add(choice->macros, (char *)name);
        const Definition *earlier = g_hash_table_lookup(r->in_force, name);
        const GPtrArray *all = g_hash_table_lookup(c->macros, name);
        bool later_default = false;
        EACH (Macro, other, all)
            later_default |=
                token_is(other->outline,
                         arm_at(other->outline, token_at(other->outline, other->name)->arm)->hash + 2,
                         name) &&
                other != definition->macro;
        if (earlier || later_default || index_definers(c->index, name) || toolkit_may_declare(name) ||
            !definition->macro || !definition->macro->parameters || choice->item)
            g_ptr_array_add(choice->defines, (char *)name);
    }
    const Item *first = choice->item ? NULL : index_item_at(c->index, visit->before);
    for (uint32_t at = visit->before; !choice->item && !first && at < visit->end; at++)
        first = index_item_at(c->index, at);
    for (guint id = first ? first->id : c->index->items->len; id < c->index->items->len; id++) {
        const Item *item = c->index->items->pdata[id];
        if (item->first >= visit->end)
            break;
        if (item->first < visit->before || (item->parent && item->parent->first >= visit->before))
            continue;
        EACH (const char, name, item->defines) {
            bool has_rival = !item->owner && toolkit_may_declare(name);
            EACH (Item, other, name == item->owner ? NULL : index_definers(c->index, name))
                has_rival |= (other->first < visit->before || other->first >= visit->end) &&
                             may_replace(c, other, item);
            if (has_rival)
                g_ptr_array_add(choice->defines, (char *)name);
        }
    }
}

bool choice_encloses(const Choice *choice, uint32_t at)
{
    for (const ArmVisit *visit = choice->arms; visit < choice->arms + choice->count; visit++)
        if (visit->taken && visit->before <= at && at < visit->end)
            return true;
    return false;
}

guint choice_outcome(const Choice *choice)
{
    guint outcome = 0;
    while (outcome < choice->count && !choice->arms[outcome].taken)
        outcome++;
    return outcome;
}

bool choices_ask_the_same(const Choice *a, const Choice *b)
{
    bool is_same = a->count == b->count;
    for (guint i = 0; is_same && i < a->count; i++) {
        g_autoptr(GPtrArray) ours = arm_condition(a->arms->outline, a->arms[i].arm),
                             theirs = arm_condition(b->arms->outline, b->arms[i].arm);
        is_same = ours->len == theirs->len;
        for (guint word = 0; is_same && word < ours->len; word++)
            is_same = same(ours->pdata[word], theirs->pdata[word]);
    }
    return is_same;
}

static void choice_free(gpointer data)
{
    Choice *choice = data;
    g_ptr_array_unref(choice->tested);
    g_ptr_array_unref(choice->defines);
    g_ptr_array_unref(choice->macros);
    g_ptr_array_unref(choice->skipped_texts);
    g_hash_table_unref(choice->skipped);
    g_ptr_array_unref(choice->reshapes);
    g_array_unref(choice->uses);
    g_free(choice);
}

// NULL if every build takes the same branch.
static Choice *read_chain(Replay *r, const ArmVisit *first, GHashTable *fixed)
{
    const Closure *c = r->closure;
    Choice *choice = r->choice = g_new(Choice, 1);
    *choice = (Choice){.arms = first,
                       .item = closure_item_around(c, first->before),
                       .tested = g_ptr_array_new(),
                       .defines = g_ptr_array_new(),
                       .skipped_texts = g_ptr_array_new(),
                       .macros = g_ptr_array_new(),
                       .skipped = g_hash_table_new(NULL, NULL),
                       .reshapes = g_ptr_array_new(),
                       .uses = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    choice->item = choice->item && choice->item->kind == ITEM_CLASS && first->before > choice->item->body
                       ? NULL
                       : choice->item;
    guint outcomes = 0;
    bool is_fixed = false, any_taken = false;
    for (uint32_t arm = first->arm; arm; arm = arm_at(first->outline, arm)->next) {
        const ArmVisit *visit = first + choice->count++;
        outcomes += choice_allows(c, visit);
        any_taken |= visit->taken;
        is_fixed |= g_hash_table_contains(fixed, arm_at(first->outline, arm));
        read_condition(r, visit);
    }
    choice->may_skip_all =
        !any_taken || chain_skipping_worlds(c->sources, first->outline, first[choice->count - 1].arm);
    // People also switch the code of a function by editing a #define.
    choice->varies |= choice->item && facts_of(&c->slice, choice->item)->on_path &&
                      !(choice->tested->len == 1 && same(choice->tested->pdata[0], "__cplusplus"));
    if (is_guard_or_default(r) || is_fixed || !choice->varies || outcomes + choice->may_skip_all < 2) {
        choice_free(choice);
        return NULL;
    }
    for (const ArmVisit *visit = first; visit < first + choice->count; visit++)
        if (choice_allows(c, visit))
            collect_definitions(r, visit);
    EACH (const char, name, choice->defines)
        g_hash_table_add(r->varying, (char *)name);
    return choice;
}

GPtrArray *find_choices(const Closure *c, GHashTable *fixed, GHashTable *defaults)
{
    const Stream *stream = c->stream;
    g_autoptr(GHashTable) in_force = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) varying = g_hash_table_new(NULL, NULL);
    GPtrArray *choices = g_ptr_array_new_with_free_func(choice_free);
    g_autoptr(GHashTable) consulted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) before_namespace = g_hash_table_new(NULL, NULL);
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Piece *close = &expansion_at(stream, i)->close;
        if (token_is(close->outline, close->token + 1, "namespace") &&
            !token_at(close->outline, close->token + 1)->starts_line)
            g_hash_table_add(before_namespace, (char *)expansion_at(stream, i)->name.text);
    }
    Replay replay = {c, in_force, varying, defaults, consulted, before_namespace, NULL};
    for (guint i = 0, defined = 0; i < stream->arms->len; i++) {
        const ArmVisit *visit = &g_array_index(stream->arms, ArmVisit, i);
        for (Definition *next;
             defined < stream->definitions->len &&
             (next = &g_array_index(stream->definitions, Definition, defined))->arms_before <= i;
             defined++)
            g_hash_table_insert(in_force, (char *)token_at(next->name.outline, next->name.token)->text, next);
        Choice *choice = arm_at(visit->outline, visit->arm)->previous || !visit->outline->file
                             ? NULL
                             : read_chain(&replay, visit, fixed);
        if (choice)
            g_ptr_array_add(choices, choice);
    }
    return choices;
}
