#include "lib/load/changes.h"
#include "lib/cuda/primitives.h"

#define UNKNOWN_TEXT "#"

typedef struct {
    const Choice *first_cause;
    bool partly_unseen;   // some of it gets no pass, or there are several causes
    bool controls_others; // its branches may decide who runs the code outside it
    GArray *places;       // uint32_t: pieces at which the code differs
    GPtrArray *words;     // const char *: all its texts and macros, with UNKNOWN_TEXT around each
    GPtrArray *around;    // the same of the statements that they are part of
    GHashTable *macros;   // the names of those macros
} Changes;

static void changes_free(gpointer data)
{
    Changes *changes = data;
    g_array_unref(changes->places);
    g_ptr_array_unref(changes->words);
    g_ptr_array_unref(changes->around);
    g_hash_table_unref(changes->macros);
    g_free(changes);
}

GHashTable *changes_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, changes_free);
}

static Changes *changes_in(GHashTable *all, Item *item, const Choice *cause, uint32_t place)
{
    Changes *changes = g_hash_table_lookup(all, item);
    if (!changes) {
        changes = g_new(Changes, 1);
        *changes = (Changes){.first_cause = cause,
                             .places = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             .words = g_ptr_array_new(),
                             .around = g_ptr_array_new(),
                             .macros = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(all, item, changes);
    }
    changes->partly_unseen |= changes->first_cause != cause;
    g_array_append_val(changes->places, place);
    return changes;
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

// Whether the tokens, or a macro among them, may call something on a path.
static bool may_call_path(const Closure *c, const Outline *outline, uint32_t first, uint32_t end,
                          GHashTable *done)
{
    for (uint32_t at = first; at < end; at++) {
        const Token *token = token_at(outline, at);
        bool is_directive =
            token->in_directive && token_is(outline, at - 1, "#") && token_at(outline, at - 1)->starts_line;
        if (is_directive && among(token->text, "include define undef"))
            return true;
        if (token->kind != TOKEN_NAME || is_directive)
            continue;
        if (g_hash_table_contains(c->slice.path_names, token->text) || primitive_find(token->text) ||
            token_is(outline, at + 1, "##"))
            return true;
        EACH (Macro, macro,
              g_hash_table_add(done, (char *)token->text) ? g_hash_table_lookup(c->macros, token->text)
                                                          : NULL)
            if (may_call_path(c, macro->outline, macro->body, macro->end, done))
                return true;
    }
    return false;
}

static void add_tokens(const Closure *c, Changes *changes, Place first, uint32_t end, bool starts_statement)
{
    changes->controls_others |= may_control_others(c, first, end, starts_statement);
    const bool is_of_macro = token_at(first.outline, first.token)->in_directive &&
                             !token_at(first.outline, first.token)->starts_line;
    for (uint32_t at = first.token; at < end; at++) {
        const Token *token = token_at(first.outline, at);
        const bool opens_directive = token->in_directive && token->starts_line;
        g_ptr_array_add(changes->words, (char *)token->text);
        if (opens_directive && !is_of_macro && !token_is(first.outline, at + 1, "define"))
            at = line_after(first.outline, at) - 1;
    }
    g_ptr_array_add(changes->words, UNKNOWN_TEXT);
    for (uint32_t at = first.token; at < end; at++) {
        const char *name = token_at(first.outline, at)->text;
        const GPtrArray *macros = g_hash_table_lookup(c->macros, name);
        EACH (Macro, macro, macros && g_hash_table_add(changes->macros, (char *)name) ? macros : NULL)
            add_tokens(c, changes, (Place){macro->outline, macro->body}, macro->end, starts_statement);
    }
}

// A change that is not made of whole statements alters how the statement around it is read. True if that
// statement may lead to a site.
static bool add_statement(const Closure *c, Changes *changes, const Item *item, uint32_t first, uint32_t end)
{
    const Stream *stream = c->stream;
    const uint32_t equals = piece_find(stream, first, item->last, "= ; ( ) {"),
                   binder = piece_is(stream, equals, "=") ? equals : NOWHERE;
    while (first > item->first && !among(piece_text(stream, first - 1), "; { }"))
        first--;
    const uint32_t open = piece_find(stream, end, item->last, "; { } ]");
    // A capture decides what the lambda's body may write.
    const bool may_capture = piece_is(stream, open, "]") &&
                             among(piece_text(stream, piece_partner(stream, open) - 1), "( , = return");
    for (; end < item->last && !among(piece_text(stream, end), may_capture ? "; }" : "; { }"); end++)
        end = piece_is(stream, end, "{") ? MIN(piece_partner(stream, end), item->last - 1) : end;
    bool may_call = false;
    for (uint32_t at = first; at <= end; at++) {
        const char *word = piece_text(stream, at);
        // What it declares may be a reference in another build.
        g_ptr_array_add(changes->around, at == binder ? "," : (char *)word);
        may_call |= g_hash_table_contains(c->slice.path_names, word) || primitive_find(word);
    }
    g_ptr_array_add(changes->around, UNKNOWN_TEXT);
    return may_call;
}

void choice_reshapes(const Closure *c, Choice *choice, Item *item)
{
    if (item->kind == ITEM_FUNCTION && facts_of(&c->slice, item)->on_path &&
        !g_ptr_array_find(choice->reshapes, item, NULL))
        g_ptr_array_add(choice->reshapes, item);
}

static const char *word_at(const GPtrArray *words, guint at)
{
    return at < words->len ? words->pdata[at] : UNKNOWN_TEXT;
}

static bool has_word(const GPtrArray *words, guint first, const char *wanted)
{
    for (guint at = first; at < words->len; at++)
        if (among(word_at(words, at), wanted))
            return true;
    return false;
}

// One change, at the pieces [first, end).
typedef struct {
    Choice *cause;
    uint32_t first, end;
    Place spelling;
    uint32_t spelling_end;
    bool is_whole;    // it is made of whole statements in every build
    bool is_enclosed; // it is in brackets of its own in every build
} Difference;

static void add_difference(GHashTable *all, Closure *c, Item *item, Difference d)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    Changes *changes = changes_in(all, item, d.cause, d.first);
    const bool controlled_before = changes->controls_others;
    const guint known = changes->words->len;
    changes->controls_others = false;
    add_tokens(c, changes, d.spelling, d.spelling_end, d.is_whole);
    const bool is_conditional = has_word(changes->words, known, "? && || and or");
    const bool is_beside_call = !d.is_whole && !d.is_enclosed && d.first > item->body &&
                                add_statement(c, changes, item, d.first, d.end);
    const bool controls = changes->controls_others || (is_conditional && is_beside_call);
    changes->controls_others |= controlled_before;
    // An edit moves jumps and adds names, so it must know all the text of a device function that it may
    // touch.
    const bool may_be_edited = !item->is_plain_host && facts_of(&c->slice, item)->on_path;
    const bool may_call =
        is_beside_call || may_call_path(c, d.spelling.outline, d.spelling.token, d.spelling_end, done);
    if (d.cause && (d.first <= item->body || may_call || may_be_edited)) {
        choice_reshapes(c, d.cause, item);
        if (may_be_edited &&
            (may_call || controls || has_word(changes->words, 0, "return break continue goto")))
            g_array_append_val(d.cause->uses, d.first);
        d.cause->controls_others |=
            controls && !item->is_plain_host && (!d.is_whole || piece_is(c->stream, d.end, "else"));
    } else {
        changes->partly_unseen = true;
    }
}

void changes_add_arms(GHashTable *all, Closure *c, Choice *choice)
{
    const ArmVisit *first = choice->arms;
    Difference d = {choice,
                    first->before,
                    first->before,
                    {first->outline, arm_at(first->outline, first->arm)->body},
                    arm_endif(first->outline, first->arm),
                    among(piece_text(c->stream, first->before - 1), "; { }"),
                    false};
    bool is_balanced = true;
    for (const ArmVisit *visit = first; visit < first + choice->count; visit++) {
        const Arm *arm = arm_at(visit->outline, visit->arm);
        const Token *last = token_at(visit->outline, arm->end - 1);
        int depth = 0;
        for (uint32_t at = arm->body; at < arm->end; at++)
            is_balanced &= (depth += bracket_step(token_at(visit->outline, at)->text)) >= 0;
        is_balanced &= !depth;
        d.is_whole &= is_balanced && (last->in_directive || among(last->text, "; }"));
        d.end = visit->taken ? visit->end : d.end;
    }
    add_difference(all, c, choice->item, d);
    // Only a pass shows what such brackets enclose.
    if (!is_balanced)
        choice_reshapes(c, choice, choice->item);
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

static uint32_t end_of_spelling(const Expansion *use)
{
    const bool is_in_one_text =
        use->name.outline == use->close.outline && use->name.context == use->close.context;
    return (is_in_one_text ? use->close.token : use->name.token) + 1;
}

// Whether each definition is `(...)`, `name(...)` or `Class<...>::name`.
static bool is_enclosed(const Closure *c, const char *name)
{
    EACH (Macro, macro, g_hash_table_lookup(c->macros, name)) {
        const Outline *outline = macro->outline;
        const Token *first = token_at(outline, macro->body);
        const bool has_name = first->kind == TOKEN_NAME && !is_keyword(first->text) &&
                              !g_hash_table_contains(c->macros, first->text);
        const bool is_bracketed = token_is(outline, macro->body + has_name, "(") &&
                                  token_partner(outline, macro->body + has_name) == macro->end - 1;
        const bool is_member = has_name && macro->parameters && among(first[1].text, ":: <") &&
                               token_is(outline, macro->end - 2, "::") &&
                               token_is(outline, macro->end - 3, ">");
        if (!is_bracketed && !is_member)
            return false;
    }
    return true;
}

void changes_add_use(GHashTable *all, Closure *c, Item *item, Choice *cause, const Expansion *use)
{
    const Stream *stream = c->stream;
    const uint32_t end = end_of_spelling(use);
    const bool ends_macro = use->name.context && end == expansion_at(stream, use->name.context)->macro->end;
    const bool is_whole =
        among(piece_text(stream, use->before - 1), "; { }") &&
        (token_is(use->name.outline, end, ";") || (ends_macro && use->close.text[0] == ')'));
    Difference d = {cause,
                    use->before,
                    use->before,
                    {use->name.outline, use->name.token},
                    end,
                    is_whole,
                    is_enclosed(c, use->name.text)};
    add_difference(all, c, item, d);
    const Expansion *outer = use;
    while (takes_outer_arguments(stream, outer))
        outer = expansion_at(stream, outer->name.context);
    d.spelling = (Place){outer->name.outline, outer->name.token};
    d.spelling_end = end_of_spelling(outer);
    if (outer != use)
        add_difference(all, c, item, d);
}

static bool is_name(const char *word)
{
    return is_name_byte(*word) && !g_ascii_isdigit(*word);
}

// The word that opens the brackets around `at`, or else its statement; and whether a value is due there.
static guint start_of_context(const GPtrArray *words, guint at, bool *is_in_value)
{
    *is_in_value = false;
    for (int depth = 0; depth <= 0 && !among(word_at(words, at - 1), "; { } " UNKNOWN_TEXT);) {
        depth += bracket_step(word_at(words, --at));
        *is_in_value |=
            depth > 0 || g_str_has_suffix(word_at(words, at), "=") || same(word_at(words, at), "return");
    }
    return at;
}

// The closed list of places in which a number cannot be written, declared or bound to a reference.
static bool is_operand(const GPtrArray *words, guint at, bool trusts_operators)
{
    static const char operators[] = "+ - / % < <= >= == != | ^ || <<";
    const char *type = word_at(words, at - 3), *before = word_at(words, at - 1),
               *after = word_at(words, at + 1);
    const bool assigns = g_str_has_suffix(after, "=") && !among(after, operators);
    if (!trusts_operators || assigns || among(after, "++ -- . -> [ ( {") || among(before, "++ -- >>"))
        return false;
    bool is_in_value;
    const guint start = start_of_context(words, at, &is_in_value);
    if (same(before, "&"))
        return is_in_value && is_name_byte(*word_at(words, at - 2)) && !is_keyword(word_at(words, at - 2));
    if (among(before, operators) || among(after, operators) || among(before, "! ~ [ return case") ||
        among(after, "* & && > >> ? ]"))
        return true;
    if (same(before, "="))
        return among(type, "; { } ) * . -> auto " UNKNOWN_TEXT) ||
               (is_builtin_type_word(type) && !among(type, "const volatile"));
    if (among(before, "( ,") && among(after, ", )"))
        return among(word_at(words, start - 1), "printf assert if while switch sizeof");
    return g_str_has_suffix(before, "=") || (is_in_value && among(before, "* > &&"));
}

// Whether the word can neither hold a barrier, nor lead past one, nor stand for the thread.
static bool is_arithmetic(const Closure *c, const char *word, const char *next)
{
    if (strchr(word, '"') ||
        among(
            word,
            "; { } ? && || and or ## if else for while do switch case default return break continue goto") ||
        may_wait(word) || among(word, "threadIdx blockDim") || (is_name(word) && name_suggests_thread(word)))
        return false;
    if (!is_name(word) || !among(next, "( <"))
        return true;
    const GPtrArray *definers = index_definers(c->index, word);
    EACH (Item, definer, definers)
        if (definer->name != NOWHERE && definer->kind != ITEM_CLASS && !definer->is_constant)
            return false;
    return same(next, "<") || definers || g_hash_table_contains(c->macros, word);
}

static void note_names(ItemFacts *facts, const GPtrArray *words, bool trusts_operators)
{
    for (guint at = 0; at < words->len; at++) {
        char *name = words->pdata[at];
        const char *before = word_at(words, at - 1);
        if (!is_name(name) || among(before, ". -> ::"))
            continue;
        const bool follows_type = (is_name(before) && !among(before, "return else case")) ||
                                  among(before, "& * >") ||
                                  (among(before, ", {") && same(word_at(words, at + 1), "="));
        if (is_operand(words, at, trusts_operators))
            g_hash_table_add(facts->named_unseen, name);
        else if (follows_type)
            g_hash_table_insert(facts->unsteady, name, MAY_BE_DECLARED);
        else if (!g_hash_table_contains(facts->unsteady, name))
            g_hash_table_add(facts->unsteady, name);
    }
}

// Other control flow changes who runs the code outside it, and so all that this may write.
static void note_controlled_names(const Closure *c, const Item *item, bool trusts_operators)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (uint32_t at = item->body; at <= item->last; at++)
        g_ptr_array_add(words, (char *)piece_text(c->stream, at));
    GHashTable *unsteady = facts_of(&c->slice, item)->unsteady;
    for (guint at = 0; at < words->len; at++) {
        char *name = words->pdata[at];
        const char *before = word_at(words, at - 1);
        const bool is_declared = is_name(before) && !among(before, "else do");
        if (is_name(name) && !is_declared && !among(before, ". -> ::") &&
            !is_operand(words, at, trusts_operators) && !g_hash_table_contains(unsteady, name))
            g_hash_table_add(unsteady, name);
    }
}

bool changes_apply(GHashTable *all, Closure *c, const Item *item, const GPtrArray *choices)
{
    Changes *changes = g_hash_table_lookup(all, item);
    // The pass for its cause may also take another arm around the function, and so lack it.
    EACH (Choice, other, changes ? choices : NULL)
        changes->partly_unseen |= other != changes->first_cause && (other->calls || other->reshapes->len) &&
                                  choice_encloses(other, item->body);
    if (!changes || !changes->partly_unseen || item->kind != ITEM_FUNCTION)
        return changes != NULL;
    ItemFacts *facts = facts_of(&c->slice, item);
    facts->unsteady = g_hash_table_new(NULL, NULL);
    facts->named_unseen = g_hash_table_new(NULL, NULL);
    note_names(facts, changes->words, !c->has_writing_operator);
    note_names(facts, changes->around, !c->has_writing_operator);
    for (guint at = 0; at < changes->words->len; at++)
        facts->has_unseen_code |=
            !is_arithmetic(c, word_at(changes->words, at), word_at(changes->words, at + 1));
    const bool jumps = has_word(changes->words, 0, "break continue goto"),
               may_return =
                   has_word(changes->words, 0, "if else for while") && has_word(changes->words, 0, "return");
    if (jumps || (!item->is_plain_host && (changes->controls_others || may_return)))
        note_controlled_names(c, item, !c->has_writing_operator);
    EACH_ITEM (uint32_t, place, changes->places) {
        c->slice.marks[*place] |= MARK_CHANGE;
        if (!among(piece_text(c->stream, *place - 1), "; { }")) {
            c->slice.marks[*place - 1] |= MARK_VARIANT;
            c->slice.marks[*place] |= MARK_VARIANT;
        }
    }
    return true;
}
