// Finds where a change is spelled. In order of preference: in the function's own text; in the macro that
// holds the site; or in a copy of the macro's expansion, written out at its use.
#include "lib/edit/patches.h"
#include "lib/plan/plan.h"

const char *rewriter_text(Rewriter *r, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *result = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(r->strings, result);
}

int rank_of(const Change *change)
{
    return change ? change->depth * 2 + (change->kind != CHANGE_STATEMENT) : 0;
}

Patch *patch_add(Rewriter *r, const Change *change, Outline *outline, size_t offset, Side side,
                 const char *text)
{
    Patch *patch = g_new(Patch, 1);
    *patch = (Patch){.outline = outline,
                     .offset = (uint32_t)offset,
                     .text = text,
                     .side = side,
                     .rank = rank_of(change),
                     .guarding = change ? change->guarding : GUARD_NEVER,
                     .change = change};
    g_ptr_array_add(r->patches, patch);
    return patch;
}

void rewriter_refuse(Rewriter *r, const Change *change, const char *why)
{
    Refusal refusal = {change, why};
    g_array_append_val(r->refusals, refusal);
}

gint patch_order(gconstpointer a, gconstpointer b)
{
    const Patch *x = *(Patch *const *)a, *y = *(Patch *const *)b;
    if (x->outline != y->outline)
        return source_order(x->outline->file, y->outline->file);
    if (x->offset != y->offset)
        return x->offset < y->offset ? -1 : 1;
    if (x->side != y->side)
        return (int)x->side - (int)y->side;
    return x->side == SIDE_CLOSES ? y->rank - x->rank : x->rank - y->rank;
}

static uint32_t start_of(Place place)
{
    return token_at(place.outline, place.token)->offset;
}

static uint32_t end_of(Place place)
{
    return token_end(token_at(place.outline, place.token));
}

static void rename_at(Rewriter *r, const Change *change, Place name)
{
    const Piece *piece = piece_at(change->stream, change->first);
    Place last = name;
    while (piece->flags & PIECE_PASTED && token_is(last.outline, last.token + 1, "##"))
        last.token += 2;
    if (last.token > name.token || g_str_has_prefix(change->before, piece->text)) {
        const char *suffix = last.token > name.token ? "##_sync" : "_sync";
        patch_add(r, change, name.outline, end_of(last), SIDE_CLOSES,
                  rewriter_text(r, "%s%s", suffix, change->after));
    } else {
        patch_add(r, change, name.outline, start_of(name), SIDE_REPLACES,
                  rewriter_text(r, "%s%s", change->before, change->after))
            ->length = end_of(name) - start_of(name);
    }
}

// As in `f( a, b )`.
static bool is_padded_bracket(Place place)
{
    bool opens = token_is(place.outline, place.token, "(");
    const Token *left = token_at(place.outline, place.token - !opens), *right = left + 1;
    return (opens || token_is(place.outline, place.token, ")")) && right->offset == token_end(left) + 1 &&
           place.outline->text[token_end(left)] == ' ';
}

const char *for_old_toolkits(Rewriter *r, const char *text)
{
    g_autoptr(GString) old = g_string_new(text);
    g_string_replace(old, ACTIVE_MASK, "__ballot(1)", 0);
    return rewriter_text(r, "%s", old->str);
}

