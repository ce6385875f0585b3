// Lists the functions that the project's text declares, and recovers those that libclang lost to an error.
#include "lib/cuda/asm.h"
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"

static bool is_class(CXCursor cursor)
{
    return cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_ClassDecl ||
           cursor.kind == CXCursor_UnionDecl || cursor.kind == CXCursor_ClassTemplate ||
           cursor.kind == CXCursor_ClassTemplatePartialSpecialization;
}

static bool is_function(CXCursor cursor)
{
    return cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_CXXMethod ||
           cursor.kind == CXCursor_Constructor || cursor.kind == CXCursor_Destructor ||
           cursor.kind == CXCursor_ConversionFunction || cursor.kind == CXCursor_FunctionTemplate;
}

Declaration *declaration_new(Parse *parse, uint32_t first, uint32_t at, CXCursor cursor)
{
    Declaration *declaration = arena_new(parse, sizeof *declaration);
    *declaration = (Declaration){.name = piece_text(parse->stream, at),
                                 .scope = "",
                                 .first = first,
                                 .at = at,
                                 .open = NOWHERE,
                                 .close = NOWHERE,
                                 .body = NOWHERE,
                                 .is_first = true};
    const Item *item = index_item_at(parse->index, at);
    if (item) {
        const ItemFacts *facts = facts_of(parse->slice, item);
        declaration->is_plain_host = item->is_plain_host;
        declaration->has_c_linkage = item->has_c_linkage;
        declaration->on_path = facts->on_path;
        declaration->launches = facts->launches;
        declaration->has_unseen_code = facts->has_unseen_code;
        declaration->is_variant = facts->is_variant;
        declaration->incomplete = facts->incomplete;
        declaration->is_lowered = facts->is_lowered;
        declaration->reads_y_or_z = facts->reads_y_or_z;
        declaration->waits = facts->waits;
        declaration->meaning = facts->meaning;
        declaration->differs_on_host =
            item->kind != ITEM_CLASS && slice_marked(parse->slice, item->first, item->last, MARK_NOT_ON_HOST);
        declaration->has_unsure_text =
            item->kind != ITEM_CLASS && slice_marked(parse->slice, item->first, item->last, MARK_UNSURE);
    }
    Entry *entry = g_new0(Entry, 1);
    *entry = (Entry){cursor, declaration, NULL, false};
    g_ptr_array_add(parse->entries, entry);
    g_hash_table_insert(parse->declarations, GUINT_TO_POINTER(at), declaration);
    return declaration;
}

// Finds the parameters and the body, and what the words before the name say.
static void read_head(const Stream *stream, Declaration *declaration)
{
    uint32_t at = declaration->at + (same(declaration->name, "operator") ? 2 : 1);
    while (at < declaration->last && !piece_is(stream, at, "("))
        at++;
    if (piece_is(stream, at, "(")) {
        declaration->open = at;
        declaration->close = piece_partner(stream, at);
    }
    if (piece_is(stream, declaration->last, "}"))
        declaration->body = piece_partner(stream, declaration->last);
    while (declaration->first > 0 && !among(piece_text(stream, declaration->first - 1), "; { } :") &&
           !(piece_at(stream, declaration->first - 1)->flags & PIECE_INCLUDE))
        declaration->first--;
    for (at = declaration->first; at < declaration->at; at++) {
        declaration->is_kernel |= piece_is(stream, at, "__global__");
        declaration->is_device |= piece_is(stream, at, "__device__");
        declaration->is_host |= piece_is(stream, at, "__host__");
    }
    declaration->is_plain_host &= !declaration->is_device && !declaration->is_kernel;
}

static char *qualified_name(CXCursor cursor)
{
    if (clang.Cursor_isNull(cursor) || cursor.kind == CXCursor_TranslationUnit ||
        cursor.kind >= CXCursor_FirstInvalid)
        return g_strdup("");
    g_autofree char *outer = qualified_name(clang.getCursorSemanticParent(cursor));
    g_autofree char *name = string_from(clang.getCursorSpelling(cursor));
    return g_strconcat(outer, name, *name ? "::" : "", NULL);
}

