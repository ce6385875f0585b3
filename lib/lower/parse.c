// Hands the stream to libclang with one piece on each line, so that a line number is a piece's index.
#include "lib/lower/lowering.h"

extern const char shflsync_prelude[];

static const char main_path[] = "/shflsync/unit.cu", prelude_path[] = "/shflsync/prelude.cuh",
                  library_path[] = "/shflsync/library.cuh", stub_path[] = "/shflsync/stubs.cuh";

// Files are compared by address: to clang_File_isEqual, all that exist only in memory are one.
static uint32_t piece_in(const Parse *parse, CXSourceLocation location)
{
    CXFile file = NULL;
    unsigned line = 0;
    clang.getFileLocation(location, &file, &line, NULL, NULL);
    return file && line && file == parse->main_file ? line - 1 : NOWHERE;
}

uint32_t cursor_piece(const Parse *parse, CXCursor cursor)
{
    return piece_in(parse, clang.getCursorLocation(cursor));
}

bool cursor_range(const Parse *parse, CXCursor cursor, uint32_t *first, uint32_t *last)
{
    CXSourceRange extent = clang.getCursorExtent(cursor);
    *first = piece_in(parse, clang.getRangeStart(extent));
    *last = piece_in(parse, clang.getRangeEnd(extent));
    return *first <= *last && *last < parse->stream->count;
}

bool cursor_is_stub(const Parse *parse, CXCursor cursor)
{
    CXFile file = NULL;
    clang.getFileLocation(clang.getCursorLocation(cursor), &file, NULL, NULL, NULL);
    return file && file == parse->stub_file;
}

static bool all_are_members(const GPtrArray *items)
{
    EACH (Item, item, items)
        if (!item->owner)
            return false;
    return true;
}

// nvcc accepts `Tile::scan<N>(x)` on a dependent type, which by the standard is two comparisons.
static bool lacks_template_keyword(const Index *index, uint32_t name)
{
    const Stream *stream = index->stream;
    if (!piece_is(stream, name + 1, "<") || !among(piece_text(stream, name - 1), ":: . ->"))
        return false;
    const Item *around = index_item_at(index, name);
    const GPtrArray *definers = index_definers(index, piece_text(stream, name));
    if (!definers || !around || around->kind != ITEM_FUNCTION || name < around->body)
        return false;
    bool has_template = false;
    EACH (Item, item, definers) {
        if (item->owner && (item->kind == ITEM_CLASS || item->name == NOWHERE))
            return false;
        has_template |= item->owner && piece_is(stream, item->first, "template");
    }
    if (!has_template || (piece_is(stream, name - 1, "::") && !all_are_members(definers)))
        return false;
    uint32_t close = piece_closing_angle(stream, name + 1, around->last);
    return close != NOWHERE && piece_is(stream, close + 1, "(");
}