static void write_at(Rewriter *r, const Change *change, Place from, Place to, uint32_t context)
{
    guint first = r->patches->len;
    if (change->kind == CHANGE_STATEMENT) {
        lay_out_statement(r, change, from, to);
    } else if (change->kind == CHANGE_PARAMETER) {
        lay_out_parameter(r, change, from);
    } else if (change->kind == CHANGE_RENAME) {
        rename_at(r, change, from);
    } else if (change->kind == CHANGE_IN_STRING) {
        patch_add(r, change, from.outline, change->offset, change->length ? SIDE_REPLACES : SIDE_CLOSES,
                  change->before)
            ->length = change->length;
    } else if (change->kind == CHANGE_REMOVE) {
        uint32_t start = end_of((Place){from.outline, from.token - 1}),
                 end = end_of(to) + (uint32_t)strspn(to.outline->text + end_of(to), " ");
        start = start + strspn(from.outline->text + start, " ") == start_of(from) ? start : start_of(from);
        patch_add(r, change, from.outline, start, SIDE_REPLACES, "")->length = end - start;
    } else if (change->kind == CHANGE_REPLACE) {
        patch_add(r, change, from.outline, start_of(from), SIDE_REPLACES, change->before)->length =
            end_of(to) - start_of(from);
    } else {
        if (*change->before == ',' && is_padded_bracket(from))
            patch_add(r, change, from.outline, end_of((Place){from.outline, from.token - 1}), SIDE_CLOSES,
                      change->before)
                ->rank = 0;
        else if (*change->before)
            patch_add(r, change, from.outline, start_of(from), SIDE_OPENS, change->before);
        bool blank_follows =
            g_str_has_suffix(change->after, " ") && g_ascii_isspace(to.outline->text[end_of(to)]);
        if (*change->after)
            patch_add(r, change, to.outline, end_of(to), SIDE_CLOSES,
                      rewriter_text(r, "%s%.*s", blank_follows && is_padded_bracket(to) ? " " : "",
                                    (int)strlen(change->after) - blank_follows, change->after));
    }
    for (guint i = first; i < r->patches->len; i++) {
        Patch *patch = r->patches->pdata[i];
        patch->context = context == change->home ? 0 : context;
        if (change->family && change->guarding == GUARD_IF_INLINE)
            patch->old = for_old_toolkits(r, patch->text);
        patch->partner = change->kind == CHANGE_IN_STRING ? (uint32_t)(change->before[0] == '.')
                         : patch->side == SIDE_CLOSES     ? start_of(from)
                                                          : end_of(to);
    }
}

static bool spelled_in(const Change *change, uint32_t context, Place *from, Place *to)
{
    const Piece *piece = change->character ? change->character : piece_at(change->stream, change->first);
    // A bracket or a name is edited where it stands, even if a macro's use is exactly that token.
    if (change->character || change->kind == CHANGE_RENAME) {
        *from = *to = (Place){piece->outline, piece->token};
        return piece->context == context && piece->outline->file;
    }
    return stream_spelling(change->stream, change->first, change->last, context, from, to) &&
           from->outline->file;
}

// Whether the macro that spells the site's bracket serves other functions too, as `CALL(f, x)` does.
static bool is_generic_call(const Change *change)
{
    const Piece *name = piece_at(change->stream, change->key),
                *open = piece_at(change->stream, change->key + 1);
    if (!change->demand || change->demand->site->is_ptx)
        return false;
    if (name->flags & PIECE_PASTED)
        return !token_is(name->outline, name->token + 1, "##") || change->demand->site->tentative;
    return open->context != name->context && !piece_seen_from(change->stream, name, open->context);
}

// False if it has no place as things stand.
static bool find_place(const Change *change, Place *from, Place *to, uint32_t *context)
{
    const Stream *stream = change->stream;
    const Piece *key = change->character ? change->character : piece_at(stream, change->key);
    bool moves_freely =
        change->kind == CHANGE_STATEMENT || (change->kind == CHANGE_REPLACE && change->is_mask);
    if (is_generic_call(change) && key->outermost)
        return false;
    *context = change->home;
    if ((key->context == change->home || moves_freely) && spelled_in(change, *context, from, to))
        return true;
    if (key->context == change->home || !(change->is_mask || change->macro_holds_site || change->home))
        return false;
    bool found = false;
    for (uint32_t inner = key->context; inner && inner != change->home && (!found || moves_freely);
         inner = expansion_at(stream, inner)->name.context) {
        Place start, end;
        if (spelled_in(change, inner, &start, &end)) {
            *from = start;
            *to = end;
            *context = inner;
            found = true;
        }
    }
    return found;
}

static void fold(Rewriter *r, const Change *change, Side side, const char *text)
{
    Folded end = {change,
                  side == SIDE_CLOSES ? change->last : change->first,
                  side == SIDE_OPENS ? change->first : change->last,
                  side,
                  rank_of(change),
                  text};
    g_ptr_array_add(r->folded, g_memdup2(&end, sizeof end));
}

