// libclang, loaded at run time and only when there is something to parse. Call `clang.name` for `clang_name`.
#pragma once

#include "lib/base.h"
#include <clang-c/Index.h>

// clang-format off
#define LIBCLANG_FUNCTIONS(X) \
    X(createIndex) X(parseTranslationUnit2FullArgv) \
    X(getTranslationUnitCursor) X(visitChildren) X(getCString) \
    X(disposeString) X(getCursorSpelling) X(getCursorUSR) \
    X(getCursorType) X(getCanonicalType) X(getTypeSpelling) \
    X(getPointeeType) X(getCursorResultType) X(getTypeDeclaration) \
    X(getEnumDeclIntegerType) X(isConstQualifiedType) X(isVolatileQualifiedType) \
    X(isPODType) X(Type_getSizeOf) X(Type_visitFields) \
    X(getCursorExtent) X(getRangeStart) X(getRangeEnd) \
    X(getCursorLocation) X(getFileLocation) X(getFile) \
    X(getCursorReferenced) X(getCursorDefinition) \
    X(getCanonicalCursor) X(getSpecializedCursorTemplate) X(getCursorSemanticParent) \
    X(getCursorLinkage) X(getCXXAccessSpecifier) X(equalCursors) \
    X(hashCursor) X(Cursor_isNull) X(Cursor_getNumArguments) \
    X(Cursor_getArgument) X(Cursor_getVarDeclInitializer) X(Cursor_hasVarDeclGlobalStorage) \
    X(Cursor_Evaluate) X(EvalResult_getKind) X(EvalResult_getAsLongLong) \
    X(EvalResult_dispose) X(getCursorBinaryOperatorKind) X(getBinaryOperatorKindSpelling) \
    X(getCursorUnaryOperatorKind) X(getUnaryOperatorKindSpelling) X(CXXMethod_isStatic) \
    X(CXXMethod_isVirtual) X(CXXMethod_isConst) X(CXXMethod_isDefaulted) \
    X(getTemplateCursorKind) X(getArgType) X(isExpression) \
    X(isStatement) X(getNumDiagnostics) X(getDiagnostic) \
    X(getDiagnosticSeverity) X(getDiagnosticLocation) X(getDiagnosticSpelling) \
    X(disposeDiagnostic) X(getClangVersion) \
    X(getCursor) X(getLocation) X(isDeclaration) \
    X(getArrayElementType) X(Cursor_getOffsetOfField) X(Cursor_isAnonymousRecordDecl)
// clang-format on

typedef struct {
#define DECLARE(name) __typeof__(clang_##name) *(name);
    LIBCLANG_FUNCTIONS(DECLARE)
#undef DECLARE
    char *program; // where clang would be, beside the library; it need not exist
} Libclang;

extern Libclang clang;

// Safe to call again. The error names the package to install.
bool libclang_load(GError **error);

// Copies and disposes of a string.
char *string_from(CXString string);

// An array of CXCursor.
GArray *cursor_children(CXCursor cursor);
bool cursor_has_child(CXCursor cursor, enum CXCursorKind kind);

static inline CXCursor cursor_at(const GArray *cursors, guint index)
{
    return g_array_index(cursors, CXCursor, index);
}
