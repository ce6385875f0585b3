// Writes one use of a macro out in place, where it alone needs an edit that the macro's other uses must not
// get.
#include "lib/edit/patches.h"
#include "lib/plan/plan.h"

static const Token *use_name(const Stream *stream, uint32_t piece)
{
    uint32_t outermost = piece_at(stream, piece)->outermost;
    return outermost ? piece_token(&expansion_at(stream, outermost)->name) : NULL;
}

bool is_unfolded(const Rewriter *r, const Stream *stream, uint32_t piece)
{
    return g_hash_table_contains(r->unfolded, use_name(stream, piece));
}

bool unfold(Rewriter *r, const Change *change, uint32_t piece)
{
    uint32_t outermost = piece_at(change->stream, piece)->outermost;
    if (!outermost || change->home || !expansion_at(change->stream, outermost)->name.outline->file)
        return false;
    r->again |= g_hash_table_add(r->unfolded, (Token *)use_name(change->stream, piece));
    return r->again;
}

static gint folded_order(gconstpointer a, gconstpointer b)
{
    const Folded *x = *(Folded *const *)a, *y = *(Folded *const *)b;
    static const int order[] = {[SIDE_OPENS] = 0, [SIDE_REPLACES] = 1, [SIDE_CLOSES] = 2};
    if (x->first != y->first)
        return x->first < y->first ? -1 : 1;
    if (x->side != y->side)
        return order[x->side] - order[y->side];
    return x->side == SIDE_CLOSES ? y->rank - x->rank : x->rank - y->rank;
}

// The outermost constant-like macro inside the use that spells the piece and has no edit in it; 0 if none.
static uint32_t intact_macro(const Stream *stream, uint32_t piece, const GPtrArray *ends)
{
    uint32_t found = 0;
    for (uint32_t context = piece_at(stream, piece)->context;
         context && context != piece_at(stream, piece)->outermost;
         context = expansion_at(stream, context)->name.context) {
        bool intact = !expansion_at(stream, context)->macro->parameters;
        EACH (Folded, end, ends)
            intact &=
                !piece_seen_from(stream, piece_at(stream, end->first), context) ||
                (end->side != SIDE_REPLACES &&
                 !piece_seen_from(stream,
                                  piece_at(stream, end->side == SIDE_OPENS ? end->first - 1 : end->first + 1),
                                  context));
        found = intact ? context : found;
    }
    return found;
}

static bool depends_on_configuration(Rewriter *r, const Expansion *use)
{
    const Macro *macro = use->macro;
    EACH (Macro, other, macro->outline->file ? sources_definitions(r->sources, macro_name(macro)) : NULL) {
        uint32_t arm = other->outline->tokens[other->name].arm, own = macro->outline->tokens[macro->name].arm;
        if (other->outline == macro->outline && arm != own &&
            !arm_kept_because(r->sources, other->outline, arm))
            return true;
    }
    return macro->outline->file ? use->varies : !among(macro_name(macro), "MIN MAX __LINE__");
}

// Whether the unit defines or removes the name after it has defined the macro.
static bool changes_after(const Stream *stream, const Macro *macro, const char *name)
{
    bool after = false;
    EACH_ITEM (Definition, definition, stream->definitions) {
        if (after && same(token_at(definition->name.outline, definition->name.token)->text, name))
            return true;
        after |= definition->macro == macro;
    }
    return same(name, macro_name(macro));
}

// The condition under which the macro has this definition, for an #if at its use. NULL if that cannot be
// said.
static const char *condition_of(Rewriter *r, const Stream *stream, const Macro *macro)
{
    const Outline *outline = macro->outline;
    const char *all = "";
    for (uint32_t own = outline->tokens[macro->name].arm; own && own != outline->include_guard;
         own = arm_at(outline, own)->parent) {
        for (uint32_t arm = own; arm; arm = arm_at(outline, arm)->previous) {
            const char *directive = token_at(outline, arm_at(outline, arm)->hash + 1)->text;
            g_autofree char *words =
                tokens_spelling(outline, arm_at(outline, arm)->hash + 2, arm_at(outline, arm)->body - 1);
            for (uint32_t at = arm_at(outline, arm)->hash + 2; at < arm_at(outline, arm)->body; at++)
                if (changes_after(stream, macro, token_at(outline, at)->text))
                    return NULL;
            bool negated = (arm != own) != g_str_has_suffix(directive, "ndef");
            if (!same(directive, "else"))
                all = rewriter_text(r, "%s%s(%s)%s%s", negated ? "!" : "",
                                    g_str_has_suffix(directive, "def") ? "defined" : "", words,
                                    *all ? " && " : "", all);
        }
    }
    return *all && outline->file ? all : NULL;
}

