// Takes away what a stream cannot vouch for in other builds. A constant or a type that differs is marked, and
// then yields no value. Code that differs in its calls or its control flow gets a pass for each arm, and
// calls to it run all its variants. What other differing code may write is unknown.
#include "lib/cuda/primitives.h"
#include "lib/load/choices.h"

// The `32` of `#ifndef WARP_SIZE`.
static bool is_warp_size(const Macro *macro)
{
    bool bracketed = token_is(macro->outline, macro->body, "(");
    return macro->end == macro->body + 1 + 2 * bracketed &&
           among(token_at(macro->outline, macro->body + bracketed)->text, "32 32u 32U") &&
           name_suggests_warp_size(macro_name(macro));
}

// `marks` gives a mark to each expansion; it passes to all that the expansion spells, also through inner
// ones.
static void mark_expansions(Closure *c, uint8_t *marks)
{
    const Stream *stream = c->stream;
    for (guint i = 1; i < stream->expansions->len; i++)
        marks[i] |= marks[expansion_at(stream, i)->name.context];
    for (uint32_t at = 0; at < stream->count; at++)
        c->slice.marks[at] |= marks[stream->pieces[at].context];
    // A pasted token keeps no trace of its second half.
    g_autofree uint8_t *inside = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++)
        inside[piece_at(stream, expansion_at(stream, i)->before)->outermost] |= marks[i] & MARK_UNSURE;
    for (uint32_t at = 0; at < stream->count; at++)
        if (stream->pieces[at].flags & PIECE_PASTED)
            c->slice.marks[at] |= inside[stream->pieces[at].outermost];
}

static bool drops_an_argument(const Macro *macro)
{
    EACH (const char, parameter, macro->parameters) {
        uint32_t at = macro->body;
        while (at < macro->end && !token_is(macro->outline, at, parameter))
            at++;
        if (at == macro->end)
            return true;
    }
    return false;
}

// `#include CONFIG` may mean any header, so all that this one defines is a default.
static void mark_replaceable_header(Closure *c, const char *macro, GHashTable *defaults)
{
    EACH_ITEM (FileVisit, visit, c->stream->files) {
        if (visit->chosen_by != macro)
            continue;
        EACH_ITEM (Definition, definition, c->stream->definitions)
            if (definition->macro && definition->name.outline == visit->outline)
                g_hash_table_add(defaults, definition->macro);
        EACH (Item, item, c->index->items) {
            if (item->first < visit->first || item->first >= visit->end || facts_of(&c->slice, item)->on_path)
                continue;
            c->slice.marks[item->first] |= MARK_UNSURE;
            facts_of(&c->slice, item)->incomplete |= item->kind == ITEM_FUNCTION;
        }
    }
}

void mark_defaults(Closure *c, GHashTable *defaults)
{
    const Stream *stream = c->stream;
    g_autoptr(GHashTable) by_macro = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) marked = g_hash_table_new(NULL, NULL);
    EACH_ITEM (FileVisit, visit, stream->files)
        EACH (Macro, macro, visit->chosen_by ? g_hash_table_lookup(c->macros, visit->chosen_by) : NULL)
            if (g_hash_table_contains(defaults, macro) && g_hash_table_add(marked, (char *)visit->chosen_by))
                mark_replaceable_header(c, visit->chosen_by, defaults);
    EACH_ITEM (Definition, definition, stream->definitions) {
        const Macro *macro = definition->macro;
        bool is_default =
            g_hash_table_contains(defaults, macro) && macro_role(c, macro_name(macro)) != MACRO_DECORATES;
        bool is_made_up =
            macro && (definition->definer == DEFINED_BY_PREAMBLE || definition->definer == DEFINED_BY_WORLD);
        if (is_default && is_warp_size(macro) && !c->sources->settings->strict)
            g_hash_table_insert(by_macro, (Macro *)macro, GINT_TO_POINTER(MARK_WARP_SIZE));
        else if (is_default || is_made_up)
            g_hash_table_insert(by_macro, (Macro *)macro,
                                GINT_TO_POINTER(MARK_UNSURE | (is_made_up ? MARK_ANY_VALUE : 0) |
                                                (is_default && drops_an_argument(macro) ? MARK_VARIANT : 0)));
    }
    g_autofree uint8_t *marks = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++)
        marks[i] = (uint8_t)GPOINTER_TO_INT(g_hash_table_lookup(by_macro, expansion_at(stream, i)->macro));
    mark_expansions(c, marks);
}

