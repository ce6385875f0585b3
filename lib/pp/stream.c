#include "lib/pp/stream.h"
#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t pages_for(const Stream *stream)
{
    return (stream->count + 1) * sizeof(Piece) / page_size() + 1;
}

void stream_match_brackets(Stream *stream)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    stream->unbalanced = NOWHERE;
    for (uint32_t at = 0; at < stream->count; at++) {
        const char *text = stream->pieces[at].text;
        stream->pieces[at].partner = NOWHERE;
        if (bracket_step(text) > 0)
            g_array_append_val(open, at);
        if (bracket_step(text) >= 0)
            continue;
        uint32_t opener = open->len ? g_array_index(open, uint32_t, open->len - 1) : NOWHERE;
        if (*piece_text(stream, opener) != (*text == ')' ? '(' : *text == ']' ? '[' : '{')) {
            stream->unbalanced = MIN(stream->unbalanced, at);
            continue;
        }
        stream->pieces[opener].partner = at;
        stream->pieces[at].partner = opener;
        stream->nesting = MAX(stream->nesting, open->len);
        g_array_set_size(open, open->len - 1);
    }
    if (open->len && stream->unbalanced == NOWHERE)
        stream->unbalanced = g_array_index(open, uint32_t, open->len - 1);
}

void stream_set_pieces(Stream *stream, const Piece *pieces, uint32_t count)
{
    stream->count = count;
    stream->pieces = g_aligned_alloc(pages_for(stream), page_size(), page_size());
    memcpy(stream->pieces, pieces, (count + 1) * sizeof(Piece));
    stream_match_brackets(stream);
}

void stream_pass_on_fork(Stream *stream, bool passes)
{
    madvise(stream->pieces, pages_for(stream) * page_size(), passes ? MADV_DOFORK : MADV_DONTFORK);
}

void stream_free(Stream *stream)
{
    stream_pass_on_fork(stream, true); // the allocator will use the pages again
    g_aligned_free(stream->pieces);
    g_array_unref(stream->expansions);
    g_array_unref(stream->arms);
    g_array_unref(stream->files);
    g_array_unref(stream->definitions);
    g_array_unref(stream->missing);
    g_array_unref(stream->ambiguous);
    g_hash_table_unref(stream->strung);
    g_free(stream);
}

void stream_dump(const Stream *stream, FILE *out)
{
    const Outline *outline = NULL;
    unsigned line = 0;
    for (const Piece *piece = stream->pieces; piece < stream->pieces + stream->count; piece++) {
        const Piece *written = piece->outermost ? &expansion_at(stream, piece->outermost)->name : piece;
        SourceFile *file = written->outline->file;
        unsigned its_line = file ? source_position(file, piece_token(written)->offset).line : 0;
        if (written->outline != outline || its_line != line)
            fprintf(out, "%s%s:%u:", outline ? "\n" : "", file ? file->path : "(shflsync)", its_line);
        outline = written->outline;
        line = its_line;
        fprintf(out, " %s", piece->text);
    }
    if (outline)
        fputc('\n', out);
    if (stream->failure)
        fprintf(out, "%s: failed: %s\n", stream->main->path, stream->failure);
}

uint32_t piece_find(const Stream *stream, uint32_t from, uint32_t end, const char *words)
{
    int depth = 0;
    for (uint32_t at = from; at < end && at < stream->count; at++) {
        if (depth <= 0 && among(stream->pieces[at].text, words))
            return at;
        int step = bracket_step(stream->pieces[at].text);
        if (step > 0 && depth >= 0 && stream->pieces[at].partner != NOWHERE)
            at = stream->pieces[at].partner;
        else
            depth += step;
    }
    return end;
}

uint32_t piece_closing_angle(const Stream *stream, uint32_t open, uint32_t end)
{
    if (!piece_is(stream, open, "<") || piece_at(stream, open - 1)->kind != TOKEN_NAME)
        return NOWHERE;
    int depth = 0;
    // The head of a template may hold defaults; elsewhere these show a comparison.
    const char *stops =
        piece_is(stream, open - 1, "template") ? "< > >> >>> ; ) ]" : "< > >> >>> && || ; = ) ]";
    for (uint32_t at = open; (at = piece_find(stream, at, end, stops)) < end; at++) {
        const char *text = piece_text(stream, at);
        if (text[0] != '<' && text[0] != '>')
            break;
        depth += text[0] == '<' ? 1 : -(int)strlen(text);
        if (depth <= 0)
            return piece_at(stream, at + 1)->kind == TOKEN_NUMBER ? NOWHERE : at;
    }
    return NOWHERE;
}

uint32_t piece_next_comma(const Stream *stream, uint32_t from, uint32_t end)
{
    for (uint32_t at = from; (at = piece_find(stream, at, end, ", <")) < end; at++) {
        if (piece_is(stream, at, ","))
            return at;
        uint32_t close = piece_closing_angle(stream, at, end);
        at = close == NOWHERE ? at : close;
    }
    return end;
}

const Piece *piece_seen_from(const Stream *stream, const Piece *piece, uint32_t context)
{
    while (piece->context != context && piece->context)
        piece = &expansion_at(stream, piece->context)->name;
    return piece->context == context ? piece : NULL;
}

// The first and last token that stand for a piece in `context`.
static bool stand_in(const Stream *stream, uint32_t index, uint32_t context, Place *from, Place *to)
{
    const Piece *start = piece_at(stream, index), *end = start;
    if (index >= stream->count || !(start = piece_seen_from(stream, start, context)))
        return false;
    while (end->context != context && end->context)
        end = &expansion_at(stream, end->context)->close;
    if (end->context != context || end->outline != start->outline)
        end = start;
    *from = (Place){start->outline, start->token};
    *to = (Place){end->outline, end->token};
    return true;
}