// Builds with another definition keep the use. False unless it is a statement on lines of its own.
static bool put_under_condition(Rewriter *r, Patch *patch, const Expansion *use, const char *condition)
{
    const Outline *outline = patch->outline;
    uint32_t last = use->close.token + token_is(outline, use->close.token + 1, ";");
    size_t start = line_start_at(outline, patch->offset), end = token_end(token_at(outline, last));
    if (!condition || !piece_token(&use->name)->starts_line || !next_line_after(outline, last) ||
        patch->offset + patch->length != token_end(piece_token(&use->close)))
        return false;
    const char *line_end = line_end_in(outline->text, patch->offset);
    patch->text = rewriter_text(r, "#if %s%s%.*s%s%s%s#else%s%.*s%s#endif", condition, line_end,
                                (int)(patch->offset - start), outline->text + start, patch->text,
                                last > use->close.token ? ";" : "", line_end, line_end, (int)(end - start),
                                outline->text + start, line_end);
    patch->offset = (uint32_t)start;
    patch->length = (uint32_t)(end - start);
    return true;
}

static bool may_join(char left, char right)
{
    static const char operators[] = "+-*/%&|^<>=!:.";
    return (is_name_byte(left) && is_name_byte(right)) ||
           (strchr(operators, left) && strchr(operators, right));
}

// Writing a use out fixes the definition of each macro in it, but for those in `kept`, whose names stay. Only
// if that is the one macro that asks for the edit can other builds do without the edit.
static bool serves_all_builds(Rewriter *r, Patch *patch, const GPtrArray *ends, GHashTable *kept)
{
    const Stream *stream = ((Folded *)ends->pdata[0])->change->stream;
    const uint32_t outermost = piece_at(stream, ((Folded *)ends->pdata[0])->first)->outermost;
    const Expansion *whole = expansion_at(stream, outermost);
    uint32_t configured = 0;
    for (uint32_t inner = outermost; inner < stream->expansions->len; inner++) {
        const Expansion *use = expansion_at(stream, inner);
        const Piece *name = piece_seen_from(stream, &use->name, 0);
        if (name->outline != whole->name.outline || name->token < whole->name.token ||
            name->token > whole->close.token)
            break;
        bool stays = false;
        for (uint32_t outer = inner; outer; outer = expansion_at(stream, outer)->name.context)
            stays |= g_hash_table_contains(kept, GUINT_TO_POINTER(outer));
        if (stays || !depends_on_configuration(r, use))
            continue;
        if (configured && expansion_at(stream, configured)->macro != use->macro)
            return false;
        configured = inner;
    }
    if (!configured)
        return true;
    const Macro *macro = expansion_at(stream, configured)->macro;
    EACH (Folded, end, ends) {
        uint32_t context = piece_at(stream, end->change->key)->context;
        while (context && expansion_at(stream, context)->macro != macro)
            context = expansion_at(stream, context)->name.context;
        if (!context)
            return false;
    }
    return patch->guarding == GUARD_NEVER &&
           put_under_condition(r, patch, whole, condition_of(r, stream, macro));
}