void mark_host_differences(Closure *c)
{
    const Stream *stream = c->stream;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    EACH_ITEM (ArmVisit, visit, stream->arms) {
        const WorldSet possible = arm_worlds(c->sources, visit->outline, visit->arm);
        if (!(possible & worlds_of(WORLD_HOST)) == !(possible & worlds_of(WORLD_DEVICE)))
            continue;
        const uint32_t end =
            visit->taken ? visit->end : visit->before + !!closure_item_around(c, visit->before);
        for (uint32_t at = visit->before; at < MIN(end, stream->count); at++)
            c->slice.marks[at] |= MARK_NOT_ON_HOST;
        EACH (Macro, macro, visit->outline->macros)
            if (arm_within(visit->outline, token_at(visit->outline, macro->name)->arm, visit->arm) &&
                macro_role(c, macro_name(macro)) != MACRO_DECORATES)
                g_hash_table_add(names, (char *)macro_name(macro));
    }
    g_autofree uint8_t *marks = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++)
        marks[i] = g_hash_table_contains(names, expansion_at(stream, i)->name.text) ? MARK_NOT_ON_HOST : 0;
    if (g_hash_table_size(names))
        mark_expansions(c, marks);
}

// The code that choices change in one function.
typedef struct {
    const Choice *first_cause;
    bool partly_unseen; // one of them gets no pass, or there are several
    GArray *places;     // uint32_t: pieces at which the code differs
    GArray *ranges;     // Place, in pairs: the first token of some such code, and the one after it
} Changes;

static void changes_free(gpointer data)
{
    Changes *changes = data;
    g_array_unref(changes->places);
    g_array_unref(changes->ranges);
    g_free(changes);
}

static Changes *changes_in(GHashTable *all, Item *item, const Choice *cause, uint32_t place)
{
    Changes *changes = g_hash_table_lookup(all, item);
    if (!changes) {
        changes = g_new(Changes, 1);
        *changes = (Changes){cause, false, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             g_array_new(FALSE, FALSE, sizeof(Place))};
        g_hash_table_insert(all, item, changes);
    }
    changes->partly_unseen |= changes->first_cause != cause;
    g_array_append_val(changes->places, place);
    return changes;
}

static void add_range(Changes *changes, Outline *outline, uint32_t first, uint32_t end)
{
    Place range[] = {{outline, first}, {outline, end}};
    g_array_append_vals(changes->ranges, range, 2);
}

static void add_macro_bodies(const Closure *c, Changes *changes, const char *name, GHashTable *done)
{
    EACH (Macro, macro, g_hash_table_add(done, (char *)name) ? g_hash_table_lookup(c->macros, name) : NULL)
        add_range(changes, macro->outline, macro->body, macro->end);
}

// Whether the statement that a keyword at `at` controls ends before token `end`, or with the macro's use.
static bool controls_only_its_own(const Closure *c, const Outline *outline, uint32_t at, uint32_t end)
{
    if (token_is(outline, at, "while") && token_is(outline, at - 1, "}") &&
        token_is(outline, token_partner(outline, at - 1) - 1, "do"))
        return true;
    const uint32_t body =
        token_is(outline, at, "else") ? at + 1 : MIN(token_partner(outline, at + 1), end) + 1;
    if (body >= end || token_at(outline, body)->in_directive != token_at(outline, at)->in_directive)
        return false;
    if (among(token_at(outline, body)->text, "{ if"))
        return true;
    for (uint32_t last = body; last < end && token_at(outline, last)->arm == token_at(outline, at)->arm;
         last++)
        if (token_is(outline, last, ";"))
            return !among(token_at(outline, body)->text, "for while do switch");
    return token_is(outline, body + 1, "(") && token_partner(outline, body + 1) == end - 1 &&
           !is_keyword(token_at(outline, body)->text) &&
           !g_hash_table_contains(c->macros, token_at(outline, body)->text);
}

