// Takes away what a stream cannot vouch for in other builds. A constant or a type that differs is marked, and
// then yields no value. A function that differs has variants, all of which its calls run; see changes.h.
#include "lib/cuda/primitives.h"
#include "lib/load/changes.h"

// The `32` of `#ifndef WARP_SIZE`.
static bool is_warp_size(const Macro *macro)
{
    bool bracketed = token_is(macro->outline, macro->body, "(");
    return macro->end == macro->body + 1 + 2 * bracketed &&
           among(token_at(macro->outline, macro->body + bracketed)->text, "32 32u 32U") &&
           name_suggests_warp_size(macro_name(macro));
}

// `-DNAME=8`, `NAME=${WIDTH}` or `("NAME", "8")`, in a build file or a script.
static bool tree_overrides(Sources *sources, const char *name)
{
    g_autofree char *key = g_strconcat("overridden ", name, NULL);
    const bool *known = g_hash_table_lookup(sources->toolkit_macros, key);
    if (known)
        return *known;
    g_autofree char *pattern =
        g_strdup_printf("(?:(?:[-/]D\\s*|[\"'[])%s\\b|\\b%s(?==))(?!\\W{1,4}32(?![\\w/*>-]))", name, name);
    tree_add_surroundings(sources->tree);
    g_autoptr(GPtrArray) files = tree_other_texts(sources->tree);
    g_ptr_array_extend(files, sources->tree->files, NULL, NULL);
    bool found = false;
    EACH (SourceFile, file, files)
        found =
            found || (file->language != LANGUAGE_C_FAMILY && tree_read(sources->tree, file) &&
                      strstr(file->text, name) && g_regex_match_simple(pattern, file->text, G_REGEX_RAW, 0));
    g_hash_table_insert(sources->toolkit_macros, g_steal_pointer(&key), g_memdup2(&found, sizeof found));
    return found;
}

// `marks` gives a mark to each expansion; it passes to all that the expansion spells, also through inner
// ones.
static void mark_expansions(Closure *c, uint8_t *marks)
{
    const Stream *stream = c->stream;
    for (guint i = 1; i < stream->expansions->len; i++) {
        g_array_index(stream->expansions, Expansion, i).varies |=
            !!(marks[i] & (MARK_UNSURE | MARK_WARP_SIZE));
        marks[i] |= marks[expansion_at(stream, i)->name.context];
    }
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

static bool expansion_drops(const Stream *stream, const Expansion *use, const char *name)
{
    const uint32_t outermost = piece_at(stream, use->before)->outermost;
    for (uint32_t at = use->before; at < stream->count && piece_at(stream, at)->outermost == outermost; at++)
        if (piece_text(stream, at) == name)
            return false;
    return true;
}

// As `IS_ENABLED(CONFIG_NAME)` does, which gives another number where a build defines that name.
static bool probes_macro(const Closure *c, const Expansion *use)
{
    const Outline *outline = use->name.outline;
    uint32_t first = use->before;
    while (among(piece_text(c->stream, first), "( ! - ~"))
        first++;
    if (piece_at(c->stream, first)->kind != TOKEN_NUMBER || use->close.outline != outline ||
        use->close.context != use->name.context)
        return false;
    const Macro *outer = use->name.context ? expansion_at(c->stream, use->name.context)->macro : NULL;
    for (uint32_t at = use->name.token + 2; at < use->close.token; at++) {
        const Token *argument = token_at(outline, at);
        if (argument->kind == TOKEN_NAME && !strpbrk(argument->text, G_CSET_a_2_z) &&
            !(outer && macro_parameter(outer, argument->text) >= 0) &&
            !index_definers(c->index, argument->text) && !g_hash_table_contains(c->macros, argument->text) &&
            expansion_drops(c->stream, use, argument->text))
            return true;
    }
    return false;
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
            macro && (definition->definer == DEFINED_BY_PREAMBLE || definition->definer == DEFINED_BY_WORLD ||
                      among(macro_name(macro), "__cplusplus __COUNTER__ __GNUC__ __GNUC_MINOR__") ||
                      g_str_has_prefix(macro_name(macro), "__has_"));
        if (is_default && is_warp_size(macro) && !c->sources->settings->strict &&
            !tree_overrides(c->sources, macro_name(macro)))
            g_hash_table_insert(by_macro, (Macro *)macro, GINT_TO_POINTER(MARK_WARP_SIZE));
        else if (is_default || is_made_up)
            g_hash_table_insert(by_macro, (Macro *)macro,
                                GINT_TO_POINTER(MARK_UNSURE | (is_made_up ? MARK_ANY_VALUE : 0) |
                                                (is_default && drops_an_argument(macro) ? MARK_VARIANT : 0)));
    }
    g_autofree uint8_t *marks = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++)
        marks[i] = (uint8_t)GPOINTER_TO_INT(g_hash_table_lookup(by_macro, expansion_at(stream, i)->macro)) |
                   (probes_macro(c, expansion_at(stream, i)) ? MARK_UNSURE : 0);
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