static char *unit_text(const Slice *slice)
{
    const Stream *stream = slice->index->stream;
    GString *text = g_string_sized_new((gsize)stream->count * 2);
    for (uint32_t i = 0; i < stream->count; i++) {
        const Piece *piece = &stream->pieces[i];
        if (!(slice->marks[i] & MARK_OMITTED) && !strchr("\\#", piece->text[0])) {
            g_string_append(text, strpbrk(piece->text, "\r\n") ? "\"\"" : piece->text);
            g_string_append(text, lacks_template_keyword(slice->index, i + 1) ? " template" : "");
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

// These leave their statement whole in the AST.
static bool is_harmless(const char *message)
{
    return strstr(message, " inline assembly string") || strstr(message, " in asm") ||
           g_str_has_prefix(message, "reference to __") || g_str_has_prefix(message, "static assertion") ||
           strstr(message, "__shared__ ") || g_str_has_prefix(message, "dynamic initialization");
}

static gint compare_pieces(gconstpointer a, gconstpointer b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

char *error_at(const Parse *parse, unsigned index, uint32_t *piece)
{
    CXDiagnostic diagnostic = clang.getDiagnostic(parse->ast, index);
    *piece = piece_in(parse, clang.getDiagnosticLocation(diagnostic));
    bool counts =
        clang.getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error && *piece < parse->stream->count;
    char *message = counts ? string_from(clang.getDiagnosticSpelling(diagnostic)) : NULL;
    clang.disposeDiagnostic(diagnostic);
    return message;
}

static CXTranslationUnit parse_text(const char *text, const char *library, const char *stubs,
                                    const char *standard)
{
    const char *arguments[] = {
        clang.program, "-xcuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent",
        "--cuda-gpu-arch=sm_70", standard, "-ferror-limit=0", "-Wno-everything",
        // Only the first line of an error is read, and in a broken template the rest can cost more than the
        // parse.
        "-fshow-overloads=best", "-ftemplate-backtrace-limit=1", "-fconstexpr-backtrace-limit=1",
        "-fno-spell-checking", ("-fbracket-depth=" G_STRINGIFY(DEEPEST_BRACKET)), "-include", prelude_path,
        "-include", library_path, "-include", stub_path};
    struct CXUnsavedFile files[] = {{main_path, text, strlen(text)},
                                    {prelude_path, shflsync_prelude, strlen(shflsync_prelude)},
                                    {library_path, library, strlen(library)},
                                    {stub_path, stubs, strlen(stubs)}};
    CXTranslationUnit ast = NULL;
    clang.parseTranslationUnit2FullArgv(clang.createIndex(1, 0), main_path, arguments,
                                        G_N_ELEMENTS(arguments), files, G_N_ELEMENTS(files),
                                        CXTranslationUnit_KeepGoing, &ast);
    return ast;
}

bool parse_stream(Parse *parse, const char *stubs)
{
    const ParseJob *job = parse->job;
    const bool is_recent = job->standard && strstr(job->standard, "++2");
    g_autofree char *text = unit_text(job->slice);
    g_autofree char *library = library_text(job->slice);
    parse->ast = parse_text(text, library, stubs, is_recent ? "-std=c++20" : "-std=c++17");
    if (!parse->ast)
        return false;
    parse->main_file = clang.getFile(parse->ast, main_path);
    parse->stub_file = clang.getFile(parse->ast, stub_path);
    g_array_set_size(parse->errors, 0);
    Module *module = &parse->arena->module;
    module->errors = NULL;
    module->parses++;
    for (unsigned i = 0, count = clang.getNumDiagnostics(parse->ast); i < count; i++) {
        uint32_t at;
        g_autofree char *message = error_at(parse, i, &at);
        if (!message || is_harmless(message))
            continue;
        g_array_append_val(parse->errors, at);
        const ParseError error = {module->errors, at, arena_text(parse, message)};
        module->errors = memcpy(arena_new(parse, sizeof error), &error, sizeof error);
        const Piece *piece = piece_at(parse->stream, at);
        if (piece->outline->file && dump_is_wanted("parse"))
            g_printerr("libclang: %s:%u: %s\n", piece->outline->file->path,
                       source_position(piece->outline->file, piece_token(piece)->offset).line, message);
    }
    g_array_sort(parse->errors, compare_pieces);
    return true;
}

bool has_error(const Parse *parse, uint32_t first, uint32_t last)
{
    guint low = 0, high = parse->errors->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(parse->errors, uint32_t, middle) < first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < parse->errors->len && g_array_index(parse->errors, uint32_t, low) <= last;
}

static uint32_t size_of(CXType type)
{
    bool has_size = (type.kind >= CXType_Bool && type.kind <= CXType_LongDouble) ||
                    type.kind == CXType_Pointer || type.kind == CXType_Record || type.kind == CXType_Enum ||
                    type.kind == CXType_ConstantArray;
    long long size = has_size ? clang.Type_getSizeOf(type) : 0;
    return size > 0 && size <= UINT32_MAX ? (uint32_t)size : 0;
}

Type type_from(CXType written)
{
    CXType type = clang.getCanonicalType(written);
    Type result = {.is_reference =
                       type.kind == CXType_LValueReference || type.kind == CXType_RValueReference};
    if (result.is_reference)
        type = clang.getPointeeType(type);
    result.is_const = clang.isConstQualifiedType(type);
    result.is_volatile = clang.isVolatileQualifiedType(type);
    result.is_enum = type.kind == CXType_Enum;
    if (result.is_enum)
        type = clang.getCanonicalType(clang.getEnumDeclIntegerType(clang.getTypeDeclaration(type)));
    result.size = size_of(type);
    result.step =
        size_of(type.kind == CXType_Pointer ? clang.getPointeeType(type) : clang.getArrayElementType(type));
    if (type.kind == CXType_Bool) {
        result.kind = TYPE_BOOL;
    } else if (type.kind > CXType_Bool && type.kind < CXType_Int128 && type.kind != CXType_UInt128) {
        result.kind = TYPE_INTEGER;
        result.bits = (uint8_t)(clang.Type_getSizeOf(type) * 8);
        result.is_signed = type.kind >= CXType_Char_S;
    } else if (type.kind >= CXType_Float && type.kind <= CXType_LongDouble) {
        result.kind = TYPE_FLOAT;
    } else if (type.kind == CXType_Pointer) {
        result.kind = TYPE_POINTER;
        result.is_volatile |= clang.isVolatileQualifiedType(clang.getPointeeType(type)) != 0;
    } else if (type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray ||
               type.kind == CXType_DependentSizedArray || type.kind == CXType_VariableArray) {
        result.kind = TYPE_ARRAY;
    } else if (type.kind == CXType_Record) {
        result.kind = TYPE_RECORD;
        result.has_constructors = !clang.isPODType(type);
        result.is_union = clang.getTypeDeclaration(type).kind == CXCursor_UnionDecl;
    }
    return result;
}