// Whether branches and loops in the tokens may decide who runs code outside them. Those of an assert do not.
static bool may_control_others(const Closure *c, Place first, uint32_t end, bool starts_statement)
{
    const Outline *outline = first.outline;
    bool branches = false, is_contained = starts_statement;
    int depth = 0;
    for (uint32_t at = first.token; at < end; at++) {
        const Token *token = token_at(outline, at);
        const bool is_head = among(token->text, "if else for while") && !token_is(outline, at - 1, "#");
        depth += bracket_step(token->text);
        branches |= is_head;
        is_contained &= depth >= 0 && !(depth && token->starts_line && token->in_directive) &&
                        (!is_head || depth || controls_only_its_own(c, outline, at, end));
    }
    return branches && (!is_contained || depth);
}

// What makes other code worth a pass of its own. Branches within a macro, as in an assert, do not.
typedef enum { FOR_CALLS, FOR_JUMPS, FOR_BRANCHES } Concern;

// Whether the tokens, or a macro among them, may call something on a path, or hold what is of concern.
static bool may_reshape(const Closure *c, const Outline *outline, uint32_t first, uint32_t end,
                        Concern concern, GHashTable *done)
{
    for (uint32_t at = first; at < end; at++) {
        const Token *token = token_at(outline, at);
        bool is_directive =
            token->in_directive && token_is(outline, at - 1, "#") && token_at(outline, at - 1)->starts_line;
        if (is_directive && among(token->text, "include define undef"))
            return true;
        if (token->kind == TOKEN_STRING && concern >= FOR_JUMPS &&
            g_regex_match_simple("shfl|vote|\\bret\\b|\\bbra\\b", token->text, G_REGEX_RAW, 0))
            return true;
        if (token->kind != TOKEN_NAME || is_directive)
            continue;
        const bool jumps =
            among(token->text, "do switch case default return break continue goto typedef using") &&
            !(same(token->text, "do") && token_is(outline, at + 1, "{") &&
              token_partner(outline, at + 1) < end);
        if (g_hash_table_contains(c->slice.path_names, token->text) || primitive_find(token->text) ||
            token_is(outline, at + 1, "##") || (concern >= FOR_JUMPS && jumps) ||
            (concern >= FOR_BRANCHES && among(token->text, "if else for while")))
            return true;
        EACH (Macro, macro,
              g_hash_table_add(done, (char *)token->text) ? g_hash_table_lookup(c->macros, token->text)
                                                          : NULL) {
            const bool is_contained =
                !may_control_others(c, (Place){macro->outline, macro->body}, macro->end, true);
            if (may_reshape(c, macro->outline, macro->body, macro->end,
                            concern == FOR_CALLS ? FOR_CALLS
                            : is_contained       ? FOR_JUMPS
                                                 : FOR_BRANCHES,
                            done))
                return true;
        }
    }
    return false;
}

static void reshape(Closure *c, Choice *cause, Item *item)
{
    if (item->kind == ITEM_FUNCTION && facts_of(&c->slice, item)->on_path &&
        !g_ptr_array_find(cause->reshapes, item, NULL))
        g_ptr_array_add(cause->reshapes, item);
}

// Code that only computes needs no pass, if what it writes is taken for unknown. `is_whole` says that it
// cannot change how the text around it is read.
static void add_change(Closure *c, GHashTable *all, Item *item, Choice *cause, uint32_t place, Place first,
                       uint32_t end, bool is_whole)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    Changes *changes = changes_in(all, item, cause, place);
    add_range(changes, first.outline, first.token, end);
    if (!is_whole || place <= item->body ||
        may_reshape(c, first.outline, first.token, end, item->is_plain_host ? FOR_CALLS : FOR_BRANCHES, done))
        reshape(c, cause, item);
    else
        changes->partly_unseen = true;
}

