// A macro is edited once, so all its uses must ask for the same text. Masks that differ between uses become
// leading parameters, which the uses then pass; that may in turn edit the macro around a use.
#include "lib/edit/patches.h"
#include "lib/plan/plan.h"

typedef struct {
    Rewriter *r;
    Macro *macro;
    GPtrArray *uses;      // Patch *: one from each use, which tells its stream and expansion
    GPtrArray *positions; // GPtrArray *: for each use its Patch there, or NULL
    GPtrArray *arguments; // GPtrArray *: for each parameter, the mask that each use passes
    GPtrArray *names;     // of the parameters
} MacroEdit;

static const Expansion *expansion_of(const Patch *patch)
{
    return expansion_at(patch->change->stream, patch->context);
}

static int depth_of(const Patch *patch)
{
    int depth = 0;
    for (uint32_t context = patch->context; context;
         context = expansion_at(patch->change->stream, context)->name.context)
        depth++;
    return depth;
}

static const char *use_key(Rewriter *r, const Patch *patch)
{
    g_autoptr(GString) key = g_string_new(NULL);
    for (uint32_t context = patch->context; context && context != patch->change->home;) {
        const Piece *name = &expansion_at(patch->change->stream, context)->name;
        g_string_append_printf(key, "%p ", (const void *)piece_token(name));
        context = name->context;
    }
    return rewriter_text(r, "%s", key->str);
}

static guint index_for(GHashTable *indices, const char *key)
{
    if (!g_hash_table_contains(indices, key))
        g_hash_table_insert(indices, (char *)key, GUINT_TO_POINTER(g_hash_table_size(indices)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(indices, key));
}

// Takes the macro's patches out of the list and tabulates them. False if one use asks for two texts in one
// place.
static bool tabulate(MacroEdit *e, GPtrArray *taken)
{
    Rewriter *r = e->r;
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    bool agrees = true;
    for (guint i = r->patches->len; i-- > 0;) {
        Patch *patch = r->patches->pdata[i];
        if (patch->context && expansion_of(patch)->macro == e->macro)
            g_ptr_array_insert(taken, 0, g_ptr_array_steal_index(r->patches, i));
    }
    EACH (Patch, patch, taken) {
        guint use = index_for(uses, use_key(r, patch));
        guint position =
            index_for(positions, rewriter_text(r, "%u %d %u %d %d", patch->offset, patch->side,
                                               patch->partner, patch->change->kind,
                                               patch->change->braces + 2 * cuts_test(patch->change)));
        if (use == e->uses->len)
            g_ptr_array_add(e->uses, patch);
        if (position == e->positions->len)
            g_ptr_array_add(e->positions, g_ptr_array_new());
        GPtrArray *row = e->positions->pdata[position];
        g_ptr_array_set_size(row, (gint)MAX(row->len, use + 1));
        agrees &= !row->pdata[use] || same(((Patch *)row->pdata[use])->text, patch->text);
        row->pdata[use] = patch;
    }
    EACH (GPtrArray, row, e->positions)
        g_ptr_array_set_size(row, (gint)e->uses->len);
    return agrees;
}

static bool declared_inside(const MacroEdit *e, const char *name)
{
    const char *declaration = rewriter_text(e->r, NAME_DECLARED NAME_START "%s" NAME_END, name);
    EACH (GPtrArray, row, e->positions)
        if (row->pdata[0] && strstr(((Patch *)row->pdata[0])->text, declaration))
            return true;
    return false;
}

// What the macro's body says for a mask, given what each use means by it.
static const char *parameter_for(MacroEdit *e, GPtrArray *masks)
{
    bool constant = same(masks->pdata[0], FULL_MASK) || same(masks->pdata[0], ACTIVE_MASK);
    EACH (const char, mask, masks)
        constant &= same(mask, masks->pdata[0]);
    if (constant || declared_inside(e, masks->pdata[0]))
        return rewriter_text(e->r, NAME_START "%s" NAME_END, (char *)masks->pdata[0]);
    for (guint i = 0; i < e->arguments->len; i++)
        if (memcmp(((GPtrArray *)e->arguments->pdata[i])->pdata, masks->pdata,
                   masks->len * sizeof(gpointer)) == 0)
            return e->names->pdata[i];
    const char *name = NULL;
    for (guint number = 0; !name; number++) {
        name = number == 0 ? "mask" : number == 1 ? "warp_mask" : rewriter_text(e->r, "warp_mask%u", number);
        EACH (Macro, macro, e->macro->outline->macros)
            for (uint32_t at = macro->name;
                 name && at < macro->end && same(macro_name(macro), macro_name(e->macro)); at++)
                name = token_is(macro->outline, at, name) ? NULL : name;
        name = name && g_ptr_array_find_with_equal_func(e->names, name, g_str_equal, NULL) ? NULL : name;
    }
    g_ptr_array_add(e->arguments, g_ptr_array_ref(masks));
    g_ptr_array_add(e->names, (char *)name);
    return name;
}

// The one text that serves all uses at a position; NULL if they differ in more than their masks.
static const char *common_text(MacroEdit *e, const GPtrArray *row, const Patch *model)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree const char **cursors = zeroed_array(row->len, sizeof(const char *));
    for (guint use = 0; use < row->len; use++) {
        if (!row->pdata[use] && !model->change->optional)
            return NULL;
        cursors[use] = row->pdata[use] ? ((Patch *)row->pdata[use])->text : NULL;
    }
    for (const char *at = model->text;; at = strchr(at, NAME_END[0]) + 1) {
        size_t plain = strcspn(at, NAME_START);
        g_autoptr(GPtrArray) masks = g_ptr_array_new();
        for (guint use = 0; use < row->len; use++) {
            if (cursors[use] && strncmp(cursors[use], at, plain + 1) != 0)
                return NULL;
            const char *name = cursors[use] && at[plain] ? cursors[use] + plain + 1 : FULL_MASK NAME_END;
            g_ptr_array_add(masks, (char *)rewriter_text(e->r, "%.*s", (int)strcspn(name, NAME_END), name));
            cursors[use] = cursors[use] ? strchr(name, NAME_END[0]) + 1 : NULL;
        }
        g_string_append_len(text, at, (gssize)plain);
        if (!at[plain])
            return rewriter_text(e->r, "%s", text->str);
        g_string_append(text, parameter_for(e, masks));
    }
}