// One end of a change that lies at least partly in a use that is written out.
static void place_end(Rewriter *r, const Change *change, Side side, const char *text)
{
    uint32_t piece = side == SIDE_OPENS ? change->first : change->last;
    Place from, to;
    if (!*text)
        return;
    if (is_unfolded(r, change->stream, piece))
        fold(r, change, side, text);
    else if (!piece_at(change->stream, piece)->outermost &&
             stream_spelling(change->stream, piece, piece, 0, &from, &to))
        patch_add(r, change, from.outline, side == SIDE_OPENS ? start_of(from) : end_of(to), side, text);
    else if (!unfold(r, change, piece))
        rewriter_refuse(r, change, "a macro hides the place where the mask must be written");
}

static void place_in_unfolded(Rewriter *r, const Change *change)
{
    bool replaces = change->kind == CHANGE_REPLACE || change->kind == CHANGE_RENAME;
    if (change->kind == CHANGE_IN_STRING || change->kind == CHANGE_PARAMETER ||
        change->kind == CHANGE_REMOVE ||
        (replaces && piece_at(change->stream, change->first)->outermost !=
                         piece_at(change->stream, change->last)->outermost)) {
        rewriter_refuse(r, change,
                        "it is inside a macro whose uses need different edits; write this use out");
    } else if (replaces) {
        fold(r, change, SIDE_REPLACES, change->before);
        // Written out, an alias has its brackets at hand.
        Folded mask = {change, change->last + 1, change->last + 1, SIDE_CLOSES, rank_of(change), ""};
        if (*change->after) {
            mask.text = rewriter_text(r, "%.*s ", (int)strcspn(change->after, ","), change->after + 1);
            g_ptr_array_add(r->folded, g_memdup2(&mask, sizeof mask));
        }
    } else if (change->kind == CHANGE_STATEMENT) {
        place_end(r, change, SIDE_OPENS,
                  change->braces    ? "{ "
                  : *change->before ? rewriter_text(r, "%s ", as_one_line(r, change->before))
                                    : "");
        place_end(r, change, SIDE_CLOSES,
                  change->braces   ? " }"
                  : *change->after ? rewriter_text(r, " %s", as_one_line(r, change->after))
                                   : "");
    } else {
        place_end(r, change, SIDE_OPENS, change->before);
        place_end(r, change, SIDE_CLOSES, change->after);
    }
}

// Whether a piece and the next come from one use of a macro.
static bool in_one_use(const Stream *stream, uint32_t piece)
{
    return piece_at(stream, piece)->outermost &&
           piece_at(stream, piece)->outermost == piece_at(stream, piece + 1)->outermost;
}

// The two ends of one change must come and go together.
static bool crosses_directive(const Change *change, Place from, Place to)
{
    bool has_two_ends = change->kind == CHANGE_REPLACE || change->braces ||
                        (*change->before && *change->after && change->kind != CHANGE_RENAME);
    return has_two_ends && token_at(from.outline, from.token)->arm != token_at(to.outline, to.token)->arm;
}

static void place(Rewriter *r, const Change *change)
{
    Place from, to;
    uint32_t context;
    bool found = find_place(change, &from, &to, &context);
    bool around_use = found && !context && change->kind == CHANGE_STATEMENT &&
                      !in_one_use(change->stream, change->first - 1) &&
                      !in_one_use(change->stream, change->last);
    if (!around_use &&
        (is_unfolded(r, change->stream, change->first) || is_unfolded(r, change->stream, change->last))) {
        if (!change_passes_default(change) || change->kind == CHANGE_REPLACE)
            place_in_unfolded(r, change);
    } else if (found && crosses_directive(change, from, to)) {
        rewriter_refuse(
            r, change,
            "its ballot would open and close in different #if branches; move the #if out of the statement");
    } else if (found) {
        write_at(r, change, from, to, context);
    } else if (!change_passes_default(change) && !unfold(r, change, change->key) &&
               !unfold(r, change, change->first) && !unfold(r, change, change->last)) {
        rewriter_refuse(r, change,
                        "a macro hides the place where the mask must be written; write its use out");
    }
}

static bool is_idle(const Patch *patch)
{
    return patch->change && patch->change->optional && !patch->written_out && strstr(patch->text, FULL_NAME);
}

static void report_conflict(Rewriter *r, const Patch *patch)
{
    if (patch->change && !unfold(r, patch->change, patch->change->key))
        rewriter_refuse(
            r, patch->change,
            "the same text is reached with different masks, through a macro or #if branches; give each its "
            "own copy");
}