static bool arms_are_statements(const Closure *c, const Choice *choice)
{
    bool whole = among(piece_text(c->stream, choice->arms->before - 1), "; { }");
    for (const ArmVisit *visit = choice->arms; visit < choice->arms + choice->count; visit++) {
        const Arm *arm = arm_at(visit->outline, visit->arm);
        const Token *last = token_at(visit->outline, arm->end - 1);
        int depth = 0;
        for (uint32_t at = arm->body; at < arm->end; at++)
            depth += bracket_step(token_at(visit->outline, at)->text);
        whole &= !depth && (last->in_directive || among(last->text, "; }"));
    }
    return whole;
}

// The name may be assigned, called, or bound to a reference.
static bool may_be_written(const char *type, const char *before, const char *after)
{
    bool stands_alone = among(after, "; , ) } :");
    bool may_bind = same(before, "=") ? among(type, "& && >") || (is_name_byte(*type) && !is_keyword(type))
                                      : among(before, "( , { ? :");
    return !among(before, ". -> ::") &&
           ((same(before, ">>") && (stands_alone || same(after, ">>"))) || among(before, "++ -- &") ||
            among(after, "++ -- . -> [ (") ||
            (g_str_has_suffix(after, "=") && !among(after, "== != <= >=")) || (may_bind && stands_alone));
}

// A whole argument may bind to a reference, but not one of printf or of a statement's own brackets.
static bool is_only_read(const Outline *outline, uint32_t at, uint32_t first)
{
    if (!among(token_at(outline, at + 1)->text, ", )"))
        return false;
    for (int depth = 0; at > first && depth <= 0;)
        depth += bracket_step(token_at(outline, --at)->text);
    return among(token_at(outline, at - 1)->text, "printf assert if while switch sizeof");
}

// Whether the token can neither hold a barrier, nor lead past one, nor stand for the thread.
static bool is_arithmetic(const Closure *c, const Outline *outline, uint32_t at)
{
    const Token *token = token_at(outline, at);
    if (token->kind == TOKEN_STRING ||
        among(token->text, "; { } ? && || and or # ## if else for while do switch case default return break "
                           "continue goto") ||
        may_wait(token->text) || among(token->text, "threadIdx blockDim") ||
        (token->kind == TOKEN_NAME && name_suggests_thread(token->text)))
        return false;
    if (token->kind != TOKEN_NAME || !among(token_at(outline, at + 1)->text, "( <"))
        return true;
    const GPtrArray *definers = index_definers(c->index, token->text);
    EACH (Item, definer, definers)
        if (definer->name != NOWHERE && definer->kind != ITEM_CLASS && !definer->is_constant)
            return false;
    return token_is(outline, at + 1, "<") || definers || g_hash_table_contains(c->macros, token->text);
}