static const char *joined(MacroEdit *e, int use)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < e->names->len; i++) {
        const char *mask = use >= 0 ? ((GPtrArray *)e->arguments->pdata[i])->pdata[use] : FULL_MASK;
        g_string_append_printf(list, "%s" NAME_START "%s" NAME_END, i ? ", " : "", mask);
    }
    return rewriter_text(e->r, "%s", list->str);
}

static Patch *add_unguarded(MacroEdit *e, const Change *change, Outline *outline, uint32_t after,
                            const char *text)
{
    Patch *patch = patch_add(e->r, change, outline, token_end(token_at(outline, after)), SIDE_CLOSES, text);
    patch->guarding = GUARD_NEVER;
    patch->partner = NOWHERE;
    patch->rank = INT_MAX - 1;
    patch->written_out = true;
    return patch;
}

// Passes masks at the use whose name is `name`. `open` is its bracket, if it has one.
static Patch *pass_masks(MacroEdit *e, const Change *change, Place name, bool bracketed, const char *masks)
{
    if (!bracketed)
        return add_unguarded(e, change, name.outline, name.token, rewriter_text(e->r, "(%s)", masks));
    return add_unguarded(
        e, change, name.outline, name.token,
        rewriter_text(e->r, token_is(name.outline, name.token + 1, ")") ? "%s" : "%s, ", masks));
}