static void mark_variant(Closure *c, const Item *item)
{
    ItemFacts *facts = facts_of(&c->slice, item);
    const bool is_function = item->kind == ITEM_FUNCTION;
    if (is_function && !item->is_constant && facts->on_path)
        facts->is_variant = true;
    else
        facts->incomplete |= is_function || item_is_field(item);
    facts->is_redefined = item->kind == ITEM_CLASS;
    if (!is_function || item->is_constant)
        c->slice.marks[is_function ? item->name : item->first] |= MARK_UNSURE;
}

// A definition that the stream skips may do what the one that it takes does not.
static void add_hidden_facts(Closure *c, const Choice *choice, const Item *item)
{
    EACH (ArmText, text, choice->skipped_texts) {
        facts_of(&c->slice, item)->reads_y_or_z |= text->reads_y_or_z;
        facts_of(&c->slice, item)->waits |= text->waits;
    }
}

// The causes that can change a name which stays: one that encloses the name takes it away too. NULL if none
// can.
static GPtrArray *causes_at(GHashTable *causes, const char *name, uint32_t at)
{
    GPtrArray *found = NULL;
    EACH (Choice, cause, g_hash_table_lookup(causes, name))
        if (!choice_encloses(cause, at))
            g_ptr_array_add(found = found ? found : g_ptr_array_new(), cause);
    return found;
}

static void mark_macro_uses(Closure *c, GHashTable *causes, GHashTable *defaults, GHashTable *all_changes)
{
    const Stream *stream = c->stream;
    g_autofree uint8_t *marks = zeroed_array(stream->expansions->len, 1);
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Expansion *use = expansion_at(stream, i);
        g_autoptr(GPtrArray) own = causes_at(causes, use->name.text, use->before);
        Item *item = own ? closure_item_using(c, use) : NULL;
        MacroRole role = item ? macro_role_in(c, item, use) : MACRO_DECORATES;
        marks[i] = role == MACRO_CODE               ? MARK_UNSURE
                   : role == MACRO_CONSTANT_OR_TYPE ? MARK_UNSURE | MARK_ANY_VALUE
                   : own                            ? MARK_ANY_VALUE
                                                    : 0;
        EACH (Choice, cause, role == MACRO_CODE ? own : NULL) {
            changes_add_use(all_changes, c, item, cause, use);
            add_hidden_facts(c, cause, item);
        }
        // Such a default names a variable or a function, and a build may name another.
        const bool is_name = !use->macro->parameters && g_hash_table_contains(defaults, use->macro);
        item = is_name ? closure_item_using(c, use) : NULL;
        if (item && item->kind == ITEM_FUNCTION && use->before > item->body &&
            macro_role(c, use->name.text) == MACRO_CODE)
            changes_add_use(all_changes, c, item, NULL, use);
    }
    mark_expansions(c, marks);
}

// Whether the choice takes the function away, or may declare it otherwise.
static bool may_redeclare(const Closure *c, const Choice *choice, const Item *item)
{
    const bool may_have_owner = !item->owner || closure_item_around(c, choice->arms->before) ||
                                g_hash_table_contains(choice->skipped, item->owner);
    return choice_encloses(choice, item->name) ||
           (may_have_owner && g_hash_table_contains(choice->skipped, piece_text(c->stream, item->name)));
}

// Whether a skipped arm declares the function with a reference where this build's has a value or a constant.
static bool may_write_other_arguments(const Closure *c, const Choice *choice, const char *name)
{
    unsigned theirs = 0, ours = index_definers(c->index, name) ? ~0U : 0;
    EACH (ArmText, text, choice->skipped_texts)
        theirs |= GPOINTER_TO_UINT(g_hash_table_lookup(text->writers, name));
    EACH (Item, definer, theirs ? index_definers(c->index, name) : NULL)
        ours &=
            definer->name == NOWHERE || definer->kind == ITEM_CLASS || facts_of(&c->slice, definer)->on_path
                ? ~0U
                : writable_parameters(c->stream, definer);
    return theirs & ~ours;
}