static void find_unsteady(Closure *c, const Item *item, Changes *changes)
{
    const Stream *stream = c->stream;
    GHashTable *names = facts_of(&c->slice, item)->unsteady = g_hash_table_new(NULL, NULL);
    GHashTable *named = facts_of(&c->slice, item)->named_unseen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    bool jumps = false, branches = false, returns = false, are_statements = true;
    EACH_ITEM (uint32_t, place, changes->places)
        are_statements &= among(piece_text(stream, *place - 1), "; { }");
    for (guint i = 0; i < changes->ranges->len; i += 2) {
        Place first = g_array_index(changes->ranges, Place, i);
        jumps |=
            !item->is_plain_host &&
            may_control_others(c, first, g_array_index(changes->ranges, Place, i + 1).token, are_statements);
        for (uint32_t at = first.token, end = g_array_index(changes->ranges, Place, i + 1).token; at < end;
             at++) {
            const Token *token = token_at(first.outline, at);
            facts_of(&c->slice, item)->has_unseen_code |= !is_arithmetic(c, first.outline, at);
            if (token->kind != TOKEN_NAME)
                continue;
            jumps |= among(token->text, "break continue goto");
            branches |= among(token->text, "if else for while") && !token_is(first.outline, at - 1, "#");
            returns |= same(token->text, "return");
            add_macro_bodies(c, changes, token->text, done);
            const bool is_written =
                may_be_written(token_at(first.outline, at - 3)->text, token_at(first.outline, at - 1)->text,
                               token_at(first.outline, at + 1)->text) &&
                !is_only_read(first.outline, at, first.token);
            const Token *before = token_at(first.outline, at - 1);
            const bool follows_type =
                (before->kind == TOKEN_NAME && !before->in_directive == !token->in_directive &&
                 !among(before->text, "return else case")) ||
                (among(before->text, "& * > , {") && same(token_at(first.outline, at + 1)->text, "="));
            if (is_written && follows_type)
                g_hash_table_insert(names, (char *)token->text, MAY_BE_DECLARED);
            else if (!g_hash_table_contains(names, token->text))
                g_hash_table_add(is_written ? names : named, (char *)token->text);
        }
    }
    jumps |= branches && returns && !item->is_plain_host;
    // Other control flow changes who runs the assignments outside it.
    for (uint32_t at = item->body; jumps && at < item->last; at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME && piece_at(stream, at - 1)->kind != TOKEN_NAME &&
            !among(piece_text(stream, at - 1), "( ,") &&
            may_be_written("", piece_text(stream, at - 1), piece_text(stream, at + 1)) &&
            !g_hash_table_contains(names, piece_text(stream, at)))
            g_hash_table_add(names, (char *)piece_text(stream, at));
    EACH_ITEM (uint32_t, place, changes->places) {
        c->slice.marks[*place] |= MARK_CHANGE;
        if (!among(piece_text(stream, *place - 1), "; { }")) {
            c->slice.marks[*place - 1] |= MARK_VARIANT;
            c->slice.marks[*place] |= MARK_VARIANT;
        }
    }
}

static void mark_variant(Closure *c, const Item *item)
{
    ItemFacts *facts = facts_of(&c->slice, item);
    if (item->kind == ITEM_FUNCTION && !item->is_constant)
        *(facts->on_path ? &facts->is_variant : &facts->incomplete) = true;
    else if (item->kind == ITEM_FUNCTION)
        c->slice.marks[item->name] |= MARK_UNSURE, facts->incomplete = true;
    else
        c->slice.marks[item->first] |= MARK_UNSURE;
}

// A definition that the stream skips may do what the one that it takes does not.
static void add_hidden_facts(Closure *c, const Choice *choice, const Item *item)
{
    for (const ArmVisit *visit = choice->arms; visit < choice->arms + choice->count; visit++) {
        g_autoptr(GPtrArray) texts =
            closure_skips(c, visit) ? arm_texts_of(c->texts, visit->outline, visit->arm, c->entered) : NULL;
        EACH (ArmText, text, texts) {
            facts_of(&c->slice, item)->reads_y_or_z |= text->reads_y_or_z;
            facts_of(&c->slice, item)->waits |= text->waits;
        }
    }
}

// Whether the use stands in another macro, whose own arguments may become part of it.
static bool takes_outer_arguments(const Stream *stream, const Expansion *use)
{
    const Macro *outer = use->name.context ? expansion_at(stream, use->name.context)->macro : NULL;
    bool takes = outer && (use->name.context != use->close.context || use->name.flags & PIECE_PASTED);
    for (uint32_t at = use->name.token; outer && !takes && at < use->close.token; at++)
        takes = macro_parameter(outer, token_at(use->name.outline, at)->text) >= 0;
    return takes;
}

static void mark_macro_uses(Closure *c, GHashTable *causes, GHashTable *all_changes)
{
    const Stream *stream = c->stream;
    g_autofree uint8_t *marks = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Expansion *use = expansion_at(stream, i);
        const GPtrArray *own = g_hash_table_lookup(causes, use->name.text);
        Item *item = own ? closure_item_using(c, use) : NULL;
        MacroRole role = item ? macro_role_in(c, item, use->name.text) : MACRO_DECORATES;
        marks[i] = role == MACRO_CODE               ? MARK_UNSURE
                   : role == MACRO_CONSTANT_OR_TYPE ? MARK_UNSURE | MARK_ANY_VALUE
                   : own                            ? MARK_ANY_VALUE
                                                    : 0;
        if (role != MACRO_CODE)
            continue;
        uint32_t last = use->name.outline == use->close.outline && use->name.context == use->close.context
                            ? use->close.token
                            : use->name.token;
        const Expansion *outermost = use;
        while (takes_outer_arguments(stream, outermost))
            outermost = expansion_at(stream, outermost->name.context);
        EACH (Choice, cause, own) {
            if (outermost != use && outermost->name.outline == outermost->close.outline)
                add_change(c, all_changes, item, cause, use->before,
                           (Place){outermost->name.outline, outermost->name.token},
                           outermost->close.token + 1, true);
            add_change(c, all_changes, item, cause, use->before, (Place){use->name.outline, use->name.token},
                       last + 1, true);

            add_hidden_facts(c, cause, item);
        }
    }
    mark_expansions(c, marks);
}