static void change_definitions(MacroEdit *e, const Change *change, bool is_alias)
{
    g_ptr_array_add(e->names, NULL);
    g_autofree char *parameters = g_strjoinv(", ", (char **)e->names->pdata);
    g_ptr_array_set_size(e->names, (gint)e->names->len - 1);
    EACH (Macro, macro, e->macro->outline->macros) {
        if (!same(macro_name(macro), macro_name(e->macro)) || (macro != e->macro && !*parameters))
            continue;
        if (macro->parameters) {
            if (*parameters)
                add_unguarded(e, change, macro->outline, macro->name + 1,
                              rewriter_text(e->r, macro->parameters->len ? "%s, " : "%s", parameters));
            continue;
        }
        const char *list = rewriter_text(e->r, "(%s%s%s)", parameters, *parameters && is_alias ? ", " : "",
                                         is_alias ? "..." : "");
        Patch *head = add_unguarded(e, change, macro->outline, macro->name, list);
        head->guarding = *parameters ? GUARD_NEVER : change->guarding;
        // The old arm of an alias that takes a mask must drop it too.
        if (is_alias && *parameters &&
            (macro != e->macro || style_of(e->r, macro->outline) == GUARD_INLINE)) {
            Patch *tail = add_unguarded(e, change, macro->outline, macro->end - 1,
                                        macro == e->macro ? "" : "(__VA_ARGS__)");
            tail->old = "(__VA_ARGS__)";
            tail->guarding = macro == e->macro ? GUARD_IF_INLINE : GUARD_NEVER;
        }
    }
}

// With parameters, its name would count as 0 there.
static bool is_read_by_condition(const MacroEdit *e)
{
    const char *name = macro_name(e->macro);
    g_autoptr(GPtrArray) outlines = e->macro->parameters ? NULL : sources_mentioning(e->r->sources, name);
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count; at++)
            if (outline->tokens[at].in_directive && token_is(outline, at, name) &&
                among(token_at(outline, line_first(outline, at) + 1)->text, "if elif") &&
                !token_is(outline, at - 1, "defined") && !token_is(outline, at - 2, "defined"))
                return true;
    return false;
}

static bool must_keep_its_parameters(const MacroEdit *e)
{
    bool has_rival = false, varies = false;
    EACH (Macro, other, sources_definitions(e->r->sources, macro_name(e->macro)))
        has_rival |= other->outline != e->macro->outline;
    EACH (Patch, use, e->uses)
        varies |= expansion_of(use)->varies;
    return (has_rival && varies) || primitive_find(macro_name(e->macro)) || is_read_by_condition(e);
}

// The places that name the macro and are none of the tabulated uses.
static GArray *other_uses(MacroEdit *e)
{
    GArray *others = g_array_new(FALSE, FALSE, sizeof(Place));
    const char *name = macro_name(e->macro);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    EACH (Patch, use, e->uses)
        g_hash_table_add(known, (Token *)piece_token(&expansion_of(use)->name));
    g_autoptr(GPtrArray) outlines = sources_mentioning(e->r->sources, name);
    EACH (Outline, outline, outlines) {
        bool has_its_own = false;
        EACH (Macro, macro, outline->macros)
            has_its_own |= outline != e->macro->outline && same(macro_name(macro), name);
        g_autoptr(GPtrArray) below = has_its_own ? NULL : sources_below(e->r->sources, outline->file);
        bool sees_it = below && (g_ptr_array_find(below, e->macro->outline->file, NULL) ||
                                 sources_definitions(e->r->sources, name)->len == 1);
        for (uint32_t at = 0; sees_it && at < outline->count; at++) {
            const Macro *around = token_is(outline, at, name) ? macro_around(outline, at) : NULL;
            Place place = {outline, at};
            if (token_is(outline, at, name) && !g_hash_table_contains(known, &outline->tokens[at]) &&
                (around ? at >= around->body && !same(macro_name(around), name)
                        : !outline->tokens[at].in_directive) &&
                (!e->macro->parameters || token_is(outline, at + 1, "(") || around))
                g_array_append_val(others, place);
        }
    }
    return others;
}