static void describe(Parse *parse, CXCursor cursor, Declaration *declaration)
{
    CXCursor primary = cursor, parent = clang.getCursorSemanticParent(cursor);
    for (CXCursor next; !clang.Cursor_isNull(next = clang.getSpecializedCursorTemplate(primary));) {
        primary = next;
        declaration->is_specialisation = true;
    }
    g_autofree char *identity = string_from(clang.getCursorUSR(primary));
    g_autofree char *scope = qualified_name(parent);
    declaration->identity = arena_text(parse, identity);
    declaration->scope = arena_text(parse, scope);
    declaration->is_first = !declaration->is_specialisation &&
                            cursor_piece(parse, clang.getCanonicalCursor(cursor)) == declaration->at;
    declaration->is_external = clang.getCursorLinkage(cursor) == CXLinkage_External;
    declaration->is_public = clang.getCXXAccessSpecifier(cursor) <= CX_CXXPublic;
    declaration->is_static = clang.CXXMethod_isStatic(cursor);
    declaration->is_virtual = clang.CXXMethod_isVirtual(cursor);
    declaration->is_constructor =
        cursor.kind == CXCursor_Constructor || clang.getTemplateCursorKind(cursor) == CXCursor_Constructor;
    declaration->is_template = cursor.kind == CXCursor_FunctionTemplate;
    if (is_class(parent) && cursor_range(parse, parent, &declaration->class_first, &declaration->class_last))
        declaration->class_name = piece_text(parse->stream, cursor_piece(parse, parent));
    for (; is_class(parent); parent = clang.getCursorSemanticParent(parent))
        declaration->is_template |= parent.kind == CXCursor_ClassTemplate ||
                                    parent.kind == CXCursor_ClassTemplatePartialSpecialization;
}

static Declaration *add_declaration(Parse *parse, CXCursor cursor)
{
    uint32_t first, last, at = cursor_piece(parse, cursor);
    Declaration *declaration = g_hash_table_lookup(parse->declarations, GUINT_TO_POINTER(at));
    if (declaration || at == NOWHERE || !cursor_range(parse, cursor, &first, &last))
        return declaration;
    declaration = declaration_new(parse, first, at, cursor);
    declaration->last = last;
    read_head(parse->stream, declaration);
    describe(parse, cursor, declaration);
    return declaration;
}

Declaration *lambda_declaration(Parse *parse, uint32_t first)
{
    const Stream *stream = parse->stream;
    Declaration *declaration = g_hash_table_lookup(parse->declarations, GUINT_TO_POINTER(first));
    if (declaration)
        return declaration;
    declaration = declaration_new(parse, first, first, (CXCursor){.kind = CXCursor_InvalidFile});
    g_autofree char *identity = g_strdup_printf("lambda %u", first);
    uint32_t captures_end = piece_partner(stream, first);
    uint32_t body = piece_find(stream, captures_end + 1, stream->count, "{");
    uint32_t open = piece_find(stream, captures_end + 1, body, "(");
    declaration->name = "the lambda";
    declaration->identity = arena_text(parse, identity);
    declaration->is_lambda = declaration->is_device = declaration->is_host = true;
    declaration->is_plain_host = false;
    declaration->body = body;
    declaration->last = piece_partner(stream, body);
    bool names_path = false;
    for (uint32_t at = body; at < MIN(declaration->last, stream->count) && !names_path; at++)
        names_path =
            primitive_find(piece_text(stream, at)) || is_asm_keyword(piece_text(stream, at)) ||
            g_hash_table_contains(parse->slice->path_names, piece_text(stream, at)) ||
            (piece_is(stream, at + 1, "(") && !is_keyword(piece_text(stream, at)) &&
             piece_at(stream, at)->kind == TOKEN_NAME &&
             !index_definers(parse->index, piece_text(stream, at)) && piece_text(stream, at)[0] != '_');
    declaration->on_path = names_path;
    declaration->open = open < body ? open : NOWHERE;
    declaration->close = open < body ? piece_partner(stream, open) : NOWHERE;
    return declaration;
}

Declaration *declaration_for(Parse *parse, CXCursor function)
{
    if (!is_function(function))
        return NULL;
    uint32_t owner = cursor_piece(parse, clang.getCursorSemanticParent(function));

    if (!piece_is(parse->stream, owner, "["))
        return add_declaration(parse, function);
    // A lambda's other members are the compiler's own.
    bool is_call = function.kind == CXCursor_CXXMethod || function.kind == CXCursor_FunctionTemplate;
    return is_call ? lambda_declaration(parse, owner) : NULL;
}

static enum CXChildVisitResult visit(CXCursor cursor, G_GNUC_UNUSED CXCursor parent, CXClientData parse)
{
    if (is_function(cursor)) { // The instances of a generic lambda are listed too.
        if (!piece_is(((Parse *)parse)->stream, cursor_piece(parse, cursor), "["))
            add_declaration(parse, cursor);
        return CXChildVisit_Continue;
    }
    bool holds_functions = is_class(cursor) || cursor.kind == CXCursor_Namespace ||
                           cursor.kind == CXCursor_LinkageSpec || cursor.kind == CXCursor_FriendDecl ||
                           cursor.kind == CXCursor_UnexposedDecl;
    return holds_functions && cursor_piece(parse, cursor) != NOWHERE ? CXChildVisit_Recurse
                                                                     : CXChildVisit_Continue;
}

