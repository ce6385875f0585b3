// Hands the stream to libclang with one piece on each line, so that a line number is a piece's index.
#include "lib/lower/lowering.h"
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

extern const char shflsync_prelude[];

static const char main_path[] = "/shflsync/unit.cu", prelude_path[] = "/shflsync/prelude.cuh",
                  library_path[] = "/shflsync/library.cu", stub_path[] = "/shflsync/stubs.cuh";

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
    EACH (Item, item, definers)
        if (item->kind == ITEM_CLASS || !item->owner || !piece_is(stream, item->first, "template"))
            return false;
    uint32_t close = piece_closing_angle(stream, name + 1, around->last);
    return close != NOWHERE && piece_is(stream, close + 1, "(");
}

static char *unit_text(const Slice *slice)
{
    const Stream *stream = slice->index->stream;
    bool uses_library = slice_uses_library(slice);
    GString *text = g_string_sized_new((gsize)stream->count * 6);
    for (uint32_t i = 0; i < stream->count; i++) {
        const Piece *piece = &stream->pieces[i];
        bool omitted = slice->marks[i] & MARK_OMITTED;
        if (!omitted && piece->flags & PIECE_INCLUDE)
            omitted = !uses_library && !strstr(piece->text, ".h>") &&
                      (!strstr(piece->text, "<c") || strstr(piece->text, "<chrono") ||
                       strstr(piece->text, "<complex"));
        else if (!omitted)
            omitted = strchr("\\#", piece->text[0]) != NULL;
        g_string_append(text, omitted ? "" : strpbrk(piece->text, "\r\n") ? "\"\"" : piece->text);
        if (!omitted && lacks_template_keyword(slice->index, i + 1))
            g_string_append(text, " template");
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

// `precompiled` is the path of the prelude and the library's headers in that form, or NULL.
static CXTranslationUnit parse_text(const char *text, const char *stubs, const char *standard,
                                    const char *precompiled, unsigned options)
{
    const char *arguments[] = {
        "-xcuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent",
        "--cuda-gpu-arch=sm_70", standard, "-ferror-limit=0", "-Wno-everything",
        // Only the first line of an error is read, and in a broken template the rest can cost more than the
        // parse.
        "-fshow-overloads=best", "-ftemplate-backtrace-limit=1", "-fconstexpr-backtrace-limit=1",
        ("-fbracket-depth=" G_STRINGIFY(DEEPEST_BRACKET)),
        // These special functions are most of what <math.h> costs, and no kernel can call them.
        "-D_GLIBCXX_BITS_SPECFUN_H",
        // Or else each unit makes again the instances that the library's headers ask for.
        "-fpch-instantiate-templates", "-Xclang", "-fno-validate-pch",
        precompiled ? "-include-pch" : "-include", precompiled ? precompiled : prelude_path, "-include",
        stub_path};
    struct CXUnsavedFile files[] = {{stubs ? main_path : library_path, text, strlen(text)},
                                    {prelude_path, shflsync_prelude, strlen(shflsync_prelude)},
                                    {stub_path, stubs, stubs ? strlen(stubs) : 0}};
    CXTranslationUnit ast = NULL;
    clang.parseTranslationUnit2(clang.createIndex(1, 0), files[0].Filename, arguments,
                                (int)G_N_ELEMENTS(arguments) - (stubs ? 0 : 2), files,
                                G_N_ELEMENTS(files) - !stubs, options, &ast);
    return ast;
}

bool precompile_library(int descriptor)
{
    static const char headers[] =
        "#include <algorithm>\n#include <cmath>\n#include <cstdio>\n#include <cstdlib>\n"
        "#include <fstream>\n#include <functional>\n#include <iostream>\n#include <limits>\n"
        "#include <map>\n#include <memory>\n#include <random>\n#include <sstream>\n#include <vector>\n";
    CXTranslationUnit ast = parse_text(headers, NULL, "-std=c++17", NULL,
                                       CXTranslationUnit_Incomplete | CXTranslationUnit_ForSerialization |
                                           CXTranslationUnit_SkipFunctionBodies);
    // libclang saves only to a name; it has one for as short a time as can be.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, 0);
    g_autofree char *folder = ast ? g_dir_make_tmp("shflsync-XXXXXX", NULL) : NULL;
    g_autofree char *path = folder ? g_build_filename(folder, "library.pch", NULL) : NULL;
    g_autofree char *bytes = NULL;
    gsize size = 0;
    bool saved = path && clang.saveTranslationUnit(ast, path, 0) == CXSaveError_None &&
                 g_file_get_contents(path, &bytes, &size, NULL);
    if (path) {
        unlink(path);
        rmdir(folder);
    }
    return saved && write(descriptor, bytes, size) == (ssize_t)size;
}

bool parse_stream(Parse *parse, const char *stubs)
{
    const ParseJob *job = parse->job;
    bool is_recent = job->standard && strstr(job->standard, "++2");
    bool shares_library = parse->arena->library >= 0 && !is_recent && slice_uses_library(job->slice);
    g_autofree char *precompiled =
        shares_library ? g_strdup_printf("/proc/self/fd/%d", parse->arena->library) : NULL;
    g_autofree char *text = unit_text(job->slice);
    if (parse->ast)
        clang.disposeTranslationUnit(parse->ast);
    parse->ast = parse_text(text, stubs, is_recent ? "-std=c++20" : "-std=c++17", precompiled,
                            CXTranslationUnit_KeepGoing);
    if (!parse->ast)
        return false;
    parse->main_file = clang.getFile(parse->ast, main_path);
    parse->stub_file = clang.getFile(parse->ast, stub_path);
    parse->errors = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Module *module = &parse->arena->module;
    module->stubs = arena_text(parse, stubs);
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
        result.is_union = clang.getTypeDeclaration(type).kind == CXCursor_UnionDecl;
    }
    return result;
}
