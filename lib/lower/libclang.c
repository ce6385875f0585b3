#include "lib/lower/libclang.h"
#include <dlfcn.h>
#include <string.h>

enum { OLDEST_VERSION = 19, NEWEST_VERSION_SOUGHT = 40 };

Libclang clang;

static bool bind_functions(void *library)
{
    bool complete = library != NULL;
#define BIND(name) complete = complete && (*(void **)&clang.name = dlsym(library, "clang_" #name));
    LIBCLANG_FUNCTIONS(BIND)
#undef BIND
    if (!complete)
        return false;
    g_autofree char *version = string_from(clang.getClangVersion());
    return g_ascii_strtoll(version + strcspn(version, "0123456789"), NULL, 10) >= OLDEST_VERSION;
}

static bool try_library(const char *name)
{
    return bind_functions(dlopen(name, RTLD_LAZY | RTLD_LOCAL));
}

bool libclang_load(GError **error)
{
    static bool loaded;
    const char *chosen = g_getenv("SHFLSYNC_LIBCLANG");
    for (int version = OLDEST_VERSION; !loaded && !chosen && version <= NEWEST_VERSION_SOUGHT; version++) {
        g_autofree char *debian = g_strdup_printf("libclang-%d.so.%d", version, version);
        g_autofree char *upstream = g_strdup_printf("libclang.so.%d.1", version);
        loaded = try_library(debian) || try_library(upstream);
    }
    loaded = loaded || try_library(chosen ? chosen : "libclang.so");
    if (!loaded)
        g_set_error(
            error, SHFLSYNC_ERROR, 0,
            "%s is not libclang 19 or newer; install the packages libclang1-19 and libclang-common-19-dev, "
            "or name the library in SHFLSYNC_LIBCLANG",
            chosen ? chosen : "what the library path holds");
    return loaded;
}

char *string_from(CXString string)
{
    const char *text = clang.getCString(string);
    char *copy = g_strdup(text ? text : "");
    clang.disposeString(string);
    return copy;
}

static enum CXChildVisitResult collect(CXCursor cursor, G_GNUC_UNUSED CXCursor parent, CXClientData cursors)
{
    g_array_append_val(cursors, cursor);
    return CXChildVisit_Continue;
}

GArray *cursor_children(CXCursor cursor)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    clang.visitChildren(cursor, collect, children);
    return children;
}

bool cursor_has_child(CXCursor cursor, enum CXCursorKind kind)
{
    g_autoptr(GArray) children = cursor_children(cursor);
    EACH_ITEM (CXCursor, child, children)
        if (child->kind == kind)
            return true;
    return false;
}