static void mark_names(Closure *c, GHashTable *causes, GHashTable *macro_causes, GHashTable *all_changes)
{
    const Stream *stream = c->stream;
    for (uint32_t at = 0; at < stream->count; at++) {
        const char *name = stream->pieces[at].text;
        const GPtrArray *own =
            stream->pieces[at].kind == TOKEN_NAME ? g_hash_table_lookup(causes, name) : NULL;
        Item *item = own ? index_item_at(c->index, at) : NULL;
        if (!item)
            continue;
        g_autoptr(GPtrArray) outside = causes_at(causes, name, at);
        c->slice.marks[at] |= outside ? MARK_UNSURE : 0;
        EACH (Choice, cause, item->is_constant && at + 1 == item->value ? own : NULL)
            c->slice.marks[at - 1] |= g_hash_table_contains(cause->skipped, name) ? MARK_UNSURE : 0;
        EACH (Choice, cause, item->name == at ? own : NULL) {
            if (!may_redeclare(c, cause, item))
                continue;
            mark_variant(c, item);
            choice_reshapes(c, cause, item);
            add_hidden_facts(c, cause, item);
        }
        g_autoptr(GPtrArray) as_macro = item->name == at ? NULL : causes_at(macro_causes, name, at);
        const Piece *last =
            piece_at(stream, piece_is(stream, at + 1, "(") ? piece_partner(stream, at + 1) : at);
        const Expansion use = {.name = *piece_at(stream, at), .close = *last, .before = at};
        const bool is_needed_call = c->mentioned[item->id].needed == TAKE_BODY && at > item->body &&
                                    among(piece_text(stream, at + 1), "( <");
        EACH (Choice, cause, is_needed_call ? outside : NULL)
            if (!cause->item && may_write_other_arguments(c, cause, name))
                changes_add_use(all_changes, c, item, NULL, &use);
        EACH (Choice, cause,
              as_macro && g_hash_table_contains(c->macros, name) && macro_role(c, name) == MACRO_CODE
                  ? as_macro
                  : NULL)
            changes_add_use(all_changes, c, item, cause, &use);
    }
}

// Which of several namespaces supplies such a name rests on `inline` and `using`, which units need not share.
static void mark_imported_constants(Closure *c)
{
    for (uint32_t at = 0; at < c->stream->count; at++) {
        const Item *user = index_item_at(c->index, at), *first = NULL;
        bool is_ambiguous = false;
        EACH (Item, definer,
              user && c->mentioned[user->id].needed ? index_definers(c->index, piece_text(c->stream, at))
                                                    : NULL) {
            first = first || definer->parent || definer->name != NOWHERE ? first : definer;
            is_ambiguous |=
                first && !definer->parent && definer->name == NOWHERE && definer->scope != first->scope;
        }
        if (is_ambiguous && !among(piece_text(c->stream, at - 1), ":: . ->") &&
            index_nearest_definer(c->index, user, at) < 0 &&
            !g_ptr_array_find(user->defines, piece_text(c->stream, at), NULL))
            c->slice.marks[at] |= MARK_UNSURE;
    }
}

void mark_choices(Closure *c, const GPtrArray *choices, GHashTable *defaults)
{
    g_autoptr(GHashTable) causes = multimap_new(), macro_causes = multimap_new();
    g_autoptr(GHashTable) all_changes = changes_new();
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    EACH (Choice, choice, choices) {
        EACH (const char, name, choice->defines) {
            if (!g_hash_table_contains(causes, name))
                mark_replaceable_header(c, name, replaced);
            multimap_add(causes, name, choice);
        }
        // Only a pass shows the header that another definition names.
        EACH_ITEM (FileVisit, visit, c->stream->files) {
            if (visit->chosen_by && g_ptr_array_find(choice->macros, visit->chosen_by, NULL)) {
                choice->calls = true;
                c->chosen_headers += hash_mix(1, GPOINTER_TO_SIZE(visit->outline));
            }
        }
        EACH (ArmText, text, choice->skipped_texts)
            if (text->defeats_const && choice_bears(c, choice))
                c->slice.traits |= c->skipped_traits = DEFEATS_CONST;
        if (!choice->item)
            continue;
        const ArmVisit *first = choice->arms;
        changes_add_arms(all_changes, c, choice);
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
    mark_macro_uses(c, macro_causes, defaults, all_changes);
    mark_names(c, causes, macro_causes, all_changes);
    mark_imported_constants(c);
    EACH (Item, item, c->index->items)
        if (changes_apply(all_changes, c, item, choices))
            mark_variant(c, item);
}

bool choice_bears(const Closure *c, const Choice *choice)
{
    bool bears = choice->item && c->mentioned[choice->item->id].needed;
    EACH (const char, name, choice->defines)
        bears = bears || (closure_needs_name(c, name) && !macro_only_decorates(c, name));
    // Such as the `inline` before a namespace.
    for (const ArmVisit *visit = choice->arms;
         !bears && !choice->item && visit < choice->arms + choice->count; visit++) {
        g_autoptr(GPtrArray) texts = arm_texts_of(c->texts, visit->outline, visit->arm, c->entered);
        const ArmText *text = texts->pdata[0];
        bears = choice_allows(c, visit) && text->mentioned->len && !text->declared->len;
    }
    return bears;
}

static bool has_operator(const Closure *c, const char *name)
{
    EACH (Item, class, index_definers(c->index, name))
        EACH (Item, member, class->members)
            if (member->is_device && piece_is(c->stream, member->name, "operator"))
                return true;
    return same(name, "operator");
}

bool choice_adds_operators(const Closure *c, const Choice *choice)
{
    EACH (ArmText, text, choice->skipped_texts)
        EACH (const char, name, text->mentioned)
            if (has_operator(c, name))
                return choice_bears(c, choice);
    return false;
}