static void mark_names(Closure *c, GHashTable *causes, GHashTable *all_changes)
{
    const Stream *stream = c->stream;
    for (uint32_t at = 0; at < stream->count; at++) {
        const char *name = stream->pieces[at].text;
        const GPtrArray *own =
            stream->pieces[at].kind == TOKEN_NAME ? g_hash_table_lookup(causes, name) : NULL;
        Item *item = own ? index_item_at(c->index, at) : NULL;
        if (!item)
            continue;
        c->slice.marks[at] |= MARK_UNSURE;
        EACH (Choice, cause, own) {
            if (item->name == at) {
                mark_variant(c, item);
                reshape(c, cause, item);
                add_hidden_facts(c, cause, item);
            } else if (g_hash_table_contains(c->macros, name) && macro_role(c, name) == MACRO_CODE) {
                const Piece *piece = piece_at(stream, at);
                uint32_t last =
                    token_is(piece->outline, piece->token + 1, "(")
                        ? MIN(token_partner(piece->outline, piece->token + 1), piece->outline->count)
                        : piece->token;
                add_change(c, all_changes, item, cause, at, (Place){piece->outline, piece->token}, last + 1,
                           true);
            }
        }
    }
}

void mark_choices(Closure *c, const GPtrArray *choices)
{
    g_autoptr(GHashTable) causes = multimap_new(), macro_causes = multimap_new();
    g_autoptr(GHashTable) all_changes = g_hash_table_new_full(NULL, NULL, NULL, changes_free);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    EACH (Choice, choice, choices) {
        EACH (const char, name, choice->defines) {
            if (!g_hash_table_contains(causes, name))
                mark_replaceable_header(c, name, replaced);
            multimap_add(causes, name, choice);
        }
        if (!choice->item)
            continue;
        const ArmVisit *first = choice->arms;
        add_change(c, all_changes, choice->item, choice, first->before,
                   (Place){first->outline, arm_at(first->outline, first->arm)->body},
                   arm_endif(first->outline, first->arm), arms_are_statements(c, choice));
        for (const ArmVisit *visit = first; visit < first + choice->count; visit++)
            for (uint32_t at = visit->before; visit->taken && at < visit->end; at++)
                if (choice->item->kind != ITEM_FUNCTION ||
                    piece_find(c->stream, visit->before, visit->end, "typedef using enum constexpr") <
                        visit->end)
                    c->slice.marks[at] |= MARK_UNSURE;
    }
    // Where a chain takes a macro away, the name may be what another chain declares.
    EACH (Choice, choice, choices)
        EACH (const char, name, choice->macros)
            if (g_hash_table_contains(causes, name))
                multimap_add(macro_causes, name, choice);
    if (g_hash_table_size(replaced))
        mark_defaults(c, replaced);
    mark_macro_uses(c, macro_causes, all_changes);
    mark_names(c, causes, all_changes);
    EACH (Item, item, c->index->items) {
        Changes *changes = g_hash_table_lookup(all_changes, item);
        if (changes)
            mark_variant(c, item);
        if (changes && changes->partly_unseen && item->kind == ITEM_FUNCTION)
            find_unsteady(c, item, changes);
    }
}

uint64_t choice_context(const Closure *c, const Choice *choice)
{
    uint64_t hash = choice->calls;
    EACH (Item, item, choice->reshapes)
        hash += facts_of(&c->slice, item)->meaning | 1;
    return hash;
}