// Matches libclang's functions with those of the index.
static void recover_lost(Parse *parse)
{
    parse->by_body = g_hash_table_new(NULL, NULL);
    EACH (Entry, entry, parse->entries) {
        entry->relevant = entry->declaration->is_lowered && entry->declaration->body != NOWHERE;
        g_hash_table_insert(parse->by_body, GUINT_TO_POINTER(entry->declaration->body), entry);
    }
    EACH (Item, item, parse->index->items) {
        if (item->kind != ITEM_FUNCTION || !facts_of(parse->slice, item)->parsed ||
            g_hash_table_contains(parse->by_body, GUINT_TO_POINTER(item->body)))
            continue;
        Declaration *lost =
            declaration_new(parse, item->first, item->name, (CXCursor){.kind = CXCursor_InvalidFile});
        g_autofree char *identity = g_strdup_printf("lost %u", item->name);
        lost->last = item->last;
        lost->is_lost = true;
        lost->is_constructor = lost->name == item->owner;
        lost->identity = arena_text(parse, identity);
        read_head(parse->stream, lost);
        Entry *entry = parse->entries->pdata[parse->entries->len - 1];
        entry->relevant = lost->is_lowered && lost->on_path;
        g_hash_table_insert(parse->by_body, GUINT_TO_POINTER(item->body), entry);
    }
}

void collect_declarations(Parse *parse)
{
    parse->entries = g_ptr_array_new();
    parse->declarations = g_hash_table_new(NULL, NULL);
    clang.visitChildren(clang.getTranslationUnitCursor(parse->ast), visit, parse);
    recover_lost(parse);
}

// "<int, 32>" for a template, with the same words entered in `words` for its parameters' names.
static char *template_arguments(CXCursor cursor, GHashTable *words)
{
    g_autoptr(GArray) children = cursor_children(cursor);
    GString *text = g_string_new(NULL);
    EACH_ITEM (CXCursor, child, children) {
        if (child->kind != CXCursor_TemplateTypeParameter && child->kind != CXCursor_NonTypeTemplateParameter)
            continue;
        char *argument = child->kind == CXCursor_TemplateTypeParameter              ? "int"
                         : type_from(clang.getCursorType(*child)).kind == TYPE_BOOL ? "true"
                                                                                    : "32";
        g_hash_table_insert(words, string_from(clang.getCursorSpelling(*child)), argument);
        g_string_append_printf(text, "%s%s", text->len ? ", " : "<", argument);
    }
    return g_string_free(text->len ? g_string_append_c(text, '>') : text, FALSE);
}

static gboolean substitute_word(const GMatchInfo *match, GString *result, gpointer words)
{
    g_autofree char *word = g_match_info_fetch(match, 0);
    const char *argument = g_hash_table_lookup(words, word);
    g_string_append(result, argument ? argument : word);
    return FALSE;
}

void describe_for_probe(Parse *parse, CXCursor cursor, Declaration *declaration)
{
    CXCursor parent = clang.getCursorSemanticParent(cursor);
    if (!declaration->is_public || declaration->is_constructor ||
        (declaration->is_kernel && !declaration->is_template) || same(declaration->name, "operator") ||
        parent.kind == CXCursor_ClassTemplatePartialSpecialization)
        return;
    g_autoptr(GHashTable) words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *of_class = is_class(parent) ? template_arguments(parent, words) : g_strdup("");
    g_autofree char *of_function = template_arguments(cursor, words);
    int scope_length = MAX((int)strlen(declaration->scope) - 2, 0);
    g_autofree char *scope = g_strdup_printf("%.*s%s", scope_length, declaration->scope, of_class);
    g_autofree char *name = g_strconcat(scope, "::", declaration->name, of_function, NULL);
    g_autoptr(GString) types = g_string_new(NULL);
    g_autoptr(GRegex) word = g_regex_new("\\w+", 0, 0, NULL);
    g_autoptr(GArray) children = cursor_children(cursor);
    EACH_ITEM (CXCursor, child, children) {
        if (child->kind != CXCursor_ParmDecl ||
            !clang.Cursor_isNull(clang.Cursor_getVarDeclInitializer(*child)))
            continue;
        CXType type = clang.getCursorType(*child);
        g_autofree char *canonical = string_from(clang.getTypeSpelling(clang.getCanonicalType(type)));
        g_autofree char *written = string_from(clang.getTypeSpelling(type));
        g_autofree char *plain =
            g_regex_replace_eval(word, strstr(canonical, "type-parameter") ? written : canonical, -1, 0, 0,
                                 substitute_word, words, NULL);
        g_string_append_printf(types, "%s%s", types->len ? "\n" : "", plain);
    }
    declaration->probe_name = arena_text(parse, name);
    declaration->probe_types = arena_text(parse, types->str);
    declaration->probe_object = is_class(parent) && !declaration->is_static ? arena_text(parse, scope) : NULL;
}