// Variants of a function give the same patches again; a macro that repeats its argument may give others.
static void merge_patches(Rewriter *r)
{
    g_ptr_array_sort(r->patches, patch_order);
    g_autoptr(GHashTable) roles = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *kept = g_ptr_array_new_with_free_func(g_free);
    const Patch *previous = NULL;
    EACH (Patch, patch, r->patches) {
        const Change *change = patch->change;
        const char *role = rewriter_text(
            r, "%p %u %d %u %d %d", (void *)patch->outline, patch->offset, patch->side, patch->partner,
            change ? (int)change->kind + 8 * change->braces + 16 * change->is_mask + 32 * cuts_test(change)
                   : -1,
            patch->rank == INT_MAX);
        const Patch *twin = g_hash_table_lookup(roles, role);
        bool nested = twin && change && change->kind == CHANGE_STATEMENT && twin->rank != patch->rank &&
                      twin->change->stream == change->stream && twin->change->first == change->first;
        bool overlaps = previous && previous->outline == patch->outline &&
                        previous->offset + previous->length > patch->offset;
        if (twin && !nested && !same(twin->text, patch->text)) {
            report_conflict(r, is_idle(patch) ? twin : patch);
        } else if ((twin && !nested) || is_idle(patch)) {
            g_hash_table_insert(roles, (char *)role, twin ? (Patch *)twin : patch);
        } else if (overlaps) {
            report_conflict(r, patch->change ? patch : previous);
        } else if (!patch->outline->file->named) {
            if (change)
                rewriter_refuse(
                    r, change,
                    rewriter_text(
                        r,
                        "its mask needs an edit in %s, which is outside the named paths; name that file too",
                        patch->outline->file->path));
        } else {
            g_hash_table_insert(roles, (char *)role, patch);
            g_ptr_array_add(kept, g_memdup2(patch, sizeof *patch));
            previous = patch;
        }
    }
    g_ptr_array_unref(r->patches);
    r->patches = kept;
}

// A definition in an arm for old GPUs or for HIP must take the calls that now pass a mask.
static void patch_kept_declarations(Rewriter *r, const Change *change)
{
    const Piece *close = piece_at(change->stream, change->first);
    Outline *outline = close->outline;
    uint32_t open = token_partner(outline, close->token);
    if (change->kind != CHANGE_PARAMETER || close->context || open == NOWHERE || !piece_token(close)->arm)
        return;
    uint32_t group = arm_group(outline, piece_token(close)->arm);
    for (uint32_t at = arm_at(outline, group)->body, end = arm_endif(outline, group); at < end; at++) {
        if (!token_is(outline, at, token_at(outline, open - 1)->text) || !declares_function(outline, at) ||
            !arm_kept_because(r->sources, outline, outline->tokens[at].arm))
            continue;
        uint32_t other_close = token_partner(outline, at + 1);
        int commas = 0;
        for (uint32_t i = open; i < close->token; i++)
            commas += token_is(outline, i, ",");
        for (uint32_t i = at; other_close != NOWHERE && i < other_close; i++)
            commas -= token_is(outline, i, ",");
        if (!commas && other_close != NOWHERE)
            write_at(r, change, (Place){outline, other_close}, (Place){outline, other_close}, 0);
    }
}

const GArray *rewriter_place(Rewriter *r, const GPtrArray *changes)
{
    r->changes = changes;
    g_hash_table_remove_all(r->unfolded);
    do {
        r->again = false;
        g_ptr_array_set_size(r->patches, 0);
        g_ptr_array_set_size(r->folded, 0);
        g_array_set_size(r->refusals, 0);
        g_array_set_size(r->indented, 0);
        g_hash_table_remove_all(r->inline_ends);
        EACH (Change, change, changes) {
            Place from, to;
            uint32_t context;
            if (find_place(change, &from, &to, &context))
                note_layout(r, change, from, to);
        }
        EACH (Change, change, changes) {
            place(r, change);
            patch_kept_declarations(r, change);
        }
        settle_macros(r);
        write_unfolded(r);
        merge_patches(r);
    } while (r->again);
    refuse_edits_of_assembled_text(r);
    return r->refusals;
}
