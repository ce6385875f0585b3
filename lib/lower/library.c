// The system's headers take longer to parse than most units do, and little of them can run on a GPU. So
// libclang gets those whose names its text spells. Anything else of the library is unknown code.
#include "lib/lower/lowering.h"

// A rival is a function of the library that an edited call of its namesake might come to mean.
typedef enum { GLOBAL, IN_STD, RIVAL } Occasion;

typedef struct {
    const char *text;
    const char *names;    // any of them brings the text
    const char *prefixes; // and so does a name that starts with one of these
    Occasion occasion;
} Part;

// clang-format off
static const Part parts[] = {
    {"#include <stdint.h>", "intptr_t uintptr_t intmax_t uintmax_t", "INT UINT SIZE_MAX int_ uint_", GLOBAL},
    {"#include <float.h>", "", "FLT_ DBL_", GLOBAL},
    {"#include <math.h>", "INFINITY NAN HUGE_VAL HUGE_VALF", "M_", GLOBAL},
    {"#include <stdio.h>", "FILE stdout stderr fprintf fflush sprintf snprintf puts", "", GLOBAL},
    {"#include <stdlib.h>", "malloc calloc free exit abort atoi rand srand ssize_t", "EXIT_", GLOBAL},
    {"#include <stddef.h>", "offsetof", "", GLOBAL},
    {"#include <cstdint>\n#include <cstddef>", "size_t ptrdiff_t nullptr_t byte intptr_t uintptr_t", "int uint", IN_STD},
    {"#include <type_traits>", "declval void_t true_type false_type",
     "is_ enable_if conditional remove_ add_ make_signed make_unsigned decay common_type integral_constant "
     "bool_constant underlying_type conjunction disjunction negation invoke_result result_of alignment_of extent", IN_STD},
    {"#include <limits>", "numeric_limits", "", IN_STD},
    {"#include <utility>", "move forward swap pair make_pair exchange as_const initializer_list", "index_seq integer_seq make_index make_integer", IN_STD},
    {"#include <array>", "array", "", IN_STD},
    {"#include <tuple>", "tie get apply make_tuple forward_as_tuple", "tuple", IN_STD},
    {"#include <functional>", "invoke ref cref reference_wrapper plus minus multiplies less greater", "", IN_STD},
    {"#include <numeric>", "lcm gcd midpoint accumulate reduce inclusive_scan exclusive_scan partial_sum iota", "", RIVAL},
    {"#include <algorithm>", "clamp count find fill fill_n copy_n sort reverse rotate equal min max minmax", "", RIVAL},
    {"#ifndef _STL_ITERATOR_BASE_TYPES_H\nnamespace std {\n"
     "struct input_iterator_tag {}; struct output_iterator_tag {}; struct forward_iterator_tag {};\n"
     "struct bidirectional_iterator_tag {}; struct random_access_iterator_tag {};\n"
     "template <class I> struct iterator_traits { using value_type = typename I::value_type; };\n"
     "template <class T> struct iterator_traits<T *> { using value_type = __remove_cv(T); };\n}\n#endif",
     "iterator_traits", "input_iterator output_iterator forward_iterator bidirectional_iterator random_access_iterator", IN_STD},
    {"#ifndef _STL_VECTOR_H\nnamespace std { template <class T, class = void> struct vector {\n"
     "template <class... A> vector(const A &...); template <class... A> void resize(const A &...); void push_back(const T &);\n"
     "::size_t size() const; bool empty() const; T *data() const, *begin() const, *end() const, &operator[](::size_t) const; }; }\n#endif",
     "vector", "", IN_STD},
    {"#ifndef _STRINGFWD_H\nnamespace std { struct ostream; struct string { string(const char * = 0); const char *c_str() const; }; }\n#endif",
     "string ostream", "", IN_STD},
    {"#ifndef _STL_FUNCTION_H\nnamespace std { template <class, class, class> struct binary_function {};\n"
     "template <class, class> struct unary_function {}; }\n#endif", "binary_function unary_function", "", IN_STD},
    {"#ifndef _STL_ALGOBASE_H\nnamespace std {\n"
     "template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }\n"
     "template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }\n}\n#endif", "min max", "", IN_STD},
};
// clang-format on

static bool is_asked_for(const Part *part, const char *name)
{
    for (const char *at = part->prefixes; *at; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        if (strncmp(name, at, length) == 0)
            return true;
        at += length;
    }
    return among(name, part->names);
}

char *library_text(const Slice *slice)
{
    const Stream *stream = slice->index->stream;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool is_wanted[G_N_ELEMENTS(parts)] = {false}, opens_std = false;
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = piece_at(stream, at);
        if (slice->marks[at] & MARK_OMITTED || piece->kind != TOKEN_NAME)
            continue;
        opens_std |= same(piece->text, "std") && piece_is(stream, at - 1, "namespace");
        const bool is_qualified = piece_is(stream, at - 1, "::") && piece_is(stream, at - 2, "std") &&
                                  !piece_is(stream, at - 4, "cuda");
        if (!g_hash_table_add(seen, (char *)piece->text + (is_qualified || opens_std)))
            continue;
        const bool is_undefined = !index_definers(slice->index, piece->text),
                   is_of_std = is_qualified || opens_std;
        const bool occasions[] = {[GLOBAL] = is_undefined,
                                  [IN_STD] = is_qualified || (opens_std && is_undefined),
                                  [RIVAL] =
                                      is_of_std && g_hash_table_contains(slice->path_names, piece->text)};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            is_wanted[i] |= occasions[parts[i].occasion] && is_asked_for(&parts[i], piece->text);
    }
    // The C headers are wanted as they are, without the C++ library's wrappers.
    GString *text = g_string_new("#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS\nnamespace std {}\n");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (is_wanted[i])
            g_string_append_printf(text, "%s\n", parts[i].text);
    return g_string_free(text, FALSE);
}