static void write_use(Rewriter *r, const GPtrArray *ends)
{
    const Change *change = ((Folded *)ends->pdata[0])->change;
    const Stream *stream = change->stream;
    uint32_t first = ((Folded *)ends->pdata[0])->first, outermost = piece_at(stream, first)->outermost,
             shown = 0;
    while (piece_at(stream, first - 1)->outermost == outermost)
        first--;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    guint next = 0;
    Guarding guarding = GUARD_NEVER;
    bool is_painted = false;
    for (uint32_t at = first; piece_at(stream, at)->outermost == outermost; at++) {
        const Piece *piece = piece_at(stream, at);
        uint32_t intact = intact_macro(stream, at, ends);
        g_hash_table_add(kept, GUINT_TO_POINTER(intact));
        const char *spelling = !intact           ? piece->text
                               : intact == shown ? ""
                                                 : expansion_at(stream, intact)->name.text;
        is_painted |= !intact && piece->flags & PIECE_PAINTED;
        const bool would_join = text->len && may_join(text->str[text->len - 1], spelling[0]) &&
                                (piece->token != piece[-1].token + 1 || piece->context != piece[-1].context ||
                                 is_name_byte(spelling[0]));
        if (at > first && *spelling && (piece->flags & PIECE_SPACE || would_join))
            g_string_append_c(text, ' ');
        shown = intact;
        for (const Folded *end; next < ends->len && (end = ends->pdata[next])->first <= at; next++) {
            g_string_append(text, end->side == SIDE_CLOSES ? spelling : "");
            g_string_append(text, end->text);
            spelling = end->side == SIDE_OPENS ? spelling : "";
            at = end->side == SIDE_REPLACES ? end->last : at;
            guarding = MAX(guarding, end->change->guarding);
            change = end->change->guarding ? end->change : change;
        }
        g_string_append(text, spelling);
    }
    const Expansion *use = expansion_at(stream, outermost);
    Patch *patch = patch_add(r, change, use->name.outline, piece_token(&use->name)->offset, SIDE_REPLACES,
                             rewriter_text(r, "%s", text->str));
    uint32_t last = first;
    while (piece_at(stream, last + 1)->outermost == outermost)
        last++;
    Place from, to = {use->close.outline, use->close.token};
    stream_spelling(stream, first, last, 0, &from, &to);
    patch->length =
        MAX(token_end(token_at(to.outline, to.token)), token_end(piece_token(&use->close))) - patch->offset;
    patch->guarding = guarding;
    patch->written_out = true;
    if (is_painted)
        rewriter_refuse(r, change,
                        "it needs an edit in one use of a macro that names itself, and that would expand "
                        "again if it were written out");
    else if (!serves_all_builds(r, patch, ends, kept))
        rewriter_refuse(
            r, change,
            "it is inside a macro that has several definitions, and needs an edit in this use alone; "
            "write the use out");
}

static bool has_branch(const Macro *macro)
{
    for (uint32_t at = macro->body; at < macro->end; at++)
        if (among(macro->outline->tokens[at].text, "if for while switch ? && || return break continue goto"))
            return true;
    return false;
}

// A macro whose every use was written out still spells a legacy call, and gets what any unused macro gets.
static void migrate_abandoned(Rewriter *r, const Change *change, GHashTable *edited)
{
    const Piece *name = piece_at(change->stream, change->first);
    const Macro *macro = name->context ? expansion_at(change->stream, name->context)->macro : NULL;
    if (change->kind != CHANGE_RENAME || !macro || !g_hash_table_add(edited, change->demand))
        return;
    uint32_t last = name->token;
    while (token_is(name->outline, last + 1, "##"))
        last += 2;
    if (change->demand->site->tentative && last > name->token)
        return;
    if (has_branch(macro) || !token_is(name->outline, last + 1, "(") || name->text[0] != '_') {
        rewriter_refuse(r, change, "the uses of its macro need different edits; make the macro a function");
        return;
    }
    patch_add(r, change, name->outline, token_end(token_at(name->outline, last)), SIDE_CLOSES,
              last > name->token ? "##_sync" : "_sync");
    patch_add(r, change, name->outline, token_end(token_at(name->outline, last + 1)), SIDE_CLOSES,
              FULL_MASK ", ");
}

void write_unfolded(Rewriter *r)
{
    g_autoptr(GHashTable) by_use = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) uses = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    EACH (Folded, end, r->folded) {
        const Expansion *use =
            expansion_at(end->change->stream, piece_at(end->change->stream, end->first)->outermost);
        GPtrArray *ends = g_hash_table_lookup(by_use, use);
        if (!ends) {
            g_ptr_array_add(uses, ends = g_ptr_array_new());
            g_hash_table_insert(by_use, (Expansion *)use, ends);
        }
        g_ptr_array_add(ends, end);
    }
    EACH (GPtrArray, ends, uses) {
        g_ptr_array_sort(ends, folded_order);
        write_use(r, ends);
    }
    g_autoptr(GHashTable) edited = g_hash_table_new(NULL, NULL);
    EACH (Patch, patch, r->patches)
        if (patch->change && patch->change->kind == CHANGE_RENAME && !patch->written_out)
            g_hash_table_add(edited, patch->change->demand);
    EACH (Folded, end, r->folded)
        migrate_abandoned(r, end->change, edited);
}