// A range that starts or ends in a macro's argument grows to hold the whole use.
static bool balance(const Outline *outline, uint32_t *first, uint32_t *last, int missing_open,
                    int missing_close)
{
    for (int depth = 0; missing_open > 0; missing_open -= depth > 0, depth = MIN(depth, 0)) {
        if (*first < 2)
            return false;
        --*first;
        depth += token_is(outline, *first, "(") - token_is(outline, *first, ")");
        *first -= depth > 0;
    }
    for (int depth = 0; missing_close > 0; missing_close -= depth > 0, depth = MIN(depth, 0)) {
        if (++*last >= outline->count)
            return false;
        depth += token_is(outline, *last, ")") - token_is(outline, *last, "(");
    }
    return true;
}

static void count_unmatched(const char *text, int *depth, int *lowest)
{
    *depth += (text[0] == '(') - (text[0] == ')');
    *lowest = MIN(*lowest, *depth);
}

static bool intrudes(const Stream *stream, uint32_t neighbour, uint32_t context, Place from, Place to)
{
    Place start, end;
    return stand_in(stream, neighbour, context, &start, &end) && start.outline == from.outline &&
           start.token >= from.token && end.token <= to.token;
}

// Inside a macro's body, an argument is spelled by its parameter: the token next to the neighbouring piece.
static bool parameter_beside(const Stream *stream, uint32_t neighbour, uint32_t context, int step,
                             Place *place)
{
    Place start, end;
    if (!context)
        return false;
    const Macro *macro = expansion_at(stream, context)->macro;
    uint32_t token = step > 0 ? macro->body : macro->end - 1;
    if (stand_in(stream, neighbour, context, &start, &end))
        token = step > 0 ? end.token + 1 : start.token - 1;
    *place = (Place){macro->outline, token};
    return token >= macro->body && token < macro->end &&
           macro_parameter(macro, token_at(macro->outline, token)->text) >= 0;
}

// A macro between a range and its brackets is empty here, and may be part of the range in another build.
static void take_empty_macros(const Piece *open, const Piece *close, Place *from, Place *to)
{
    if (open->outermost || close->outermost || open->outline != from->outline ||
        close->outline != to->outline)
        return;
    for (uint32_t at = open->token; at < close->token; at++)
        if (token_at(from->outline, at)->in_directive)
            return;
    from->token = open->token + 1;
    to->token = close->token - 1;
}

bool stream_spelling(const Stream *stream, uint32_t first, uint32_t last, uint32_t context, Place *from,
                     Place *to)
{
    Place start, end;
    if (first >= stream->count || last >= stream->count)
        return false;
    if (!stand_in(stream, first, context, from, &end) &&
        !parameter_beside(stream, first - 1, context, 1, from))
        return false;
    if (!stand_in(stream, last, context, &start, to) && !parameter_beside(stream, last + 1, context, -1, to))
        return false;
    if (from->outline != to->outline)
        return false;
    if (!context && piece_partner(stream, first - 1) == last + 1 && piece_is(stream, last + 1, ")"))
        take_empty_macros(piece_at(stream, first - 1), piece_at(stream, last + 1), from, to);
    if (!piece_at(stream, first)->outermost && !piece_at(stream, last)->outermost)
        return from->token <= to->token;
    int piece_depth = 0, piece_lowest = 0, depth = 0, lowest = 0;
    for (uint32_t at = first; at <= last; at++) {
        count_unmatched(piece_text(stream, at), &piece_depth, &piece_lowest);
        if (stand_in(stream, at, context, &start, &end) && start.outline == from->outline) {
            from->token = MIN(from->token, start.token);
            to->token = MAX(to->token, end.token);
        }
    }
    for (uint32_t at = from->token; at <= to->token; at++)
        count_unmatched(token_at(from->outline, at)->text, &depth, &lowest);
    return balance(from->outline, &from->token, &to->token, piece_lowest - lowest,
                   (depth - lowest) - (piece_depth - piece_lowest)) &&
           !intrudes(stream, first - 1, context, *from, *to) &&
           !intrudes(stream, last + 1, context, *from, *to);
}

char *stream_quote(const Stream *stream, uint32_t first, uint32_t last)
{
    Place from, to;
    if (first <= last && stream_spelling(stream, first, last, 0, &from, &to))
        return tokens_spelling(from.outline, from.token, to.token);
    GString *text = g_string_new(NULL);
    for (uint32_t at = first; at <= last && at < stream->count; at++)
        g_string_append_printf(text, "%s%s", at > first && stream->pieces[at].flags & PIECE_SPACE ? " " : "",
                               stream->pieces[at].text);
    return g_string_free(text, FALSE);
}

uint32_t called_name(const Stream *stream, uint32_t open)
{
    uint32_t at = open - 1;
    for (int depth = 0; at < stream->count && (depth || piece_text(stream, at)[0] == '>'); at--) {
        const char *text = piece_text(stream, at);
        if (among(text, "; { }"))
            return NOWHERE;
        depth += among(text, "> >> >>>") ? (int)strlen(text) : among(text, "< <<<") ? -(int)strlen(text) : 0;
        at = same(text, ")") ? piece_partner(stream, at) : at;
        if (depth < 0)
            return NOWHERE;
    }
    return piece_at(stream, at)->kind == TOKEN_NAME ? at : NOWHERE;
}
