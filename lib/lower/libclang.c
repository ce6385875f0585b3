#include "lib/lower/libclang.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum { OLDEST_VERSION = 19, NEWEST_VERSION_SOUGHT = 40 };

Libclang clang;

static bool bind_functions(void *library)
{
    bool complete = library != NULL;
#define BIND(name) complete = complete && (*(void **)&clang.name = dlsym(library, "clang_" #name));
    LIBCLANG_FUNCTIONS(BIND)
#undef BIND
    Dl_info self;
    if (!complete || !dladdr((void *)clang.createIndex, &self))
        return false;
    // Its built-in headers, its configuration file and a toolchain beside it are all found from this path.
    g_autofree char *folder = g_path_get_dirname(self.dli_fname);
    g_free(clang.program);
    clang.program = g_build_filename(folder, "../bin/clang", NULL);
    g_autofree char *version = string_from(clang.getClangVersion());
    return g_ascii_strtoll(version + strcspn(version, "0123456789"), NULL, 10) >= OLDEST_VERSION;
}

// `failure` keeps the first reason for which a library that exists could not be loaded.
static bool try_library(const char *name, char **failure)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    const char *reason = library ? NULL : dlerror();
    if (reason && !*failure && !strstr(reason, g_strerror(ENOENT)))
        *failure = g_strdup(reason);
    return bind_functions(library);
}

static bool try_usual_names(char **failure)
{
    for (int version = OLDEST_VERSION; version <= NEWEST_VERSION_SOUGHT; version++) {
        g_autofree char *debian = g_strdup_printf("libclang-%d.so.%d", version, version);
        g_autofree char *upstream = g_strdup_printf("libclang.so.%d.1", version);
        if (try_library(debian, failure) || try_library(upstream, failure))
            return true;
    }
    // conda-forge gives every version the name of the last one that changed the interface.
    const char *prefix = g_getenv("CONDA_PREFIX");
    g_autofree char *in_conda = prefix ? g_build_filename(prefix, "lib", "libclang.so.13", NULL) : NULL;
    return try_library("libclang.so.13", failure) || (in_conda && try_library(in_conda, failure)) ||
           try_library("libclang.so", failure);
}

bool libclang_load(GError **error)
{
    static bool loaded;
    const char *chosen = g_getenv("SHFLSYNC_LIBCLANG");
    g_autofree char *failure = NULL;
    loaded = loaded || (chosen ? try_library(chosen, &failure) : try_usual_names(&failure));
    if (!loaded && failure)
        g_set_error(error, SHFLSYNC_ERROR, 0, "libclang cannot be loaded%s: %s",
                    strstr(failure, "failed to map") ? ", perhaps for lack of memory" : "", failure);
    else if (!loaded)
        g_set_error(
            error, SHFLSYNC_ERROR, 0,
            "%s is not libclang 19 or newer; install the packages libclang1-19 and libclang-common-19-dev, "
            "or conda-forge's clangdev, or name the library in SHFLSYNC_LIBCLANG",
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