static void change_uses(MacroEdit *e, const GArray *others, bool is_alias)
{
    bool bracketed = e->macro->parameters || is_alias;
    for (guint i = 0; i < e->uses->len; i++) {
        const Patch *use = e->uses->pdata[i];
        const Expansion *expansion = expansion_of(use);
        const Piece *anchor = &expansion->open;
        Place place = {anchor->outline, anchor->token + is_alias};
        if (is_alias && !token_is(place.outline, place.token, "("))
            rewriter_refuse(
                e->r, use->change,
                "it is reached through an alias whose arguments are spelled elsewhere; make the alias "
                "take arguments");
        else if (place.outline->file)
            pass_masks(e, use->change, place, bracketed, joined(e, (int)i))->context =
                anchor->context == use->change->home ? 0 : anchor->context;
    }
    const Change *change = ((Patch *)e->uses->pdata[0])->change;
    EACH_ITEM (Place, other, others) {
        const Token *token = token_at(other->outline, other->token);
        bool safe = g_hash_table_contains(e->r->program->analysed, token) ||
                    arm_kept_because(e->r->sources, other->outline, token->arm);
        if (safe && (!bracketed || token_is(other->outline, other->token + 1, "(")))
            pass_masks(e, change, (Place){other->outline, other->token + bracketed}, bracketed,
                       joined(e, -1));
        else
            rewriter_refuse(
                e->r, change,
                "its macro needs a mask as an argument, but not all of the macro's uses could be analysed");
    }
}

// A macro that stands in for a primitive keeps its form, so the uses that need more than the full mask are
// written out.
static void write_uses_out(MacroEdit *e, const GPtrArray *taken)
{
    EACH (Patch, patch, taken)
        if (!(patch->change->optional && strstr(patch->text, FULL_NAME)) &&
            !unfold(e->r, patch->change, patch->change->key))
            rewriter_refuse(e->r, patch->change,
                            "the uses of its macro need different edits; write this use out");
}

static void settle(Rewriter *r, Macro *macro)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    g_autoptr(GPtrArray) positions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) settled = g_ptr_array_new_with_free_func(g_free);
    MacroEdit e = {r, macro, uses, positions, arguments, names};
    bool agrees = tabulate(&e, taken), is_alias = false, restructures = false, holds_site = false;
    EACH (GPtrArray, row, positions) {
        const Patch *model = NULL;
        for (guint use = 0; !model; use++)
            model = row->pdata[use];
        Patch *patch = g_memdup2(model, sizeof *model);
        g_ptr_array_add(settled, patch);
        patch->context = 0;
        patch->text = common_text(&e, row, model);
        agrees &= patch->text != NULL;
        is_alias |= model->change->kind == CHANGE_RENAME && *model->change->after && !model->written_out;
        restructures |= !model->change->is_mask;
        holds_site |= model->change->kind == CHANGE_RENAME || model->change->kind == CHANGE_IN_STRING;
    }
    g_autoptr(GArray) others = names->len || restructures ? other_uses(&e) : NULL;
    if (restructures && !holds_site)
        EACH_ITEM (Place, other, others)
            agrees &=
                !!arm_kept_because(r->sources, other->outline, token_at(other->outline, other->token)->arm);
    if (!agrees && holds_site) {
        EACH (Patch, patch, taken)
            if (!patch->change->is_mask || !restructures)
                rewriter_refuse(r, patch->change,
                                "the uses of its macro need different edits; make the macro a function");
    } else if (!agrees || (names->len && must_keep_its_parameters(&e))) {
        write_uses_out(&e, taken);
    } else {
        g_ptr_array_extend_and_steal(r->patches, g_steal_pointer(&settled));
        if (names->len || is_alias)
            change_definitions(&e, ((Patch *)taken->pdata[0])->change, is_alias);
        if (names->len)
            change_uses(&e, others, is_alias);
    }
}

void settle_macros(Rewriter *r)
{
    for (;;) {
        const Patch *deepest = NULL;
        EACH (Patch, patch, r->patches)
            if (patch->context && (!deepest || depth_of(patch) > depth_of(deepest)))
                deepest = patch;
        if (!deepest)
            break;
        settle(r, expansion_of(deepest)->macro);
    }
    EACH (Patch, patch, r->patches) {
        if (patch->guarding == GUARD_NEVER && strstr(patch->text, ACTIVE_NAME)) {
            patch->guarding = GUARD_IF_INLINE;
            patch->old = for_old_toolkits(r, patch->text);
        }
    }
}
